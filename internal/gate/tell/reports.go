package tell

import (
	"errors"
	"fmt"
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/spool"
)

// facts is what a report needs.
func (d *Driver) facts(pr gate.Progress) message.Apply {
	r := d.Of(pr.ID)
	return message.Apply{About: About(pr.Offer), Phase: string(pr.Phase), CutOff: pr.CutOff,
		Cause: r.Cause, Notes: r.Notes, Summary: r.Summary, Reverted: r.Reverted, LastTry: r.LastTry}
}

// timed is an event that ends a phase.
func (d *Driver) timed(kind history.Kind, pr gate.Progress) history.Event {
	e := Event(kind, pr.Offer, gate.Answerer{}, "")
	e.Seconds = max(d.Now().Sub(pr.Started), time.Millisecond).Round(time.Millisecond).Seconds()
	return e
}

func (d *Driver) note(id spool.QuestionID, lines spool.HTML) {
	r := d.Of(id)
	r.Notes = message.Lines(r.Notes, lines)
}

// Cause words a failure.
func Cause(f *install.Failure) spool.HTML {
	var cause spool.HTML
	if f.Argv != nil {
		cause = message.HookResult(f.Role, f.Argv, f.Result)
	} else if f.Role != "" {
		cause = message.Result(f.Role, f.Result)
	} else if f.Fault != nil {
		cause = message.SyncFailed(f.Fault)
	} else if f.Stale != nil {
		cause = message.StaleMounts(f.Stale)
	}
	if _, refused := errors.AsType[*problem.Refusal](f.Lockout); refused {
		return message.Lines(cause, message.ConfigLeftRefused(f.Lockout))
	} else if f.Lockout != nil {
		return message.Lines(cause, message.NewWayFailed(f.Lockout))
	}
	return cause
}

func (d *Driver) ofApply(o gate.Outcome) {
	pr := o.Apply
	switch o.Kind {
	case gate.Started:
		d.Of(o.ID).Summary = message.Summary(o.Notes.Changed-d.Of(o.ID).Renames, approvers(o.Approval), o.Shown.Routine)
		if d.Rules().Recipe.KeepWithin > 0 && !pr.NeedsKeep() {
			d.note(o.ID, d.Say().NoWindow())
		}
		d.record(history.Started, o, "")
		fallthrough
	case gate.Resumed:
		d.note(o.ID, message.SyncNotes(o.Notes.Survey, o.Notes.Copies))
	case gate.Synced:
		d.note(o.ID, message.EditedDuringSync(o.Notes.Late, o.Notes.Copies))
	case gate.SyncCut:
		if pr.SyncCuts == 0 {
			d.note(o.ID, message.SyncCutOff)
		}
	case gate.Passed:
		d.Record(d.timed(history.Applied, pr))
	case gate.Arrived:
		d.Rename(o.SHA, o.Tag.Name)
	case gate.Done:
		d.Rename(o.SHA, o.Tag.Name)
		d.Reply(o.ID, d.Say().Done(d.facts(pr), d.State().Newest))
	case gate.WindowOpened, gate.Kept, gate.Reverted:
		d.ofWindow(o)
	default:
		d.ofFailure(o)
	}
}

func (d *Driver) ofWindow(o gate.Outcome) {
	w, r := *o.Apply.Window, d.Of(o.ID)
	var terminal string // the listener names whoever tapped
	if o.Who.Via == gate.ViaTerminal {
		terminal = o.Who.Called()
	}
	id := o.ID
	o.Offer = w
	switch o.Kind {
	case gate.WindowOpened:
		m := d.Say().KeepOrRevert(d.facts(o.Apply), o.Apply.Recipe.KeepWithin, w.Expires)
		m.Window = true
		d.Ask(w, m)
		d.record(history.Asked, o, "keep or revert")
	case gate.Kept:
		d.CloseQuestion(w.ID, d.Say().WindowClosed(w.SHA, message.WindowKept, terminal))
		d.record(history.Kept, o, "")
		d.Reply(id, d.Say().Kept(w.SHA))
	case gate.Reverted:
		d.record(history.Reverted, o, "")
		d.CloseQuestion(w.ID, d.Say().WindowClosed(w.SHA, message.WindowReverted, terminal))
		r.Cause, r.Reverted, r.Notes = message.ChoseRevert, true, ""
		if o.Who.Via == "" {
			r.Cause = message.NoKeep
		}
	}
}

func (d *Driver) ofFailure(o gate.Outcome) {
	pr, f := o.Apply, o.Failure
	switch o.Kind {
	case gate.StepFailed:
		sha := pr.SHA
		if pr.Phase == gate.PhaseRollback {
			sha = d.State().Applied.SHA
		}
		d.Failures = errors.Join(d.Failures, problem.New(fmt.Sprintf("the %s of %s failed", pr.Phase, sha),
			plain.FirstLine(message.Plain(Cause(f))), "see its output above, or in: journalctl -u pullgate-apply@"+string(d.Name)))
	case gate.Rejected:
		e, facts := d.timed(history.Failed, pr), d.facts(pr)
		e.Detail, facts.Notes = "in validate, with nothing changed", "" // the notes are of a sync that never ran
		d.Record(e)
		d.Reply(o.ID, d.Say().Rejected(facts, Cause(f)))
	case gate.FailedToUndo:
		d.Record(d.timed(history.Failed, pr))
		r := d.Of(o.ID)
		r.Cause, r.LastTry = Cause(f), (r.LastTry || d.State().Applied.SHA.IsZero()) && f.Fault == nil
	case gate.FailedAndHeld:
		d.Record(d.timed(history.Failed, pr))
		d.Of(o.ID).LastTry = f.Fault == nil
		d.Reply(o.ID, d.Say().FailedAndHeld(d.facts(pr), Cause(f)))
	case gate.Undid:
		e, applied := d.timed(history.RolledBack, pr), d.State().Applied
		e.SHA, e.Tag = applied.SHA, applied.Tag.Name
		d.Record(e)
		if f != nil {
			d.note(o.ID, message.Lines(message.AfterUndo, Cause(f)))
		}
		if applied.SHA.IsZero() {
			d.Reply(o.ID, d.Say().FirstUndone(d.facts(pr)))
		} else {
			d.Reply(o.ID, d.Say().RolledBack(d.facts(pr)))
		}
	case gate.UndoFailed:
		d.Record(d.timed(history.RollbackFailed, pr))
		d.Reply(o.ID, d.Say().RollbackFailed(d.facts(pr), Cause(f)))
	case gate.CutOff:
		d.Record(d.timed(history.CutOff, pr))
		d.Reply(o.ID, d.Say().CutOff(d.facts(pr)))
	case gate.CutOffToUndo:
		e := d.timed(history.CutOff, pr)
		e.Detail = "going back"
		d.Record(e)
		d.Reply(o.ID, d.Say().CutOffGoingBack(d.facts(pr)))
		d.Of(o.ID).Cause = message.WasCutOff(d.facts(pr))
	case gate.Stuck:
		d.Reply(o.ID, d.Say().Stuck(d.facts(pr), o.Err))
	case gate.GivenUp:
		d.Record(d.timed(history.CutOff, pr))
		d.Reply(o.ID, d.Say().GivenUp(d.facts(pr)))
	}
}
