// Package syncplan works out how to bring a lasting directory to a commit. It
// makes no system call.
package syncplan

import (
	"fmt"

	"pullgate/internal/repo"
)

// Target names the lasting copy of a commit's files. The zero value means none.
type Target struct {
	To   string `json:"to"`             // an absolute, clean path on the host
	From string `json:"from,omitempty"` // a clean path in the repo; empty for its top
}

// Files is the directory of a [sync] section. Paths are relative to it. No
// method follows a symlink there, or writes in or below a directory that a user
// other than root could change.
type Files interface {
	// Inspect says what stands at each path, in the same order.
	Inspect(dir string, paths []string) ([]Found, error)
	// Prepare changes nothing in the directory. It fails if the plan could not
	// be carried out, and else keeps durable copies of plan.Save and plan.Carry.
	Prepare(plan Plan) error
	// Sync carries a plan out, and the result is on disk on return. Each file
	// changes in one step; the plan as a whole does not.
	Sync(plan Plan) error
	// Saved lists, by path, the copies that Prepare kept under id.
	Saved(id SaveID) ([]repo.Entry, error)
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
	Mode     repo.FileMode
	ID       repo.SHA
	// Theirs says that another user could change its directory, so no plan may
	// touch it.
	Theirs bool
}

// SaveID names one set of copies of files that were edited on the host. A
// later set has a larger ID.
type SaveID uint64

// String is the name of the set's directory.
func (id SaveID) String() string { return fmt.Sprintf("%020d", uint64(id)) }

// Plan is the work that brings a directory to a commit.
type Plan struct {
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
	Write       []repo.Entry
	Restore     []string
	RestoreFrom SaveID
}

// SavesDir holds the sets, each under its ID, in the state directory.
const SavesDir = "edited"
