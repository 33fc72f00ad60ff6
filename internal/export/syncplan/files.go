// Package syncplan works out how to bring the places of [[sync]] to a commit,
// and how the host has drifted from one. It makes no system call.
//
// There is no manifest: what pullgate wrote on the host is what the applied and
// the failed releases hold. Whatever else a plan replaces, it copies first.
package syncplan

import (
	"fmt"
	"time"

	"pullgate/internal/repo"
)

// Files is the part of the host's disk that a sync may touch. No method follows
// a symlink in a place. In and below a directory that a place's owner can
// change, they act as that user; where another user can, they only read.
type Files interface {
	// Inspect says what stands at each path, in the same order.
	Inspect([]Query) ([]Found, error)
	// Read returns the content of a file or a link, or its first limit bytes.
	Read(at Spot, limit int64) ([]byte, error)
	// Try changes nothing. It gives an *Obstacle if the plan could not be carried
	// out, as far as a process can tell that may not write itself.
	Try(Plan) error
	// Prepare is Try for the process that will sync. It also reads every blob of
	// the plan, and keeps durable copies of plan.Save.
	Prepare(Plan) error
	// Sync carries a plan out, and the result is on disk on return. Each file
	// changes in one step; the plan as a whole does not. A file that is no
	// longer as the plan found it is copied first, and listed, also with an error.
	Sync(Plan) (late []string, err error)
	// Saved lists, by path, the copies in a set. A set of the first format
	// does not name the directory that its files came from: that is top.
	Saved(id SaveID, top string) ([]Copy, error)
	// Prune removes the oldest sets beyond KeptSets, but none in keep.
	Prune(keep []SaveID) error

	// Looked is the time given to SetLooked, or zero if a sync came since.
	// It only paces the look for drift, and may be lost.
	Looked() (time.Time, error)
	SetLooked(time.Time) error
}

// Spot is a path on the host, with the place that it belongs to.
type Spot struct {
	Path  string
	Place *Place
}

// Source is the path in the repo that goes there.
func (s Spot) Source() string { return s.Place.source(s.Path) }

// Query asks what stands at a spot. Likely is the content that it should have,
// which spares reading a file that had it before and has not changed.
type Query struct {
	Spot
	Likely repo.SHA
}

// Presence is what kind of thing stands at a path.
type Presence uint8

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

// Found is what stands at a path.
type Found struct {
	Presence Presence
	// Own says that it has the user and the group of the process.
	Own bool
	// Theirs says that a user other than the place's owner could change its
	// directory, so no plan may touch it.
	Theirs bool
	// Mode and ID are git's, for Present only.
	Mode repo.FileMode
	ID   repo.SHA
	Access
}

func (f Found) regular() bool { return f.Presence == Present && f.Mode != repo.ModeSymlink }

// Same reports the same content with the same access.
func (f Found) Same(other Found) bool {
	return f.Presence == other.Presence && f.Mode == other.Mode && f.ID == other.ID && f.Access == other.Access
}

// SaveID names one set of copies of files that were changed on the host. A
// later set has a larger ID.
type SaveID uint64

func (id SaveID) String() string { return fmt.Sprintf("%020d", uint64(id)) }

// Dir is the name of the set's directory, in which each copy has its whole path.
// Without the ending it is a set of the first format.
func (id SaveID) Dir() string { return id.String() + ".host" }

const (
	// SavesDir holds the sets, in the state directory.
	SavesDir = "edited"
	// KeptSets is how many of them stay, beside one that an undo needs.
	KeptSets = 20
)

// Copy is a file of a set. An Absent one says that the file had been deleted.
type Copy struct {
	Path string // on the host
	At   Spot   // of the copy itself
	Found
}

// Step is the work at one spot.
type Step struct {
	Spot
	Was Found
	// One of these is what a step of Plan.Put writes.
	Entry *repo.Entry
	Copy  *Copy
}

// Plan is the work that brings the places to a commit, in the order of its fields.
type Plan struct {
	// Unchecked are the spots that could not be read, and so stop a sync.
	Unchecked []Spot

	// Save are copied to the set SaveAs, with their mode and owner. Carry are
	// the copies of an earlier set that it takes over, if it is made at all.
	Save   []Step
	Carry  []Copy
	SaveAs SaveID

	// Sweep are the directories in which a cut-off sync may have left a file.
	Sweep []Spot
	// Remove are unlinked. Directories stay, unless one that holds no file
	// stands where a file is to be.
	Remove []Step
	// Dirs are made, or get the place's DirMode.
	Dirs []Step
	Put  []Step
}

// Empty reports a plan that changes no file and no directory.
func (p Plan) Empty() bool { return len(p.Remove)+len(p.Dirs)+len(p.Put) == 0 }

// Obstacle is something on the host that keeps a plan from being carried out.
type Obstacle struct{ Cause, Fix string }

func (o *Obstacle) Error() string { return o.Cause + "\n  fix: " + o.Fix }
