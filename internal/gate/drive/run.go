package drive

import (
	"errors"
	"fmt"
	"log/slog"

	"pullgate/internal/gate"
	"pullgate/internal/gate/fault"
	"pullgate/internal/gate/saved"
	"pullgate/internal/gate/turn"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
)

var errKilled = errors.New("the last run was killed before it ended, perhaps for want of memory or time")

// Run is "pullgate run": fetch the branch, and ask about its tip if need be.
func Run(w turn.World) error {
	_, err := RunPaced(w)
	return err
}

// RunPaced is Run, and says when to run again.
func RunPaced(w turn.World) (Next, error) {
	unlock, err := w.Store.LockFetch(turn.ProbeWait)
	if err == nil {
		defer unlock()
		p := newProcess(w)
		defer p.End()
		err = p.round()
		if !gate.Unsaved(err) {
			return Next{At: p.nextRun()}, err
		}
		if !errors.Is(err, gate.ErrBusy) {
			err = errors.Join(err, noteUnsaved(w, err))
		}
	}
	if errors.Is(err, gate.ErrBusy) {
		w.Log(slog.LevelInfo, "busy: another pullgate process is at work on this instance")
		return Next{Busy: true}, nil
	}
	return Next{}, errors.Join(err, alarm(w, err))
}

// round is one run, from taking the lock to recording how it went.
func (p *process) round() error {
	store := p.w.Store
	poll, err := saved.LastPoll(store)
	if err == nil {
		err = p.Begin(turn.ProbeWait)
	}
	if err != nil {
		return gate.StateError{Err: err}
	}
	if poll.Running {
		p.fault(errKilled)
	}
	poll.Running = true
	if err := errors.Join(store.SetPoll(poll), store.Writable()); err != nil {
		return gate.StateError{Err: err}
	}
	fetched, err := p.poll()
	err = p.recordRun(fetched, err)
	now := p.Now()
	poll.Running = false
	if fetched || poll.LastFetch.After(now) {
		poll.LastFetch = now
	}
	if !gate.Unsaved(err) {
		poll.LastRun, poll.Unsaved = now, fault.Fault{}
	}
	return errors.Join(err, store.SetPoll(poll))
}

// poll does a run's work, and reports whether it fetched.
func (p *process) poll() (fetched bool, err error) {
	stall, err := p.ask.Expire()
	if err == nil {
		err = p.repairForApply()
	}
	if err == nil {
		err = p.tryNewWay()
	}
	if err == nil {
		err = p.drift.Watch()
	}
	if err != nil {
		return false, err
	}
	reached, err := p.pollFleet()
	if err != nil || p.sections.Member != nil && p.Rules() != nil { // a member follows its order, not the tip
		return reached, errors.Join(err, stall.Apply)
	}
	if wait, err := p.mustWait(); wait {
		return reached, err
	}
	if err := p.source.BackingOff(); err != nil {
		p.Log(slog.LevelWarn, p.Say().BackingOff(p.sections.Link.At()))
		return false, err
	}
	err = p.WithRepair(func() error {
		tip, err := p.source.Fetch()
		fetched = err == nil
		if err == nil {
			err = p.source.MoveTo(tip)
		}
		if err == nil {
			p.Confirm()
			err = p.Commit()
		}
		if err != nil {
			return err
		}
		if wait, err := p.mustWait(); wait {
			return err
		}
		return p.ask.Consider(stall.Outbox)
	})
	switch {
	case gate.Unsaved(err):
		return fetched, err
	case errors.Is(err, turn.ErrOvertaken):
		p.Log(slog.LevelInfo, err.Error())
		return false, nil
	case err == nil && p.FlushErr != nil: // the fetch may have mended what failed at the start
		p.Flush()
	}
	return fetched, errors.Join(err, stall.Apply, p.w.Runner.Clear())
}

// pollFleet comes before the branch, and reports whether it reached the board.
func (p *process) pollFleet() (reached bool, err error) {
	if p.sections.Member != nil { // it needs the board to keep its change
		p.Configure()
	}
	switch r := p.Rules(); {
	case r == nil || r.Mode == gate.ModeOff:
		err = p.lastWord()
	case p.sections.Member != nil:
		reached, err = p.member.Poll(p.overdue)
		if !gate.Unsaved(err) {
			err = errors.Join(err, p.w.Runner.Clear())
		}
	case p.sections.Lead != nil:
		err = p.lead.Poll()
		reached = err == nil
	}
	if errors.Is(err, turn.ErrOvertaken) {
		p.Log(slog.LevelInfo, turn.ErrOvertaken.Error())
		return false, nil
	}
	return reached, err
}

// lastWord is what a fleet must hear from an instance that does nothing else: a lead's
// Stop, or that a member's config is refused.
func (p *process) lastWord() error {
	stops := p.sections.Lead != nil && p.sections.StopOwed
	if !stops && (p.sections.Member == nil || p.Refusal() == nil) {
		return nil
	}
	r, err := p.w.LastFleet()
	if err == nil && stops {
		err = p.lead.Withhold(r)
	} else if err == nil {
		err = p.member.ReportRefusal(r)
	}
	if err != nil && !gate.Unsaved(err) && !errors.Is(err, turn.ErrOvertaken) {
		err = errors.Join(p.Refusal(), err)
	}
	return err
}

// mustWait reports that the branch is not to be looked at now, and the fault if
// that is one.
func (p *process) mustWait() (bool, error) {
	switch wait, holds := p.ask.HoldsInstance(); {
	case p.Refusal() != nil:
		return true, p.Refusal()
	case holds:
		wait.Config = p.w.ConfigPath
		p.Log(slog.LevelInfo, p.Say().Waiting(wait))
		if p.Idle() != "" && !p.State().InProgress.NeedsKeep() {
			return true, nil
		}
		return true, p.overdue()
	case p.State().Rolling.Running():
		p.Log(slog.LevelInfo, "a rollout is under way")
		return true, nil
	case len(p.Events) > 0: // the history cannot be written, and must have no gaps
		return true, p.FlushErr
	}
	return false, nil
}

// overdue is the fault of an apply that does not get to its end. No commit is
// asked about until it does, so the owner must hear of it.
func (p *process) overdue() error {
	st := p.State()
	pr := st.InProgress
	if pr == nil {
		return nil
	}
	place, since := fmt.Sprintf("the %s of %s", pr.Phase, pr.SHA.Short()), pr.Started
	if pr.Window != nil {
		since = pr.Window.Expires
	} else if pr.Step == gate.StepReach {
		since = pr.ReachBy
	}
	switch {
	case pr.Stuck:
		fix := "fix that; or give it up: " + p.Say().Command("resume")
		return problem.New(place, "it cannot go on: "+plain.FirstLine(st.Retry.Cause), fix)
	case p.Now().Sub(since) >= turn.StallAfter:
		return p.ask.NotTaken(place)
	}
	return nil
}

// repairForApply fetches for an apply that has met damage, and wakes it.
func (p *process) repairForApply() error {
	st := p.State()
	if (st.InProgress == nil || !st.InProgress.Damaged) && !st.Approved.AwaitsRepair() || p.Paused() != "" {
		return nil
	}
	p.Configure() // an apply under keep_within starts without
	if p.Refusal() != nil || p.Idle() != "" {
		return nil
	}
	tip, err := p.source.Fetch()
	switch {
	case gate.Unsaved(err) || !st.Approved.AwaitsRepair():
	case err != nil:
		p.Repaired(gate.RepairTried)
	default:
		p.Repaired(gate.RepairDone)
		if p.sections.Member == nil { // before apply is woken: the commit may have left the branch
			err = p.source.MoveTo(tip)
		}
	}
	if gate.Unsaved(err) {
		return err
	} else if errors.Is(err, turn.ErrOvertaken) {
		err = nil
	}
	return errors.Join(err, p.Commit())
}
