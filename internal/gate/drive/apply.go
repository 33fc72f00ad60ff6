package drive

import (
	"errors"
	"log/slog"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
	"pullgate/internal/message"
	"pullgate/internal/plain"
)

// applyWait outlasts any run that systemd lets live.
const applyWait = turn.Day

// Apply is "pullgate apply": take the taps, then do at most one apply, or go on
// with one that has a step due.
func Apply(w turn.World) error {
	p, before := newProcess(w), uint64(0)
	err := p.locked(applyWait, func(p *process) error {
		before = p.State().Serial
		unread := p.takeTaps() // an inbox that cannot be read must not cancel a deadline
		if gate.Unsaved(unread) {
			return unread
		}
		p.ask.FollowHours()
		stepped, err := p.steps()
		if !stepped && err == nil && p.member.SoakDue() {
			err = errors.Join(p.member.Soak(), p.finish())
		}
		if pr := p.State().InProgress; pr.AwaitsRun(p.Now()) {
			p.wantsRun = true
			p.Log(slog.LevelWarn, p.Say().Waiting(message.Wait{For: message.NeedRunWorked, SHA: pr.SHA, Until: pr.ReachBy}))
		}
		return errors.Join(unread, p.tell.Failures, err, w.Runner.Clear())
	})
	if errors.Is(err, gate.ErrBusy) && w.Clock.Stopping() {
		return nil
	}
	if p.Tx != nil && (p.wantsRun || p.arrived && p.newPlaces() || p.inFleet() && p.State().Serial != before) { // only run talks to a server
		err = errors.Join(err, w.Store.Nudge())
	}
	return err
}

// takeTaps empties the inbox. Each tap is in the state before its file goes.
func (p *process) takeTaps() error {
	for {
		took, err := p.TakeTap()
		if !took {
			return err
		}
		if err := p.Commit(); err != nil {
			return err
		}
	}
}

// steps commits each transition of the core, until it has no more.
func (p *process) steps() (stepped bool, err error) {
	for more := true; more; stepped = stepped || more {
		more, err = p.Step()
		failed := p.Commit()
		if failed != nil && p.TakeBack(failed) {
			more, err = false, errors.Join(err, failed)
		}
		if failed != nil {
			failed = p.finish()
		}
		if failed != nil {
			return true, errors.Join(err, failed)
		}
	}
	return stepped, err
}

// finish commits the end of a step. If the disk is full, the trees make room.
func (p *process) finish() error {
	if p.Commit() == nil {
		return nil
	}
	return errors.Join(p.w.Runner.Clear(), p.Commit())
}

// ApplyAndWait is Apply for the unit: it stays through a keep-or-revert window,
// without the lock, so that the revert starts on time.
func ApplyAndWait(w turn.World) error {
	logged := ""
	for {
		err := Apply(w)
		if !awaitWindow(w) {
			return err
		}
		if err != nil && err.Error() != logged { // on a full disk, it tries twice a second
			logged = err.Error()
			w.Log(slog.LevelError, plain.Clean(logged))
		}
	}
}

// awaitWindow reports whether a window was open, or the apply waited for a run,
// once there is news of it.
func awaitWindow(w turn.World) bool {
	for waited := false; !w.Clock.Stopping(); waited = true {
		p, err := peek(w)
		if err != nil {
			return waited
		}
		pr, now := p.State().InProgress, w.Clock.Now()
		if pr == nil || pr.Window == nil && pr.Step != gate.StepReach {
			return waited
		}
		inTime := pr.AwaitsRun(now) || pr.Window != nil && pr.Window.Live(now)
		inbox, _ := w.Spool.Inbox() // Apply reports an inbox that cannot be read
		if waited && (len(inbox) > 0 || !inTime) {
			return true
		}
		w.Clock.Sleep(time.Second / 2)
	}
	return false
}
