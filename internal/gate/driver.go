package gate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
)

// process is one driver at work.
type process struct {
	World
	unlock  func() // nil while it does not hold the lock
	st      *State
	saved   []byte // st as the disk has it; nil if there is no state yet
	witness uint64
	paused  Pause

	rules   *Rules // nil if the config is refused, or was not needed
	refusal error

	// flushErr is why the world does not follow the state yet. It stops no
	// apply: what is owed stays in the state.
	flushErr error
	// repaired says that the store had its chance to mend itself.
	repaired bool
	// by is who has just changed the pause file, if this process knows.
	by Answerer
	// adopting lets it start from a state that has vanished.
	adopting bool
	// booting is the least wait for health, in a step that a reboot put off.
	booting time.Duration
}

// stateError is a state that cannot be locked, read or written.
type stateError struct{ error }

func (e stateError) Unwrap() error { return e.error }

func unsaved(err error) bool {
	_, ok := errors.AsType[stateError](err)
	return ok
}

// locked runs work under the lock, after the recovery that every process owes.
func (p *process) locked(wait time.Duration, work func(*process) error) error {
	if err := p.lock(wait); err != nil {
		return err
	}
	defer p.dropLock()
	if err := p.start(); err != nil {
		return err
	}
	if err := work(p); err != nil {
		return err
	}
	return p.flushErr
}

// peek is a process that only reads. It takes no lock, so the state may be
// outdated at once.
func peek(w World) (*process, error) {
	p := &process{World: w}
	return p, p.load()
}

// peekConfigured is peek with a good config.
func peekConfigured(w World) (*process, error) {
	p, err := peek(w)
	if err != nil {
		return nil, err
	}
	p.configure()
	return p, p.refusal
}

func (p *process) lock(wait time.Duration) (err error) {
	p.unlock, err = p.Store.Lock(wait)
	return err
}

func (p *process) dropLock() {
	if p.unlock != nil {
		p.unlock()
		p.unlock = nil
	}
}

func (p *process) now() time.Time { return p.Clock.Now() }

func (p *process) start() error {
	// Trees that a crash left may be what fills the disk, so they go before any
	// write. If they cannot, the Clear at the end of the work says so.
	_ = p.Runner.Clear()
	p.rules, p.refusal = nil, nil
	err := p.load()
	if p.adopting && errors.Is(err, errVanished) {
		// Nothing is saved before the commit is, lest this become a first apply.
		p.configure()
		p.st.Serial = p.witness
		p.st.LastEvent, err = p.Store.Recorded()
		return err
	} else if err != nil {
		return err
	}
	return p.recover()
}

// load reads the state. Only an instance that never had one starts empty.
func (p *process) load() (err error) {
	p.witness, err = p.Spool.Witness()
	if err != nil {
		return err
	}
	data, err := p.Store.Load()
	if err != nil {
		return stateError{err}
	}
	if data == nil {
		p.st, p.saved = &State{Version: StateVersion, Instance: p.Name}, nil
		return p.checkNew()
	}
	if p.saved != nil && bytes.Equal(data, p.saved) { // nobody has acted while the lock was away
		return nil
	}
	st, err := ParseState(data)
	if err != nil {
		return stateError{problem.New(p.Store.Path(), "the state cannot be read: "+err.Error(), fmt.Sprintf(
			"put back the pullgate that wrote it or a backup of the file; or move it away and run: pullgate adopt %s SHA", p.Name))}
	}
	st.Instance = p.Name
	p.st, p.saved = st, data
	return nil
}

// errVanished is a state that was there and is gone.
var errVanished = errors.New("the state is gone, though this instance had one")

func (p *process) checkNew() error {
	pinned, err := p.Repo.Pinned()
	if err != nil && !errors.Is(err, repo.ErrDamaged) {
		return err
	}
	if err == nil && pinned.IsZero() && p.witness == 0 {
		return nil
	}
	sha := cmp.Or(pinned.String(), "SHA")
	return stateError{&problem.Problem{Place: p.Store.Path(), Cause: errVanished.Error(), Err: errVanished, Fix: fmt.Sprintf(
		"restore it from a backup; or name the commit that the host is at: pullgate adopt %s %s\n  to start over instead: pullgate remove %[1]s --purge", p.Name, sha)}}
}

// idle says why nothing may be fetched or applied, if so.
func (p *process) idle() message.Reason {
	switch {
	case p.paused != "":
		return message.IsPaused
	case p.rules != nil && p.rules.Mode == ModeOff:
		return message.IsOff
	}
	return ""
}
