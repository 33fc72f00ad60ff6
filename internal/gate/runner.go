package gate

import (
	"fmt"
	"time"
)

// Runner writes trees and runs commands.
type Runner interface {
	// Export replaces this process's trees with fresh ones. old may be nil.
	Export(tree, old *Tree, changed []string) (Workspace, error)
	// Clear removes all trees, also those that a crash left.
	Clear() error
	// Run runs one command to its end.
	Run(Command) Result
}

// Tree is the part of one commit that is in scope, sorted by path.
type Tree struct {
	SHA     SHA
	Entries []Entry
}

// Workspace is where Export put things.
type Workspace struct{ Tree, OldTree, ChangedFiles string }

// Role is the config key of a command.
type Role string

const (
	RoleCheck   Role = "check"
	RoleSummary Role = "summary"
	RoleApply   Role = "apply"
	RoleHealth  Role = "health"
)

// Confined reports whether the command runs before the tap, and so as
// check_user in the sandbox.
func (r Role) Confined() bool { return r == RoleCheck || r == RoleSummary }

// Command is one command to run.
type Command struct {
	Role    Role
	Argv    []string
	Env     []string // all of it
	Dir     string
	Timeout time.Duration
}

// Outcome is how a command ended.
type Outcome int

const (
	// NotStarted is a fault: nothing of the command ran.
	NotStarted Outcome = iota
	// Passed is exit status 0.
	Passed
	// Failed is any other exit status.
	Failed
	// TimedOut means that pullgate killed it at its timeout.
	TimedOut
	// Killed means that a signal ended it, such as the OOM killer's.
	Killed
	// Interrupted is a fault: a confined command was ended because pullgate
	// itself was told to stop.
	Interrupted
)

// MaxOutput is how much of a command's output is kept.
const MaxOutput = 64 << 10

// Result is what a command did.
type Result struct {
	Outcome Outcome
	// Detail completes "check: ", as in "exit status 3" or "timed out after 5m".
	Detail string
	// Output is raw: the start of a summary's output, the end of any other's.
	Output []byte
}

// Files is the directory of a [sync] section. Paths are relative to it. No
// method follows a symlink there, or writes in or below a directory that a user
// other than root could change.
type Files interface {
	// Inspect says what stands at each path, in the same order.
	Inspect(dir string, paths []string) ([]Found, error)
	// Prepare changes nothing in the directory. It fails if the plan could not
	// be carried out, and else keeps durable copies of plan.Save and plan.Carry.
	Prepare(plan SyncPlan) error
	// Sync carries a plan out, and the result is on disk on return. Each file
	// changes in one step; the plan as a whole does not.
	Sync(plan SyncPlan) error
	// Saved lists, by path, the copies that Prepare kept under id.
	Saved(id SaveID) ([]Entry, error)
	// Prune removes the oldest copies beyond a fixed number, but none in keep.
	Prune(keep []SaveID) error
}

// Presence is what kind of thing stands at a path.
type Presence int

const (
	// Absent also covers a path whose parent is not a directory.
	Absent Presence = iota
	// Present is a regular file or a symlink.
	Present
	// Directory is a real directory, not a link to one.
	Directory
	// Special is a device, a socket or a FIFO.
	Special
	// Unchecked is what this process may not look at.
	Unchecked
)

// Found is what stands at a path. Mode and ID are git's, for Present only.
type Found struct {
	Presence Presence
	Mode     FileMode
	ID       SHA
	// Theirs says that another user could change its directory, so no plan may
	// touch it.
	Theirs bool
}

// SaveID names one set of copies of files that were edited on the host. A
// later set has a larger ID.
type SaveID uint64

// String is the name of the set's directory.
func (id SaveID) String() string { return fmt.Sprintf("%020d", uint64(id)) }

// SyncPlan is the work that brings a directory to a commit.
type SyncPlan struct {
	Dir string
	// Save are copied to the set SaveAs, with their mode and owner.
	Save   []string
	SaveAs SaveID
	// Carry are copied there too, from the set CarryFrom.
	Carry     []string
	CarryFrom SaveID
	// Remove are unlinked first. Directories stay, unless one that holds no
	// file stands where a file is to be.
	Remove []string
	// Write come from the repo; Restore come from the set RestoreFrom.
	Write       []Entry
	Restore     []string
	RestoreFrom SaveID
}

// SavesDir holds the sets, each under its ID, in the state directory.
const SavesDir = "edited"
