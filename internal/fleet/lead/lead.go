// Package lead drives a fleet's lead: it hears the reports, takes the rollout
// through its waves, and publishes the order. Package fleet works out the waves, and
// the core says whether an approval lets any host's order change.
package lead

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/fault"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/tell"
	"pullgate/internal/gate/turn"
	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Leading is its section of the state.
type Leading struct {
	Lead *fleet.Lead `json:"lead,omitempty"`
	// Posted is the rollout's message that has buttons, and PostedAs its text and expiry.
	Posted   spool.QuestionID `json:"posted,omitempty"`
	PostedAs digest.Sum       `json:"posted_as,omitzero"`
	// StoppedBy is who stopped the rollout, and Void why its approval no longer holds.
	StoppedBy string        `json:"stopped_by,omitempty"`
	Void      reason.Reason `json:"stopped_as,omitempty"`
	// StopOwed says that a rollout has stopped, and the board may not know.
	StopOwed bool `json:"stop_owed,omitempty"`
}

// Driver leads, if the config says so.
type Driver struct {
	*turn.Turn
	*Leading
	Marks *marks.Driver
	Tell  *tell.Driver
}

// Hear takes one outcome.
func (d *Driver) Hear(o gate.Outcome) {
	switch {
	case o.Kind == gate.Reconfigured:
		d.Reconfigure()
	case d.Lead == nil:
	case o.Kind == gate.Restored:
		d.Lead.Forget(0, d.Now())
		d.StopOwed = false
	default:
		d.ofRollout(o)
	}
}

// Reconfigure follows a new config, whose members and keys may differ.
func (d *Driver) Reconfigure() {
	r := d.Rules().Fleet
	if d.Lead != nil && (r.Role != fleet.RoleLead || d.Lead.Fleet != r.Name) {
		d.Lead = nil
	}
	if r.Role == fleet.RoleLead {
		d.Lead = cmp.Or(d.Lead, &fleet.Lead{Fleet: r.Name})
		d.Lead.Reconfigure(r, d.Now())
	}
}

// Poll is the lead's part of a run. The branch comes after it, as for any instance.
func (d *Driver) Poll() error {
	look, err := d.LookAtBoard(d.Rules().Fleet, d.Lead.Unread)
	if err == nil {
		err = d.direct(look)
	}
	if err != nil && !gate.Unsaved(err) && d.Lead != nil {
		d.Lead.Hold()
	}
	return err
}

func (d *Driver) direct(look fleet.Look) error {
	l, r, now := d.Lead, d.Rules().Fleet, d.Now()
	if d.Paused() == "" {
		l.Lost = false
	}
	rival := l.Rival
	heard := l.Hear(r, look, d.Keys, now)
	if rival == 0 && l.Rival > 0 {
		d.Notice(d.Say().SecondLead())
	}
	if heard.Forgotten > 0 {
		if err := d.Forget(gate.ViaFleet); err != nil {
			return err // or the finding would be saved as read, and lost
		}
		d.Follow()
		l.Forget(heard.Forgotten, now)
	}
	if heard.Moved {
		d.Marks.Unmark(func(m marks.Mark) bool { return m.Why == verdict.Unchanged || m.ForMember })
	}
	if l.Rollout.Running() {
		d.advance(now)
	}
	l.ChooseCanary(now)
	l.SpendCovers()
	d.noteQuorum()
	l.Give(map[fleet.Source]reason.Reason{
		fleet.FromRollout: d.against(fleet.FromRollout), fleet.FromBack: d.against(fleet.FromBack),
		fleet.FromStanding: d.against(fleet.FromStanding),
	})
	d.alert(now)
	return d.publish(r, look)
}

// publish puts the order on the board, and only then says that a Stop is there.
func (d *Driver) publish(r fleet.Rules, look fleet.Look) error {
	stop, stopped := d.StopOwed && !d.Lead.Lost, d.Posted
	out, err := d.Lead.Order(r, look, d.Board, d.Keys, d.Now())
	if saveErr := d.Commit(); err != nil || saveErr != nil {
		return errors.Join(err, saveErr)
	}
	if err := d.Publish(out); err != nil || !stop || d.Posted != stopped { // the lock was away
		return err
	}
	d.StopOwed = false
	if ro := d.State().Rolling; d.Posted != 0 && ro != nil && ro.Stopped && len(ro.Buttons.Ballot.Votes) == 0 {
		d.post(d.Say().RolloutStopped(d.Facts()))
	}
	return d.Commit()
}

// Withhold is all that a lead does while it is off or its config is refused: it
// publishes a Stop, under the last good settings.
func (d *Driver) Withhold(r fleet.Rules) error {
	look, err := d.LookAtBoard(r, nil)
	if err != nil {
		return err
	}
	why := cmp.Or(d.Idle(), reason.ConfigRefused)
	d.Lead.Give(map[fleet.Source]reason.Reason{fleet.FromRollout: why, fleet.FromBack: why, fleet.FromStanding: why})
	return d.publish(r, look)
}

// noteQuorum tells the members whether each approval would do for a watched path.
func (d *Driver) noteQuorum() {
	st, r := d.State(), d.Rules()
	note := func(terms *fleet.Terms, a *gate.Approval) {
		need := r.Quorum.Ballot(1)
		terms.Short = a != nil && a.Via != gate.ViaTerminal && need.Shared() && r.Quorum.Count(a.Ballot.Votes) < need.Need
		if terms.Watch = nil; terms.Short {
			terms.Watch = r.Watched()
		}
	}
	note(&d.Lead.Standing.Terms, st.Standing)
	if st.Rolling != nil && d.Lead.Rollout != nil {
		note(&d.Lead.Rollout.Terms, &st.Rolling.Approval)
	}
}

// against is the core's reason to give no new order from a source, if it has one.
func (d *Driver) against(source fleet.Source) reason.Reason {
	l := d.Lead
	refused := source == fleet.FromStanding && l.Refused(l.Standing.Commit) ||
		source == fleet.FromRollout && l.Rollout != nil && l.Refused(l.Rollout.Commit)
	return d.MayOrder(source, refused)
}

// againstRollout is against for the running rollout, whichever way that goes.
func (d *Driver) againstRollout() reason.Reason {
	if d.Lead.Rollout.Rollback {
		return d.against(fleet.FromBack)
	}
	return d.against(fleet.FromRollout)
}

// advance takes the running rollout as far as the reports and its approval allow.
func (d *Driver) advance(now time.Time) {
	l, why := d.Lead, d.againstRollout()
	if d.Idle() == "" {
		l.Advance(d.Rules().Fleet, why == "", now)
	} else {
		l.Hold()
	}
	l.Expect(d.Facts().Opens)
	switch {
	case l.Rollout.Thinned:
		d.Halt(reason.CanaryRemoved)
	case l.Rollout.StoppedForUnseen():
		d.Halt(reason.OutsideOrder)
	case l.Rollout.Stopped():
		d.Halt("")
	case l.Rollout.Phase == fleet.Finished:
		d.finish()
	case why.Lasts():
		d.Halt(why)
	default:
		d.showRunning()
	}
	d.Follow()
}

// alert tells the owner of members in trouble, within the day's limit of notices.
// Right after the board was down, the members have had no chance to report.
func (d *Driver) alert(now time.Time) {
	if d.Marks.NoticesLeft() <= 0 || d.Fault.Kind == fault.Board {
		return
	}
	if alerts := d.Lead.Alerts(d.Rules().Fleet, now); len(alerts) > 0 {
		d.Marks.Warn(d.Say().Alerts(alerts))
	}
}

// Lacking reports members that need the applied commit, and that its approval no
// longer covers.
func (d *Driver) Lacking() bool {
	l := d.Lead
	return l != nil && (l.Blocked() || l.Lacking() && d.against(fleet.FromStanding).Lasts())
}

// GoOnCatchingUp is Go on for the hosts that a failure while catching up has stopped.
func (d *Driver) GoOnCatchingUp(who gate.Answerer) error {
	hosts := d.Lead.GoOnCatchingUp()
	if len(hosts) == 0 {
		return d.Deny("no rollout is stopped, and no member has failed", "see the fleet: pullgate status %s", d.Name)
	}
	d.Record(history.Event{Event: history.WentOn, SHA: d.Lead.Standing.Commit, Answerer: who, Detail: message.Hosts(hosts)})
	return nil
}

// Problems are those of the fleet that no order mends.
func (d *Driver) Problems() (problems []*problem.Problem) {
	if d.Lead.Rival > 0 {
		problems = append(problems, d.Say().SecondLeadProblem())
	}
	unfit := d.Lead.Unfit()
	for _, cause := range slices.Sorted(maps.Keys(unfit)) {
		what, fix, _ := strings.Cut(cause, ". ")
		problems = append(problems, problem.New(message.Hosts(unfit[cause]), what, fix))
	}
	return problems
}

// TryStandingAgain is Try again for hosts that failed while they caught up.
func (d *Driver) TryStandingAgain(who gate.Answerer) error {
	hosts := d.Lead.TryStandingAgain()
	switch why := d.against(fleet.FromStanding); {
	case len(hosts) == 0:
		return d.Deny("no rollout is stopped, and no member has failed", "see the fleet: pullgate status %s", d.Name)
	case why != "":
		return d.Deny("no host is ordered again, as "+string(why), "see what it waits for: pullgate status %s", d.Name)
	}
	d.Record(history.Event{Event: history.TriedAgain, SHA: d.Lead.Standing.Commit, Answerer: who, Detail: message.Hosts(hosts)})
	return nil
}
