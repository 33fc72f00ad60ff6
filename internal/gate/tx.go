package gate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate/reason"
	"pullgate/internal/instance"
	"pullgate/internal/pattern"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Tx is one hold of the instance's lock, and the state as it stands in it. After
// an error from Commit it must not be acted on: the disk may have either state.
type Tx struct {
	w      World
	unlock func() // nil if it may only read
	st     *State
	// own and sections are the two parts of the file, as the disk has them.
	own, sections []byte
	fresh         bool // there is no file yet
	vanished      bool // though there was one
	witness       uint64
	paused        Pause

	// The config is good, refused, or unread if both are nil.
	rules, shown *Rules
	refusal      error

	outcomes []Outcome
	// inbox has the taps that are yet to be taken, and taken the one to unlink.
	inbox    []Received
	taken    *Received
	tapsRead bool
	run      run
}

// file is state.json. The core stores the drivers' sections, and never reads them.
type file struct {
	*State
	Sections json.RawMessage `json:"sections"`
}

// StateError is a state that cannot be locked, read or written.
type StateError struct{ Err error }

func (e StateError) Error() string { return e.Err.Error() }
func (e StateError) Unwrap() error { return e.Err }

// Unsaved reports a StateError.
func Unsaved(err error) bool { return errors.As(err, new(StateError)) }

// ErrVanished is a state that was there and is gone. Only Adopt goes on from it.
var ErrVanished = errors.New("the state is gone, though this instance had one")

// Open takes the lock, loads the state and recovers. With ErrVanished it also
// gives a Tx, which saves nothing before a commit is adopted.
func Open(w World, wait time.Duration) (*Tx, *Terminal, error) {
	unlock, err := w.Store.Lock(wait)
	if err != nil {
		return nil, nil, err
	}
	// Trees that a crash left may be what fills the disk, so they go before any write.
	_ = w.Host.Runner.Clear()
	tx, err := Peek(w)
	if err == nil {
		err = tx.recover()
	}
	if err != nil && !tx.vanished {
		unlock()
		return nil, nil, err
	}
	tx.unlock = unlock
	return tx, &Terminal{tx}, err
}

// Peek loads the state without the lock. What it then changes stays in memory.
func Peek(w World) (tx *Tx, err error) {
	tx = &Tx{w: w, st: &State{Version: StateVersion, Instance: w.Host.Name}}
	tx.witness, err = w.Spool.Witness()
	if err != nil {
		return tx, err
	}
	data, err := w.Store.Load()
	switch {
	case err != nil:
		return tx, StateError{err}
	case data == nil:
		return tx, tx.startEmpty()
	}
	if err := tx.parse(data); err != nil {
		return tx, Unreadable(w.Store.Path(), w.Host.Name, err)
	}
	return tx, nil
}

// Unreadable is the error for a state file that cannot be used.
func Unreadable(path string, name instance.Name, cause error) error {
	fix := "put back the pullgate that wrote it or a backup of the file; or move it away and run: pullgate adopt %s SHA"
	return StateError{problem.New(path, "the state cannot be read: "+cause.Error(), fmt.Sprintf(fix, name))}
}

func (tx *Tx) parse(data []byte) (err error) {
	current := bytes.HasPrefix(data, fmt.Appendf(nil, `{"version":%d,`, StateVersion))
	if !current {
		data, err = tx.w.Upgrade(data)
		if err != nil {
			return err
		}
	}
	f := file{State: new(State)}
	if err := cmp.Or(spool.DecodeStrict(data, &f), f.Check()); err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	tx.st, tx.sections, f.Instance = f.State, f.Sections, tx.w.Host.Name
	if current {
		tx.own, err = json.Marshal(tx.st)
	}
	return err
}

// startEmpty lets only an instance that never had a state start without one.
func (tx *Tx) startEmpty() error {
	tx.fresh = true
	pinned, err := tx.w.Pinned()
	if err != nil && !errors.Is(err, repo.ErrDamaged) || err == nil && pinned.IsZero() && tx.witness == 0 {
		return err
	}
	tx.vanished, tx.st.Serial = true, tx.witness
	fix := fmt.Sprintf("restore it from a backup; or name the commit that the host is at: pullgate adopt %s %s\n"+
		"  to start over instead: pullgate remove %[1]s --purge", tx.w.Host.Name, cmp.Or(pinned.String(), "SHA"))
	return StateError{&problem.Problem{Place: tx.w.Store.Path(), Cause: ErrVanished.Error(), Err: ErrVanished, Fix: fix}}
}

// Close gives the lock back. What was not committed is lost.
func (tx *Tx) Close() {
	if tx.unlock != nil {
		tx.unlock()
		tx.unlock = nil
	}
}

// Sections is the drivers' part of the file, as it was loaded or last saved.
func (tx *Tx) Sections() []byte { return tx.sections }

// Fresh reports that no state is saved yet, and Outdated that a newer one was.
func (tx *Tx) Fresh() bool    { return tx.fresh }
func (tx *Tx) Outdated() bool { return !tx.fresh && tx.st.Serial < tx.witness }

// Commit is the commit point: one write of whatever has changed. It reports a
// transition. Sections that a backup may lack make one only if counts is set.
func (tx *Tx) Commit(sections []byte, counts bool) (transition bool, err error) {
	if tx.vanished {
		return false, nil
	}
	own, err := json.Marshal(tx.st)
	changed := !bytes.Equal(own, tx.own)
	if err == nil && (changed || !bytes.Equal(sections, tx.sections)) {
		transition = changed || counts
		err = tx.write(sections, transition)
	}
	if err != nil {
		return false, StateError{err}
	}
	return transition, nil
}

func (tx *Tx) write(sections []byte, transition bool) error {
	if tx.unlock == nil {
		return errors.New("the state is not locked")
	} else if err := tx.st.Check(); err != nil {
		return problem.New(tx.w.Store.Path(), "the new state is not saved, as "+err.Error(), "report this as a bug")
	}
	if transition {
		tx.st.Serial++
	}
	own, err := json.Marshal(tx.st)
	if err != nil {
		return err
	}
	tx.own = nil // until the write is known to have happened
	err = tx.w.Store.Save(slices.Concat(own[:len(own)-1], []byte(`,"sections":`), sections, []byte("}")))
	if err == nil {
		tx.own, tx.sections, tx.fresh = own, sections, false
	}
	return err
}

// Witness follows a transition, so that an older state is known for a backup.
func (tx *Tx) Witness() error {
	if tx.witness == tx.st.Serial {
		return nil
	}
	err := tx.w.Spool.SetWitness(tx.st.Serial)
	if err == nil {
		tx.witness = tx.st.Serial
	}
	return err
}

// committed is nil only if the disk has this very state.
func (tx *Tx) committed() error {
	if own, err := json.Marshal(tx.st); err != nil || tx.unlock == nil || !bytes.Equal(own, tx.own) {
		return StateError{cmp.Or(err, errors.New("the state is not saved"))}
	}
	return nil
}

func (tx *Tx) now() time.Time { return tx.w.Host.Clock.Now() }

// recover brings the state in line with what a crash, a restore, the clock or a
// new config has left. The pause file is written before the state that explains it.
func (tx *Tx) recover() error {
	st, pr := tx.st, tx.st.InProgress
	switch {
	case tx.Outdated():
		if err := tx.Forget(""); err != nil {
			return err
		}
	case pr.OnlySyncing() && !tx.pausedUnsaved():
		tx.syncAgain()
	case pr != nil && pr.Running:
		if err := tx.pause(); err != nil {
			return err
		}
		tx.cutOff()
	}
	now := tx.now()
	tx.Withdraw(reason.ClockSetBack, func(o Offer) bool { return o.Asked.After(now) })
	if st.Retry.Since.After(now) {
		st.Retry.Since = now
	}
	if w := st.Window(); w != nil && w.Asked.After(now) {
		w.Asked, w.Expires = now, now.Add(w.Expires.Sub(w.Asked))
	}
	if err := tx.ReadPause(); err != nil {
		return err
	}
	if !st.InProgress.NeedsKeep() { // reading the config can be slow, and must not delay a revert
		tx.Configure()
	}
	if tx.fresh && tx.refusal != nil {
		return tx.refusal
	}
	tx.review()
	return nil
}

// Forget follows the finding that the state is older than the last one that was
// acted on: its codes may be spent, its noes are not all, and the host may be anywhere.
// A lead may find that by way of its fleet.
func (tx *Tx) Forget(found Via) error {
	if err := tx.pause(); err != nil {
		return err
	}
	st, now, outcome := tx.st, tx.now(), Outcome{Who: Answerer{Via: found}}
	// What the lost states gave out came from the clock, which may step back yet.
	st.Serial = max(st.Serial, tx.witness)
	st.LastQuestion = st.LastQuestion.Next(now) + spool.QuestionID(st.Serial)
	st.LastSave = syncplan.SaveID(spool.Seq(st.LastSave).Next(now)) + syncplan.SaveID(st.Serial)
	if pr := st.InProgress; pr != nil {
		st.markDirty(pr.Release)
		outcome.Apply = pr.copy()
	}
	st.Approved, st.InProgress, st.Unsure = nil, nil, true
	if !st.Obeys { // a member's lead has heard of its noes
		st.remember(No{ID: tx.nextID(), Kind: verdict.Forgotten, Paths: pattern.Everything()})
	}
	tx.emit(Restored, outcome)
	tx.WithdrawAll(reason.StateRestored)
	tx.endMandates(reason.StateRestored)
	return nil
}

// pausedUnsaved reports the pause of a failure whose state was never saved. The step
// that it ended must not begin again as if nothing had happened.
func (tx *Tx) pausedUnsaved() bool {
	paused, _ := tx.w.Store.Paused() // ReadPause follows, and gives the error
	return paused == PausedByFailure && tx.st.Paused != paused
}

func (tx *Tx) pause() error {
	if err := tx.w.Store.Pause(PausedByFailure); err != nil {
		return StateError{err}
	}
	tx.paused = PausedByFailure
	return nil
}

// ReadPause looks at the pause file.
func (tx *Tx) ReadPause() (err error) {
	tx.paused, err = tx.w.Store.Paused()
	if st := tx.st; err == nil && st.Paused != tx.paused {
		tx.emit(PauseChanged, Outcome{Who: Answerer{Via: cmp.Or(tx.paused, st.Paused).via()}})
		st.Paused = tx.paused
		if st.Approved.Waits() {
			st.Approved.Stale = true
		}
	}
	return err
}

// via is the way by which a pause is made, and by which it can be lifted.
func (p Pause) via() Via {
	if p == PausedByChat {
		return ViaTelegram
	}
	return ViaTerminal
}

// Paused is what the pause file said at the last look.
func (tx *Tx) Paused() Pause { return tx.paused }

// Idle says why nothing may be fetched or applied, if so.
func (tx *Tx) Idle() reason.Reason { return idle(tx.paused, tx.rules) }

// Configure reads the config, unless it was read. If it has changed, nothing that
// was shown under the old one stands.
func (tx *Tx) Configure() {
	if tx.rules != nil || tx.refusal != nil {
		return
	}
	r, err := tx.w.Config()
	if err != nil {
		tx.refusal = err
		return
	}
	st := tx.st
	tx.rules, tx.shown, st.Approvers = &r, r.clone(), r.Quorum.Panel
	tx.emit(Configured, Outcome{})
	if st.Config == r.Digest {
		return
	}
	st.Config, st.Retry = r.Digest, Retry{}
	tx.WithdrawAll(reason.ConfigChanged)
	var leads fleet.Name
	if r.Fleet.Role == fleet.RoleLead {
		leads = r.Fleet.Name
	}
	if st.Leads != "" && st.Leads != leads {
		tx.endMandates(reason.ConfigChanged)
		st.Unsure = true // what it counted as applied never was, on this host
	}
	st.Leads, st.Obeys = leads, r.Fleet.Role == fleet.RoleMember
	tx.watchAfresh()
	tx.emit(Reconfigured, Outcome{})
}

// Rules is a copy of the config, or nil unless that was read and is good.
// Refusal is what is wrong with it.
func (tx *Tx) Rules() *Rules  { return tx.shown }
func (tx *Tx) Refusal() error { return tx.refusal }

// Judge holds releases to the host as it stands. Only Compare works without a
// good config. repaired says that the store had its chance to mend itself.
func (tx *Tx) Judge(repaired bool) change.Judge {
	j := change.Judge{Store: tx.w.Objects, Host: tx.State().Host}
	j.Repaired = repaired
	if r := tx.rules; r != nil {
		j.Follows, j.AllowOlder, j.Signed, j.Limits = r.Tags, r.AllowOlder, r.Signed, r.TreeLimits()
	}
	return j
}

// Lose gives up dirty releases that the store no longer has. Every file then
// counts as changed.
func (tx *Tx) Lose(lost []change.Release) {
	for _, r := range lost {
		tx.st.Dirty, tx.st.Unsure = slices.DeleteFunc(tx.st.Dirty, r.Same), true
	}
}
