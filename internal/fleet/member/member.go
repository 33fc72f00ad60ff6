// Package member drives a fleet's member: it reads the order, puts its commit to the
// core, and reports. An order stands in for the owner's tap, and for nothing else.
package member

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/ask"
	"pullgate/internal/gate/drift"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/tell"
	"pullgate/internal/gate/turn"
	"pullgate/internal/message"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
)

// Membership is its section of the state.
type Membership struct {
	Member *fleet.Member `json:"member,omitempty"`
}

// Driver obeys the lead, if the config says so.
type Driver struct {
	*turn.Turn
	*Membership
	Ask   *ask.Driver
	Drift *drift.Known
	// Recheck runs health once more on the applied commit.
	Recheck func() (f *install.Failure, done bool)
	// Unpause lifts the pause, if it is one that a failure has made.
	Unpause func() error
}

// Hear takes one outcome.
func (d *Driver) Hear(o gate.Outcome) {
	switch o.Kind {
	case gate.Reconfigured:
		d.Reconfigure()
	case gate.PauseChanged, gate.Restored:
		if d.Member != nil {
			d.Member.Halt = 0
		}
	case gate.Rejected, gate.FailedToUndo, gate.FailedAndHeld:
		d.conclude(o.SHA, verdict.Failed, message.Plain(tell.Cause(o.Failure)))
	}
}

// Reconfigure follows a new config, whose keys and verdicts may differ.
func (d *Driver) Reconfigure() {
	r := d.Rules().Fleet
	if d.Member != nil && (r.Role != fleet.RoleMember || d.Member.Fleet != r.Name) {
		d.Member = nil
	}
	if r.Role == fleet.RoleMember {
		d.Member = cmp.Or(d.Member, &fleet.Member{Fleet: r.Name})
		d.Member.Reconfigure()
	}
}

// Marked follows each new mark.
func (d *Driver) Marked(m marks.Mark) { d.conclude(m.SHA, m.Why, "") }

// conclude keeps a renewed order from repeating a commit that failed here, or that
// the owner turned down here.
func (d *Driver) conclude(sha repo.SHA, why verdict.Kind, detail string) {
	if d.Member == nil {
		return
	}
	switch why {
	case verdict.Failed, verdict.Held, verdict.CutOff:
		d.Member.Conclude(sha, fleet.Failed, cmp.Or(detail, message.ApplyDidNotEnd))
	case verdict.Skipped:
		d.Member.Conclude(sha, fleet.Skipped, detail)
	case verdict.Reverted:
		d.Member.Conclude(sha, fleet.Failed, message.NotKept)
	case verdict.Left, verdict.Alike:
		d.Member.Conclude(sha, fleet.Undone, detail)
	}
}

// Poll is a member's run. It reports whether it reached the board, which it does
// also while it is paused or waits for Keep. overdue gives the fault of an apply
// that does not end.
func (d *Driver) Poll(overdue func() error) (reached bool, err error) {
	window := d.State().Window() // a look that began before the apply ended proves nothing
	// The core wants the order itself, so one that is yet to be obeyed is read again.
	again := window != nil || d.Answer().State == fleet.Pending
	look, err := d.LookAtBoard(func(r fleet.Rules, look fleet.Look) (orders, reports map[fleet.Ref]repo.SHA) {
		return d.Member.Unread(r, look, again)
	})
	if err != nil {
		return false, err
	}
	if window != nil {
		d.KeepByBoard(window.Code)
		if err := d.Commit(); err != nil {
			return true, err
		}
	}
	trouble := d.obey(look)
	if gate.Unsaved(trouble) || errors.Is(trouble, turn.ErrOvertaken) || d.Rules() == nil {
		return true, trouble
	}
	trouble = errors.Join(trouble, overdue())
	out, err := d.Member.Report(d.Rules().Fleet, d.news(trouble), look, d.Board, d.Keys, d.Now())
	if err == nil {
		err = d.Publish(out)
	}
	return true, errors.Join(trouble, err)
}

// facts is what package fleet needs to know of the host.
func (d *Driver) facts() fleet.Facts {
	st, r, target := d.State(), d.Rules(), d.Member.Target
	ordered := r.Release(target.Commit, tags.Tag{})
	if r.Tags.On() {
		ordered.Tag.Name = target.Tag
	}
	f := fleet.Facts{Applied: st.Applied.SHA, Held: st.Held, Unclean: st.Unclean(), Paused: d.Idle() != "",
		AtTarget: st.Applied.Same(ordered), HasHealth: r.Recipe.Health != nil}
	if st.InProgress != nil {
		f.Busy = st.InProgress.SHA
	} else if st.Approved != nil {
		f.Busy = st.Approved.SHA
	}
	if !target.Rollback {
		f.Opens = cmp.Or(d.Opens(), d.Ask.NextAsk())
	}
	return f
}

// Answer takes note of what the host has done about its order, and says how far that is.
func (d *Driver) Answer() fleet.News {
	d.Follow()
	m, facts := d.Member, d.facts()
	m.Follow(facts, d.Now())
	news := m.Answer(facts)
	if news.State == fleet.RolledBack && d.Rules().Fleet.AllowRollback && slices.Contains(m.Target.Undo, d.State().Newest) {
		// It counts forward from here. Whether the undone files may return is for the lead to ask.
		d.CountFromApplied()
		d.Tip = facts.Applied
		d.Ask.Marks.Narrow(func(mark marks.Mark) bool { return slices.Contains(m.Target.Undo, mark.SHA) })
	}
	return news
}

// news is what the member has to say. trouble is that of this run.
func (d *Driver) news(trouble error) fleet.News {
	news, st := d.Answer(), d.State()
	news.Applied, news.Scope, news.No = st.Applied.SHA, d.Rules().Scope, refusals(st.Noes)
	news.Unclean, news.Paused, news.Edited = st.Unclean(), d.Paused() != "", d.Drift.DriftTold.Count
	news.Halt, news.EditedFiles = d.Member.Halt, d.Drift.DriftTold.Labels()
	for _, r := range slices.Backward(st.Past) {
		if !r.Left {
			news.Past = append(news.Past, r.SHA)
		}
	}
	switch {
	case trouble != nil:
		news.Fault = gate.Cause(trouble)
		news.Lasting = d.Fault.Kind != "" && d.Now().Sub(d.Fault.Since) >= d.AlertAfter
	case d.Paused() == gate.PausedByFailure:
		news.Fault, news.Lasting = d.Say().PausedMember(), true
	case st.Retry.Count > 0 && (news.State == fleet.Pending || news.State == fleet.Soaking):
		news.Fault, news.Lasting = st.Retry.Cause, st.Retry.Count > lastingTries
	}
	return news
}

// lastingTries is how many tries after a fault at apply take about an hour.
const lastingTries = 6

// refusals are the noes that people have said here, as one.
func refusals(noes []gate.No) (no fleet.No) {
	var paths pattern.Set
	for _, n := range noes {
		if n.Kind != verdict.Failed {
			no.Kind, no.Commit, paths = n.Kind, n.SHA, paths.With(n.Paths)
		}
	}
	if len(paths.Patterns) == 0 {
		no.Paths = paths.Sums
	}
	return no
}

// ToSkip is the commit that a Skip at the terminal names. A full SHA also turns down
// one that is not ordered yet.
func (d *Driver) ToSkip(prefix repo.Prefix) (repo.SHA, error) {
	sha, err := repo.ParseSHA(string(prefix))
	if target := d.Member.Target.Commit; prefix.Names(target) {
		sha, err = target, nil
	}
	switch st := d.State(); {
	case err != nil:
		return sha, d.Deny(fmt.Sprintf("this host is not ordered to %s", prefix),
			"give all 40 digits, or see the order: pullgate status %s", d.Name)
	case sha == st.Applied.SHA || st.InProgress != nil && sha == st.InProgress.SHA:
		return sha, d.Deny(sha.Short()+" is applied, or being applied", "to undo it: pullgate rollback %s", d.Name)
	}
	return sha, nil
}

// TryAgain is ask-again on a member.
func (d *Driver) TryAgain(who gate.Answerer) error {
	if d.Member.Target.IsZero() {
		return d.Deny("this host has no order", "see the fleet with pullgate status on its lead")
	}
	d.Member.TryAgain()
	d.BackOff(nil)
	d.Record(history.Event{Event: history.AskAgain, SHA: d.Member.Target.Commit, Answerer: who})
	return nil
}
