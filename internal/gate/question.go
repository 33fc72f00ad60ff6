package gate

import (
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/fleet"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/reason"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Offer is one exact release, and the code that answers for it.
type Offer struct {
	ID   spool.QuestionID `json:"id"`
	Code spool.Code       `json:"code,omitzero"`
	change.Release
	Intent Intent `json:"intent,omitempty"`
	// Shown is what the approver saw, under the config with this digest.
	Shown   Effect     `json:"shown,omitzero"`
	Config  digest.Sum `json:"config,omitzero"`
	Asked   time.Time  `json:"asked,omitzero"`
	Expires time.Time  `json:"expires,omitzero"`
	// Ballot has the votes. KeepsHours says that one of them was no Apply now.
	Ballot     quorum.Ballot `json:"ballot,omitzero"`
	KeepsHours bool          `json:"keeps_hours,omitempty"`
}

// Live reports whether an answer is in time.
func (o Offer) Live(now time.Time) bool { return !now.Before(o.Asked) && now.Before(o.Expires) }

// Question is an offer to people. It is open, superseded (closed, but a tap taken
// before still counts) or void (kept only to explain a tap).
type Question struct {
	Offer
	Open bool          `json:"open"`
	Void reason.Reason `json:"void,omitempty"`
	// Replaced is when it was superseded.
	Replaced time.Time `json:"replaced,omitzero"`
}

// issue gives an offer its number, its code and its time.
func (tx *Tx) issue(o Offer, ttl time.Duration) Offer {
	o.Code = tx.w.NewCode()
	now := tx.now()
	o.ID, o.Config, o.Asked, o.Expires = tx.nextID(), tx.st.Config, now, now.Add(ttl)
	return o
}

func (tx *Tx) nextID() spool.QuestionID {
	tx.st.LastQuestion = tx.st.LastQuestion.Next(tx.now())
	return tx.st.LastQuestion
}

// IntentOf is the direction of a change.
func IntentOf(c *change.Change) Intent {
	switch {
	case c.Again():
		return Reapply
	case c.Back:
		return Rollback
	}
	return Forward
}

func offerOf(c *change.Change, shown Effect) Offer {
	return Offer{Release: c.Release, Intent: IntentOf(c), Shown: shown}.clone()
}

// Offer opens a question in place of the open one, and reports that. If no person
// must be asked, it approves the change instead.
func (tx *Tx) Offer(c *change.Change, shown Effect) (o Offer, asks bool) {
	st, r := tx.st, tx.rules
	o = tx.issue(offerOf(c, shown), r.ApprovalTTL)
	o.Ballot = r.Quorum.Ballot(shown.Watched)
	switch a := st.Approved; {
	case o.Intent == Reapply:
		tx.WithdrawAll(reason.ReapplyAsked)
	case o.Intent == Rollback:
		tx.WithdrawAll(reason.RollbackAsked)
	case a != nil && a.Via == ViaAuto && !a.Waits():
		st.Approved = nil
		tx.emit(Overtaken, Outcome{Approval: *a})
	}
	tx.Supersede()
	if !NeedsPerson(o.Intent, shown, r) {
		tx.approve(Approval{Offer: o, Answerer: Answerer{By: "auto", Via: ViaAuto}})
		return o.clone(), false
	}
	st.Questions = append(st.Questions[max(0, len(st.Questions)+1-maxQuestions):], Question{Offer: o, Open: true})
	return o.clone(), true
}

// Obey approves a change on the lead's signed order, or says why not.
func (tx *Tx) Obey(c *change.Change, shown Effect, order fleet.Files, by string, until time.Time) reason.Reason {
	o := tx.issue(offerOf(c, shown), min(tx.rules.ApprovalTTL, until.Sub(tx.now())))
	a := Approval{Offer: o, Answerer: Answerer{By: by, Via: ViaFleet}, Order: order}
	why := tx.ask(&a, shown, false)
	if why == "" {
		tx.approve(a)
	}
	return why
}

// Supersede closes the open question.
func (tx *Tx) Supersede() {
	if q := tx.st.Open(); q != nil {
		q.Open, q.Replaced, q.Shown.Drift.Paths = false, tx.now(), nil
		tx.emit(Replaced, about(q.Offer, Answerer{}, ""))
	}
}

// Withdraw voids the questions that match, and the approval if that does.
func (tx *Tx) Withdraw(why reason.Reason, match func(Offer) bool) {
	st := tx.st
	for i, q := range st.Questions {
		if q.Void != "" || !match(q.clone()) {
			continue
		}
		if q.Open {
			tx.emit(Voided, about(q.Offer, Answerer{}, why))
		}
		q.Open, q.Void, q.Shown = false, why, Effect{}
		st.Questions[i] = q
	}
	if a := st.Approved; a != nil && match(a.clone()) {
		tx.drop(why, nil)
	}
	if ro := st.Rolling; ro != nil && (why == reason.LeftBranch || why == reason.TagGone) && match(ro.clone()) {
		ro.Void = why
	}
}

// WithdrawAll voids whatever could still be tapped or applied.
func (tx *Tx) WithdrawAll(why reason.Reason) {
	tx.Withdraw(why, func(Offer) bool { return true })
	if ro := tx.st.Rolling; ro != nil && ro.Stopped {
		tx.voidButtons(why)
	}
}

// Discard forgets a question. A tap on it then matches nothing.
func (tx *Tx) Discard(id spool.QuestionID) {
	tx.st.Questions = slices.DeleteFunc(tx.st.Questions, func(q Question) bool { return q.ID == id })
}

// skip is a no to an offer, and to the questions that hold its commit and do not say so.
func (tx *Tx) skip(o Offer, who Answerer) {
	tx.emit(Skipped, about(o, who, ""))
	if o.Intent != Forward {
		return
	}
	tx.st.remember(o.no(verdict.Skipped))
	tx.Withdraw(reason.CommitSkipped, func(other Offer) bool { return other.Intent == Forward && other.SHA == o.SHA })
	if ro := tx.st.Rolling; ro != nil && ro.Stopped && ro.SHA == o.SHA {
		tx.voidButtons(reason.CommitSkipped)
	}
	tx.Withdraw(reason.EarlierSkipped, func(other Offer) bool { return other.Intent == Forward && other.ID > o.ID })
}
