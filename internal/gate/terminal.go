package gate

import (
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate/reason"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/tags"
	"pullgate/internal/spool"
)

// Terminal is root's own word. Only the caller of Open has it, and no driver.
type Terminal struct{ tx *Tx }

// AtTerminal names a login.
func AtTerminal(by string) Answerer { return Answerer{By: by, Via: ViaTerminal} }

// Answer presses the button with this code, and reports whether there is one.
func (t *Terminal) Answer(code spool.Code, action spool.Action, by string) bool {
	return t.tx.answer(answer{Approval: spool.Approval{Code: code, Action: action}, who: AtTerminal(by)})
}

// Steer presses a button of the rollout, also where the chat no longer has it.
func (t *Terminal) Steer(action spool.Action, by string) (fits bool, refused reason.Reason) {
	return t.tx.steer(answer{Approval: spool.Approval{Action: action}, who: AtTerminal(by)})
}

// Skip says no to a commit that has no question, as on a member.
func (t *Terminal) Skip(sha repo.SHA, by string) {
	paths := pattern.Everything()
	if r := t.tx.rules; r != nil && len(r.Scope) > 0 {
		paths.Patterns = r.Scope
	}
	o := Offer{ID: t.tx.nextID(), Release: change.Release{SHA: sha}, Shown: Effect{Paths: paths}}
	t.tx.skip(o, AtTerminal(by))
}

// Forgive lifts every no on a member, which has no question that could.
func (t *Terminal) Forgive() {
	if r := t.tx.rules; r != nil && r.Fleet.Role == fleet.RoleMember {
		t.tx.st.Noes = nil
	}
}

// Adopt records that a host with no applied commit is already at a release.
func (t *Terminal) Adopt(r change.Release, by string) {
	tx, st := t.tx, t.tx.st
	tx.WithdrawAll(reason.CommitAdopted)
	st.Applied, st.Newest, tx.vanished = r, r.SHA, false
	tx.emit(Adopted, about(Offer{Release: r}, AtTerminal(by), ""))
}

// NameApplied gives an applied commit that has no tag the one that leads to it.
// That can only bar lower versions.
func (tx *Tx) NameApplied(tag tags.Tag) {
	if tx.st.Applied.Tag.Name == "" {
		tx.st.Applied.Tag = tag
	}
}

// Resume comes before the pause is lifted. With none to lift, it gives up a step
// that cannot go on, which may never become possible.
func (t *Terminal) Resume() {
	tx := t.tx
	if pr := tx.st.InProgress; pr != nil && pr.Stuck && tx.paused == "" {
		tx.hold(GivenUp, nil)
	}
	tx.BackOff(nil)
}

// Frozen is a span that was denied by hand. It stays in the state after its end,
// so that a clock which ran ahead for a while does not lift it.
type Frozen struct {
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
	By     string    `json:"by"`
}

// Freeze takes the place of an earlier freeze; the zero value lifts it. It needs a
// good config. A waiting approval gets the next open hours, but never a later end.
func (t *Terminal) Freeze(f Frozen) {
	tx, st := t.tx, t.tx.st
	st.Freeze = f
	if f != (Frozen{}) { // what was let past the hours was not let past this
		if st.Approved != nil {
			st.Approved.Urgent = false
		}
		if st.Rolling != nil {
			st.Rolling.Urgent = false
		}
		if tx.rules.Hours.NoWaiting {
			tx.Withdraw(reason.OutsideHours, tx.OutsideHours)
		}
	}
	a := st.Approved
	if !a.Waits() || tx.rules == nil {
		return
	}
	next := tx.nextHours()
	if !next.From.Before(a.Expires) {
		tx.lapse(reason.HoursFrozen)
		return
	}
	a.NotBefore = next.From
	if next.Until.Before(a.Expires) {
		a.Expires = next.Until
	}
	tx.emit(Moved, Outcome{Approval: *a})
}
