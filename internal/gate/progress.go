package gate

import (
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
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
	// Syncing says that no command of the running step has started, so that a
	// cut-off needs no pause. SyncCuts counts such cut-offs.
	Syncing  bool `json:"syncing,omitempty"`
	SyncCuts int  `json:"sync_cuts,omitempty"`

	Release                   // the one that was approved, also in a rollback
	Question spool.QuestionID `json:"question"`
	Content  digest.Sum       `json:"content,omitzero"`
	Return   bool             `json:"return,omitempty"`
	Again    bool             `json:"again,omitempty"`
	Recipe   Recipe           `json:"recipe"`
	Started  time.Time        `json:"started"`
	Window   *Question        `json:"window,omitempty"`
	// Stuck says that the owner knows that the due step could not be prepared.
	Stuck bool `json:"stuck,omitempty"`
	// Damaged says that the cause is in the store, which run can repair.
	Damaged bool `json:"damaged,omitempty"`
	// CutOff says that it was cut off once already.
	CutOff bool `json:"cut_off,omitempty"`
	// LastTry says that a failure keeps the commit from being asked about again.
	LastTry bool `json:"last_try,omitempty"`

	// For the report: what failed or why it was reverted, and what else to say.
	Cause    spool.HTML `json:"cause,omitempty"`
	Reverted bool       `json:"reverted,omitempty"`
	Notes    spool.HTML `json:"notes,omitempty"`
	Summary  spool.HTML `json:"summary,omitempty"`
}

// needsKeep reports an apply under keep_within. It may have locked the owner out,
// so only Keep lets it stay, and neither a pause nor a bad config holds it up.
func (pr *Progress) needsKeep() bool { return pr != nil && pr.Recipe.KeepWithin > 0 }

// facts is what a report needs.
func (pr *Progress) facts() message.Apply {
	return message.Apply{About: message.About{SHA: pr.SHA, Rollback: pr.Return, Again: pr.Again}, Phase: string(pr.Phase),
		Cause: pr.Cause, Notes: pr.Notes, Summary: pr.Summary, Reverted: pr.Reverted, CutOff: pr.CutOff, LastTry: pr.LastTry}
}

func (pr *Progress) event(kind EventKind, now time.Time) Event {
	return Event{Event: kind, SHA: pr.SHA, Question: pr.Question,
		Seconds: max(now.Sub(pr.Started), time.Millisecond).Round(time.Millisecond).Seconds()}
}

const maxPast = 10

// begin turns the approval into an apply. Every other question showed a host
// that is about to change.
func (st *State) begin(r *Rules, now time.Time) {
	a, recipe := st.Approved, r.Recipe
	st.Approved, st.Drift = nil, syncplan.Drift{}
	st.voidAll(message.ApplyStarted, now)
	st.unmarkAll(verdict.Unchanged)
	if !st.unclean() {
		st.Applied.Edits = 0
	}
	pr := &Progress{Phase: PhaseApply, Step: StepApply, Running: true, Release: a.Release, Question: a.ID,
		Content: a.Content, Return: a.Return, Again: a.Again, Recipe: recipe, Started: now, Notes: a.Warnings,
		LastTry: st.tries(a.SHA, verdict.Failed)+1 >= r.MaxFailedTries}
	if recipe.KeepWithin > 0 && !st.canRevert(&a.Question) {
		pr.Recipe.KeepWithin = 0
		pr.Notes = message.Lines(pr.Notes, st.say().NoWindow())
	}
	st.InProgress = pr
	st.record(Event{Event: EventStarted, SHA: pr.SHA, Question: pr.Question}, now)
}

// abandon takes back a begin after which nothing ran.
func (st *State) abandon(cause error, now time.Time) {
	pr := st.InProgress
	st.InProgress = nil
	st.couldNotStart(&Question{ID: pr.Question, Release: pr.Release, Return: pr.Return, Again: pr.Again}, cause, now)
}

// couldNotStart is the fault of an apply that left the host untouched.
func (st *State) couldNotStart(q *Question, cause error, now time.Time) {
	st.backOff(cause, now)
	st.ignore(q, message.CouldNotStart, message.Quote(cause.Error()), now)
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
		st.reply(pr.Question, st.say().RolledBack(pr.facts()), now)
	case pr.Recipe.KeepWithin > 0:
		st.record(pr.event(EventApplied, now), now)
		st.openWindow(code, now)
	default:
		st.record(pr.event(EventApplied, now), now)
		st.makeApplied()
		st.reply(pr.Question, st.say().Done(pr.facts(), st.Newest), now)
	}
}

// makeApplied makes the release in progress the applied one.
func (st *State) makeApplied() {
	pr, old := st.InProgress, st.Applied
	old.Edits = 0
	st.forgetUndone(pr.SHA)
	// Going back lifts no verdict, or the commit that failed would return at once.
	// Nor does a lower release lift what became of a higher one.
	st.unmark(func(m Mark) bool {
		lasts := m.Why.ByOwner() || m.Tag != "" && !m.Why.ByConfig()
		return m.SHA == pr.SHA && sameTag(m.Tag, pr.Tag.Name) || !pr.Return && !lasts
	})
	for _, r := range st.Dirty {
		if pr.Return {
			st.noteUndone(r, pr.Release)
		}
		if pr.Return && !r.is(pr.Release) && st.tries(r.SHA, verdict.Held) == 0 {
			st.mark(Mark{SHA: r.SHA, Tag: r.Tag.Name, Why: verdict.Left})
		}
	}
	switch {
	case pr.is(old):
	case pr.Return:
		st.noteUndone(old, pr.Release)
		old.Left = true
		st.mark(Mark{SHA: old.SHA, Tag: old.Tag.Name, Why: verdict.Left, Content: pr.Content})
		for i := len(st.Past) - 1; i >= 0 && !st.Past[i].is(pr.Release); i-- {
			st.Past[i].Left = true
			if past := st.Past[i]; past.Tag.Name != "" { // it would be the highest release now
				st.mark(Mark{SHA: past.SHA, Tag: past.Tag.Name, Why: verdict.Left})
			}
		}
	default:
		st.Newest = pr.SHA
	}
	if !old.SHA.IsZero() {
		st.Past = append(st.Past, old)
	}
	st.Past = slices.DeleteFunc(st.Past, pr.is)
	st.Past = st.Past[max(0, len(st.Past)-maxPast):]
	st.Applied = Release{SHA: pr.SHA, Tag: pr.Tag, Scope: pr.Scope, Sync: pr.Sync}
	if _, named := st.Subjects[pr.SHA]; named && pr.Tag.Name != "" {
		st.Subjects[pr.SHA] = pr.Tag.Name
	}
	st.InProgress, st.Retry = nil, Retry{}
	st.Dirty, st.Unsure, st.Held = nil, false, repo.SHA{}
}
