// Package reason has the words for why a question or an approval does not count.
// The state and the history keep them, and each can follow "as" in a sentence.
package reason

// Reason is one of them. Empty means that nothing stands in the way.
type Reason string

// What ends a question or an approval.
const (
	ConfigChanged   Reason = "the config changed"
	StateRestored   Reason = "the state was restored from a backup"
	ClockSetBack    Reason = "the host's clock was set back"
	LeftBranch      Reason = "its commit left the branch"
	BackAtApplied   Reason = "the branch is back to the applied commit"
	TagGone         Reason = "its tag was deleted or moved"
	OtherTag        Reason = "its commit is now followed under another tag"
	ApplyStarted    Reason = "an apply has started since"
	RollbackAsked   Reason = "a rollback was asked for"
	ReapplyAsked    Reason = "a reapply was asked for"
	AskedAgain      Reason = "a fresh question was asked for"
	Superseded      Reason = "a newer commit replaced it"
	NeverSent       Reason = "it did not reach the chat in time"
	CommitSkipped   Reason = "its commit was skipped"
	EarlierSkipped  Reason = "it does not say that an earlier commit was skipped"
	InstanceRemoved Reason = "the instance was removed"
	CommitAdopted   Reason = "a commit was adopted since"
	NotAnApprover   Reason = "it was answered by somebody who may not approve"
	TapTooLate      Reason = "the question expired before the host read the tap"
	OtherApproval   Reason = "another approval came first"
	RefusedAtApply  Reason = "it was refused when the host looked again"
	CouldNotStart   Reason = "the apply could not start"
	CanaryRemoved   Reason = "the host that was to try it first is no member any more"
	HoursFrozen     Reason = "a freeze covers the hours that it was approved for"
)

// Why an approval does not hold.
const (
	TooFewVotes    Reason = "it lacks the taps of enough people who may approve today"
	NeedsPerson    Reason = "it needs a person's approval, and auto mode asked nobody"
	NeedsOrder     Reason = "this host takes new commits only on the lead's order"
	OrderWithdrawn Reason = "the lead's order no longer holds"
	NotAllowedBack Reason = "this host does not set fleet.allow_rollback"
	OutsideOrder   Reason = "a host would change more than the lead's question showed"
	NeverRan       Reason = "the host has not run that commit"
	UnseenChange   Reason = "it would change more than the question showed"
	UnseenDrift    Reason = "files were edited on the host that the question did not show"
	UnseenNo       Reason = "somebody has said no to it since"
	ApplyTooLate   Reason = "the approval expired before the host could apply it"
	HoursEnded     Reason = "the hours that it was approved for have ended"
	NoApproval     Reason = "nobody has approved it"
)

// Why an approval cannot be acted on for now.
const (
	ConfigRefused Reason = "the config is refused"
	IsPaused      Reason = "the instance is paused"
	IsOff         Reason = "the instance is off"
	OutsideHours  Reason = "it is outside the hours, or the instance is frozen"
)

// Lasts reports a reason that no waiting ends.
func (r Reason) Lasts() bool {
	return r != "" && r != ConfigRefused && r != IsPaused && r != IsOff && r != OutsideHours
}

// WasVoid is the reason for ignoring a tap on a question that was withdrawn.
func WasVoid(why Reason) Reason { return "the question had been withdrawn (" + why + ")" }
