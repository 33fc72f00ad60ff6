package gitstore

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
	"pullgate/test/fakegit"
)

const idxHeaderSize = 8 + 256*4

// source repos that need no git.
func sampleRepo(t testing.TB) string { return filepath.Join(t.TempDir(), "source.git") }

func push(dir string, parent repo.SHA, content files) repo.SHA {
	c := Sample{Parent: parent, Message: "change", Files: map[string]SampleFile{}}
	for name, data := range content {
		c.Files[name] = SampleFile{Data: []byte(data)}
	}
	return must(WriteCommit(dir, "main", c))
}

// rot changes a file as a failing disk does, which leaves its time alone.
func rot(t testing.TB, path string, change func([]byte) []byte) {
	t.Helper()
	when := must(os.Stat(path)).ModTime()
	check(t, errors.Join(os.Chmod(path, 0o600), os.WriteFile(path, change(must(os.ReadFile(path))), 0o600), os.Chtimes(path, when, when)))
}

func flip(at int64) func([]byte) []byte {
	return func(data []byte) []byte { data[at] ^= 0x10; return data }
}

func cut(keep float64) func([]byte) []byte {
	return func(data []byte) []byte { return data[:int(float64(len(data))*keep)] }
}

// spoil flips a bit in the compressed data of an object.
func spoil(t testing.TB, s *Store, id repo.SHA) {
	at := must(s.objects.Locate(id))
	rot(t, at.Pack.Path+".pack", flip(at.At+7))
}

func blobID(content string) repo.SHA { return fakegit.Name(fakegit.Blob, []byte(content)) }

// forsaken is a store whose applied commit exists nowhere else. It shares one
// pack with its child, of which the file "junk" lies first and "tail" last.
type forsaken struct {
	*Store
	keep                   repo.Pins
	tip                    repo.SHA
	appliedFiles, tipFiles files
	pack                   string
}

func newForsaken(t *testing.T) forsaken {
	var p fakegit.Pack
	junk := p.File("junk", prose(9))
	base := p.Next()
	shared := p.File("shared", "on both sides")
	p.DeltaAt(base, fakegit.Delta(13, 9, fakegit.Copy(0, 3), fakegit.Insert("a host")))
	applied := p.Root(fakegit.Entry{Mode: "100644", Name: "delta", ID: blobID("on a host")}, p.File("only", "applied"), shared)
	dropped := p.Commit(p.Dir("", junk, p.File("tail", prose(8))).ID, applied)
	server := fakegit.New(t)
	server.Play(fakegit.Script{Tip: dropped, Pack: p.Bytes()})
	f := forsaken{Store: newStore(t, fakeRemote(server)), keep: repo.Pins{Applied: applied},
		appliedFiles: files{"delta": "on a host", "only": "applied", "shared": "on both sides"},
		tipFiles:     files{"new": "rewritten", "shared": "on both sides"}}
	wantFetch(t, f.Store, repo.Pins{}, dropped)
	check(t, f.Pin(f.keep))
	f.pack = must(f.objects.Packs())[0].Path

	source := sampleRepo(t)
	f.tip = push(source, repo.SHA{}, f.tipFiles)
	f.SetRemote(localRemote(source))
	wantFetch(t, f.Store, f.keep, f.tip)
	return f
}

func TestTheNextFetchRepairsTheStoreAndKeepsTheAppliedCommit(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*testing.T, forsaken){
		"empty refs": func(t *testing.T, f forsaken) {
			rot(t, f.dir+"/"+refTip, cut(0))
			rot(t, f.dir+"/"+refApplied, cut(0))
		},
		"tip names nothing": func(t *testing.T, f forsaken) { check(t, f.setRef(refTip, repo.SHA{1})) },
		"no refs, empty HEAD": func(t *testing.T, f forsaken) {
			check(t, os.RemoveAll(f.dir+"/refs"))
			rot(t, f.dir+"/HEAD", cut(0))
		},
		"empty index": func(t *testing.T, f forsaken) { rot(t, f.pack+".idx", cut(0)) },
		"cut index":   func(t *testing.T, f forsaken) { rot(t, f.pack+".idx", cut(0.98)) },
		"no index":    func(t *testing.T, f forsaken) { check(t, os.Remove(f.pack+".idx")) },
		"cut pack":    func(t *testing.T, f forsaken) { rot(t, f.pack+".pack", cut(0.8)) },
		"cut pack and no index": func(t *testing.T, f forsaken) {
			rot(t, f.pack+".pack", cut(0.8))
			check(t, os.Remove(f.pack+".idx"))
		},
		"pack overwritten before the applied commit": func(t *testing.T, f forsaken) {
			spoil(t, f.Store, blobID(prose(9)))
			check(t, os.Chtimes(f.pack+".pack", time.Now(), time.Now()))
		},
		"empty pack of the tip": func(t *testing.T, f forsaken) { rot(t, must(f.objects.Locate(f.tip)).Pack.Path+".pack", cut(0)) },
		"no pack of the tip":    func(t *testing.T, f forsaken) { check(t, os.Remove(must(f.objects.Locate(f.tip)).Pack.Path+".pack")) },
		"spoilt tip":            func(t *testing.T, f forsaken) { spoil(t, f.Store, f.tip) },
		"temporary files": func(t *testing.T, f forsaken) {
			for _, dir := range []string{"", "/objects/pack", "/refs/pullgate", "/" + refsKeep} {
				check(t, os.WriteFile(f.dir+dir+"/.tmp-left.pack", nil, 0o600))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newForsaken(t)
			damage(t, f)
			s := later(t, f.Store)
			check(t, s.Pin(f.keep))
			wantFetch(t, s, f.keep, f.tip)
			wantFiles(t, s, f.tip, f.tipFiles)
			wantFiles(t, s, f.keep.Applied, f.appliedFiles)
			if must(later(t, s).needsRepair()) || must(s.Pinned()) != f.keep.Applied {
				t.Error("the repair is not finished")
			}
			wantFsck(t, s)
		})
	}
}

func TestDamageThatAReadFindsIsRepairedByThisProcessOrALaterOne(t *testing.T) {
	for _, next := range []func(*Store) *Store{func(s *Store) *Store { return s }, func(s *Store) *Store { return later(t, s) }} {
		f := newForsaken(t)
		spoil(t, f.Store, blobID("rewritten"))
		wantFetch(t, f.Store, f.keep, f.tip) // nothing shows yet
		if _, err := contents(f.Store, f.tip); !errors.Is(err, repo.ErrDamaged) {
			t.Fatalf("reading a spoilt blob: %v", err)
		}
		s := next(f.Store)
		wantFetch(t, s, f.keep, f.tip)
		wantFiles(t, s, f.tip, f.tipFiles)
		wantFiles(t, s, f.keep.Applied, f.appliedFiles)
	}
}

func TestARepairNeedsNoServer(t *testing.T) {
	f := newForsaken(t)
	rot(t, f.pack+".idx", cut(0.5))
	s := openStore(t, f.dir, localRemote(sampleRepo(t)))
	if _, err := s.Fetch(f.keep); !errors.Is(err, remote.ErrNoRepo) {
		t.Fatal(err)
	}
	wantFiles(t, s, f.keep.Applied, f.appliedFiles)
}

func TestALostCommitBlocksNeitherPinNorFetch(t *testing.T) {
	f := newForsaken(t)
	spoil(t, f.Store, f.keep.Applied)
	for range 2 {
		s := later(t, f.Store)
		if _, err := s.IsAncestor(f.keep.Applied, f.tip); !errors.Is(err, repo.ErrDamaged) {
			t.Fatalf("IsAncestor of a lost commit: %v", err)
		}
		wantFetch(t, s, f.keep, f.tip)
		check(t, s.Pin(f.keep))
		wantFiles(t, s, f.tip, f.tipFiles)
	}
}

func TestAFullDiskIsNotTakenForDamage(t *testing.T) {
	for _, err := range []error{
		&os.PathError{Op: "write", Err: errors.New("no space left on device")},
		fmt.Errorf("copying: %w", must(os.OpenRoot(t.TempDir())).Remove("absent")),
	} {
		if s := newStore(t, remote.Remote{}); errors.Is(s.noteDamage(err), repo.ErrDamaged) || s.damaged.Load() {
			t.Errorf("%v counts as damage", err)
		}
	}
}

// Whichever bit of a pack or an index flips, a read gives the right bytes or
// ErrDamaged, and one fetch puts it right.
func TestAnyFlippedBitIsHarmless(t *testing.T) {
	t.Parallel()
	var p fakegit.Pack
	base := p.Next()
	first := p.File("a", "the base of a delta")
	p.DeltaAt(base, fakegit.Delta(19, 8, fakegit.Copy(14, 5), fakegit.Copy(0, 3)))
	tip := p.Commit(p.Dir("", first, p.Dir("d", fakegit.Entry{Mode: "100644", Name: "b", ID: blobID("deltathe")}, p.File("e", ""))).ID, p.Root())
	want := files{"a": "the base of a delta", "d/b": "deltathe", "d/e": ""}
	server := fakegit.New(t)
	server.Play(fakegit.Script{Tip: tip, Pack: p.Bytes()})
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 120 {
		s := newStore(t, fakeRemote(server))
		wantFetch(t, s, repo.Pins{}, tip)
		path, from := packFiles(s, ".pack")[0], 0
		if round%2 == 0 {
			path, from = packFiles(s, ".idx")[0], idxHeaderSize-50
		}
		rot(t, path, func(data []byte) []byte {
			data[from+random.IntN(len(data)-from)] ^= 1 << random.IntN(8)
			return data
		})
		s = later(t, s)
		_, err := contents(s, tip)
		if err == nil {
			_, err = s.Range(repo.SHA{}, tip, 0)
		}
		if err != nil && !errors.Is(err, repo.ErrDamaged) {
			t.Fatalf("round %d: %v", round, err)
		} else if err != nil {
			wantFetch(t, s, repo.Pins{}, tip)
		}
		wantFiles(t, s, tip, want)
	}
}

func TestASwappedObjectIsNeverReturned(t *testing.T) {
	var p fakegit.Pack
	tip := p.Root(p.File("a", "right"), p.File("b", "wrong"))
	server := fakegit.New(t)
	server.Play(fakegit.Script{Tip: tip, Pack: p.Bytes()})
	s := newStore(t, fakeRemote(server))
	wantFetch(t, s, repo.Pins{}, tip)
	right, wrong := must(s.objects.Locate(blobID("right"))), must(s.objects.Locate(blobID("wrong")))
	rot(t, right.Pack.Path+".pack", func(data []byte) []byte {
		copy(data[right.At:wrong.At], data[wrong.At:])
		return data
	})
	r := must(s.Blob(blobID("right")))
	defer r.Close()
	if _, err := io.ReadFull(r, make([]byte, 5)); !errors.Is(err, repo.ErrDamaged) {
		t.Errorf("a reader that stops at the size got: %v", err)
	}
}

func TestCompactionBoundsThePacksAndKeepsWhatIsPinned(t *testing.T) {
	t.Parallel()
	source := sampleRepo(t)
	s := newStore(t, localRemote(source))
	var roots []repo.SHA
	var keep repo.Pins
	for i := range 3 {
		roots = append(roots, push(source, repo.SHA{}, files{"dir/file": prose(i)}))
		wantFetch(t, s, keep, roots[i])
	}
	keep = repo.Pins{Applied: roots[0], Others: roots[1:2]}
	check(t, s.Pin(keep))

	// Other processes read meanwhile, without the lock.
	var readers sync.WaitGroup
	stop := make(chan struct{})
	readers.Go(func() {
		for {
			reader := must(Open(t.Context(), s.dir))
			got, err := contents(reader, roots[0])
			if reader.Close(); err != nil || got["dir/file"] != prose(0) {
				t.Errorf("a read during compaction: %v", err)
			}
			select {
			case <-stop:
				return
			case <-time.After(2 * time.Millisecond):
			}
		}
	})
	early := later(t, s)
	wantFiles(t, early, roots[0], files{"dir/file": prose(0)})
	var tip repo.SHA
	for i := range 3 * maxPacks {
		tip = push(source, tip, files{"dir/file": prose(10 + i)})
		wantFetch(t, s, keep, tip)
		if n := len(packFiles(s, ".pack")); n > maxPacks {
			t.Errorf("%d packs after %d fetches", n, i)
		}
	}
	close(stop)
	readers.Wait()

	for _, reader := range []*Store{s, early} {
		wantFiles(t, reader, roots[1], files{"dir/file": prose(1)})
		if n := len(must(reader.Range(repo.SHA{}, tip, 0))); n != 3*maxPacks {
			t.Errorf("the history has %d commits", n)
		}
	}
	if s.objects.Has(roots[2]) {
		t.Error("a commit that nothing needs is kept for ever")
	}
	wantFsck(t, s)
}

func TestAMergeOfTheSmallPacksLeavesTheLargeOneAndDropsNothing(t *testing.T) {
	t.Parallel()
	source, noise := sampleRepo(t), make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	tips := []repo.SHA{push(source, repo.SHA{}, files{"large": string(noise)})}
	s := newStore(t, localRemote(source))
	wantFetch(t, s, repo.Pins{}, tips[0])
	large := packFiles(s, ".pack")[0]
	for i := range maxPacks {
		tips = append(tips, push(source, tips[0], files{"a": fmt.Sprint(i)}))
		wantFetch(t, s, repo.Pins{}, tips[i+1])
	}
	if packs := packFiles(s, ".pack"); len(packs) != 2 || !slices.Contains(packs, large) {
		t.Errorf("these packs are left: %v", packs)
	}
	for i, tip := range tips[1:] {
		wantFiles(t, s, tip, files{"a": fmt.Sprint(i)})
	}
	wantFsck(t, s)
}

// The index is lost too, so only a scan can find the rest.
func TestABadDeltaCostsARepairOnlyItself(t *testing.T) {
	var p fakegit.Pack
	base := p.File("a", "base")
	p.DeltaOn(base.ID, fakegit.Delta(4, 2, fakegit.Copy(0, 2)))
	p.DeltaOn(base.ID, fakegit.Delta(4, 2, fakegit.Copy(3, 2)))
	p.DeltaOn(base.ID, fakegit.Delta(4, 3, fakegit.Copy(0, 3)))
	tip := p.Root(base, fakegit.Entry{Mode: "100644", Name: "b", ID: blobID("ba")}, fakegit.Entry{Mode: "100644", Name: "c", ID: blobID("bas")})
	s := newStore(t, localRemote(sampleRepo(t)))
	check(t, errors.Join(s.prepare(), os.WriteFile(s.packDir()+"/pack-old.pack", p.Bytes(), 0o400)))
	if _, err := s.Fetch(repo.Pins{}); !errors.Is(err, remote.ErrNoRepo) {
		t.Fatal(err)
	}
	wantFiles(t, s, tip, files{"a": "base", "b": "ba", "c": "bas"})
	wantFsck(t, s)
}

func TestCompactionNeverSealsDamageIn(t *testing.T) {
	for name, damage := range map[string]func(forsaken){
		"wrong name in the index": func(f forsaken) { rot(t, f.pack+".idx", flip(idxHeaderSize+19)) },
		"wrong type in the pack": func(f forsaken) {
			rot(t, f.pack+".pack", flip(must(f.objects.Locate(must(f.Commit(f.keep.Applied)).Tree)).At))
		},
	} {
		f := newForsaken(t)
		damage(f)
		f.Store = later(t, f.Store)
		before := len(packFiles(f.Store, ".pack"))
		if err := f.merge(must(f.objects.Packs()), &needs{files: f.keep.Files(f.tip)}); !pack.IsDamage(err) || len(packFiles(f.Store, ".pack")) != before {
			t.Errorf("%s: the merge gave %v", name, err)
		}
	}
}

func TestWhenPacksAreMerged(t *testing.T) {
	small := func(n int) (sizes []int64) {
		for range n {
			sizes = append(sizes, 1000)
		}
		return sizes
	}
	for _, c := range []struct {
		sizes []int64
		want  int
	}{
		{small(maxPacks), 0},
		{small(maxPacks + 1), maxPacks + 1},
		{append([]int64{1 << 30, 1 << 20}, small(maxPacks)...), maxPacks},
		{[]int64{100 << 20, 30 << 20}, 0},
		{[]int64{1 << 20, 1 << 20, 1 << 19}, 0},
		{[]int64{100 << 20, 20 << 20, 20 << 20}, 3},
		{[]int64{100 << 20, 90 << 20, 90 << 20}, 3},
	} {
		var packs []*pack.Pack
		for _, size := range c.sizes {
			packs = append(packs, &pack.Pack{Size: size})
		}
		if got := len(toMerge(packs)); got != c.want {
			t.Errorf("of packs of %v bytes, %d are merged; want %d", c.sizes, got, c.want)
		}
	}
	if longHistory := []*pack.Pack{{Size: 12 << 20, Objects: 100_000}, {Size: 8 << 20}}; toMerge(longHistory) != nil {
		t.Error("100,000 objects are read to drop at most 8 MiB")
	}
	crowded := &pack.Pack{Size: 1000}
	crowded.Objects = pack.MaxObjects / 10
	if got := len(toMerge(slices.Repeat([]*pack.Pack{crowded}, 2*maxPacks))); got != 10 {
		t.Errorf("%d packs are merged, each with a tenth of the most objects", got)
	}
}
