package gate

import (
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/syncplan"
	"pullgate/internal/verdict"
)

// Phase is the direction of an apply.
type Phase string

const (
	PhaseApply    Phase = "apply"
	PhaseRollback Phase = "rollback"
)

// Step is where a phase stands.
type Step string

const (
	StepApply  Step = "apply" // the sync and the apply command
	StepHealth Step = "health"
	StepWindow Step = "window" // waiting for Keep
)

// Progress is an apply from its first command to its last. The applied commit
// changes only at the end, so a revert is an ordinary rollback.
type Progress struct {
	Phase Phase `json:"phase"`
	Step  Step  `json:"step"`
	// Running is on disk before a command starts; found at a start, it means a
	// cut-off. Without it, the step is due and safe to begin.
	Running bool `json:"running"`

	Release                   // the one that was approved, also in a rollback
	Question spool.QuestionID `json:"question"`
	Content  digest.Sum       `json:"content,omitzero"`
	Return   bool             `json:"return,omitempty"`
	Recipe   Recipe           `json:"recipe"`
	Started  time.Time        `json:"started"`
	Window   *Question        `json:"window,omitempty"`
	// Stuck says that the owner knows that the due step could not be prepared.
	Stuck bool `json:"stuck,omitempty"`
	// CutOff says that it was cut off once already.
	CutOff bool `json:"cut_off,omitempty"`
	// LastTry says that a failure keeps the commit from being asked about again.
	LastTry bool `json:"last_try,omitempty"`

	// For the report: what failed or why it was reverted, and what else to say.
	Cause    spool.HTML `json:"cause,omitempty"`
	Reverted bool       `json:"reverted,omitempty"`
	Notes    spool.HTML `json:"notes,omitempty"`
}

// urgent reports an apply under keep_within. It may have locked the owner out,
// so only Keep lets it stay, and neither a pause nor a bad config holds it up.
func (pr *Progress) urgent() bool { return pr != nil && pr.Recipe.KeepWithin > 0 }

func (pr *Progress) event(kind EventKind, now time.Time) Event {
	return Event{Event: kind, SHA: pr.SHA, Question: pr.Question,
		Seconds: max(now.Sub(pr.Started), time.Millisecond).Round(time.Millisecond).Seconds()}
}

const maxPast = 10

// begin turns the approval into an apply. Every other question showed a host
// that is about to change. saved holds the edits that the sync will overwrite.
func (st *State) begin(r *Rules, saved syncplan.SaveID, now time.Time) {
	a, recipe := st.Approved, r.Recipe
	st.Approved, st.Drift = nil, Drift{}
	st.voidAll("an apply has started since", now)
	st.unmark(func(m Mark) bool { return m.Why == verdict.Unchanged })
	if st.reserve(saved); saved != 0 || !st.unclean() {
		st.Applied.Edits = saved
	}
	pr := &Progress{Phase: PhaseApply, Step: StepApply, Running: true, Release: a.Release, Question: a.ID,
		Content: a.Content, Return: a.Return, Recipe: recipe, Started: now, Notes: a.Warnings,
		LastTry: st.tries(a.SHA, verdict.Failed)+1 >= r.MaxFailedTries}
	if why := st.noWindow(&a.Question); recipe.KeepWithin > 0 && why != "" {
		pr.Recipe.KeepWithin = 0
		pr.Notes = lines(pr.Notes, why)
	}
	st.InProgress = pr
	st.record(Event{Event: EventStarted, SHA: pr.SHA, Question: pr.Question}, now)
}

// reserve keeps a later set of copies from getting the same ID, which comes
// from the counter of messages while the clock is behind that.
func (st *State) reserve(id syncplan.SaveID) { st.LastSeq = max(st.LastSeq, spool.Seq(id)) }

// abandon takes back a begin after which nothing ran.
func (st *State) abandon(cause error, now time.Time) {
	pr := st.InProgress
	st.InProgress = nil
	st.couldNotStart(&Question{ID: pr.Question, Release: pr.Release, Return: pr.Return}, cause, now)
}

// couldNotStart is the fault of an apply that left the host untouched.
func (st *State) couldNotStart(q *Question, cause error, now time.Time) {
	st.backOff(cause, now)
	st.ignore(q, "the apply could not start", quote(cause.Error()), now)
}

// passed ends a phase whose commands all succeeded.
func (st *State) passed(code spool.Code, now time.Time) {
	pr := st.InProgress
	switch {
	case pr.Phase == PhaseRollback:
		st.InProgress, st.Applied.Edits = nil, 0
		st.Dirty, st.Unsure, st.Held = nil, false, repo.SHA{}
		e := pr.event(EventRolledBack, now)
		e.SHA = st.Applied.SHA
		st.record(e, now)
		st.tellRolledBack(pr, now)
	case pr.Recipe.KeepWithin > 0:
		st.record(pr.event(EventApplied, now), now)
		st.openWindow(code, now)
	default:
		st.record(pr.event(EventApplied, now), now)
		st.settle()
		st.tellApplied(pr, now)
	}
}

// settle makes the release in progress the applied one.
func (st *State) settle() {
	pr, old := st.InProgress, st.Applied
	// Going back lifts no verdict, or the commit that failed would return at once.
	st.unmark(func(m Mark) bool { return m.SHA == pr.SHA || !pr.Return && !m.Why.ByOwner() })
	for _, r := range st.Dirty {
		if pr.Return && r.SHA != pr.SHA && st.tries(r.SHA, verdict.Held) == 0 {
			st.mark(Mark{SHA: r.SHA, Why: verdict.Left})
		}
	}
	switch {
	case pr.SHA == old.SHA:
	case pr.Return:
		old.Left = true
		st.mark(Mark{SHA: old.SHA, Why: verdict.Left, Content: pr.Content})
		for i := len(st.Past) - 1; i >= 0 && st.Past[i].SHA != pr.SHA; i-- {
			st.Past[i].Left = true
		}
	default:
		st.Newest = pr.SHA
	}
	if !old.SHA.IsZero() {
		st.Past = append(st.Past, old)
	}
	st.Past = slices.DeleteFunc(st.Past, func(r Release) bool { return r.SHA == pr.SHA })
	st.Past = st.Past[max(0, len(st.Past)-maxPast):]
	st.Applied = Release{SHA: pr.SHA, Scope: pr.Scope, Sync: pr.Sync}
	st.InProgress, st.Retry = nil, Retry{}
	st.Dirty, st.Unsure, st.Held = nil, false, repo.SHA{}
}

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
	st.soil(pr.Release)
	st.record(pr.event(EventFailed, now), now)
	why := verdict.Held
	if pr.urgent() || pr.Recipe.OnFailure == FailureRollback && !st.Applied.SHA.IsZero() {
		why = verdict.Failed
		pr.LastTry = pr.LastTry && f.fault == nil
		st.turnBack(f.text, now)
	} else {
		st.InProgress, st.Held, pr.LastTry = nil, pr.SHA, f.fault == nil
		st.tellHeld(pr, f.text, now)
	}
	if f.fault != nil {
		st.backOff(f.fault, now)
	} else {
		st.mark(Mark{SHA: pr.SHA, Why: why})
	}
}

// turnBack makes the rollback due.
func (st *State) turnBack(cause spool.HTML, now time.Time) {
	pr := st.InProgress
	st.soil(pr.Release)
	pr.Phase, pr.Step, pr.Running, pr.Cause, pr.Started = PhaseRollback, StepApply, false, cause, now
}

// stranded ends an apply that left the host in an unknown state. The pause
// file is written before it.
func (st *State) stranded(kind EventKind, now time.Time) *Progress {
	pr := st.InProgress
	st.soil(pr.Release)
	st.InProgress, st.Held = nil, pr.SHA
	st.mark(Mark{SHA: pr.SHA, Why: verdict.Held})
	st.record(pr.event(kind, now), now)
	return pr
}

// cutOff follows the finding that a command was running when its process died.
// The pause file is written before it. An urgent apply still goes back, since a
// reset is what a locked-out owner tries first; but only once, in case going
// back is what kills the host.
func (st *State) cutOff(now time.Time) {
	pr := st.InProgress
	if !pr.urgent() || pr.CutOff {
		st.tellCutOff(st.stranded(EventCutOff, now), now)
		return
	}
	st.mark(Mark{SHA: pr.SHA, Why: verdict.Held})
	e := pr.event(EventCutOff, now)
	e.Detail = "going back"
	st.record(e, now)
	st.tellCutBack(pr, now)
	st.turnBack(lines(pr.Cause, format("The %s was cut off.", pr.Phase)), now)
	pr.CutOff = true
}

// giveUp ends, on the owner's word, an apply whose due step cannot be prepared.
func (st *State) giveUp(now time.Time) {
	pr := st.stranded(EventCutOff, now)
	st.report(pr, now, format("the %s was given up, and the commit is held", pr.Phase), "The host may be part way to it.", st.toFixForward())
}

// window is the open keep-or-revert question, if any.
func (st *State) window() *Question {
	if st.InProgress == nil {
		return nil
	}
	return st.InProgress.Window
}

func (st *State) openWindow(code spool.Code, now time.Time) {
	pr := st.InProgress
	w := st.newQuestion(pr.Release, code, pr.Recipe.KeepWithin, now)
	pr.Step, pr.Running, pr.Window = StepWindow, false, &w
	st.Retry = Retry{}
	st.owe(spool.Message{Kind: spool.Ask, Window: true, Question: w.ID, Code: w.Code, Expires: w.Expires,
		Title: st.title(w.SHA), Text: st.windowText(pr)}, now)
	st.record(Event{Event: EventAsked, SHA: w.SHA, Question: w.ID, Detail: "keep or revert"}, now)
}

func (st *State) closeWindow(how spool.HTML, now time.Time) {
	if w := st.window(); w != nil {
		st.edit(w, now, "keep or revert: "+how, "A report follows.")
		st.InProgress.Window = nil
	}
}

// answerWindow takes Keep or Revert, paused or not. A late Keep is no answer.
func (st *State) answerWindow(a spool.Approval, who Answerer, now time.Time) bool {
	pr, w := st.InProgress, st.window()
	switch {
	case w == nil || !w.Code.Equal(a.Code) || !now.Before(w.Expires):
		return false
	case a.Action == spool.ActionRevert:
		st.revert("You chose Revert.", who, now)
	default:
		st.closeWindow("kept", now)
		st.record(Event{Event: EventKept, SHA: w.SHA, Question: w.ID, Answerer: who, Policy: st.Policy}, now)
		st.settle()
		st.reply(pr.Question, now, "kept", pr.SHA, "The commit stays applied. There is nothing to do.")
	}
	return true
}

// lapse reverts once the window's time is up.
func (st *State) lapse(now time.Time) {
	if w := st.window(); w != nil && !now.Before(w.Expires) {
		st.revert("No Keep came in time.", Answerer{By: "deadline"}, now)
	}
}

func (st *State) revert(cause spool.HTML, who Answerer, now time.Time) {
	pr := st.InProgress
	st.record(Event{Event: EventReverted, SHA: pr.SHA, Question: pr.Window.ID, Answerer: who}, now)
	st.closeWindow("reverting", now)
	st.mark(Mark{SHA: pr.SHA, Why: verdict.Reverted, Content: pr.Content})
	st.turnBack(cause, now)
	pr.Reverted, pr.Notes = true, ""
}
