// Package lead drives a fleet's lead: it hears the reports, takes the rollout
// through its waves, and publishes the order. Package fleet works out the waves, and
// the core says whether an approval lets any host's order change.
package lead

import (
	"cmp"
	"errors"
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
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Leading is its section of the state.
type Leading struct {
	Lead *fleet.Lead `json:"lead,omitempty"`
	// Posted is the rollout's message that has buttons, and PostedAs its text and expiry.
	Posted   spool.QuestionID `json:"posted,omitempty"`
	PostedAs digest.Sum       `json:"posted_as,omitzero"`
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
	look, err := d.LookAtBoard(d.Lead.Unread)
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
	heard := l.Hear(r, look, d.Keys, now)
	if heard.Forgotten > 0 {
		if err := d.Forget(gate.ViaFleet); err != nil {
			return err // or the finding would be saved as read, and lost
		}
		d.Follow()
		l.Forget(heard.Forgotten, now)
	}
	if heard.Moved {
		d.Marks.UnmarkAll(verdict.Unchanged)
	}
	if l.Rollout.Running() {
		d.advance(now)
	}
	l.Give(map[fleet.Source]reason.Reason{
		fleet.FromRollout: d.against(fleet.FromRollout), fleet.FromBack: d.against(fleet.FromBack),
		fleet.FromStanding: d.against(fleet.FromStanding),
	})
	d.alert(now)
	out, err := l.Order(r, look, d.Board, d.Keys, now)
	if saveErr := d.Commit(); err != nil || saveErr != nil {
		return errors.Join(err, saveErr)
	}
	return d.Publish(out)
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

// Lacking reports members that need the applied commit, whose approval no longer holds.
func (d *Driver) Lacking() bool {
	return d.Lead != nil && d.Lead.Lacking() && d.against(fleet.FromStanding).Lasts()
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
