package lead

import (
	"cmp"
	"fmt"

	"pullgate/internal/digest"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/tell"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

func (d *Driver) ofRollout(o gate.Outcome) {
	switch o.Kind {
	case gate.Launched:
		d.Record(tell.Event(history.Started, o.Offer, gate.Answerer{}, ""))
		d.launch(o)
	case gate.Halted:
		d.halted(o)
	case gate.Steered:
		d.steered(o)
	case gate.SteerVoted:
		ro := d.State().Rolling
		e := tell.Event(history.Voted, ro.Offer, o.Who, fmt.Sprintf("%s, %d of %d", o.Action, len(o.Ballot.Votes), o.Ballot.Need))
		e.Policy = d.Policy
		d.Record(e)
		if m := d.LastAsk(o.ID); m != nil {
			d.Tell.Prompt(*m, d.Tell.Tally(o.Offer).ToGoOn(o.Action))
		}
	case gate.SteerRefused:
		d.Record(tell.Event(history.Ignored, o.Offer, o.Who, string(o.Why)))
		d.unpost(d.Say().ChoiceRefused(o.SHA, o.Action, o.Why))
		d.post(d.Say().RolloutStopped(d.Facts()))
	case gate.ButtonsVoided:
		d.unpost(d.Say().ChoicesClosed(o.SHA, o.Why))
	}
}

func terms(a gate.Approval) fleet.Terms {
	return fleet.Terms{By: a.Names(), Scope: a.Scope, Tag: a.Tag.Name}
}

func (d *Driver) launch(o gate.Outcome) {
	if o.Intent == gate.Forward {
		t := terms(o.Approval)
		t.Strict = o.Via == gate.ViaAuto && d.Rules().Mode != gate.ModeAuto
		d.Lead.Start(d.Rules().Fleet, o.SHA, t, o.ID)
	} else {
		d.Lead.RollBack(o.SHA, terms(o.Approval), o.ID, d.Now())
	}
	d.showRunning()
}

func (d *Driver) halted(o gate.Outcome) {
	if d.Lead.Rollout.Running() {
		d.Lead.Stop()
	}
	d.StopOwed, d.StoppedBy, d.Void = true, o.Who.Called(), o.Why
	facts := d.Facts()
	d.Record(tell.Event(history.Stopped, o.Offer, o.Who, cmp.Or(facts.Culprits(), string(o.Why))))
	if d.Lead.Rollout.StoppedForUnseen() {
		d.unpost(d.Say().RolloutAsks(facts))
		return
	}
	d.unpost(d.Say().RolloutOver(facts, fleet.Stopped))
	d.post(d.Say().RolloutStopped(facts))
}

func (d *Driver) steered(o gate.Outcome) {
	l, next := d.Lead, d.State().Rolling.Approval
	e := tell.Event(history.WentOn, o.Offer, o.Who, d.Facts().Culprits())
	switch o.Action {
	case spool.ActionGoOn:
		l.ApprovedBy(next.Names())
		l.GoOn()
	case spool.ActionTryAgain:
		e.Event = history.TriedAgain
		l.ApprovedBy(next.Names())
		l.TryAgain()
	default:
		e.Event, e.Detail = history.Reverted, ""
		l.RollBack(next.SHA, terms(next), 0, d.Now())
	}
	e.Policy = d.Policy
	d.Record(e)
	d.unpost(d.Say().Chosen(o.SHA, o.Action, o.Who.Called()))
	d.showRunning()
}

// Facts is the rollout as its messages need it.
func (d *Driver) Facts() message.Rollout {
	ro := d.Lead.Rollout
	facts := message.Rollout{SHA: ro.Commit, Rollback: ro.Rollback, By: ro.By, Steps: d.Lead.Steps(), Terminal: !d.Chat,
		Need: d.NeedToGoOn(), Notes: d.Tell.Of(d.State().Rolling.ID).Notes}
	if ro.Stopped() {
		facts.StoppedBy, facts.Void, facts.Withdrawn = d.StoppedBy, d.Void, !d.StopOwed
	} else if ro.Running() {
		facts.Paused = d.Paused() != ""
		if d.againstRollout() == reason.OutsideHours {
			facts.Opens = d.Opens()
		}
	}
	return facts
}

func (d *Driver) showRunning() { d.post(d.Say().RolloutLive(d.Facts())) }

func (d *Driver) finish() {
	facts, ro := d.Facts(), d.State().Rolling
	e := tell.Event(history.Applied, ro.Offer, gate.Answerer{}, "")
	if facts.Rollback {
		e.Event = history.RolledBack
	}
	d.Land()
	d.Record(e)
	d.unpost(d.Say().RolloutOver(facts, fleet.Finished))
	d.Reply(ro.ID, d.Say().RolledOut(facts))
	d.Lead.Rollout = nil
}

// post sends m with the rollout's buttons, or puts it in place of the message that has them.
func (d *Driver) post(m spool.Message) {
	buttons := d.Buttons()
	as := digest.Of(fmt.Append(nil, m.Text, buttons.Expires.Unix()))
	switch {
	case d.Posted != buttons.ID:
		d.Ask(buttons, m)
	case d.PostedAs != as:
		m.Question, m.Code, m.Expires = buttons.ID, buttons.Code, buttons.Expires
		d.Update(m)
	}
	d.Posted, d.PostedAs = buttons.ID, as
}

// unpost takes the buttons away.
func (d *Driver) unpost(m spool.Message) {
	if d.Posted != 0 {
		d.CloseQuestion(d.Posted, m)
	}
	d.Posted, d.PostedAs = 0, digest.Sum{}
}
