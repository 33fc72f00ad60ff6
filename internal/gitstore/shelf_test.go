package gitstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review"
)

// counted counts the directories that a judge reads.
type counted struct {
	*Store
	dirs int
}

func (c *counted) Dir(id repo.SHA) ([]repo.DirEntry, error) {
	c.dirs++
	return c.Store.Dir(id)
}

// judge reads a commit in a process of its own, after a fetch if keep is set.
func judge(t *testing.T, s *Store, keep *repo.Pins, sha repo.SHA) (entries []repo.Entry, dirs int, err error) {
	t.Helper()
	c := &counted{Store: later(t, s)}
	defer c.Close()
	if keep != nil {
		must(c.Fetch(*keep))
		check(t, c.Compact(*keep))
	}
	tree, err := review.NewWalker(c).Read(sha, nil, review.NoLimits())
	return tree.Under(""), c.dirs, err
}

func TestTheShelfSavesWorkAndNoDamageToItChangesAResult(t *testing.T) {
	source, content := sampleRepo(t), files{"a/x": "1", "b/c/y": "22", "b/z": "333"}
	tip, s := push(source, repo.SHA{}, content), newStore(t, localRemote(source))
	if _, dirs, _ := judge(t, s, &repo.Pins{}, tip); dirs != 4 {
		t.Errorf("the first judge read %d directories", dirs)
	}
	content["a/x"] = "changed"
	tip = push(source, tip, content)
	want, dirs, err := judge(t, s, &repo.Pins{}, tip)
	if err != nil || dirs != 2 || len(want) != 3 {
		t.Fatalf("the second read %d directories, and got %v, %v", dirs, want, err)
	}
	path := filepath.Join(s.dir, shelfFile)
	sound := must(os.ReadFile(path))
	for at := range sound {
		for _, damaged := range [][]byte{sound[:at], flip(int64(at))(slices.Clone(sound))} {
			check(t, os.WriteFile(path, damaged, 0o600))
			if got, dirs, err := judge(t, s, nil, tip); err != nil || dirs == 0 || !slices.Equal(got, want) {
				t.Fatalf("with damage at %d it read %d directories, and got %v, %v", at, dirs, got, err)
			}
			if !slices.Equal(must(os.ReadFile(path)), damaged) {
				t.Fatal("a process that did not fetch wrote to the shelf")
			}
		}
	}
	_, _, _ = judge(t, s, &repo.Pins{}, tip)
	if got, dirs, _ := judge(t, s, nil, tip); dirs != 0 || !slices.Equal(got, want) {
		t.Errorf("after the next run it read %d directories, and got %v", dirs, got)
	}
}

func TestTheShelfVouchesForNoFileThatHasLeftTheStore(t *testing.T) {
	for name, lose := range map[string]func(s *Store, source string, tip repo.SHA){
		"a merge drops it": func(s *Store, source string, tip repo.SHA) {
			for i := range 3 {
				tip = push(source, tip, files{"d/a": noise(i, minGrowth)})
				wantFetch(t, later(t, s), repo.Pins{}, tip)
			}
		},
		"its pack is removed": func(s *Store, _ string, _ repo.SHA) {
			check(t, pack.Remove(must(s.objects.Locate(blobID("old"))).Pack.Path))
		},
	} {
		source := sampleRepo(t)
		old, s := push(source, repo.SHA{}, files{"d/a": "old"}), newStore(t, localRemote(source))
		_, _, err := judge(t, s, &repo.Pins{Scope: pattern.List{"**"}}, old) // the files come in a pack of their own
		check(t, err)
		lose(s, source, old)
		if _, _, err := judge(t, s, nil, old); !errors.Is(err, repo.ErrNotFetched) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheShelfStaysNearTheSizeOfWhatIsInUse(t *testing.T) {
	source, content := sampleRepo(t), files{}
	for i := range 200 {
		content[fmt.Sprint(strings.Repeat("n", 200), i)] = ""
	}
	s, tip := newStore(t, localRemote(source)), repo.SHA{}
	for i := range 8 {
		content["changes"] = fmt.Sprint(i)
		tip = push(source, tip, content)
		_, _, err := judge(t, s, &repo.Pins{}, tip)
		if size := must(os.Stat(filepath.Join(s.dir, shelfFile))).Size(); err != nil || size > 150_000 {
			t.Fatalf("after %d versions of a listing of 47 kB the shelf has %d bytes: %v", i+1, size, err)
		}
	}
}

func TestOnlyTextWithNothingToWarnOfIsPlain(t *testing.T) {
	overEveryTransport(t, func(t *testing.T, via func(*origin) remote.Remote) {
		r, content := newRepo(t), files{}
		plain := map[string]bool{"": true, " ~\t\n": true, "a\r\n": false, "a\x00": false, "\x1f": false, "\x7f": false,
			"a\u202eb": false, strings.Repeat("a", 70_000) + "\x1b": false,
			prose(1): true, prose(1) + "!": true, prose(1) + "\b": false}
		for text := range plain {
			content[blobID(text).String()] = text
		}
		tip := r.commit(content)
		r.forget() // so that some are deltas
		s := newStore(t, via(r))
		wantFetch(t, s, repo.Pins{}, tip)
		wantFiles(t, s, tip, content)
		for text, want := range plain {
			if s.Plain(blobID(text)) != want {
				t.Errorf("%.20q is plain: %t", text, !want)
			}
		}
	})
}
