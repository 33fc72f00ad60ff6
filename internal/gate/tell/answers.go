package tell

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/reason"
	"pullgate/internal/message"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

func (d *Driver) ofQuestion(o gate.Outcome) {
	q := About(o.Offer)
	switch o.Kind {
	case gate.Replaced:
		d.record(history.Superseded, o, "")
		d.CloseQuestion(o.ID, d.Say().Replaced(q))
	case gate.Voided:
		d.record(history.Void, o, string(o.Why))
		d.CloseQuestion(o.ID, d.Say().Void(q, o.Why))
	case gate.Ignored:
		d.Record(Event(history.Ignored, o.Offer, gate.Answerer{}, string(o.Why)))
		d.Reply(o.ID, d.Say().Ignored(q, o.Why, d.detail(o)))
	case gate.Voted:
		d.record(history.Voted, o, fmt.Sprintf("%d of %d", len(o.Ballot.Votes), o.Ballot.Need))
		if m, open := d.LastAsk(o.ID), d.State().Open(); m != nil && open != nil && open.ID == o.ID {
			d.Prompt(*m, d.Tally(o.Offer).Prompt(o.Expires))
		}
	case gate.Cancelled:
		d.record(history.Cancelled, o, "")
	case gate.Skipped:
		d.record(history.Skipped, o, "")
		d.Reply(o.ID, d.Say().Skipped(q))
	}
}

// Prompt gives an ask a new last line.
func (d *Driver) Prompt(m spool.Message, line spool.HTML) {
	m.Text = message.WithPrompt(m.Text, line)
	d.Update(m)
}

// detail says more of why an approval came to nothing.
func (d *Driver) detail(o gate.Outcome) spool.HTML {
	switch v, judged := errors.AsType[*verdict.Verdict](o.Err); {
	case judged:
		return d.Say().VerdictDetail(v)
	case o.Err != nil:
		return message.Quote(o.Err.Error())
	case o.Why == reason.UnseenDrift:
		return message.Quote(strings.Join(o.Notes.Survey.Drift.Labels(), "\n"))
	}
	return ""
}

// Tally is how the votes on an offer stand.
func (d *Driver) Tally(o gate.Offer) message.Tally {
	if !o.Ballot.Shared() {
		return message.Tally{}
	}
	awaited := o.Ballot.Awaited(d.State().Approvers)
	return message.Tally{Need: o.Ballot.Need, Approved: quorum.Names(o.Ballot.Votes), Awaited: quorum.Names(awaited)}
}

func (d *Driver) ofApproval(o gate.Outcome) {
	q := About(o.Offer)
	switch o.Kind {
	case gate.Approved:
		d.approved(o)
	case gate.Overtaken:
		if !o.Waits() {
			d.record(history.Superseded, o, "")
			return
		}
		d.record(history.Ignored, o, string(reason.Superseded))
		d.CloseQuestion(o.ID, d.Say().ApprovalReplaced(q))
	case gate.Overridden:
		d.record(history.Override, o, "")
	case gate.Scheduled:
		d.record(history.Scheduled, o, "for "+o.NotBefore.Format(time.RFC3339))
		d.promise(o.Approval)
	case gate.Moved:
		d.promise(o.Approval)
	case gate.WaitEnded:
		d.CloseQuestion(o.ID, d.Say().WaitEnded(q, approvers(o.Approval)))
	case gate.Lapsed:
		d.record(history.Lapsed, o, string(o.Why))
		d.Reply(o.ID, d.Say().Ignored(q, o.Why, ""))
	case gate.Repairing:
		d.Reply(o.ID, d.Say().Repairing(q, o.Err))
	}
}

func (d *Driver) approved(o gate.Outcome) {
	if m := d.LastAsk(o.ID); m != nil {
		d.answered, m.Expires = *m, time.Time{} // so that it is not sent again
	}
	var detail string
	if o.Ballot.Shared() && o.Via == gate.ViaTelegram {
		detail = fmt.Sprintf("%d of %[1]d: %s", o.Ballot.Need, approvers(o.Approval))
	} else if o.Ballot.Shared() {
		detail = fmt.Sprintf("in place of the quorum of %d", o.Ballot.Need)
	}
	o.Who = o.Answerer
	d.record(history.Approved, o, detail)
	a := d.State().Approved
	if a == nil || a.ID != o.ID || a.Via != gate.ViaTelegram {
		return
	}
	if a.PutOff && d.Refusal() != nil {
		d.Reply(o.ID, d.Say().PutOff(About(o.Offer), d.Refusal(), o.Expires))
	}
	if a.Ballot.Shared() && !a.Waits() { // the listener leaves the buttons for the next person
		d.CloseQuestion(o.ID, d.Say().QuorumReached(About(o.Offer), d.Tally(o.Offer)))
	}
}

// approvers is whom a message names; in auto mode, nobody.
func approvers(a gate.Approval) string {
	if a.Via == gate.ViaAuto {
		return ""
	}
	return strings.Join(a.Names(), ", ")
}

// promise puts an approval's hours and a Cancel button under its question.
func (d *Driver) promise(a gate.Approval) {
	var m spool.Message // without a chat, the log has the question already
	if shown := d.LastAsk(a.ID); d.Chat && shown != nil {
		m = *shown
	} else if d.Chat && d.answered.Question == a.ID {
		m = d.answered
	}
	hours, now := d.Rules().Hours, d.Now()
	m = d.Say().Scheduled(m, message.Promise{SHA: a.SHA, By: approvers(a), From: hours.In(a.NotBefore, now),
		Until: hours.In(a.Expires, now), Override: d.MayOverride(gate.ViaTelegram), Terminal: !d.Chat})
	m.Question, m.Code, m.Expires = a.ID, a.CancelCode(), a.Expires
	d.Update(m)
}
