package gate

import (
	"time"

	"pullgate/internal/message"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// failure is why a phase did not pass.
type failure struct {
	text spool.HTML
	// fault is set when the host, not the commit, is to blame.
	fault error
	// untouched says that nothing has run or been written.
	untouched bool
}

// failed ends a forward phase, and counts the try in the same step.
func (st *State) failed(f *failure, now time.Time) {
	pr := st.InProgress
	st.markDirty(pr.Release)
	st.record(pr.event(EventFailed, now), now)
	st.concludeOrder(pr.SHA, verdict.Failed, message.Plain(f.text))
	why := verdict.Held
	if pr.needsKeep() || pr.Recipe.OnFailure == FailureRollback && !st.Applied.SHA.IsZero() {
		why = verdict.Failed
		pr.LastTry = pr.LastTry && f.fault == nil
		st.makeRollbackDue(f.text, now)
	} else {
		st.InProgress, st.Held, pr.LastTry = nil, pr.SHA, f.fault == nil
		st.reply(pr.Question, st.say().FailedAndHeld(pr.facts(), f.text), now)
	}
	if f.fault != nil {
		st.backOff(f.fault, now)
	} else {
		st.mark(Mark{SHA: pr.SHA, Why: why})
	}
}

func (st *State) makeRollbackDue(cause spool.HTML, now time.Time) {
	pr := st.InProgress
	st.markDirty(pr.Release)
	pr.Syncing = false
	pr.Phase, pr.Step, pr.Running, pr.Cause, pr.Started = PhaseRollback, StepApply, false, cause, now
}

// endInUnknownState ends an apply that left the host in an unknown state. The pause
// file is written before it.
func (st *State) endInUnknownState(kind EventKind, why verdict.Kind, now time.Time) {
	pr := st.InProgress
	st.markDirty(pr.Release)
	st.InProgress, st.Held = nil, pr.SHA
	st.mark(Mark{SHA: pr.SHA, Why: why})
	st.record(pr.event(kind, now), now)
}

// cutOff follows the finding that a command was running when its process died.
// The pause file is written before it. An apply under keep_within still goes back, since a
// reset is what a locked-out owner tries first; but only once, in case going
// back is what kills the host.
func (st *State) cutOff(now time.Time) {
	pr, why := st.InProgress, verdict.CutOff
	if pr.Phase == PhaseRollback { // the commit had failed before
		why = verdict.Held
	}
	if !pr.needsKeep() || pr.CutOff {
		st.endInUnknownState(EventCutOff, why, now)
		st.reply(pr.Question, st.say().CutOff(pr.facts()), now)
		return
	}
	st.mark(Mark{SHA: pr.SHA, Why: why})
	if pr.Phase == PhaseApply {
		st.noteUndone(pr.Release, st.Applied)
	}
	e := pr.event(EventCutOff, now)
	e.Detail = "going back"
	st.record(e, now)
	st.reply(pr.Question, st.say().CutOffGoingBack(pr.facts()), now)
	st.makeRollbackDue(message.WasCutOff(pr.facts()), now)
	pr.CutOff = true
}

// giveUp ends, on the owner's word, an apply whose due step cannot be prepared.
func (st *State) giveUp(now time.Time) {
	pr := st.InProgress
	st.endInUnknownState(EventCutOff, verdict.Held, now)
	st.reply(pr.Question, st.say().GivenUp(pr.facts()), now)
}
