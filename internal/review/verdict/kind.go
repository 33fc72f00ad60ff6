// Package verdict names the findings against a commit. A failure of the host or
// the network is a fault, and never one of these.
package verdict

// Kind is why a commit is not asked about. The state and the history hold these words.
type Kind string

const (
	Skipped     Kind = "skipped"
	Expired     Kind = "expired"
	NotForward  Kind = "not_forward"
	BadTree     Kind = "bad_tree"
	Empty       Kind = "empty" // the scope or sync.from matches nothing
	Unsigned    Kind = "unsigned"
	CheckFailed Kind = "check_failed"
	Unfinished  Kind = "unfinished" // the check timed out or was killed
	Failed      Kind = "failed"     // and was rolled back
	Held        Kind = "held"
	CutOff      Kind = "cut_off" // its apply; until the instance is resumed
	Reverted    Kind = "reverted"
	Left        Kind = "left"      // by "pullgate rollback"
	Stopped     Kind = "stopped"   // its rollout
	Unchanged   Kind = "unchanged" // in scope it equals the applied commit
	Alike       Kind = "alike"     // in scope it equals one that the owner turned down

	// Of a no alone.
	Forgotten Kind = "forgotten" // it stands for those past the bound
	Widened   Kind = "widened"   // repo.paths took in more files after an upgrade

	// Of a tag that is passed over. No mark has these.
	TagMoved Kind = "tag_moved"
	NoCommit Kind = "no_commit"
)

// ByOwner reports the kinds that record the owner's own no. They outlive
// later applies.
func (k Kind) ByOwner() bool { return k == Skipped || k == Reverted || k == Left }

// ByConfig reports the kinds that another config might not have made.
func (k Kind) ByConfig() bool {
	return !k.ByOwner() && k != Expired && k != Failed && k != Held && k != CutOff && k != Stopped
}

// ByContent reports the kinds that a second look at the commit would find again.
func (k Kind) ByContent() bool {
	return k == NotForward || k == BadTree || k == Empty || k == Unsigned || k == Unchanged
}
