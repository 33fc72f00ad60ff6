// Package member drives a fleet's member: it reads the order, puts its commit to the
// core, and reports. An order stands in for the owner's tap, and for nothing else.
package member

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"pullgate/internal/digest"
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
	case gate.Reverted:
		d.conclude(o.SHA, verdict.Failed, message.NotKept(o.Who.Called(), o.Who.Via == gate.ViaTerminal))
	}
	switch m, drift := d.Member, o.Notes.Survey.Drift; {
	case m == nil:
	case o.Kind == gate.UndoFailed:
		m.NoteUndoFailed(o.SHA)
	case o.Kind == gate.Started && drift.Count > 0 && o.Via == gate.ViaFleet:
		first := d.State().Applied.SHA.IsZero()
		m.Overwrote = fleet.Overwrote{Names: message.EditedNames(drift), Copies: o.Notes.Copies, First: first}
	case o.Kind == gate.Started, o.Kind == gate.Undid, o.Kind == gate.Rejected:
		m.Overwrote = fleet.Overwrote{}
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
	case verdict.Failed, verdict.Held, verdict.CutOff, verdict.Reverted:
		d.Member.Conclude(sha, fleet.Failed, cmp.Or(detail, message.ApplyDidNotEnd))
	case verdict.Skipped:
		d.Member.Conclude(sha, fleet.Skipped, detail)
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
	look, err := d.LookAtBoard(d.Rules().Fleet, func(r fleet.Rules, look fleet.Look) (orders, reports map[fleet.Ref]repo.SHA) {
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
	return true, errors.Join(trouble, d.report(d.Rules().Fleet, d.news(trouble), look))
}

func (d *Driver) report(r fleet.Rules, news fleet.News, look fleet.Look) error {
	out, err := d.Member.Report(r, news, look, d.Board, d.Keys, d.machine(), d.Now())
	if err != nil {
		return err
	}
	return d.Publish(out)
}

func (d *Driver) machine() fleet.Machine {
	return fleet.Machine{ID: fleet.SumOf(digest.Of([]byte(d.Machine))), Booted: d.Now().Add(-d.Clock.Uptime())}
}

// ReportRefusal is all that a member does while its config is refused: it says so,
// under the last good settings.
func (d *Driver) ReportRefusal(r fleet.Rules) error {
	look, err := d.LookAtBoard(r, nil)
	if err != nil {
		return err
	}
	st, last := d.State(), d.Member.Sent.News
	news := d.Member.Answer(fleet.Facts{Applied: st.Applied.SHA, Held: st.Held, Unclean: st.Unclean(), Paused: d.Paused() != ""})
	if news.State == fleet.Soaking { // which cannot end
		news.State = fleet.Pending
	}
	d.addHost(&news)
	news.Scope, news.Profile = last.Scope, last.Profile
	news.Fault, news.Lasting = message.MemberConfigRefused(gate.Cause(d.Refusal())), true
	return d.report(r, news, look)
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
		f.Opens = d.Opens()
		if f.Opens.IsZero() {
			f.Opens, f.Limited = d.Ask.NextAsk(), true
		}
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

// addHost adds what can be said without a config.
func (d *Driver) addHost(news *fleet.News) {
	st, edits := d.State(), d.Drift.DriftTold
	news.Applied, news.No, news.Unclean, news.Paused = st.Applied.SHA, refusals(st.Noes), st.Unclean(), d.Paused() != ""
	news.Edited, news.EditedFiles = edits.Count, edits.Labels()
	news.Halt, news.Overwrote = d.Member.Halt, d.Member.Overwrote
	for _, r := range slices.Backward(st.Past) {
		if !r.Left {
			news.Past = append(news.Past, r.SHA)
		}
	}
}

// news is what the member has to say. trouble is that of this run.
func (d *Driver) news(trouble error) fleet.News {
	news, st, r := d.Answer(), d.State(), d.Rules()
	d.addHost(&news)
	setup := fleet.Setup{OnlySync: r.TreeLimits().OnlyCopied, Own: r.Own, Watch: r.Watch, Hide: r.Hide}
	for _, hook := range r.Recipe.Hooks {
		if hook.OnChange != nil {
			setup.OnChange = append(setup.OnChange, hook.To)
		}
	}
	news.Scope, news.Profile = r.Scope, fleet.Describe(st.Host, r.Release(repo.SHA{}, tags.Tag{}), setup, d.Drift.DriftTold)
	news.Profile.Health, news.Profile.AllowRollback = r.Recipe.Health != nil, r.Fleet.AllowRollback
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
			no.ID, no.Kind, no.Commit, paths = max(no.ID, n.ID), n.Kind, n.SHA, paths.With(n.Paths)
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
	d.Member.ForgetTwin()
	d.BackOff(nil)
	d.Record(history.Event{Event: history.AskAgain, SHA: d.Member.Target.Commit, Answerer: who})
	return nil
}
