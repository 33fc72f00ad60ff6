package review_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
	"pullgate/test/sim/fake"
)

const lfsText = "version https://git-lfs.github.com/spec/v1\noid sha256:" +
	"4d7a214614ab2935c943f9e0ff69d22eadbb8f32b1258daaa5e2ca24d17e2393\nsize 12345\n"

// library is objects in memory, with a shelf, that counts its reads.
type library struct {
	repo.Reader
	dirs  map[repo.SHA][]repo.DirEntry
	blobs map[repo.SHA]string
	shelf *repo.Shelf
	plain bool
	reads int
}

func newLibrary() *library {
	return &library{dirs: map[repo.SHA][]repo.DirEntry{}, blobs: map[repo.SHA]string{}, shelf: new(repo.Shelf)}
}

func (l *library) Shelf() *repo.Shelf  { return l.shelf }
func (l *library) Plain(repo.SHA) bool { return l.plain }

// A commit has the name of its top directory.
func (l *library) Commit(id repo.SHA) (repo.Commit, error)        { return repo.Commit{Tree: id}, nil }
func (l *library) Range(_, _ repo.SHA, _ int) ([]repo.SHA, error) { return nil, nil }
func (l *library) Dir(id repo.SHA) ([]repo.DirEntry, error)       { l.reads++; return l.dirs[id], nil }
func (l *library) Size(id repo.SHA) (int64, error)                { l.reads++; return int64(len(l.blobs[id])), nil }
func (l *library) Blob(id repo.SHA) (io.ReadCloser, error) {
	l.reads++
	return io.NopCloser(strings.NewReader(l.blobs[id])), nil
}

func (l *library) leaf(name string, f fake.File) repo.DirEntry {
	l.blobs[f.ID()] = f.Data
	return repo.DirEntry{Name: name, Mode: uint32(f.Mode), ID: f.ID()}
}

func (l *library) dir(name string, entries ...repo.DirEntry) repo.DirEntry {
	key := func(e repo.DirEntry) string { return e.Name + map[uint32]string{dirMode: "/"}[e.Mode] }
	slices.SortFunc(entries, func(a, b repo.DirEntry) int { return strings.Compare(key(a), key(b)) })
	id := fake.NewRepo().AddDir(entries...)
	l.dirs[id] = entries
	return repo.DirEntry{Name: name, Mode: dirMode, ID: id}
}

// restart is the shelf as the next process finds it, less the records that lose picks.
func (l *library) restart(lose func() bool) {
	used, _ := l.shelf.InUse()
	l.shelf = new(repo.Shelf)
	for _, f := range used {
		if !lose() {
			l.shelf.Load(f.Record(nil))
		}
	}
}

// fullWalk is the plain model: it enters every directory, and reads every blob.
type fullWalk struct {
	*library
	in                        *pattern.Matcher
	limits                    review.Limits
	count, bytes, names, work int
	entries                   []repo.Entry
}

func (w *fullWalk) walk(prefix string, id repo.SHA) (_ verdict.Flaw, at string) {
	budget := max(w.limits.Files, 100_000)
	for _, e := range w.dirs[id] {
		w.work += 1 + len(e.Name)/64
	}
	if w.work > 50*budget {
		return verdict.ManyOutOfScope, ""
	}
	for _, e := range w.dirs[id] {
		p, text := prefix+e.Name, w.blobs[e.ID]
		if e.Mode == dirMode && !w.in.Below(p) || e.Mode != dirMode && !w.in.Match(p) {
			continue
		}
		w.count, w.names = w.count+1, w.names+len(p)
		leaf := repo.Entry{Path: p, Mode: repo.FileMode(e.Mode), ID: e.ID}
		switch {
		case e.Name == ".git":
			return verdict.BadName, p
		case len(p) > review.MaxPath || strings.Count(p, "/") >= review.MaxDepth:
			return verdict.LongPath, p
		case w.count > w.limits.Files:
			return verdict.ManyFiles, ""
		case w.names > 400*budget:
			return verdict.ManyLongPaths, ""
		case e.Mode == dirMode:
			if flaw, at := w.walk(p+"/", e.ID); flaw != 0 {
				return flaw, at
			}
			continue
		case leaf.Mode == repo.ModeSymlink:
			leaf.Size, leaf.Target, w.names = int64(len(text)), text, w.names+len(text)
		case leaf.Regular():
			leaf.Size, leaf.Pointer = int64(len(text)), text == lfsText
		}
		if w.bytes += int(leaf.Size); int64(w.bytes) > w.limits.Bytes {
			return verdict.ManyBytes, ""
		}
		w.entries = append(w.entries, leaf)
	}
	return 0, ""
}

// agree reads a tree both ways, and returns it unless both refuse it.
func (l *library) agree(t tester, top repo.SHA, scope pattern.List,
	limits review.Limits) (*repo.Tree, []repo.Entry, verdict.Flaw) {
	t.Helper()
	model := &fullWalk{library: l, in: scope.Matcher(), limits: limits}
	flaw, at := model.walk("", top)
	tree, err := review.NewWalker(l).Read(top, scope, limits)
	v, _ := errors.AsType[*verdict.Verdict](err)
	if (err != nil || flaw != 0) && (v == nil || v.Flaw != flaw || v.Path != at) {
		t.Fatalf("the verdict is %+v (%v), want %d at %q", v, err, flaw, at)
	}
	return tree, model.entries, flaw
}

func wantTree(t *rapid.T, tree *repo.Tree, want []repo.Entry) {
	var rows bytes.Buffer
	var odd []repo.Entry
	for _, e := range want {
		fmt.Fprintf(&rows, "%o %s\x00%s", e.Mode, e.Path, e.ID[:])
		if got := tree.Find(e.Path); got == nil || *got != e {
			t.Fatalf("Find gives %v, want %v", got, e)
		}
		if !e.Regular() || e.Pointer {
			odd = append(odd, e)
		}
	}
	if tree.Digest() != sha256.Sum256(rows.Bytes()) || !slices.Equal(tree.Odd(), odd) {
		t.Fatalf("the digest differs, or the odd entries %v from %v", tree.Odd(), odd)
	}
	for _, dir := range []string{"a", "a/a", "a.b", "b/c", "c", "none", "."} {
		outside := func(e repo.Entry) bool { return !strings.HasPrefix(e.Path, dir+"/") }
		below := slices.DeleteFunc(slices.Clone(want), outside)
		if tree.Holds(dir) != (len(below) > 0) || !slices.Equal(tree.Under(dir), below) ||
			len(below) > 0 && tree.Find(dir) != nil {
			t.Fatalf("%q holds %v, want %v", dir, tree.Under(dir), below)
		}
	}
}

func differing(a, b []repo.Entry) []string {
	paths := map[string]bool{}
	for _, e := range slices.Concat(a, b) {
		if !slices.Contains(a, e) || !slices.Contains(b, e) {
			paths[e.Path] = true
		}
	}
	return slices.Sorted(maps.Keys(paths))
}

func TestAShelfInAnyStateGivesWhatTheFullWalkDoes(t *testing.T) {
	names := []string{"a", "a.b", "a0", "b", "c", strings.Repeat("n", 200)}
	leaves := rapid.SampledFrom([]fake.File{fake.Text(""), fake.Text("one"), fake.Script("one"), fake.Text("another"),
		fake.Text(lfsText), fake.Symlink("one"), fake.Symlink("../a"), fake.Submodule("lib")})
	scopes := rapid.SampledFrom([]pattern.List{nil, nil, {"a/**"}, {"**/a"}, {"*/b", "c/**"}})
	rapid.Check(t, func(t *rapid.T) {
		l := newLibrary()
		dirs := []repo.SHA{l.dir("").ID, l.dir("", l.leaf(".git", fake.Text(""))).ID}
		var last *repo.Tree
		var lastEntries []repo.Entry
		for range 12 { // each tree may take in earlier ones, at any place
			var entries []repo.DirEntry
			for _, name := range names {
				switch rapid.IntRange(0, 3).Draw(t, "kind") {
				case 0, 1:
					entries = append(entries, l.leaf(name, leaves.Draw(t, "file")))
				case 2:
					id := rapid.SampledFrom(dirs).Draw(t, "dir")
					entries = append(entries, repo.DirEntry{Name: name, Mode: dirMode, ID: id})
				}
			}
			top := l.dir("", entries...).ID
			limits := review.Limits{Files: rapid.SampledFrom([]int{5, 20, 500, 500}).Draw(t, "files"),
				Bytes: rapid.SampledFrom([]int64{10, 300, 1 << 30, 1 << 30}).Draw(t, "bytes")}
			tree, want, flaw := l.agree(t, top, scopes.Draw(t, "scope"), limits)
			if rapid.Bool().Draw(t, "restart") {
				l.restart(func() bool { return rapid.IntRange(0, 9).Draw(t, "lose") == 9 })
			}
			if flaw != 0 {
				continue
			}
			dirs = append(dirs, top)
			wantTree(t, tree, want)
			changes, err := review.Between(last, tree)
			if err != nil || !slices.Equal(review.Paths(changes), differing(lastEntries, want)) {
				t.Fatalf("changed: %q, %v; want %q", review.Paths(changes), err, differing(lastEntries, want))
			}
			if rapid.Bool().Draw(t, "list") && !slices.Equal(tree.Under(""), want) {
				t.Fatalf("the tree is %v, want %v", tree.Under(""), want)
			}
			last, lastEntries = tree, want
		}
	})
}

// Each tree wraps the one before, which is on the shelf, until it passes a limit.
func TestAJudgedDirectoryCountsTowardEachFixedLimitInItsNewPlace(t *testing.T) {
	long := strings.Repeat("n", 254)
	for _, c := range []struct {
		flaw  verdict.Flaw
		names []string
	}{
		{verdict.LongPath, []string{"d"}},
		{verdict.LongPath, []string{long[:44]}},                               // with the link's name, 4,096 bytes
		{verdict.LongPath, []string{long[:88]}},                               // and 4,095
		{verdict.ManyLongPaths, []string{long[:134] + "a", long[:134] + "b"}}, // only with the topmost names
		{verdict.ManyFiles, []string{"a", "b", "c", "d"}},
	} {
		l := newLibrary()
		top, flaw := l.dir("", l.leaf("l", fake.Symlink("target"))).ID, verdict.Flaw(0)
		for flaw == 0 {
			var entries []repo.DirEntry
			for _, name := range c.names {
				entries = append(entries, repo.DirEntry{Name: name, Mode: dirMode, ID: top})
			}
			top = l.dir("", entries...).ID
			_, _, flaw = l.agree(t, top, nil, review.Limits{Files: 100_000, Bytes: 1 << 30})
		}
		if flaw != c.flaw {
			t.Errorf("%.5q: got %d, want %d", c.names, flaw, c.flaw)
		}
	}
}

func TestAChangeReadsOnlyItsOwnDirectoriesAndFiles(t *testing.T) {
	l := newLibrary()
	version := func(text string) repo.SHA {
		var dirs []repo.DirEntry
		for d := range 30 {
			files := []repo.DirEntry{l.leaf("link", fake.Symlink("0")), l.leaf("large", fake.Text(lfsText))}
			for f := range 30 {
				files = append(files, l.leaf(fmt.Sprint(f), fake.Text(fmt.Sprint(d, f))))
			}
			if d == 7 {
				files = append(files, l.leaf("changes", fake.Text(text)))
			}
			dirs = append(dirs, l.dir(fmt.Sprint(d), files...))
		}
		return l.dir("", dirs...).ID
	}
	old, next := version("old"), version("new")
	l.agree(t, old, nil, review.NoLimits())
	l.restart(func() bool { return false })
	l.reads = 0
	tree, _, _ := l.agree(t, next, nil, review.NoLimits())
	base, _, _ := l.agree(t, old, nil, review.NoLimits())
	changes, _ := review.Between(base, tree)
	if l.reads != 3 {
		t.Errorf("%d reads for two directories and the size of one file", l.reads)
	}
	for _, l.plain = range []bool{false, true} {
		l.reads = 0
		subject := review.Subject{Tree: tree, Bases: []*repo.Tree{base}, Changes: changes}
		facts, err := review.Describe(l, subject, review.Settings{})
		if err != nil || len(facts.Changes) != 1 || facts.OldIncomplete != 30 ||
			l.reads != map[bool]int{false: 1}[l.plain] {
			t.Errorf("known to be plain: %t; %d reads gave %+v, %v", l.plain, l.reads, facts, err)
		}
	}
}
