package gitstore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
	"pullgate/test/fakegit"
)

func fakeRemote(server *fakegit.Server) remote.Remote {
	return remote.Remote{URL: server.URL, Branch: "main", DeployKey: remote.Secret{Path: server.Key}, KnownHosts: server.KnownHosts, MaxBytes: fakegit.MaxBytes}
}

// The heavy attacks, the gate's verdicts and the memory are for the test of the
// real binary, in test/fakegit.
func TestAHostileServerLeavesNoTraceAndTheNextFetchWorks(t *testing.T) {
	t.Parallel()
	server, honest := fakegit.New(t), fakegit.Honest()
	for _, attack := range fakegit.Attacks() {
		if attack.Heavy {
			continue
		}
		t.Run(attack.Name, func(t *testing.T) {
			s, script := newStore(t, fakeRemote(server)), attack.Script()
			if server.Play(script); attack.Error == "" {
				wantFetch(t, s, repo.Pins{}, script.Tip)
				return
			}
			// Once with an empty store, and once with a commit to lose.
			for _, before := range []repo.SHA{{}, honest.Tip} {
				packs := packFiles(s, "")
				server.Play(script)
				_, err := s.Fetch(repo.Pins{})
				wantError(t, err, attack.Error)
				wantNoLitter(t, s.dir)
				if errors.Is(err, repo.ErrDamaged) || !slices.Equal(packFiles(s, ""), packs) || must(s.ref(refTip)) != before {
					t.Fatalf("the store changed, or took the blame: %v", err)
				}
				server.Play(honest)
				wantFetch(t, s, repo.Pins{}, honest.Tip)
			}
		})
	}
}

func TestAStallEndsWithTheContextWhereverItIs(t *testing.T) {
	t.Parallel()
	server, honest := fakegit.New(t), fakegit.Honest()
	for _, stage := range fakegit.Stalls() {
		t.Run(string(stage), func(t *testing.T) {
			s, script := newStore(t, fakeRemote(server)), honest
			script.Stall = stage
			server.Play(script)
			ctx, cancel := context.WithCancel(t.Context())
			go func() { <-server.Stalled; cancel() }()
			s.ctx = ctx
			if _, err := s.Fetch(repo.Pins{}); !errors.Is(err, context.Canceled) {
				t.Fatalf("Fetch: %v", err)
			}
			wantNoLitter(t, s.dir)
			server.Play(honest)
			wantFetch(t, later(t, s), repo.Pins{}, honest.Tip)
		})
	}
}

func TestTheTimeoutCoversEveryTransportAndTheIndexing(t *testing.T) {
	t.Parallel()
	silent, slow := fakegit.New(t), fakegit.New(t)
	silent.Play(fakegit.Script{Stall: fakegit.AtHandshake})
	// A few kilobytes that arrive at once, and take 30 GB of hashing.
	slow.Play(fakegit.Crafted(func(p *fakegit.Pack) repo.SHA {
		const size = 6 << 20
		base := p.Add(fakegit.Blob, make([]byte, size))
		for i := range 5000 {
			p.DeltaOn(base, fakegit.Delta(size, size+4, fakegit.Copy(0, size), fakegit.Insert(fmt.Sprintf("%04d", i))))
		}
		return p.Root()
	})())
	for _, via := range []remote.Remote{fakeRemote(silent), fakeRemote(slow),
		httpsRemote(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))} {
		via.Timeout = 300 * time.Millisecond
		s := newStore(t, via)
		_, err := s.Fetch(repo.Pins{})
		wantError(t, err, "limits.fetch_timeout", "within 300ms")
		wantNoLitter(t, s.dir)
	}
}

func TestTheReadsAfterAFetchHaveALimitToo(t *testing.T) {
	var p fakegit.Pack
	tip := p.Root(p.Padded("a", 1<<20))
	server := fakegit.New(t)
	server.Play(fakegit.Script{Tip: tip, Pack: p.Bytes()})
	via := fakeRemote(server)
	via.Timeout = 100 * time.Minute
	s := newStore(t, via)
	wantFetch(t, s, repo.Pins{}, tip)
	s.objects.allowed.limit /= 60_000 // a fetch on a busy machine needs more
	var err error
	for i := 0; i < 10_000 && err == nil; i++ {
		_, err = contents(s, tip)
	}
	if wantError(t, err, "limits.fetch_timeout", "100ms of processor time"); s.damaged.Load() {
		t.Error("it counts as damage")
	}

	ctx, stop := context.WithCancel(t.Context())
	s.ctx = ctx
	wantFetch(t, s, repo.Pins{}, tip)
	wantFiles(t, s, tip, files{"a": "x"})
	stop()
	if _, err := contents(s, tip); !errors.Is(err, context.Canceled) || s.damaged.Load() {
		t.Errorf("a read after the signal to stop: %v", err)
	}
	// A process that has not fetched may be in a rollback.
	wantFiles(t, must(Open(ctx, s.dir)), tip, files{"a": "x"})
}

func TestTheByteLimitIsExact(t *testing.T) {
	server, honest := fakegit.New(t), fakegit.Honest()
	server.Play(honest)
	via := fakeRemote(server)
	via.MaxBytes = int64(len(honest.Pack)) - 1
	_, err := newStore(t, via).Fetch(repo.Pins{})
	wantError(t, err, "limits.max_fetch_bytes")
	via.MaxBytes++
	wantFetch(t, newStore(t, via), repo.Pins{}, honest.Tip)
}

func TestVersionZeroWorksWithAnyCapabilities(t *testing.T) {
	server, first := fakegit.New(t), fakegit.Honest()
	second := fakegit.Crafted(func(p *fakegit.Pack) repo.SHA {
		// A delta that names its base, and comes before it.
		base := strings.Repeat("0123456789", 20)
		p.DeltaOn(fakegit.Name(fakegit.Blob, []byte(base)), fakegit.Delta(200, 6, fakegit.Copy(7, 3), fakegit.Copy(1, 3)))
		return p.Commit(p.Dir("", p.File("a", base), fakegit.Entry{Mode: "100644", Name: "b", ID: fakegit.Name(fakegit.Blob, []byte("789123"))}).ID, first.Tip)
	})()
	for offered, asked := range map[string]string{
		"agent=plain":                   "",
		"side-band thin-pack":           " side-band thin-pack",
		"multi_ack side-band ofs-delta": " multi_ack side-band ofs-delta",
		"multi_ack multi_ack_detailed side-band side-band-64k shallow": " multi_ack_detailed side-band-64k",
	} {
		s := newStore(t, fakeRemote(server))
		for _, script := range []fakegit.Script{first, second} {
			script.Caps = offered
			server.Play(script)
			wantFetch(t, s, repo.Pins{}, script.Tip)
		}
		wantFiles(t, s, second.Tip, files{"a": strings.Repeat("0123456789", 20), "b": "789123"})
		if got, want := server.Request(), []string{"want " + second.Tip.String() + asked, fakegit.Flush, "have " + first.Tip.String(), "done"}; !slices.Equal(got, want) {
			t.Errorf("offered %q, the request is %q", offered, got)
		}
	}
}

// A directory may be missing far back in history. It must not pass later on
// the grounds that its commit, or the tree above it, is in the store already.
func TestAWithheldDirectoryNeverReachesATip(t *testing.T) {
	var whole, holed, more fakegit.Pack
	hidden := whole.Dir("policy", whole.File("rules", "secret"))
	top := holed.Dir("", holed.Dir("etc", hidden)).ID
	bad := holed.Commit(top)
	good := holed.Commit(holed.Dir("").ID, bad)
	server := fakegit.New(t)
	server.Play(fakegit.Script{Tip: good, Pack: holed.Bytes()})
	s := newStore(t, fakeRemote(server))
	wantFetch(t, s, repo.Pins{}, good)

	again := more.Commit(top, good)
	for _, script := range []fakegit.Script{{Tip: bad, Pack: holed.Bytes()}, {Tip: again, Pack: more.Bytes()}} {
		server.Play(script)
		_, err := s.Fetch(repo.Pins{})
		wantError(t, err, "incomplete")
	}

	// An honest server that took the directory for granted is asked for everything.
	whole.Commit(top, whole.Commit(whole.Dir("").ID, whole.Root(whole.Dir("etc", hidden))))
	server.Play(fakegit.Script{Tip: again, Pack: more.Bytes(), Full: whole.Bytes()})
	wantFetch(t, s, repo.Pins{}, again)
	wantFiles(t, s, again, files{"etc/policy/rules": "secret"})
}
