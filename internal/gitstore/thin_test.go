package gitstore

import (
	"os"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
	"pullgate/test/fakegit"
)

func TestAChangedLineArrivesAsADeltaAndEachPackStandsAlone(t *testing.T) {
	overEveryTransport(t, func(t *testing.T, via func(*origin) remote.Remote) {
		r := newRepo(t)
		want := files{"table": noise(1, 200_000), "other": noise(2, 100_000)}
		tip := r.commit(want)
		s := newStore(t, via(r))
		wantFetch(t, s, repo.Pins{}, tip)
		for _, line := range []string{"one", "two", "three"} { // from the second on, a base is itself a delta
			want["table"], want["other"] = want["table"]+line, line+want["other"]
			tip = r.commit(want)
			must(s.Fetch(repo.Pins{}))
			if got := s.last.meter.bytes; got > 2000 && s.remote.URL != r.dir {
				t.Errorf("two changed lines came as %d bytes", got)
			}
			wantFiles(t, s, tip, want)
		}
		wantFsck(t, s)
		for _, path := range must(pack.Paths(s.packDir())) {
			r.git("verify-pack", path+".idx")
			if packSound, indexSound, err := pack.Reindex(t.Context(), path); !packSound || !indexSound {
				t.Errorf("%s cannot be read on its own: %v", path, err)
			}
		}
	})
}

// leaning is a store with one file, and a server whose next commit comes as a
// delta on base if the client allows that.
type leaning struct {
	*Store
	tip   repo.SHA
	files files
	asked []bool // for each request, whether for a thin pack
}

func newLeaning(t *testing.T, stored, base string) *leaning {
	server, l := fakegit.New(t), &leaning{files: files{"a": base + "!"}}
	var first, thin, thick fakegit.Pack
	root := first.Root(first.File("a", stored))
	server.Play(fakegit.Script{Tip: root, Pack: first.Bytes()})
	l.Store = newStore(t, fakeRemote(server))
	wantFetch(t, l.Store, repo.Pins{}, root)

	size := int64(len(base))
	thin.DeltaOn(blobID(base), fakegit.Delta(size, size+1, fakegit.Copy(0, len(base)), fakegit.Insert("!")))
	file := thick.File("a", l.files["a"])
	thin.Commit(thin.Dir("", file).ID, root)
	l.tip = thick.Commit(thick.Dir("", file).ID, root)
	server.Play(fakegit.Script{Tip: l.tip, Serve: func(request []string) []byte {
		if l.asked = append(l.asked, slices.Contains(request, "thin-pack")); l.asked[len(l.asked)-1] {
			return thin.Bytes()
		}
		return thick.Bytes()
	}})
	return l
}

func TestAThinPackThatTheStoreCannotCompleteIsFetchedAgainWhole(t *testing.T) {
	base := noise(1, 5000)
	for name, c := range map[string]struct {
		stored string
		harm   func(*leaning)
		asked  []bool
	}{
		"the base is there":   {base, func(*leaning) {}, []bool{true}},
		"the base is missing": {"another", func(*leaning) {}, []bool{true, false}},
		"the base is damaged": {base, func(l *leaning) { spoil(t, l.Store, blobID(base)) }, []bool{true, false}},
		"the base is swapped": {base, func(l *leaning) {
			var sound, swapped fakegit.Pack
			sound.File("a", base)
			swapped.File("a", noise(2, 5000))
			entry := func(p *fakegit.Pack) string { return string(p.Bytes()[12:p.Next()]) }
			rot(t, packFiles(l.Store, ".pack")[0], func(data []byte) []byte {
				return []byte(strings.Replace(string(data), entry(&sound), entry(&swapped), 1))
			})
		}, []bool{true, false}},
	} {
		l := newLeaning(t, c.stored, base)
		c.harm(l)
		wantFetch(t, l.Store, repo.Pins{}, l.tip)
		wantFiles(t, l.Store, l.tip, l.files)
		if !slices.Equal(l.asked, c.asked) {
			t.Errorf("%s: asked for a thin pack: %v", name, l.asked)
		}
	}
}

func TestTheBasesOfAThinPackCountTowardTheStoresLimit(t *testing.T) {
	base := noise(1, 5000)
	l := newLeaning(t, base, base)
	l.MaxBytes = 8000
	_, err := l.Fetch(repo.Pins{})
	wantError(t, err, "limits.max_store_bytes")
	if left := must(os.ReadDir(l.packDir())); len(left) != 2 {
		t.Errorf("the store holds %v", left)
	}
}
