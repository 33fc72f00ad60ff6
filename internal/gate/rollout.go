package gate

import (
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/fleet"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/reason"
	"pullgate/internal/review"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Mandates are the approvals on which a lead gives orders. Its applied commit is
// that of the last finished rollout, and a commit is dirty from its launch on.
type Mandates struct {
	Rolling *Rolling `json:"rolling,omitempty"`
	// Standing is that of the applied commit, by which hosts catch up.
	Standing *Approval `json:"standing,omitempty"`
	// Back is that of the last rollback, for the hosts that owe it.
	Back *Approval `json:"back,omitempty"`
}

// Rolling is the approval of the latest rollout, while that runs or is stopped.
type Rolling struct {
	Approval
	Stopped bool `json:"stopped,omitempty"`
	// Buttons steer it, unless their ID is 0. Chosen is what their votes are for.
	Buttons Offer        `json:"buttons,omitzero"`
	Chosen  spool.Action `json:"chosen,omitempty"`
	// Void says why it cannot go on. It can still be taken back.
	Void reason.Reason `json:"void,omitempty"`
}

// Running also takes a nil rollout.
func (ro *Rolling) Running() bool { return ro != nil && !ro.Stopped }

// launch is begin on a lead, which applies nothing itself.
func (tx *Tx) launch(a *Approval, c *change.Change, leaves digest.Sum) {
	tx.st.Rolling = &Rolling{Approval: *a}
	if a.Intent == Forward {
		tx.st.markDirty(a.Release)
	} else {
		tx.sendBack(leaves)
	}
	tx.emit(Launched, Outcome{Approval: *a, Change: c})
}

// sendBack makes a rollback's goal the applied commit at once, so that no later
// question takes the undone one as seen.
func (tx *Tx) sendBack(leaves digest.Sum) {
	st, a := tx.st, &tx.st.Rolling.Approval
	undone := append(slices.Clone(st.Dirty), st.Applied)
	tx.arrive(a.Offer, leaves)
	st.Newest, st.Back = a.SHA, a.copy()
	if st.Standing != nil && st.Standing.SHA != a.SHA {
		st.Standing = a.copy()
	}
	for _, r := range undone {
		if r.SHA != a.SHA {
			st.markDirty(r)
		}
	}
}

// MayOrder says why the lead may not change a host's order on one of its mandates,
// if so. noElsewhere says that a member has refused that change since.
func (tx *Tx) MayOrder(on fleet.Source, noElsewhere bool) reason.Reason {
	var a *Approval
	switch ro := tx.st.Rolling; {
	case on == fleet.FromStanding:
		a = tx.st.Standing
	case on == fleet.FromBack:
		a = tx.st.Back
	case ro.Running():
		a = &ro.Approval
	}
	if a == nil {
		return reason.NoApproval
	}
	e := tx.asShown(a)
	if on == fleet.FromStanding {
		// A no to a later commit leaves this one standing. To a host that catches up,
		// even the goal of a rollback is new.
		e.NewPlace, e.Noes = true, slices.DeleteFunc(e.Noes, func(id spool.QuestionID) bool {
			return slices.ContainsFunc(tx.st.Noes, func(n No) bool { return n.ID == id && n.SHA != a.SHA })
		})
	}
	e.NoElsewhere = noElsewhere
	return tx.ask(a, e, true)
}

// watchAfresh holds the mandates to the paths that a new config watches. In doubt, one is.
func (tx *Tx) watchAfresh() {
	st := tx.st
	count := func(a *Approval, from change.Release) {
		judge := tx.Judge(false)
		judge.Host = change.Host{Applied: from}
		if c, err := judge.Compare(a.Release, review.NoLimits()); err != nil || tx.Effect(c).Watched > 0 {
			a.Shown.Watched = max(a.Shown.Watched, 1)
		}
	}
	if len(tx.rules.Watched()) == 0 {
		return
	}
	if ro := st.Rolling; ro != nil && ro.Intent == Forward {
		count(&ro.Approval, st.Applied)
	}
	if a := st.Standing; a != nil && a.Intent == Forward && len(st.Past) > 0 {
		count(a, st.Past[len(st.Past)-1])
	}
}

// Land follows the good end of the running rollout.
func (tx *Tx) Land() {
	if !tx.st.Rolling.Running() {
		return
	}
	st, a := tx.st, &tx.st.Rolling.Approval
	st.Rolling, a.Urgent = nil, false
	if a.Intent == Forward {
		st.Standing, st.Back = a, nil
		tx.arrive(a.Offer, digest.Sum{})
	} else {
		st.Dirty = nil
	}
}

// Halt stops the running rollout: for a reason, or without one for a host.
func (tx *Tx) Halt(why reason.Reason) {
	if ro := tx.st.Rolling; !ro.Running() {
		return
	} else if why == "" && ro.Intent == Forward {
		tx.st.remember(ro.no(verdict.Failed))
	}
	tx.halt(Answerer{}, why)
}

func (tx *Tx) halt(who Answerer, why reason.Reason) {
	ro := tx.st.Rolling
	ro.Stopped, ro.Urgent, ro.Buttons = true, false, Offer{}
	tx.emit(Halted, Outcome{Approval: ro.Approval, Who: who, Why: why})
}

// buttonsLast is the least time for which a rollout's buttons work.
const buttonsLast = time.Hour

// Buttons gives those of the rollout, and makes them if there are none. Stop
// must work for as long as the rollout runs.
func (tx *Tx) Buttons() Offer {
	ro, ttl := tx.st.Rolling, buttonsLast
	if tx.rules != nil {
		ttl = tx.rules.ApprovalTTL
	}
	if ro.Buttons.ID == 0 {
		ro.Buttons = tx.issue(Offer{Release: change.Release{SHA: ro.SHA}, Intent: ro.Intent}, ttl)
	}
	if now := tx.now(); ro.Running() && ro.Buttons.Expires.Sub(now) < buttonsLast/2 {
		ro.Buttons.Expires = now.Add(max(ttl, buttonsLast))
	}
	return ro.Buttons.clone()
}

func (tx *Tx) voidButtons(why reason.Reason) {
	if ro := tx.st.Rolling; ro != nil && ro.Buttons.ID != 0 {
		tx.emit(ButtonsVoided, about(ro.Buttons, Answerer{}, why))
		ro.Buttons = Offer{}
	}
}

func (tx *Tx) endMandates(why reason.Reason) {
	tx.voidButtons(why)
	tx.st.Mandates = Mandates{}
}

// NeedToGoOn is how many people it takes to go on with the rollout, or to try again.
func (tx *Tx) NeedToGoOn() int {
	ro := tx.st.Rolling
	if tx.rules == nil {
		return max(ro.Ballot.Need, 1)
	}
	return need(ro.Intent, ro.Shown.Watched, tx.rules)
}

// tapButtons counts a tap on the rollout's buttons. Any one approver may stop it, or
// take back what it has done. To go on takes its quorum again, all for one choice.
func (tx *Tx) tapButtons(a answer) bool {
	ro := tx.st.Rolling
	if ro.Stopped && !ro.Buttons.Live(tx.now()) {
		tx.voidButtons(reason.TapTooLate)
		return true
	}
	if ro.Stopped {
		if ro.Chosen != a.Action {
			ro.Buttons.Ballot, ro.Chosen = quorum.Ballot{}, a.Action
		}
		if a.Action == spool.ActionGoOn || a.Action == spool.ActionTryAgain {
			ro.Buttons.Ballot.Need = tx.NeedToGoOn()
		}
		if !tx.vote(&ro.Buttons, a, SteerVoted) {
			return true
		}
	}
	fits, refused := tx.steer(a)
	if refused != "" {
		tx.emit(SteerRefused, Outcome{Approval: ro.Approval, Who: a.who, Action: a.Action, Why: refused})
		ro.Buttons = Offer{}
	}
	return fits
}

// steer reports whether the action fits the rollout as it stands. All but Stop is a
// new approval, which takes the place of the rollout's if authorise agrees.
func (tx *Tx) steer(a answer) (fits bool, refused reason.Reason) {
	st, ro := tx.st, tx.st.Rolling
	if a.Action == spool.ActionStop && ro.Running() {
		if ro.Intent == Forward {
			no := ro.no(verdict.Stopped)
			no.ID = tx.nextID()
			st.remember(no)
			ro.Shown.Noes = append(ro.Shown.Noes, no.ID) // the message with Go on names it
		} else {
			st.Back = nil
		}
		tx.halt(a.who, "")
		return true, ""
	}
	if ro == nil || !ro.Stopped {
		return false, ""
	}
	next := Approval{Offer: ro.clone(), Answerer: a.who, At: tx.now()}
	next.Ballot = ro.Buttons.Ballot
	switch {
	case a.Action == spool.ActionRollBack && ro.Intent == Forward:
		next.Release, next.Intent, next.Shown = st.Applied, Recall, Effect{Paths: ro.Shown.Paths}
	case a.Action != spool.ActionGoOn && a.Action != spool.ActionTryAgain:
		return false, ""
	case ro.Void != "":
		return true, ro.Void
	}
	if why := tx.ask(&next, tx.asShown(&next), true); why != "" && why != reason.OutsideHours { // its waves will wait
		return true, why
	}
	was := ro.Approval
	ro.Buttons = Offer{}
	tx.WithdrawAll(reason.ApplyStarted)
	st.Rolling = &Rolling{Approval: next}
	switch {
	case next.Intent == Forward:
		st.forgive(&next)
	case was.Intent == Forward:
		no := was.no(verdict.Left)
		no.ID = tx.nextID()
		st.remember(no)
		tx.sendBack(digest.Sum{})
	default:
		st.Back = next.copy()
	}
	tx.emit(Steered, Outcome{Approval: was, Who: a.who, Action: a.Action})
	return true, ""
}
