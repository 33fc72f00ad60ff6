package gate

import (
	"cmp"
	"errors"
	"slices"

	"pullgate/internal/digest"
	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/gate/reason"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// endPhase follows the last command of a phase, or its failure.
// An apply must leave the gate able to take the next commit.
func (tx *Tx) endPhase(f *install.Failure) (more bool, err error) {
	st, pr := tx.st, tx.st.InProgress
	if pr.Phase == PhaseRollback || f != nil && f.Untouched {
		return tx.conclude(f)
	}
	lockout := tx.w.Host.Lockout(pr.Recipe)
	switch {
	case f != nil || !errors.Is(lockout, install.ErrNewWay):
		return tx.conclude(install.WithLockout(f, lockout))
	case !st.canUndo():
		return tx.conclude(nil)
	}
	pr.Step, pr.Running, pr.Syncing, pr.Lockout, st.Retry = StepReach, false, false, true, Retry{}
	pr.ReachBy = tx.now().Add(min(reachWithin, cmp.Or(pr.Recipe.KeepWithin, reachWithin)))
	return true, nil
}

// Reached takes the result of the run that an apply waits for.
func (tx *Tx) Reached(apply spool.QuestionID, failed error) {
	if pr := tx.st.InProgress; pr.AwaitsRun(tx.now()) && pr.ID == apply {
		pr.Lockout = false
		_, _ = tx.conclude(install.WithLockout(nil, failed)) // only the end of a rollback can give an error
	}
}

func (tx *Tx) conclude(f *install.Failure) (more bool, err error) {
	st, pr := tx.st, tx.st.InProgress
	if f != nil {
		tx.tell(StepFailed, Outcome{Failure: f})
	}
	switch {
	case pr.Phase == PhaseRollback && st.Applied.SHA.IsZero() && !f.OfSync():
		// Only the files are back. They are the host's own again, whatever the commit has.
		tx.hold(Undid, f)
		st.Applied.Edits = 0
		for i := range st.Dirty {
			st.Dirty[i].Sync = nil
		}
	case f == nil && pr.Phase == PhaseRollback:
		tx.tell(Undid, Outcome{})
		st.InProgress, st.Applied.Edits = nil, 0
		st.Dirty, st.Unsure, st.Held = nil, false, repo.SHA{}
	case f == nil && pr.NeedsKeep():
		tx.tell(Passed, Outcome{})
		pr.Window = new(tx.issue(Offer{Release: pr.Release}, pr.Recipe.KeepWithin))
		pr.Step, pr.Running, st.Retry = StepWindow, false, Retry{}
		tx.tell(WindowOpened, Outcome{})
	case f == nil:
		tx.tell(Passed, Outcome{})
		tx.tell(Done, Outcome{})
		tx.arrive(pr.Offer, pr.Leaves)
	case pr.Phase == PhaseRollback:
		if err := tx.w.Store.Pause(PausedByFailure); err != nil {
			return false, err
		}
		tx.paused = PausedByFailure
		tx.hold(UndoFailed, f)
	case f.Untouched && pr.SyncCuts == 0:
		tx.abandon(f.Fault)
	default:
		tx.fail(f)
	}
	return true, nil
}

// abandon takes back a begin after which nothing ran.
func (tx *Tx) abandon(cause error) {
	tx.BackOff(cause)
	tx.tell(Ignored, Outcome{Why: reason.CouldNotStart, Err: cause})
	tx.st.InProgress = nil
}

func (tx *Tx) fail(f *install.Failure) {
	st, pr := tx.st, tx.st.InProgress
	if f.Fault != nil {
		tx.BackOff(f.Fault)
	} else if pr.Intent == Forward {
		st.remember(pr.no(verdict.Failed))
	}
	pr.Lockout = f.Lockout != nil
	if f.OfValidate() {
		tx.tell(Rejected, Outcome{Failure: f})
		st.InProgress = nil
	} else if pr.NeedsKeep() || (pr.Lockout || pr.Recipe.OnFailure == install.FailureRollback) && st.canUndo() {
		tx.undo(FailedToUndo, Outcome{Failure: f})
	} else {
		tx.hold(FailedAndHeld, f)
	}
}

// canUndo reports a commit to go back to, or a record of the files that a first apply replaced.
func (st *State) canUndo() bool { return !st.Applied.SHA.IsZero() || st.Applied.Edits != 0 }

// undo makes the way back to the applied commit the step that is due.
func (tx *Tx) undo(kind OutcomeKind, o Outcome) {
	pr := tx.st.InProgress
	tx.tell(kind, o)
	tx.st.markDirty(pr.Release)
	pr.Phase, pr.Step, pr.Running, pr.Syncing, pr.Window, pr.Started = PhaseRollback, StepApply, false, false, nil, tx.now()
}

// hold ends an apply that leaves the host somewhere between two commits.
func (tx *Tx) hold(kind OutcomeKind, f *install.Failure) {
	st, pr := tx.st, tx.st.InProgress
	tx.tell(kind, Outcome{Failure: f})
	st.markDirty(pr.Release)
	st.InProgress, st.Held = nil, pr.SHA
}

// cutOff follows the finding that a command was running when its process died. An
// apply under keep_within still goes back, since a reset is what a locked-out owner
// tries first; but only once, in case going back is what kills the host.
func (tx *Tx) cutOff() {
	pr := tx.st.InProgress
	if !pr.NeedsKeep() || pr.CutOff {
		tx.hold(CutOff, nil)
		return
	}
	if pr.Phase == PhaseApply { // its Keep is missed
		tx.st.remember(pr.no(verdict.Reverted))
	}
	tx.undo(CutOffToUndo, Outcome{})
	pr.CutOff = true
}

// maxSyncCuts is how often a sync is begun again. Past it, the sync itself may
// be what kills the host, and it counts as any other cut-off.
const maxSyncCuts = 5

// OnlySyncing reports a running step in which no command has started. What a
// cut-off leaves of it is pullgate's own work, and known.
func (pr *Progress) OnlySyncing() bool {
	return pr != nil && pr.Running && pr.Syncing && pr.SyncCuts < maxSyncCuts
}

// syncAgain makes such a step due again.
func (tx *Tx) syncAgain() {
	pr := tx.st.InProgress
	tx.tell(SyncCut, Outcome{})
	tx.dueAgain()
	pr.SyncCuts++
}

// dueAgain leaves the running step to a later start, which begins with its sync.
func (tx *Tx) dueAgain() {
	pr := tx.st.InProgress
	tx.st.markDirty(pr.Release)
	pr.Running, pr.Syncing, pr.Started = false, true, tx.now()
}

// CanRevert reports whether keep_within holds for an offer: a first apply has
// nothing to go back to, and a rollback has no window.
func (st *State) CanRevert(o Offer) bool {
	return !st.Applied.SHA.IsZero() && o.Intent == Forward && !o.Same(st.Applied)
}

// Window is the open keep-or-revert question, if any.
func (st *State) Window() *Offer {
	if st.InProgress == nil {
		return nil
	}
	return st.InProgress.Window
}

// answerWindow takes Keep or Revert, paused or not. A late Keep is no answer.
func (tx *Tx) answerWindow(a answer) bool {
	switch w := tx.st.Window(); {
	case w == nil || !w.Code.Equal(a.Code) || !tx.now().Before(w.Expires):
		return false
	case a.Action == spool.ActionRevert:
		tx.revert(a.who)
	default:
		tx.tell(Kept, Outcome{Who: a.who})
		tx.arrive(tx.st.InProgress.Offer, digest.Sum{})
	}
	return true
}

// KeepByBoard is a member's Keep: it has reached the board since the window opened.
func (tx *Tx) KeepByBoard(window spool.Code) {
	if tx.rules != nil && tx.rules.Fleet.Role == fleet.RoleMember {
		keep := spool.Approval{Code: window, Action: spool.ActionKeep}
		tx.answerWindow(answer{Approval: keep, who: Answerer{By: "the board", Via: ViaFleet}})
	}
}

func (tx *Tx) revert(who Answerer) {
	tx.st.remember(tx.st.InProgress.no(verdict.Reverted))
	tx.undo(Reverted, Outcome{Who: who})
}

// refuseLeft records the no that a rollback is. It gives the digest of the files
// that are left, unless the host only returns to the applied ones.
func (tx *Tx) refuseLeft(back *Approval, applied digest.Sum) (leaves digest.Sum) {
	left := tx.st.Applied
	if dirty := tx.st.Dirty; !back.Is(left) {
		leaves = applied
	} else if len(dirty) > 0 {
		left = dirty[len(dirty)-1]
	}
	if !back.Is(left) && back.Via != ViaFleet { // the lead remembers its own
		tx.st.remember(No{back.ID, verdict.Left, left.SHA, left.Tag.Name, leaves, back.Shown.Paths})
	}
	return leaves
}

// arrive makes an offer's release the applied one.
func (tx *Tx) arrive(o Offer, leaves digest.Sum) {
	st, old := tx.st, tx.st.Applied
	old.Edits = 0
	outcome := Outcome{Approval: Approval{Offer: o}, Apply: Progress{Offer: Offer{Release: old}, Leaves: leaves}}
	if o.Intent != Forward {
		outcome.Undone = slices.DeleteFunc(slices.Clone(st.Dirty), o.Is)
	} else {
		st.Noes = slices.DeleteFunc(st.Noes, func(n No) bool { return n.Kind == verdict.Failed })
	}
	switch {
	case o.Is(old):
	case o.Intent == Forward:
		st.Newest = o.SHA
	default:
		old.Left = true
		for i := len(st.Past) - 1; i >= 0 && !st.Past[i].Is(o.Release); i-- {
			st.Past[i].Left = true
			if st.Past[i].Tag.Name != "" { // it would be the highest release now
				outcome.Undone = append(outcome.Undone, st.Past[i])
			}
		}
	}
	if !old.SHA.IsZero() {
		st.Past = append(st.Past, old)
	}
	st.Past = slices.DeleteFunc(st.Past, o.Is)
	st.Past = st.Past[max(0, len(st.Past)-MaxPast):]
	st.Applied = change.Release{SHA: o.SHA, Tag: o.Tag, Scope: o.Scope, Sync: o.Sync}
	st.InProgress, st.Retry = nil, Retry{}
	st.Dirty, st.Unsure, st.Held = nil, false, repo.SHA{}
	tx.emit(Arrived, outcome)
}

// CountFromApplied follows the lead's rollback on a member: whether the undone
// commits may return is then for the lead to ask.
func (tx *Tx) CountFromApplied() {
	if r := tx.rules; r != nil && r.Fleet.Role == fleet.RoleMember && r.Fleet.AllowRollback {
		tx.st.Newest = tx.st.Applied.SHA
	}
}
