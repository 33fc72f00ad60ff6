// Package syncplan works out how to bring the places of [[sync]] to a commit,
// and how the host has drifted from one. It makes no system call.
//
// There is no manifest: what pullgate wrote on the host is what the applied and
// the failed releases hold. A plan records all that it replaces, with a copy of
// any other content, and an undo restores that record. A plan also fixes the
// access of all that it writes, so every rule on access is in this package.
package syncplan

import (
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
	// the plan, and makes the plan's record and copies durable.
	Prepare(Plan) error
	// Sync carries a plan out, and the result is on disk on return. Each file
	// changes in one step; the plan as a whole does not. A file that is no
	// longer as the plan found it is copied first, and listed, also with an error.
	Sync(Plan) (late []string, err error)
	// Saved lists a record, by path. For a set from before there were records it
	// lists the copies. One of the first format does not name the directory that
	// its files came from: that is top.
	Saved(id SaveID, top string) ([]Copy, error)
	// Since lists, by path, what stood on the host when it last left a commit, as
	// far as the records tell.
	Since(left repo.SHA) ([]Copy, error)
	Remembered() (Memory, error)
	// Prune removes the oldest records and sets, but none that one in keep needs.
	Prune(keep []SaveID) error
	// Stale lists the mounts of single files that show something else than now
	// stands at one of the paths.
	Stale(paths []string) ([]Mount, error)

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
	// Above asks for a directory on the way to a place, and follows links.
	Above bool
}

// Mount is a file that a process still sees as it was before a sync.
type Mount struct {
	Path    string // on the host
	Shows   repo.SHA
	PID     int
	Program string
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
	// Leads is what a link leads to, as far as can be seen.
	Leads Presence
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

// Step is the work at one spot.
type Step struct {
	Spot
	Was Found
	// One of these is what a step of Plan.Put writes.
	Entry *repo.Entry
	Copy  *Copy
	// Access is what the file or the directory gets. Exact says that it comes from
	// a record, and so holds in a service's directory too.
	Access Access
	Exact  bool
}

// Plan is the work that brings the places to a commit, in the order of its fields.
type Plan struct {
	// Tops are the To of the places that lie in no other.
	Tops []string
	// Unchecked are the spots that could not be read, and so stop a sync.
	Unchecked []Spot

	// SaveAs names the record and the set. Leaves is the applied commit, if any.
	// An Undo makes copies, but no record.
	SaveAs SaveID
	Leaves repo.SHA
	Undo   bool
	// Record, Save and Own make the record, in which a later entry for a path
	// wins. Save are copied to the set, and Own to the originals.
	Record    []Copy
	Save, Own []Step
	// Remember goes to the Memory.
	Remember []Copy

	// Sweep are the directories in which a cut-off sync may have left a file.
	Sweep []Spot
	// Remove are unlinked. Directories stay, unless one that holds no file
	// stands where a file is to be.
	Remove []Step
	// Unmake are the directories that a failed sync made. They go if they are empty.
	Unmake []Step
	// Dirs are made, or get another access.
	Dirs []Step
	Put  []Step
}

// Empty reports a plan that changes no file and no directory.
func (p Plan) Empty() bool { return len(p.Remove)+len(p.Unmake)+len(p.Dirs)+len(p.Put) == 0 }

// Records reports a plan whose Prepare leaves the record SaveAs.
func (p Plan) Records() bool { return p.SaveAs != 0 && !p.Undo }

// Obstacle is something on the host that keeps a plan from being carried out.
type Obstacle struct{ Cause, Fix string }

func (o *Obstacle) Error() string { return o.Cause + "\n  fix: " + o.Fix }
