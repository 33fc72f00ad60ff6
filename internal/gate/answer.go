package gate

import (
	"cmp"
	"fmt"
	"slices"

	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/reason"
	"pullgate/internal/spool"
)

// Via is the way by which an answer came.
type Via string

const (
	ViaTelegram Via = "telegram"
	ViaTerminal Via = "terminal"
	ViaAuto     Via = "auto"
	ViaFleet    Via = "fleet" // the lead's order
)

// Answerer is who gave an answer, and through what.
type Answerer struct {
	By string `json:"by,omitempty"`
	// Name is what the listener's config called them then.
	Name string `json:"name,omitempty"`
	Via  Via    `json:"via,omitempty"`
}

// Called is whom a message names; in auto mode, nobody.
func (a Answerer) Called() string {
	if a.Via == ViaAuto {
		return ""
	}
	return cmp.Or(a.Name, a.By)
}

// InChat names the person behind a tap or a chat command.
func InChat(person quorum.Person) Answerer {
	who := Answerer{By: "the owner", Name: person.Name, Via: ViaTelegram}
	if person.ID != 0 {
		who.By = person.ID.String()
	}
	return who
}

// answer is a button, from the inbox or from the terminal.
type answer struct {
	spool.Approval
	who    Answerer
	person quorum.Person // of a tap
}

// TakeTap takes the next file of the inbox, and reports whether there was one. It
// first unlinks the one before, which must be in the saved state by then.
func (tx *Tx) TakeTap() (took bool, err error) {
	if tx.taken == nil {
		tx.inbox, err = tx.w.Spool.Inbox()
	} else if err = tx.committed(); err == nil {
		err = tx.w.Spool.Remove(*tx.taken)
	}
	if err != nil || len(tx.inbox) == 0 {
		tx.taken, tx.tapsRead = nil, err == nil
		return false, err
	}
	tx.taken, tx.inbox = &tx.inbox[0], tx.inbox[1:]
	tap, err := spool.ParseApproval(tx.taken.Data)
	if err != nil {
		tx.emit(Malformed, Outcome{Err: fmt.Errorf("%s from the inbox: %s", tx.taken.Name, cmp.Or(tx.taken.Flaw, err.Error()))})
		return true, nil
	}
	// The listener only says who tapped: who counts is decided here.
	person, counts := tx.st.Approvers.Who(tap.User)
	if q := tx.st.Open(); !counts && q != nil && q.Code.Equal(tap.Code) { // the listener may have taken its buttons
		tx.Withdraw(reason.NotAnApprover, func(o Offer) bool { return o.ID == q.ID })
	}
	if !counts || !tx.answer(answer{tap, InChat(person), person}) {
		tx.emit(Unmatched, Outcome{})
	}
	return true, nil
}

// answer spends a code, and reports whether it was one that root gave out.
func (tx *Tx) answer(a answer) bool {
	if ro := tx.st.Rolling; ro != nil && ro.Buttons.ID != 0 && ro.Buttons.Code.Equal(a.Code) {
		return tx.tapButtons(a)
	}
	if a.Action == spool.ActionKeep || a.Action == spool.ActionRevert {
		return tx.answerWindow(a)
	}
	i := slices.IndexFunc(tx.st.Questions, func(q Question) bool { return q.Code.Equal(a.Code) })
	if i < 0 || a.Action != spool.ActionApply && a.Action != spool.ActionApplyNow && a.Action != spool.ActionSkip {
		return tx.answerApproved(a)
	}
	q := &tx.st.Questions[i]
	whyNot := cmp.Or(tx.Idle(), when(q.Void != "", reason.WasVoid(q.Void)), when(!q.Live(tx.now()), reason.TapTooLate))
	if whyNot == "" && a.Action != spool.ActionSkip && a.who.Via == ViaTelegram && !tx.vote(&q.Offer, a, Voted) {
		return true
	}
	o := q.Offer
	tx.Discard(o.ID)
	switch {
	case whyNot != "":
		tx.emit(Ignored, about(o, a.who, whyNot))
	case a.Action == spool.ActionSkip:
		tx.skip(o, a.who)
	default:
		urgent := a.Action == spool.ActionApplyNow && (a.who.Via == ViaTerminal || !o.KeepsHours)
		tx.approve(Approval{Offer: o, Answerer: a.who, Urgent: urgent})
	}
	return true
}

// vote counts a tap, and reports whether that is enough. A second one by the same
// person changes nothing, and nor does one by somebody who no longer counts.
func (tx *Tx) vote(o *Offer, a answer, more OutcomeKind) (enough bool) {
	again := o.Ballot.Has(a.person)
	o.Ballot = o.Ballot.Of(tx.st.Approvers).With(a.person)
	o.KeepsHours = o.KeepsHours || !again && a.Action != spool.ActionApplyNow
	if o.Ballot.Missing() > 0 && !again {
		tx.emit(more, Outcome{Approval: Approval{Offer: *o}, Who: a.who, Action: a.Action})
	}
	return o.Ballot.Missing() == 0
}

// answerApproved takes the taps on an approval whose apply has not begun: Cancel,
// Apply now, and a Skip that was made while the last vote was on its way.
func (tx *Tx) answerApproved(a answer) bool {
	approved := tx.st.Approved
	switch {
	case approved == nil:
		return false
	case a.Action == spool.ActionSkip && approved.Ballot.Shared() && approved.Code.Equal(a.Code):
		tx.st.Approved = nil
		tx.skip(approved.Offer, a.who)
	case !approved.CancelCode().Equal(a.Code):
		return false
	case a.Action == spool.ActionCancel:
		tx.st.Approved = nil
		tx.emit(Cancelled, about(approved.Offer, a.who, ""))
		tx.skip(approved.Offer, a.who)
	case a.Action == spool.ActionApplyNow && approved.Waits() && tx.MayOverride(a.who.Via):
		tx.endWait()
		approved.Urgent = true
		tx.emit(Overridden, about(approved.Offer, a.who, ""))
	default:
		return false
	}
	return true
}

// MayOverride reports whether an answer by that way ends the approval's wait. One
// tap does not overrule what several people agreed to.
func (tx *Tx) MayOverride(via Via) bool {
	a := tx.st.Approved
	return a != nil && tx.rules != nil && tx.rules.Hours.Override && (via == ViaTerminal || !a.Ballot.Shared())
}
