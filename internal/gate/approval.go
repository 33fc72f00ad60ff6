package gate

import (
	"cmp"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/fleet"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/schedule"
	"pullgate/internal/spool"
)

// Approval is an offer that got its yes, with the evidence: the votes of its
// ballot, root's login, or the signed order.
type Approval struct {
	Offer
	Answerer
	Order fleet.Files `json:"order,omitempty"`
	At    time.Time   `json:"at"`
	// Urgent is an Apply now, which passes the hours.
	Urgent bool `json:"urgent,omitempty"`
	// NotBefore is set while it waits for one span of hours, which ends at Expires.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Stale is set by a pause, until a fetch shows that the commit is still on offer.
	Stale bool `json:"stale,omitempty"`
	// PutOff is one that was given under a refused config, and has no hours yet.
	PutOff bool   `json:"put_off,omitempty"`
	Repair Repair `json:"repair,omitempty"`
}

// Waits reports an approval that is for later hours.
func (a *Approval) Waits() bool { return a != nil && !a.NotBefore.IsZero() }

// CancelCode is on the buttons of an approval that waits. The question's own code
// is spent, so a second tap on the question does nothing.
func (a *Approval) CancelCode() (code spool.Code) {
	sum := digest.Of(a.Code[:])
	copy(code[:], sum[:])
	return code
}

// Names lists who approved: the voters, or whoever stood for them.
func (a *Approval) Names() []string {
	if a.Ballot.Shared() && a.Via == ViaTelegram {
		return quorum.Names(a.Ballot.Votes)
	}
	return []string{cmp.Or(a.Name, a.By)}
}

// approve is the one place where an approval comes to be. It takes the place of an
// older one that waits for the hours, and of no other.
func (tx *Tx) approve(a Approval) {
	old := tx.st.Approved
	if old != nil && (!old.Waits() || old.ID > a.ID) {
		tx.emit(Ignored, about(a.Offer, a.Answerer, reason.OtherApproval))
		return
	}
	a.At, a.PutOff = tx.now(), true
	tx.st.Approved = &a
	tx.emit(Approved, Outcome{Approval: a})
	if old != nil {
		tx.emit(Overtaken, Outcome{Approval: *old})
	}
	tx.review()
}

// review gives a new approval its hours, and ends one that can never hold again.
func (tx *Tx) review() {
	a, r := tx.st.Approved, tx.rules
	if a == nil {
		return
	}
	why := tx.ask(a, tx.asShown(a), false)
	switch {
	case why == reason.HoursEnded:
		tx.lapse(why)
	case why.Lasts():
		tx.drop(why, nil)
	case a.PutOff && r != nil:
		closed := tx.OutsideHours(a.Offer)
		a.PutOff, a.Urgent = false, a.Urgent && closed && r.Hours.Override
		switch {
		case a.Urgent:
			tx.emit(Overridden, about(a.Offer, a.Answerer, ""))
		case closed && (r.Hours.NoWaiting || a.Via == ViaFleet): // an order is never used from memory
			tx.drop(reason.OutsideHours, nil)
		case closed:
			hours := tx.nextHours()
			a.NotBefore, a.Expires = hours.From, hours.Until
			tx.emit(Scheduled, Outcome{Approval: *a})
		}
	}
}

// drop ends an approval that came to nothing. It is no verdict, and no no.
func (tx *Tx) drop(why reason.Reason, cause error) {
	a := tx.st.Approved
	tx.st.Approved = nil
	tx.emit(Ignored, Outcome{Approval: *a, Why: why, Err: cause})
}

func (tx *Tx) lapse(why reason.Reason) {
	tx.emit(Lapsed, Outcome{Approval: *tx.st.Approved, Why: why})
	tx.st.Approved = nil
}

func (tx *Tx) nextHours() schedule.Span { return tx.rules.Hours.Next(tx.now(), tx.st.Freeze.Until) }

// Opens is when the hours and the freeze let an apply start, or zero if they do now.
func (tx *Tx) Opens() time.Time {
	if tx.rules == nil {
		return time.Time{}
	}
	now := tx.now()
	if from := tx.rules.Hours.Next(now, tx.st.Freeze.Until).From; from.After(now) {
		return from
	}
	return time.Time{}
}

// OutsideHours reports an offer that would have to wait.
func (tx *Tx) OutsideHours(o Offer) bool {
	return !passesHours(o.Intent, o.Shown) && !tx.Opens().IsZero()
}

// Confirm follows a fetch that has left a waiting approval standing.
func (tx *Tx) Confirm() {
	if a := tx.st.Approved; a != nil && tx.paused == "" {
		a.Stale = false
	}
}

// hoursHaveCome reports a waiting approval that may start now.
func (tx *Tx) hoursHaveCome() bool {
	a := tx.st.Approved
	return a.Waits() && !a.Stale && tx.ask(a, tx.asShown(a), false) == ""
}

func (tx *Tx) endWait() {
	a := tx.st.Approved
	a.At, a.NotBefore, a.Stale = tx.now(), time.Time{}, false
	tx.emit(WaitEnded, Outcome{Approval: *a})
}

// Repair is how far the store's repair for an approval has come. Only a run can
// reach the server, so an apply that meets damage waits for one.
type Repair string

const (
	RepairDue Repair = "due"
	// RepairTried is one without the server, which may have been enough.
	RepairTried Repair = "tried"
	// RepairDone is a whole one. Damage that outlasts it ends the approval.
	RepairDone Repair = "done"
)

// AwaitsRepair also takes a nil approval.
func (a *Approval) AwaitsRepair() bool { return a != nil && a.Repair == RepairDue }

// Repaired follows the fetch that an approval waited for.
func (tx *Tx) Repaired(how Repair) {
	if tx.st.Approved.AwaitsRepair() {
		tx.st.Approved.Repair = how
	}
}
