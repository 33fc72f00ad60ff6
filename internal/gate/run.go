package gate

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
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
	unlock, err := w.Store.Lock(probeWait)
	if errors.Is(err, ErrBusy) {
		w.Log(slog.LevelInfo, "busy: another pullgate process is at work on this instance")
		return nil
	} else if err != nil {
		return errors.Join(err, alarm(w, err))
	}
	defer unlock()

	p := &process{World: w}
	if err = p.start(); err == nil {
		if err = p.recordRun(p.poll()); !unsaved(err) {
			return err
		}
	}
	return errors.Join(err, alarm(w, err))
}

// poll is one round, and reports whether it fetched.
func (p *process) poll() (fetched bool, err error) {
	if p.st.Attempt {
		p.st.fault(errKilled, p.now())
	}
	stall, err := p.expire()
	switch {
	case err != nil:
		return false, err
	case p.refusal != nil:
		return false, p.refusal
	case p.idle() != "" && !p.st.InProgress.needsKeep():
		p.Log(slog.LevelInfo, string(p.idle()))
		return false, nil
	case p.st.InProgress != nil:
		p.Log(slog.LevelInfo, "an apply is under way")
		return false, p.overdue()
	case len(p.st.Events) > 0: // the history cannot be written, and must have no gaps
		return false, p.flushErr
	}

	p.st.Attempt = true
	if err := p.save(); err != nil {
		return false, err
	}
	err = p.withRepair(func() error {
		tip, err := p.Repo.Fetch(p.st.pins())
		fetched = err == nil
		if err != nil {
			return fetchError{err}
		}
		return p.consider(tip, stall.outbox)
	})
	if err == nil && p.flushErr != nil { // the fetch may have mended what failed at the start
		p.flush()
	}
	return fetched, errors.Join(err, stall.apply, p.Runner.Clear())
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
		return problem.New(place, "it cannot go on: "+plain.FirstLine(p.st.Retry.Cause), "fix that; or give it up: "+p.st.say().Command("status", "--resume"))
	case p.now().Sub(since) >= stallAfter:
		return p.notTaken(place)
	}
	return nil
}

func (p *process) notTaken(what string) error {
	return problem.New(what, "it waits, but pullgate apply does not take it", fmt.Sprintf("systemctl status pullgate-apply@%s", p.Name))
}

// withRepair runs work, which starts with a fetch, a second time if it met a
// damaged store: that fetch repairs it.
func (p *process) withRepair(work func() error) error {
	err := work()
	if errors.Is(err, repo.ErrDamaged) {
		p.Log(slog.LevelWarn, "repairing the store: "+plain.Clean(err.Error()))
		p.repaired = true
		err = work()
	}
	return err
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
	st.Attempt, st.LastRun = false, now
	if fetched {
		st.LastFetch = now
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
