package gate

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
)

const (
	// probeWait outlasts a look at the lock by status.
	probeWait = 100 * time.Millisecond
	// stallAfter is how long a spool file may lie before that is a fault.
	stallAfter = 10 * time.Minute
)

var errKilled = errors.New("the last run was killed before it ended, perhaps for want of memory or time")

// Run is "pullgate run": fetch the branch, and ask about its tip if need be.
func Run(w World) error {
	unlock, err := w.Store.LockFetch(probeWait)
	if err == nil {
		defer unlock()
		p := &process{World: w}
		defer p.dropLock()
		err = p.round()
		if !unsaved(err) {
			return err
		}
		if !errors.Is(err, ErrBusy) {
			err = errors.Join(err, noteUnsaved(w, err))
		}
	}
	if errors.Is(err, ErrBusy) {
		w.Log(slog.LevelInfo, "busy: another pullgate process is at work on this instance")
		return nil
	}
	return errors.Join(err, alarm(w, err))
}

// round is one run, from taking the lock to recording how it went.
func (p *process) round() error {
	if err := p.lock(probeWait); err != nil {
		return stateError{err}
	}
	if err := p.start(); err != nil {
		return stateError{err}
	}
	poll, err := lastPoll(p.World, p.st)
	if err != nil {
		return stateError{err}
	}
	if poll.Running || p.st.Attempt {
		p.st.Attempt = false
		p.st.fault(errKilled, p.now())
	}
	poll.Running = true
	if err := errors.Join(p.Store.SetPoll(poll), p.Store.Writable()); err != nil {
		return stateError{err}
	}
	fetched, err := p.poll()
	err = p.recordRun(fetched, err)

	now := p.now()
	poll.Running = false
	if fetched || poll.LastFetch.After(now) {
		poll.LastFetch = now
	}
	if !unsaved(err) {
		poll.LastRun, poll.Unsaved = now, Fault{}
	}
	return errors.Join(err, p.Store.SetPoll(poll))
}

// poll does a run's work, and reports whether it fetched.
func (p *process) poll() (fetched bool, err error) {
	stall, err := p.expire()
	if err == nil {
		err = p.repairForApply()
	}
	if err == nil {
		err = p.watchDrift()
	}
	if err != nil {
		return false, err
	}
	reached, err := p.pollFleet()
	if err != nil || p.st.Member != nil && p.rules != nil { // a member follows its order, not the tip
		return reached, errors.Join(err, stall.apply)
	}
	if wait, err := p.mustWait(); wait {
		return reached, err
	}
	if next := p.st.Link.at(); p.now().Before(next) {
		p.Log(slog.LevelWarn, p.st.say().BackingOff(next))
		return false, fetchError{errors.New(p.st.Link.Cause)}
	}
	err = p.withRepair(func() error {
		tip, err := p.fetch()
		fetched = err == nil
		if err == nil {
			err = p.followTip(tip)
		}
		if err == nil {
			err = p.confirmScheduled()
		}
		if err != nil {
			return err
		}
		if wait, err := p.mustWait(); wait {
			return err
		}
		return p.consider(tip, stall.outbox)
	})
	switch {
	case unsaved(err):
		return fetched, err
	case errors.Is(err, errOvertaken):
		p.Log(slog.LevelInfo, err.Error())
		return false, nil
	case err == nil && p.flushErr != nil: // the fetch may have mended what failed at the start
		p.flush()
	}
	return fetched, errors.Join(err, stall.apply, p.Runner.Clear())
}

// mustWait reports that the branch is not to be looked at now, and the fault if
// that is one.
func (p *process) mustWait() (bool, error) {
	switch {
	case p.refusal != nil:
		return true, p.refusal
	case p.idle() != "" && !p.st.InProgress.needsKeep():
		p.Log(slog.LevelInfo, string(p.idle()))
		return true, nil
	case p.st.InProgress != nil:
		p.Log(slog.LevelInfo, "an apply is under way")
		return true, p.overdue()
	case p.st.rollingOut():
		p.Log(slog.LevelInfo, "a rollout is under way")
		return true, nil
	case len(p.st.Events) > 0: // the history cannot be written, and must have no gaps
		return true, p.flushErr
	}
	return false, nil
}

// overdue is the fault of an apply that does not get to its end. No commit is
// asked about until it does, so the owner must hear of it.
func (p *process) overdue() error {
	pr := p.st.InProgress
	place, since := fmt.Sprintf("the %s of %s", pr.Phase, pr.SHA.Short()), pr.Started
	if pr.Window != nil {
		since = pr.Window.Expires
	}
	switch {
	case pr.Stuck:
		return problem.New(place, "it cannot go on: "+plain.FirstLine(p.st.Retry.Cause), "fix that; or give it up: "+p.st.say().Command("resume"))
	case p.now().Sub(since) >= stallAfter:
		return p.notTaken(place)
	}
	return nil
}

func (p *process) notTaken(what string) error {
	return problem.New(what, "it waits, but pullgate apply does not take it", fmt.Sprintf("systemctl status pullgate-apply@%s", p.Name))
}

// recordRun records how the round went, and passes its error on.
func (p *process) recordRun(fetched bool, err error) error {
	if unsaved(err) {
		return err
	}
	alarmed, alarmErr := p.Spool.Alarmed()
	st, now := p.st, p.now()
	if err == nil {
		err = errors.Join(p.flushErr, alarmErr)
	}
	switch {
	case err != nil:
		st.fault(err, now)
	case !alarmed.IsZero():
		st.Fault = Fault{}
		st.notice(st.say().Recovered(), now)
	case p.rules != nil:
		st.healthy(fetched, now)
	}
	if p.rules == nil || p.rules.Mode != ModeOff {
		st.remind(p.paused, now)
	}
	if saveErr := p.save(); saveErr != nil {
		return errors.Join(err, saveErr)
	}
	if len(st.Pending) > 0 {
		p.flush()
	}
	if err == nil && !alarmed.IsZero() {
		err = p.Spool.Calm()
	}
	if err != nil {
		return err
	}
	return p.flushErr
}
