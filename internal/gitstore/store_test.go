package gitstore

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
	"pullgate/test/fakegit"
)

func TestTheStoreLinksNothingThatRunsGitOrSSH(t *testing.T) {
	deps := strings.Fields(string(must(exec.Command("go", "list", "-deps", ".").Output())))
	for _, dep := range deps {
		if dep == "os/exec" || strings.Contains(dep, "plumbing/transport") || strings.Contains(dep, "ssh/agent") {
			t.Errorf("gitstore links %s", dep)
		}
	}
}

func TestAStoreThatDoesNotExistIsNotMadeByLookingAtIt(t *testing.T) {
	s := newStore(t, remote.Remote{})
	if pinned, err := s.Pinned(); err != nil || !pinned.IsZero() {
		t.Errorf("Pinned = %s, %v", pinned, err)
	}
	check(t, s.Pin(repo.Pins{}))
	if _, err := s.Commit(repo.SHA{1}); !errors.Is(err, repo.ErrDamaged) {
		t.Errorf("Commit: %v", err)
	}
	if _, err := os.Stat(s.dir); err == nil {
		t.Error("the store was made")
	}
}

func TestOpenRefusesAStoreThatOthersCanChange(t *testing.T) {
	s := newStore(t, remote.Remote{})
	check(t, s.Pin(repo.Pins{Applied: repo.SHA{1}}))
	check(t, os.Symlink("elsewhere", s.dir+"/objects/pack/link"))
	_, err := Open(t.Context(), s.dir)
	wantError(t, err, "link is a symlink")
	check(t, errors.Join(os.Remove(s.dir+"/objects/pack/link"), os.Chmod(s.dir+"/"+refApplied, 0o666)))
	_, err = Open(t.Context(), s.dir)
	wantError(t, err, "applied can be written by group or others")
}

func TestPinWritesOnlyWhatChanged(t *testing.T) {
	s := newStore(t, remote.Remote{})
	a, b, c := repo.SHA{1}, repo.SHA{2}, repo.SHA{3}
	check(t, s.Pin(repo.Pins{Applied: a, Others: []repo.SHA{b}}))
	before := must(os.Stat(s.dir + "/" + refApplied))
	check(t, s.Pin(repo.Pins{Applied: a, Others: []repo.SHA{c}}))
	kept := must(os.ReadDir(s.dir + "/" + refsKeep))
	if !os.SameFile(before, must(os.Stat(s.dir+"/"+refApplied))) || len(kept) != 1 || kept[0].Name() != c.String() {
		t.Errorf("the applied ref was rewritten, or these are kept: %v", kept)
	}
	rot(t, s.dir+"/"+refApplied, cut(0))
	if _, err := s.Pinned(); !errors.Is(err, repo.ErrDamaged) {
		t.Errorf("an empty ref gives: %v", err)
	}
	if check(t, s.Pin(repo.Pins{})); !must(s.Pinned()).IsZero() {
		t.Error("the applied ref stayed")
	}
}

func TestEveryReadChecksTheType(t *testing.T) {
	source := sampleRepo(t)
	tip := push(source, repo.SHA{}, files{"a": ""})
	s := newStore(t, localRemote(source))
	wantFetch(t, s, repo.Pins{}, tip)
	tree := must(s.Commit(tip)).Tree
	_, asCommit := s.Commit(tree)
	_, asTree := s.Dir(blobID("")) // would parse as an empty tree
	_, asBlob := s.Blob(tip)
	_, asSize := s.Size(tree)
	for i, err := range []error{asCommit, asTree, asBlob, asSize} {
		if !errors.Is(err, repo.ErrDamaged) {
			t.Errorf("read %d: %v", i, err)
		}
	}
}

func TestAHugeTreeFarBackIsNoDamage(t *testing.T) {
	var p fakegit.Pack
	huge := p.Dir("", p.File(strings.Repeat("n", pack.MaxInMemory), "x")).ID
	tip := p.Commit(p.Dir("").ID, p.Commit(huge))
	server := fakegit.New(t)
	server.Play(fakegit.Script{Tip: tip, Pack: p.Bytes()})
	s := newStore(t, fakeRemote(server))
	wantFetch(t, s, repo.Pins{}, tip)
	if _, err := s.Dir(huge); !errors.Is(err, repo.ErrOversized) || errors.Is(err, repo.ErrDamaged) || must(s.needsRepair()) {
		t.Errorf("a huge tree: %v", err)
	}
	at := must(s.objects.Locate(huge))
	rot(t, at.Pack.Path+".pack", flip(at.At+1))
	if _, err := s.Dir(huge); !errors.Is(err, repo.ErrDamaged) {
		t.Errorf("a tree whose size is damaged: %v", err)
	}
}

func TestResolveFindsOnlyCommits(t *testing.T) {
	source := sampleRepo(t)
	tip := push(source, repo.SHA{}, files{"a": "a"})
	s := newStore(t, localRemote(source))
	wantFetch(t, s, repo.Pins{}, tip)
	for _, prefix := range []string{tip.Short(), tip.String()} {
		if got, err := s.Resolve(repo.Prefix(prefix)); got != tip {
			t.Errorf("Resolve(%s) = %s, %v", prefix, got, err)
		}
	}
	for _, prefix := range []string{blobID("a").Short(), strings.Repeat("0", 40)} {
		_, err := s.Resolve(repo.Prefix(prefix))
		if wantError(t, err, "no fetched commit"); s.damaged.Load() {
			t.Error("a typing error counts as damage")
		}
	}
}

func TestLooseObjectsThatGitWroteAreRead(t *testing.T) {
	r := newRepo(t)
	tip := r.commit(files{"dir/a": "loose"})
	s := openStore(t, r.dir+"/.git", remote.Remote{})
	wantFiles(t, s, tip, files{"dir/a": "loose"})
	if got, err := s.Resolve(repo.Prefix(tip.Short())); got != tip {
		t.Errorf("Resolve = %s, %v", got, err)
	}
	if raw := must(s.RawCommit(tip)); string(raw) != r.git("cat-file", "commit", "HEAD")+"\n" {
		t.Errorf("the commit reads as %q", raw)
	}
	rot(t, must(s.objects.Locate(blobID("loose"))).Loose, cut(0.5))
	if _, err := contents(s, tip); !errors.Is(err, repo.ErrDamaged) {
		t.Errorf("a cut object gives: %v", err)
	}
}

func TestWriteCommitMakesWhatGitWould(t *testing.T) {
	dir := sampleRepo(t)
	tip := must(WriteCommit(dir, "team/main", Sample{Parent: push(dir, repo.SHA{}, nil), Author: "Test Author", Message: "Subject", Time: time.Unix(1e9, 0),
		Files: map[string]SampleFile{"a.b": {}, "a/run": {Mode: repo.ModeExec}, "a0": {Data: []byte("a.b"), Mode: repo.ModeSymlink},
			"m": {Data: bytes.Repeat([]byte("7"), 40), Mode: repo.ModeSubmodule}}}))
	r := &origin{t: t, dir: dir}
	r.git("fsck", "--strict")
	got := r.git("log", "-1", "--format=%H %an %at %s", "team/main") + "\n" + r.git("ls-tree", "-r", "--format=%(objectmode) %(path)", tip.String())
	if want := tip.String() + " Test Author 1000000000 Subject\n100644 a.b\n100755 a/run\n120000 a0\n160000 m"; got != want {
		t.Errorf("git sees:\n%s", got)
	}
}

func TestAStoreThatGitHasRepackedStillWorks(t *testing.T) {
	source := sampleRepo(t)
	keep := repo.Pins{Applied: push(source, repo.SHA{}, files{"a": prose(1)})}
	s := newStore(t, localRemote(source))
	wantFetch(t, s, repo.Pins{}, keep.Applied)
	check(t, s.Pin(keep))
	(&origin{t: t, dir: s.dir}).git("gc", "-q")
	s = later(t, s)
	if must(s.Pinned()) != keep.Applied {
		t.Error("a packed ref is not read")
	}
	wantFetch(t, s, keep, push(source, keep.Applied, files{"a": prose(2)}))
	wantFiles(t, s, keep.Applied, files{"a": prose(1)})
	wantFsck(t, s)
}

// Random histories with merges, several roots and dates in no order, long
// enough for both of Range's ways.
func TestAncestryAgreesWithAPlainModel(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	var p fakegit.Pack
	var ids []repo.SHA
	reaches := map[repo.SHA]map[repo.SHA]bool{}
	parents := map[repo.SHA][]repo.SHA{}
	for i := range 400 {
		data, all := fmt.Appendf(nil, "tree %s\n", p.Dir("").ID), map[repo.SHA]bool{}
		var own []repo.SHA
		for range min(i%150, 1+random.IntN(8)/6) {
			parent := ids[max(0, i-1-random.IntN(1+i%5))]
			data, own = fmt.Appendf(data, "parent %s\n", parent), append(own, parent)
			maps.Copy(all, reaches[parent])
		}
		id := p.Add(fakegit.Commit, fmt.Appendf(data, "author a <a> %d +0000\ncommitter a <a> %[1]d +0000\n\n", random.Int32()))
		all[id] = true
		ids, reaches[id], parents[id] = append(ids, id), all, own
	}
	server := fakegit.New(t)
	server.Play(fakegit.Script{Tip: ids[399], Pack: p.Bytes()})
	s := newStore(t, fakeRemote(server))
	wantFetch(t, s, repo.Pins{}, ids[399])
	for range 150 {
		at := random.IntN(len(ids))
		tip, base := ids[at], ids[min(399, max(0, at+3-random.IntN(1<<random.IntN(10))))]
		if got := must(s.IsAncestor(base, tip)); got != reaches[tip][base] {
			t.Fatalf("IsAncestor(%s, %s) = %t", base, tip, got)
		}
		want := maps.Clone(reaches[tip])
		maps.DeleteFunc(want, func(id repo.SHA, _ bool) bool { return reaches[base][id] })
		got, named := must(s.Range(base, tip, 0)), map[repo.SHA]bool{tip: true}
		for _, id := range got {
			if !want[id] || !named[id] {
				t.Fatalf("Range(%s, %s) has %s, which is out of range or before all its children", base, tip, id)
			}
			delete(want, id)
			for _, parent := range parents[id] {
				named[parent] = true
			}
		}
		if len(want) > 0 || !slices.Equal(must(s.Range(base, tip, 3)), got[:min(3, len(got))]) {
			t.Fatalf("Range(%s, %s) lacks %d commits, or a limit changes it", base, tip, len(want))
		}
	}
}

// The large base goes through a scratch file, at the fetch and at each read.
func TestDeltasOfAnySizeReadRightFromSeveralGoroutines(t *testing.T) {
	t.Parallel()
	for _, size := range []int{70_000, pack.MaxInMemory + 1000} {
		var p fakegit.Pack
		text := strings.Repeat(prose(0), size/1000)[:size]
		want, at := files{"0": text}, p.Next()
		entries := []fakegit.Entry{p.File("0", text)}
		for i := 1; i < 3; i++ {
			// The second copy goes backwards, and has the implied length of 64 KiB.
			at = p.DeltaAt(at, fakegit.Delta(int64(size), int64(size), fakegit.Copy(1<<16+1, size-1<<16-1), []byte{0x80}, fakegit.Insert("!")))
			text = text[1<<16+1:] + text[:1<<16] + "!"
			want[fmt.Sprint(i)], entries = text, append(entries, fakegit.Entry{Mode: "100644", Name: fmt.Sprint(i), ID: blobID(text)})
		}
		server, tip := fakegit.New(t), p.Root(entries...)
		server.Play(fakegit.Script{Tip: tip, Pack: p.Bytes()})
		s := newStore(t, fakeRemote(server))
		wantFetch(t, s, repo.Pins{}, tip)
		var readers sync.WaitGroup
		for _, e := range entries {
			readers.Go(func() {
				if got, err := readBlob(s, e.ID); got != want[e.Name] {
					t.Errorf("version %s of %d bytes is wrong: %v", e.Name, size, err)
				}
			})
		}
		readers.Wait()
		wantNoLitter(t, s.dir)
	}
}
