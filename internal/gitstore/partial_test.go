package gitstore

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"pullgate/internal/gitstore/remote"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/test/fakegit"
	"pullgate/test/githttp"
)

func newFilteringRepo(t *testing.T) *origin {
	r := newRepo(t)
	r.git("config", "uploadpack.allowFilter", "true")
	r.git("config", "uploadpack.allowReachableSHA1InWant", "true")
	return r
}

func noise(seed, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
	return string(data)
}

// wantHeld requires that the store has the files with these contents, and lacks
// the others without that being damage.
func wantHeld(t *testing.T, s *Store, held, others []string) {
	t.Helper()
	for _, content := range held {
		if got, err := readBlob(s, blobID(content)); got != content {
			t.Errorf("the file %.20q: %v", content, err)
		}
	}
	for _, content := range others {
		if _, err := readBlob(s, blobID(content)); !errors.Is(err, repo.ErrNotFetched) || must(s.needsRepair()) {
			t.Errorf("the file %.20q, which should be left out: %v", content, err)
		}
	}
}

func storeBytes(s *Store) (n int64) {
	for _, path := range packFiles(s, ".pack") {
		n += must(os.Stat(path)).Size()
	}
	return n
}

func TestAScopeGetsOnlyItsFilesAndWhatItComesToLack(t *testing.T) {
	overEveryTransport(t, func(t *testing.T, via func(*origin) remote.Remote) {
		r := newFilteringRepo(t)
		first := r.commit(files{"web/conf": "web 1", "db/conf": "db 1", "db/deep/key": "secret"})
		tip := r.commit(files{"web/conf": "web 2", "web/twin": "web 2"})
		s, keep := newStore(t, via(r)), repo.Pins{Scope: pattern.List{"web/**"}}
		if must(Offers(t.Context(), s.remote)) != (remote.Offer{Filter: true, ByID: true}) {
			t.Fatal("the server is not seen to filter")
		}
		wantFetch(t, s, keep, tip)
		wantHeld(t, s, []string{"web 2"}, []string{"web 1", "db 1", "secret"})

		tip = r.commit(files{"db/conf": "db 2"})
		wantFetch(t, s, keep, tip)
		wantHeld(t, s, nil, []string{"db 2"})

		// Adopting an older commit; a pin that is nowhere; a wider scope.
		keep.Applied, keep.Others = first, []repo.SHA{{1}}
		wantFetch(t, s, keep, tip)
		keep.Scoped, keep.Scope = []repo.Scoped{{SHA: first, Scope: keep.Scope}}, pattern.List{"web/**", "*/conf"}
		wantFetch(t, s, keep, tip)
		wantHeld(t, s, []string{"web 1", "db 2"}, []string{"db 1", "secret"})

		// A repair, which the reader of a spoilt file orders.
		spoil(t, s, blobID("web 1"))
		if _, err := readBlob(later(t, s), blobID("web 1")); !errors.Is(err, repo.ErrDamaged) || errors.Is(err, repo.ErrNotFetched) {
			t.Errorf("a spoilt file: %v", err)
		}
		wantFetch(t, s, keep, tip)
		wantHeld(t, s, []string{"web 1", "web 2", "db 2"}, []string{"db 1", "secret"})
		wantFsck(t, s)
		if log := (&origin{t: t, dir: s.dir}).git("log", "--format=%H", refTip); !strings.HasSuffix(log, first.String()) {
			t.Errorf("git reads the history as:\n%s", log)
		}
	})
}

func TestOldVersionsAreDroppedAndComeBackWhenTheyAreNeeded(t *testing.T) {
	overEveryTransport(t, func(t *testing.T, via func(*origin) remote.Remote) {
		const size = minGrowth * 2 / 3
		r := newRepo(t) // which does not filter
		r.git("config", "core.compression", "0")
		keep := repo.Pins{Applied: r.commit(files{"web/a": "applied", "db/a": "old"}), Scope: pattern.List{"web/**"}}
		s := newStore(t, via(r))
		wantFetch(t, s, keep, keep.Applied)
		for i := range 3 {
			wantFetch(t, s, keep, r.commit(files{"web/a": noise(i, size), "db/a": "new"}))
		}
		wantHeld(t, s, []string{"applied", noise(1, size), noise(2, size)}, []string{noise(0, size), "old"})
		if _, err := s.Size(blobID("new")); (err != nil) != must(Offers(t.Context(), s.remote)).Filter {
			t.Errorf("the tip's file out of scope is to be kept just where the server does not filter: %v", err)
		}
		wantFsck(t, s)

		r.git("reset", "-q", "--hard", "HEAD~2")
		wantFetch(t, s, keep, r.sha("HEAD"))
		wantHeld(t, s, []string{noise(0, size)}, nil)
	})
}

// scripted is a server of version 2 that answers each request in its own way.
func scripted(t *testing.T, filter bool, tip repo.SHA, serve func(request string) []byte) remote.Remote {
	server := fakegit.New(t)
	server.Play(fakegit.Script{Tip: tip, Filter: filter, Serve: func(request []string) []byte { return serve(strings.Join(request, "\n")) }})
	return fakeRemote(server)
}

func TestAFileInScopeThatTheServerWithholdsIsAnError(t *testing.T) {
	var history, some, wrong fakegit.Pack
	empty := wrong.Dir("", wrong.File("x", "x")).ID
	for words, c := range map[string]struct {
		second repo.SHA
		answer *fakegit.Pack
	}{"did not send the file b": {blobID("b"), &some}, "is a tree, not a blob": {empty, &wrong}} {
		c.answer.File("a", "a")
		history = fakegit.Pack{}
		tip := history.Root(fakegit.Entry{Mode: "100644", Name: "a", ID: blobID("a")}, fakegit.Entry{Mode: "100644", Name: "b", ID: c.second})
		s := newStore(t, scripted(t, true, tip, func(request string) []byte {
			if strings.Contains(request, "filter blob:none") {
				return history.Bytes()
			}
			return c.answer.Bytes()
		}))
		for range 2 {
			_, err := s.Fetch(repo.Pins{Scope: pattern.List{"*"}})
			if wantError(t, err, words); !must(s.ref(refTip)).IsZero() {
				t.Error("the tip was taken")
			}
		}
	}
}

func TestAServerThatRefusesSingleFilesIsAskedForTheBranch(t *testing.T) {
	var p fakegit.Pack
	old := p.Root(p.File("a", "old"))
	tip := p.Commit(p.Dir("", p.File("a", "new")).ID, old)
	s := newStore(t, scripted(t, false, tip, func(request string) []byte {
		if strings.Contains(request, tip.String()) {
			return p.Bytes()
		}
		return nil
	}))
	wantFetch(t, s, repo.Pins{}, tip)
	check(t, s.merge(must(s.objects.Packs()), &needs{files: repo.Pins{}.Files(tip)}))
	wantHeld(t, s, nil, []string{"old"})
	wantFetch(t, s, repo.Pins{Applied: old}, tip)
	wantFiles(t, s, old, files{"a": "old"})
}

func TestATreeThatRepeatsItselfEndsWithinAScopeToo(t *testing.T) {
	var p fakegit.Pack
	entries := []fakegit.Entry{p.File("x.conf", "x")}
	for range 12 {
		below := p.Dir("", entries...).ID
		entries = nil
		for i := range 10 {
			entries = append(entries, fakegit.Entry{Mode: "40000", Name: fmt.Sprint(i, strings.Repeat("n", 4000)), ID: below})
		}
	}
	tip := p.Root(entries...)
	s := newStore(t, scripted(t, false, tip, func(string) []byte { return p.Bytes() }))
	wantFetch(t, s, repo.Pins{Scope: pattern.List{"**/*.conf"}}, tip)
}

// cutOff lets an answer through up to a size, and then drops the connection.
type cutOff struct {
	http.ResponseWriter
	left  int
	total *atomic.Int64
}

func (c *cutOff) Write(p []byte) (int, error) {
	n, _ := c.ResponseWriter.Write(p[:min(len(p), c.left)])
	c.total.Add(int64(n))
	c.left -= n
	if n < len(p) {
		return n, io.ErrClosedPipe
	}
	return n, nil
}

func TestAFetchOverABreakingLinkKeepsWhatArrived(t *testing.T) {
	t.Parallel()
	const count, size = 12, 50_000
	want := files{}
	for i := range count {
		want[fmt.Sprint("web/", i)] = noise(i, size)
	}
	r := newFilteringRepo(t)
	tip, git := r.commit(want), githttp.Backend(t, r.dir)
	var sent atomic.Int64
	link := httpsRemote(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		git.ServeHTTP(&cutOff{w, 4 * size, &sent}, req)
	}))
	for _, keep := range []repo.Pins{{}, {Scope: pattern.List{"web/**"}}} {
		s := newStore(t, link)
		sent.Store(0)
		tries := 1
		for ; tries < count; tries++ {
			_, err := s.Fetch(keep)
			if check(t, s.Compact(keep)); err == nil {
				break
			}
			if wantError(t, err, "the link", "what arrived is kept"); !errors.Is(err, repo.ErrLinkBroke) || !errors.Is(err, repo.ErrPartKept) {
				t.Fatalf("try %d does not tell the gate: %v", tries, err)
			}
			wantFsck(t, s)
		}
		if wantFiles(t, s, tip, want); tries < 3 || sent.Load() > 2*count*size {
			t.Errorf("%d bytes came in %d tries", sent.Load(), tries)
		}
	}

	r.git("config", "uploadpack.allowFilter", "false")
	s := newStore(t, link)
	if _, err := s.Fetch(repo.Pins{}); !errors.Is(err, repo.ErrLinkBroke) || errors.Is(err, repo.ErrPartKept) || storeBytes(s) > 0 {
		t.Errorf("without a filter: %v", err)
	}
}

func TestAFullStoreSaysSoAndMakesRoom(t *testing.T) {
	const size = 100_000
	source := sampleRepo(t)
	s := newStore(t, localRemote(source))
	s.MaxBytes = 3*size + size/2
	var tip repo.SHA
	for i := range 3 {
		tip = push(source, tip, files{"a": noise(i, size)})
		wantFetch(t, s, repo.Pins{}, tip)
	}
	for i, fits := range []bool{true, false} {
		next := push(source, tip, files{"a": noise(3+i, size*(1+2*i))})
		_, err := s.Fetch(repo.Pins{})
		wantError(t, err, "limits.max_store_bytes", "limit of 350000 bytes", s.dir)
		check(t, s.Compact(repo.Pins{}))
		if _, err := s.Fetch(repo.Pins{}); (err == nil) != fits || storeBytes(s) > s.MaxBytes {
			t.Fatalf("after the compaction the store has %d bytes: %v", storeBytes(s), err)
		} else if fits {
			tip = next
		}
	}
	wantFiles(t, s, tip, files{"a": noise(3, size)})
}

func TestAnotherProcessReadsAndPinsBesideAFetchAndARepair(t *testing.T) {
	t.Parallel()
	f := newForsaken(t)
	stop, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for i := 0; ; i++ {
			other := must(Open(t.Context(), f.dir))
			got, err := contents(other, f.keep.Applied)
			err = errors.Join(err, other.Pin(repo.Pins{Applied: f.keep.Applied, Others: []repo.SHA{{1, byte(i)}}}), other.Close())
			if err != nil || len(got) != len(f.appliedFiles) {
				t.Errorf("round %d: %v", i, err)
			}
			select {
			case <-stop:
				return
			default:
			}
		}
	}()
	for i := range 8 {
		// The applied commit's pack gets a wrong checksum, so the repair replaces it.
		path := must(f.objects.Locate(f.keep.Applied)).Pack.Path + ".pack"
		check(t, os.Chmod(path, 0o600))
		file := must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0))
		must(file.WriteString("x"))
		file.Close()
		f.tip = push(f.remote.URL, f.tip, files{"a": fmt.Sprint(i)})
		if tip, err := f.Fetch(f.keep); tip != f.tip {
			t.Errorf("Fetch: %v", err)
		}
	}
	close(stop)
	<-done
}

func TestAnOversizedCommitIsNamed(t *testing.T) {
	var p fakegit.Pack
	huge := p.Add(fakegit.Commit, fmt.Appendf(nil, "tree %s\n\n%s", p.Dir("").ID, strings.Repeat("x", 9<<20)))
	tip := p.Commit(p.Dir("").ID, huge)
	_, err := newStore(t, scripted(t, false, tip, func(string) []byte { return p.Bytes() })).Fetch(repo.Pins{})
	wantError(t, err, huge.String(), "more than 8 MiB", "shorter message")
}

func TestAChosenTagLeadsToItsCommitAndIsKept(t *testing.T) {
	overEveryTransport(t, func(t *testing.T, via func(*origin) remote.Remote) {
		r := newFilteringRepo(t)
		commit := r.commit(files{"web/a": "a", "db/a": "b"})
		r.git("tag", "-m", "inner", "inner")
		r.git("tag", "-m", "outer", "outer", "inner")
		r.git("tag", "-m", "of a tree", "tree", "HEAD^{tree}")
		s, keep := newStore(t, via(r)), repo.Pins{Scope: pattern.List{"web/**"}, Tags: []repo.SHA{r.sha("outer")}}
		fetch := func(name string) (repo.SHA, error) {
			return s.FetchChosen(keep, func(remote.Lister) (repo.SHA, error) { return r.sha(name), nil })
		}
		for _, name := range []string{"outer", "outer", "HEAD"} {
			if got, err := fetch(name); got != commit {
				t.Fatalf("%s leads to %s: %v", name, got, err)
			}
		}
		if _, err := fetch("tree"); !errors.Is(err, repo.ErrNoCommit) || errors.Is(err, repo.ErrDamaged) {
			t.Errorf("a tag of a tree: %v", err)
		}
		check(t, s.merge(must(s.objects.Packs()), s.last.toKeep(keep)))
		if raw := must(s.RawTag(r.sha("inner"))); string(raw) != r.git("cat-file", "tag", "inner")+"\n" {
			t.Errorf("the tag reads as %q", raw)
		}
		wantHeld(t, s, []string{"a"}, []string{"b"})
	})
}
