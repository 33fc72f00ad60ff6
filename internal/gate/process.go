package gate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// process is one driver at work, under the lock.
type process struct {
	World
	st      *State
	saved   []byte // st as the disk has it; nil if there is no state yet
	witness uint64
	paused  Pause

	rules   *Rules // nil if the config is refused, or was not needed
	refusal error

	// lagging is why the world does not follow the state yet. It stops no
	// apply: what is owed stays in the state.
	lagging error
	// repaired says that the store had its chance to mend itself.
	repaired bool
	// booting is the least wait for health, in a step that a reboot put off.
	booting time.Duration
}

// stateError is a state that cannot be read or written.
type stateError struct{ error }

func (e stateError) Unwrap() error { return e.error }

func unsaved(err error) bool {
	_, ok := errors.AsType[stateError](err)
	return ok
}

// locked runs work under the lock, after the recovery that every process owes.
func locked(w World, wait time.Duration, work func(*process) error) error {
	unlock, err := w.Store.Lock(wait)
	if err != nil {
		return err
	}
	defer unlock()
	p := &process{World: w}
	if err := p.start(); err != nil {
		return err
	}
	if err := work(p); err != nil {
		return err
	}
	return p.lagging
}

func (p *process) now() time.Time { return p.Clock.Now() }

func (p *process) start() error {
	// Trees that a crash left may be what fills the disk, so they go before any
	// write. If they cannot, the Clear at the end of the work says so.
	_ = p.Runner.Clear()
	if err := p.load(); err != nil {
		return err
	}
	return p.recover()
}

// recover brings the state in line with what a crash, a restore, the clock or
// a new config has left. It comes before any look at the pause file, as it may
// have been cut off itself after writing that file.
func (p *process) recover() (err error) {
	st := p.st
	restored := st.Serial < p.witness
	if restored || st.InProgress != nil && st.InProgress.Running {
		if err := p.Store.Pause(PausedByFailure); err != nil {
			return err
		}
		if restored {
			last, err := p.Store.Recorded()
			if err != nil {
				return err
			}
			st.restored(p.witness, last, p.now())
		} else {
			st.cutOff(p.now())
		}
	}
	if p.paused, err = p.Store.Paused(); err != nil {
		return err
	}
	st.clamp(p.now())
	// Reading the config can be slow, and must not delay a revert.
	if !st.InProgress.urgent() {
		p.configure()
	}
	if p.saved == nil && p.refusal != nil {
		return p.refusal
	}
	if err := p.write(true); err != nil {
		return err
	}
	p.flush()
	return nil
}

func (p *process) configure() {
	rules, err := p.Config()
	if p.refusal = err; err == nil {
		p.rules = &rules
		p.st.configure(p.rules, p.now())
	}
}

// load reads the state. Only an instance that never had one starts empty.
func (p *process) load() (err error) {
	if p.witness, err = p.Spool.Witness(); err != nil {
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
	sha := pinned.String()
	if sha == "" {
		sha = "SHA"
	}
	return stateError{fmt.Errorf("%s: %w\n  fix: restore it from a backup; or name the commit that the host is at: pullgate adopt %s %s"+
		"\n  to start over instead: pullgate remove %[3]s --purge", p.Store.Path(), errVanished, p.Name, sha)}
}

// write saves the state if it changed. Only a transition counts in the serial:
// a backup that lacks no more than a poll's time is as good as the original.
func (p *process) write(transition bool) error {
	data, err := json.Marshal(p.st)
	if err != nil || bytes.Equal(data, p.saved) {
		return err
	}
	if transition {
		p.st.Serial++
		return p.write(false)
	}
	if err := p.Store.Save(data); err != nil {
		return stateError{err}
	}
	p.saved = data
	return nil
}

// commit is the commit point of a transition. After an error the process must
// not act on its state: the disk may have the old one or the new.
func (p *process) commit() error {
	serial := p.st.Serial
	if err := p.write(true); err != nil || p.st.Serial == serial {
		return err
	}
	p.flush()
	return nil
}

// flush makes the world follow the saved state. Each part can be repeated.
func (p *process) flush() {
	p.lagging = errors.Join(p.attest(), p.Store.Wake(p.wantsApply()), p.send(), p.record(), p.Repo.Pin(p.st.pins()))
	// That a debt is paid need not be saved now, as paying twice is harmless.
	p.lagging = errors.Join(p.lagging, p.write(false))
}

func (p *process) attest() error {
	if p.witness == p.st.Serial {
		return nil
	}
	if err := p.Spool.SetWitness(p.st.Serial); err != nil {
		return err
	}
	p.witness = p.st.Serial
	return nil
}

// idle says why nothing may be fetched or applied, if so.
func (p *process) idle() spool.HTML {
	switch {
	case p.paused != "":
		return "the instance is paused"
	case p.rules != nil && p.rules.Mode == ModeOff:
		return "the instance is off"
	}
	return ""
}

// wantsApply reports whether apply has work that it can do now. While this
// holds, systemd starts it again and again.
func (p *process) wantsApply() bool {
	pr := p.st.InProgress
	switch {
	case pr == nil:
		return p.st.Approved != nil && p.rules != nil
	case pr.Running || pr.urgent():
		return true
	}
	return p.idle() == "" && !p.now().Before(p.st.Retry.at())
}

// maxOutbox bounds the files that wait for a listener that is down.
const maxOutbox = 1000

func (p *process) send() error {
	st := p.st
	for ; len(st.Withdrawn) > 0; st.Withdrawn = st.Withdrawn[1:] {
		if err := p.Spool.Withdraw(st.Withdrawn[0]); err != nil {
			return err
		}
	}
	if !st.Chat {
		for _, o := range st.Pending {
			p.logText(o.Message.Text)
		}
		st.Pending = nil
	}
	if len(st.Pending) == 0 {
		return nil
	}
	outbox, err := p.Spool.Outbox()
	for room := maxOutbox - len(outbox); err == nil && room > 0 && len(st.Pending) > 0; room-- {
		if err = p.Spool.Put(st.Pending[0].Seq, st.Pending[0].Message); err == nil {
			st.Pending = st.Pending[1:]
		}
	}
	return err
}

func (p *process) logText(text spool.HTML) {
	for line := range strings.SplitSeq(Plain(text), "\n") {
		if line != "" {
			p.Log(line)
		}
	}
}

func (p *process) record() error {
	if len(p.st.Events) == 0 {
		return nil
	}
	if err := p.Store.Record(p.st.Events); err != nil {
		return err
	}
	for _, e := range p.st.Events {
		p.Log(e.String())
	}
	p.st.Events = nil
	return nil
}
