// Package fake is a host in memory: every part of a turn.World, with no system
// call, goroutine or waiting.
//
// A [Host] holds what outlives a process, in fields that a test may read and
// set. A [Process] is one view of it. Each of its calls first goes to
// Host.Intercept, which can make it fail, kill the process, or let others act.
//
//	h := fake.New()
//	h.Repo.Push(fake.Tree{"app.conf": fake.Text("one\n")})
//	drive.Run(h.World())
//	h.Tap(h.Spool.Take()[0].Code, spool.ActionApply)
//	drive.Apply(h.World())
package fake

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
	"pullgate/internal/instance"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// Host is one instance on one machine.
type Host struct {
	Name instance.Name
	// Rules is the config. Change it through Edit, which keeps its digest right.
	Rules gate.Rules
	// Refusal, if set, is what reading the config gives instead.
	Refusal error
	// LastFleet is the [fleet] of the last config that was read and good.
	LastFleet fleet.Rules
	// Machine tells a clone from its original.
	Machine string

	// Now is the host's clock. Each look at it adds a microsecond.
	Now time.Time
	// Uptime is what the clock gives as the time since the boot.
	Uptime time.Duration
	Log    []string

	Repo *Repo
	// Signed are the commits with a good signature, and who made it.
	Signed map[repo.SHA]string
	Store  Store
	Spool  Spool
	Runner Runner
	Files  Files
	// ListenerState is the listener's state file; nil if there is none.
	ListenerState     []byte
	ListenerStateLost bool // ever

	// Intercept, if set, sees each call before it is made.
	Intercept func(Call) Way

	holder  *Process // of the lock
	fetcher *Process // holds the fetch lock
	codes   uint64
}

// New makes a host in ask mode with the default limits, an apply command, and
// an empty repo.
func New() *Host {
	h := &Host{Name: "web", Now: time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC), Repo: NewRepo(), Uptime: time.Hour,
		Signed: map[repo.SHA]string{}}
	h.Files = newFiles()
	h.Edit(func(r *gate.Rules) {
		*r = gate.Rules{
			Host: "web1", Mode: gate.ModeAsk, Chat: true, URL: "ssh://git@git.example.com/ops/web.git", Branch: "main",
			Words: []spool.Word{spool.WordStatus, spool.WordFetch, spool.WordPause, spool.WordResume},
			Show:  gate.ShowStat, CheckTimeout: 5 * time.Minute,
			Recipe:          install.Recipe{Apply: []string{"/bin/apply"}, Timeout: 30 * time.Minute, OnFailure: install.FailurePause},
			QuestionsPerDay: 10, ApprovalTTL: 12 * time.Hour, AlertAfter: time.Hour, MaxFailedTries: 1,
			MaxFiles: 100_000, MaxTreeBytes: 1 << 30,
		}
	})
	return h
}

// Edit changes the config.
func (h *Host) Edit(change func(*gate.Rules)) {
	change(&h.Rules)
	h.Rules.Digest = digest.Sum{}
	h.Rules.Digest = digest.Of(encode(h.Rules))
}

// Advance moves the clock, back if d is negative.
func (h *Host) Advance(d time.Duration) { h.Now = h.Now.Add(d) }

// Time looks at the clock.
func (h *Host) Time() time.Time {
	h.Advance(time.Microsecond)
	return h.Now
}

// World is that of a new process.
func (h *Host) World() turn.World { return h.Start().World() }

func encode[T any](v T) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// Call is one call from a process to the outside.
type Call struct {
	Process *Process
	Name    string // as in "Store.Save"
	// Writes says that the call changes something that outlives the process.
	Writes bool
}

// Way is how a call goes.
type Way int

const (
	Works       Way = iota
	CrashBefore     // the process dies; the call has no effect
	CrashAfter      // the call has its effect; the process dies
	ErrorLost       // the call fails, with no effect
	ErrorKept       // the call has its effect, and fails
)

func (w Way) String() string {
	return [...]string{"works", "crash before", "crash after", "error without effect", "error with the effect kept"}[w]
}

// ErrInjected is what a call gives when Intercept makes it fail.
var ErrInjected = errors.New("input/output error")

// Process is one run of the program.
type Process struct {
	// Stopping is set by a test to send SIGTERM.
	Stopping bool

	host *Host
	dead bool
}

// Start makes a process.
func (h *Host) Start() *Process { return &Process{host: h} }

// crash unwinds a process that was killed.
type crash struct{}

// Live runs main, and reports whether Intercept killed the process in it. A
// dead process holds no lock, and its deferred calls do nothing.
func (p *Process) Live(main func()) (crashed bool) {
	defer func() {
		p.unlock()
		p.unlockFetch()
		if !p.dead {
			return
		}
		if cause := recover(); cause != nil && cause != (crash{}) {
			panic(cause)
		}
		crashed = true
	}()
	main()
	return false
}

func (p *Process) unlock() {
	if p.host.holder == p {
		p.host.holder = nil
	}
}

func (p *Process) unlockFetch() {
	if p.host.fetcher == p {
		p.host.fetcher = nil
	}
}

// Holds reports which of the two locks the process holds.
func (p *Process) Holds() (lock, fetchLock bool) { return p.host.holder == p, p.host.fetcher == p }

// Do makes one call to the outside, in the way that Intercept chooses.
func (p *Process) Do(name string, writes bool, effect func() error) (err error) {
	if p.dead {
		return ErrInjected
	}
	way := Works
	if p.host.Intercept != nil {
		way = p.host.Intercept(Call{p, name, writes})
	}
	if way != CrashBefore && way != ErrorLost {
		err = effect()
	}
	switch way {
	case CrashBefore, CrashAfter:
		p.dead = true
		panic(crash{})
	case ErrorLost, ErrorKept:
		return fmt.Errorf("%s: %w", name, ErrInjected)
	}
	return err
}

func (p *Process) write(name string, effect func()) error {
	return p.Do(name, true, func() error { effect(); return nil })
}

// read is Do for a call with a result. A failed one gives nothing.
func read[T any](p *Process, name string, look func() (T, error)) (result T, err error) {
	if err := p.Do(name, false, func() error { result, err = look(); return err }); err != nil {
		return *new(T), err
	}
	return result, nil
}

func value[T any](p *Process, name string, v *T) (T, error) {
	return read(p, name, func() (T, error) { return *v, nil })
}

// World is everything outside the gate, as this process sees it.
func (p *Process) World() turn.World {
	h := p.host
	return turn.World{
		Name: h.Name,
		Config: func() (gate.Rules, error) {
			return read(p, "Config", func() (gate.Rules, error) {
				if h.Refusal == nil {
					h.LastFleet = h.Rules.Fleet
				}
				return h.Rules, h.Refusal
			})
		},
		LastFleet:  func() (fleet.Rules, error) { return value(p, "LastFleet", &h.LastFleet) },
		Machine:    h.Machine,
		ConfigPath: "/etc/pullgate/" + string(h.Name) + ".toml",
		Log:        func(_ slog.Level, line string) { h.Log = append(h.Log, line) },
		Clock:      clock{p},
		Store:      store{p, &h.Store},
		Spool:      spoolView{p, &h.Spool},
		Repo:       repoView{p, h.Repo},
		Signatures: signatures{p},
		Tags:       tagsView{p, p.host.Repo},
		Runner:     runner{p, &h.Runner},
		Files:      files{p, &h.Files},
		Own:        ownConfig{p},
	}
}

type ownConfig struct{ p *Process }

func (o ownConfig) Reach() (digest.Sum, error) {
	_ = o.p.Do("Own.Reach", false, func() error { return nil }) // its only error is a refusal
	return o.p.host.Rules.Recipe.Reach, o.p.host.Refusal
}

type clock struct{ p *Process }

func (c clock) Now() time.Time        { return c.p.host.Time() }
func (c clock) Uptime() time.Duration { return c.p.host.Uptime }
func (c clock) Stopping() bool        { return c.p.Stopping }

func (c clock) Sleep(d time.Duration) {
	_ = c.p.Do("Clock.Sleep", false, func() error { return nil }) // a sleep cannot fail
	if !c.p.Stopping {
		c.p.host.Advance(d)
	}
}

func (c clock) NewCode() spool.Code {
	c.p.host.codes++
	sum := digest.Of(binary.AppendUvarint(nil, c.p.host.codes))
	return spool.Code(sum[:])
}

type signatures struct{ p *Process }

func (s signatures) Verify(sha repo.SHA) (repo.Signature, error) {
	return read(s.p, "Signatures.Verify", func() (repo.Signature, error) {
		if _, err := s.p.host.Repo.commit(sha); err != nil {
			return repo.Signature{}, err
		}
		if signer := s.p.host.Signed[sha]; signer != "" {
			return repo.Signature{Signer: signer}, nil
		}
		return repo.Signature{Flaw: "is not signed"}, nil
	})
}
