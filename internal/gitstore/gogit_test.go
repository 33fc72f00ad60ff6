package gitstore

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/repo"
	"pullgate/test/fakegit"
)

// The tests named TestGoGit… fail on the day go-git is fixed. Then delete the
// code that docs/store.md keeps for that reason.

func TestGoGitChangesTheModesOfATree(t *testing.T) {
	for mode, goGit := range map[uint32]filemode.FileMode{0o100654: filemode.Executable, 0o20644: filemode.Submodule} {
		data := fmt.Appendf(nil, "%o a\x00%20s", mode, "")
		if got := must(object.DecodeTree(nil, forGoGit(repo.SHA{}, plumbing.TreeObject, data))).Entries[0].Mode; got != goGit {
			t.Errorf("go-git now reads mode %o as %o", mode, got)
		}
		if got := must(decodeTree(repo.SHA{}, data))[0].Mode; got != mode {
			t.Errorf("we read mode %o as %o", mode, got)
		}
	}
}

func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestGoGitCopiesAHeaderForEachOfItsLines(t *testing.T) {
	data := []byte("tree " + strings.Repeat("a", 40) + "\nauthor a <a>\ngpgsig\n" + strings.Repeat(" x\n", 5000) + "\nSubject\n\nBody\n")
	theirs := allocated(func() { must(object.DecodeCommit(nil, forGoGit(repo.SHA{}, plumbing.CommitObject, data))) })
	var c repo.Commit
	ours := allocated(func() { c = describe(must(decodeCommit(repo.SHA{}, data))) })
	if theirs < 20<<20 || ours > 1<<20 || c.Author != "a" || c.Subject != "Subject" || c.Body != "Body\n" {
		t.Errorf("go-git allocates %d bytes for a commit of %d; we take %d, and read %+v", theirs, len(data), ours, c)
	}
}

func TestGoGitParsesADeltaOfAnySizeInMemory(t *testing.T) {
	const size = 40 << 20
	var p fakegit.Pack
	p.DeltaAt(p.Stored(fakegit.Blob, 1<<16, p.Deflate(make([]byte, 1<<16), 1)), fakegit.Delta(1<<16, size, bytes.Repeat([]byte{0x80}, size>>16)))
	theirs := allocated(func() { must(must(packfile.NewParser(packfile.NewScanner(bytes.NewReader(p.Bytes())))).Parse()) })
	in := pack.Intake{Dir: t.TempDir(), Accept: func(*pack.Pack) error { return nil }}
	ours := allocated(func() { must(in.Admit(t.Context(), bytes.NewReader(p.Bytes()))) })
	if theirs < size || ours > size/10 {
		t.Errorf("for a pack of %d bytes go-git allocates %d, and we %d", len(p.Bytes()), theirs, ours)
	}
}

// go-git would hold the large commit once for each time that it is named.
func TestAWalkHoldsABoundedQueue(t *testing.T) {
	var p fakegit.Pack
	tree := p.Dir("").ID
	large := p.Commit(tree, slices.Repeat([]repo.SHA{p.Root()}, 2000)...)
	tip := p.Commit(tree, slices.Repeat([]repo.SHA{large}, 2000)...)
	server := fakegit.New(t)
	server.Play(fakegit.Script{Tip: tip, Pack: p.Bytes()})
	s := newStore(t, fakeRemote(server))
	wantFetch(t, s, repo.Pins{}, tip)
	_, err := s.Range(repo.SHA{}, tip, 0)
	if wantError(t, err, "side by side"); errors.Is(err, repo.ErrDamaged) {
		t.Error("it counts as damage")
	}
	if ids := must(s.Range(repo.SHA{}, large, 0)); len(ids) != 2 {
		t.Errorf("below the limit, the history reads as %v", ids)
	}
}

// An index that is loaded is checked, so a flipped bit in it would show.
func TestAPollWithNoNewsLoadsNoIndex(t *testing.T) {
	source := sampleRepo(t)
	tip := push(source, repo.SHA{}, files{"a": "a"})
	s := newStore(t, localRemote(source))
	wantFetch(t, s, repo.Pins{}, tip)
	rot(t, packFiles(s, ".idx")[0], flip(idxHeaderSize))
	s = later(t, s)
	s.Log = func(line string) { t.Error(line) }
	wantFetch(t, s, repo.Pins{}, tip)
	if _, err := s.Commit(tip); !errors.Is(err, repo.ErrDamaged) {
		t.Errorf("a read through the damaged index: %v", err)
	}
}

func TestGoGitKeepsEveryOffsetThatItFinds(t *testing.T) {
	const count = 5000
	var p fakegit.Pack
	for i := range count {
		p.File("", fmt.Sprint(i))
	}
	in := pack.Intake{Dir: t.TempDir(), Accept: func(*pack.Pack) error { return nil }}
	path := must(in.Admit(t.Context(), bytes.NewReader(p.Bytes())))
	index, stored := idxfile.NewMemoryIndex(), must(pack.Open(path))
	defer stored.Close()
	check(t, idxfile.NewDecoder(bytes.NewReader(must(os.ReadFile(path+".idx")))).Decode(index))
	ids, want, got := must(pack.IDs(stored)), make([]int64, count), make([]int64, count)
	theirs := allocated(func() {
		for i, id := range ids {
			want[i] = must(index.FindOffset(plumbing.Hash(id)))
		}
	})
	ours := allocated(func() {
		for i, id := range ids {
			got[i] = must(stored.Find(id))
		}
	})
	if theirs < 40*count || ours > theirs/2 || !slices.Equal(got, want) {
		t.Errorf("go-git allocates %d bytes, and we %d; the offsets agree: %t", theirs, ours, slices.Equal(got, want))
	}
}
