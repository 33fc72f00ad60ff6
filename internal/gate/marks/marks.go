// Package marks remembers the verdicts on commits, so that nobody is asked about
// one again. A mark only ever keeps a question from being asked: what keeps a commit
// from being applied is in the core.
package marks

import (
	"cmp"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Mark keeps a commit from being asked about.
type Mark struct {
	SHA   repo.SHA     `json:"sha"`
	Tag   string       `json:"tag,omitempty"` // under which alone it counts
	Why   verdict.Kind `json:"why"`
	Tries int          `json:"tries"`
	// Content extends the owner's no to commits that are the same in scope.
	Content digest.Sum `json:"content,omitzero"`
	// ForMember is a lead's verdict that depends on what a member has said of itself.
	ForMember bool `json:"for_member,omitempty"`
}

// Verdicts is its section of the state.
type Verdicts struct {
	Marks []Mark `json:"marks,omitempty"` // oldest first
	// Told is when the last day's notices of them went out.
	Told []time.Time `json:"verdicts,omitempty"`
}

const (
	maxMarks = 256
	// CheckTries is how often a check may time out or be killed. The host may
	// be the cause, but so may the commit.
	CheckTries = 3
	// maxTold bounds a day's notices of refused commits.
	maxTold = 20
)

// Driver keeps the marks.
type Driver struct {
	*turn.Turn
	*Verdicts
	// Marked, if set, hears of each new one.
	Marked func(Mark)
}

// Hear makes and clears the marks that follow from an outcome. Beside this table,
// ask-again clears those of the tip, and resume those of a cut-off.
//
//	event                   clears
//	another config          those that it might not have made
//	a start, a restore      unchanged
//	a commit is applied     its own, and on the way forward all that do not last
//	a commit is adopted     its own, and all but the owner's
//	a rollout goes on       stopped
func (d *Driver) Hear(o gate.Outcome) {
	mark := func(why verdict.Kind) {
		m := Mark{SHA: o.SHA, Tag: o.Tag.Name, Why: why}
		if why.ByOwner() {
			m.Content = o.Shown.Content
		}
		d.Mark(m)
	}
	switch o.Kind {
	case gate.Reconfigured:
		d.Unmark(func(m Mark) bool { return m.Why.ByConfig() })
	case gate.Started, gate.Launched, gate.Restored:
		d.UnmarkAll(verdict.Unchanged)
	case gate.Arrived:
		d.arrived(o)
	case gate.Adopted:
		d.Unmark(func(m Mark) bool { return m.SHA == o.SHA || !m.Why.ByOwner() })
	case gate.Steered:
		d.Unmark(func(m Mark) bool { return m.SHA == o.SHA && m.Why == verdict.Stopped })

	case gate.Skipped, gate.Halted:
		if o.Intent == gate.Forward && o.Kind == gate.Skipped {
			mark(verdict.Skipped)
		} else if o.Intent == gate.Forward && o.Why != reason.OutsideOrder { // that is asked about
			mark(verdict.Stopped)
		}
	case gate.Reverted:
		mark(verdict.Reverted)
	case gate.Rejected:
		if o.Intent == gate.Forward {
			mark(verdict.Failed)
		}
	case gate.FailedToUndo, gate.FailedAndHeld:
		if o.Failure.Fault == nil && o.Kind == gate.FailedToUndo && !d.State().Applied.SHA.IsZero() {
			mark(verdict.Failed)
		} else if o.Failure.Fault == nil {
			mark(verdict.Held)
		}
	case gate.CutOff, gate.CutOffToUndo, gate.UndoFailed, gate.GivenUp:
		if o.Apply.Phase == gate.PhaseApply && o.Kind != gate.GivenUp {
			mark(verdict.CutOff)
		} else { // the commit had failed before
			mark(verdict.Held)
		}
	}
}

func (d *Driver) arrived(o gate.Outcome) {
	// Going back lifts no verdict, or the commit that failed would return at once.
	// Nor does a lower release lift what became of a higher one.
	d.Unmark(func(m Mark) bool {
		lasts := m.Why.ByOwner() || m.Tag != "" && !m.Why.ByConfig()
		return m.SHA == o.SHA && change.SameTag(m.Tag, o.Tag.Name) || o.Intent == gate.Forward && !lasts
	})
	for _, r := range o.Undone {
		if r.Left || d.Tries(r.SHA, verdict.Held) == 0 {
			d.Mark(Mark{SHA: r.SHA, Tag: r.Tag.Name, Why: verdict.Left})
		}
	}
	if old := o.Apply; o.Intent != gate.Forward && !o.Is(old.Release) {
		d.Mark(Mark{SHA: old.SHA, Tag: old.Tag.Name, Why: verdict.Left, Content: old.Leaves})
	}
}

// Blocks reports a mark that has had all its tries.
func (m Mark) Blocks(r *gate.Rules) bool {
	switch m.Why {
	case verdict.Failed:
		return m.Tries >= r.MaxFailedTries
	case verdict.Unfinished:
		return m.Tries >= CheckTries
	}
	return true
}

// Counts reports whether a mark is against a commit under its present tag.
func (d *Driver) Counts(m Mark, sha repo.SHA) bool {
	return m.SHA == sha && change.SameTag(m.Tag, d.Followed(sha).Name)
}

// Blocked returns the newest mark that keeps sha from being asked about.
func (d *Driver) Blocked(sha repo.SHA) (Mark, bool) {
	d.Follow()
	for _, m := range slices.Backward(d.Marks) {
		if d.Counts(m, sha) && m.Blocks(d.Rules()) {
			return m, true
		}
	}
	return Mark{}, false
}

// TurnedDown reports the owner's own no to sha.
func (d *Driver) TurnedDown(sha repo.SHA) bool {
	return slices.ContainsFunc(d.Marks, func(m Mark) bool { return d.Counts(m, sha) && m.Why.ByOwner() })
}

// Tries is how often a verdict was reached.
func (d *Driver) Tries(sha repo.SHA, why verdict.Kind) int {
	if i := slices.IndexFunc(d.Marks, func(m Mark) bool { return d.Counts(m, sha) && m.Why == why }); i >= 0 {
		return d.Marks[i].Tries
	}
	return 0
}

// Mark records a verdict, and counts how often it was reached.
func (d *Driver) Mark(m Mark) {
	d.Follow()
	m.Tries, m.Tag = 1, cmp.Or(m.Tag, d.TagOf(m.SHA).Name)
	if i := slices.IndexFunc(d.Marks, func(o Mark) bool { return o.SHA == m.SHA && o.Tag == m.Tag && o.Why == m.Why }); i >= 0 {
		m.Tries += d.Marks[i].Tries
		d.Marks = slices.Delete(d.Marks, i, i+1)
	}
	if len(d.Marks) >= maxMarks {
		// A flood of bad pushes must not wash out the owner's answers.
		i := slices.IndexFunc(d.Marks, func(o Mark) bool { return !d.Counts(o, d.Tip) && !o.Why.ByOwner() })
		if i < 0 {
			i = max(0, slices.IndexFunc(d.Marks, func(o Mark) bool { return !d.Counts(o, d.Tip) }))
		}
		d.Marks = slices.Delete(d.Marks, i, i+1)
	}
	d.Marks = append(d.Marks, m)
	if d.Marked != nil {
		d.Marked(m)
	}
}

// Unmark drops the marks that match.
func (d *Driver) Unmark(drop func(Mark) bool) {
	d.Follow()
	d.Marks = slices.DeleteFunc(d.Marks, drop)
}

// UnmarkAll drops every mark of a kind.
func (d *Driver) UnmarkAll(kind verdict.Kind) { d.Unmark(func(m Mark) bool { return m.Why == kind }) }

// Narrow keeps the marks that match from extending to commits with the same files.
func (d *Driver) Narrow(match func(Mark) bool) {
	for i, m := range d.Marks {
		if match(m) {
			d.Marks[i].Content = digest.Sum{}
		}
	}
}

// Refuse marks sha and tells the owner once, unless the verdict is a quiet one.
func (d *Driver) Refuse(sha repo.SHA, v *verdict.Verdict) {
	d.Mark(Mark{SHA: sha, Why: v.Kind, Content: v.Content, ForMember: v.Host != ""})
	if v.Kind == verdict.Unchanged || v.Kind == verdict.Alike {
		return
	}
	d.Record(history.Event{Event: history.Refused, SHA: sha, Detail: string(v.Kind)})
	switch left := d.NoticesLeft(); {
	case left == 1:
		d.Warn(d.Say().LastRefused(sha, v, maxTold))
	case left > 1:
		d.Warn(d.Say().Refused(sha, v))
	}
}

// NoticesLeft is how many more the day's limit allows.
func (d *Driver) NoticesLeft() int {
	d.Told = turn.Within(turn.Day, d.Told, d.Now())
	return maxTold - len(d.Told)
}

// Warn sends a notice that counts toward that limit.
func (d *Driver) Warn(m spool.Message) {
	d.Told = append(d.Told, d.Now())
	d.Notice(m)
}
