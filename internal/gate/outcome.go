package gate

import (
	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate/reason"
	"pullgate/internal/review/change"
	"pullgate/internal/spool"
)

// Outcome is something that a transition did. The drivers turn it into messages,
// history and marks, which go into the same write.
type Outcome struct {
	Kind OutcomeKind
	// Approval is what it is about. Of a question, only the Offer is set.
	Approval
	Who    Answerer
	Why    reason.Reason
	Err    error
	Action spool.Action

	// Of an apply, as it stood then.
	Apply   Progress
	Failure *install.Failure
	Notes   install.Notes
	// Change is what a rollout starts with.
	Change *change.Change
	// Undone are the releases that a rollback has left behind.
	Undone []change.Release
}

// OutcomeKind says what happened. Its comment names the fields that tell more.
type OutcomeKind int

const (
	Configured    OutcomeKind = iota // a good config was read
	Reconfigured                     // and it is another than before
	Restored                         // the state is older than one that was acted on
	PauseChanged                     // the pause file has
	Adopted                          // Who
	Malformed                        // a file of the inbox is no tap: Err
	Unmatched                        // a tap matches no question, or its maker may not approve
	Replaced                         // an open question, by a newer one
	Voided                           // an open question: Why
	Ignored                          // a tap or an approval came to nothing: Why, Err
	Voted                            // and more votes are needed: Who
	Skipped                          // Who
	Approved                         // it may be one that waits
	Overtaken                        // an approval, by a newer one
	Scheduled                        // an approval is to wait for the hours
	Moved                            // its hours have changed
	Overridden                       // Who
	WaitEnded                        // its hours have come
	Lapsed                           // its hours are over: Why
	Cancelled                        // Who; Skipped follows
	Repairing                        // an approval waits for the store's repair: Err
	Started                          // Apply, Notes
	Resumed                          // a due step begins: Notes
	Synced                           // Notes
	SyncCut                          // the sync is to begin again
	StepFailed                       // Failure; one of the next four follows, or Ignored
	Rejected                         // by validate, so there is nothing to undo
	FailedToUndo                     // and the host is to go back
	FailedAndHeld                    // and it stays as it is
	UndoFailed                       // going back failed too
	Undid                            // the host is back at the applied commit
	Passed                           // the commands have; WindowOpened or Done follows
	Arrived                          // the applied commit is now the offer's: Undone
	Done                             // an apply has ended well
	WindowOpened                     // it waits for Keep
	Kept                             // Who
	Reverted                         // Who
	CutOff                           // and the host is held
	CutOffToUndo                     // and it is to go back
	Stuck                            // the due step cannot be prepared: Err
	GivenUp                          // on the owner's word
	Launched                         // a rollout: Change
	Halted                           // a rollout: Who or Why, if not for a host
	SteerVoted                       // and more votes are needed: Who, Action
	SteerRefused                     // Action, Why
	Steered                          // a stopped rollout goes on or back: Who, Action
	ButtonsVoided                    // of a rollout: Why
)

func (tx *Tx) emit(kind OutcomeKind, o Outcome) {
	o.Kind, o.Offer, o.Apply = kind, o.clone(), o.Apply.clone()
	o.Notes.Survey.Plan = syncplan.Plan{} // the job is yet to carry it out
	tx.outcomes = append(tx.outcomes, o)
}

// about is an outcome for an offer.
func about(o Offer, who Answerer, why reason.Reason) Outcome {
	return Outcome{Approval: Approval{Offer: o}, Who: who, Why: why}
}

// Outcomes hands over those that no driver has seen yet.
func (tx *Tx) Outcomes() []Outcome {
	outcomes := tx.outcomes
	tx.outcomes = nil
	return outcomes
}
