package gate

import (
	"errors"
	"log/slog"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/instance"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// World is everything outside the gate, for one process of one instance. Each
// method that changes something is one atomic step, durable on return. After
// an error the step may or may not have happened.
type World struct {
	Name instance.Name
	// Config reads the config afresh. A refused one gives a *Refusal. The rest
	// of the World must work without it, as far as a rollback needs.
	Config func() (Rules, error)
	// ConfigPath names the config file, for messages.
	ConfigPath string
	// Log takes one record, of clean text.
	Log func(slog.Level, string)

	Clock      Clock
	Store      Store
	Spool      Spool
	Repo       Repo
	Signatures repo.Signatures
	Tags       Tags
	Runner     Runner
	Files      syncplan.Files
	// Only the run of a lead or a member uses these two.
	Board fleet.Board
	Keys  fleet.Keys
}

// Repo is the store of fetched git objects.
type Repo interface {
	repo.Reader
	// Fetch returns the tip of the branch. On return the tip's history and its
	// files in scope are on disk, and so are those of each pin on the branch. If
	// the store is damaged, Fetch repairs it first, and saves what it can.
	Fetch(keep repo.Pins) (repo.SHA, error)
	// Compact follows each Fetch, with both locks held. It may drop every file
	// that neither the tip nor a pin has in scope.
	Compact(keep repo.Pins) error
	// Pin makes the refs say what the state says. It writes nothing when they
	// already do.
	Pin(repo.Pins) error
	// Pinned is what refs/pullgate/applied names, if anything.
	Pinned() (repo.SHA, error)
}

// Clock is time and chance.
type Clock interface {
	Now() time.Time
	// Sleep returns early once the process is stopping.
	Sleep(time.Duration)
	// Stopping reports whether the process was told to end.
	Stopping() bool
	// Uptime is how long ago the host booted.
	Uptime() time.Duration
	NewCode() spool.Code
}

// ErrBusy means that another process holds the instance's lock.
var ErrBusy = errors.New("the instance is busy")

// Store is the instance's state directory.
type Store interface {
	// Lock waits up to wait for the instance's lock, then gives ErrBusy.
	Lock(wait time.Duration) (unlock func(), err error)
	// LockFetch is Lock for the fetch lock, which is taken first.
	LockFetch(wait time.Duration) (unlock func(), err error)
	// Locked reports whether a process holds the lock.
	Locked() (bool, error)

	// Load returns the saved state, or nil if there is none.
	Load() ([]byte, error)
	Save([]byte) error
	// Writable fails if the disk has no room, and leaves nothing behind.
	Writable() error
	// LastPoll is zero if there is none. SetPoll needs the fetch lock, and no
	// room after its first time. It alone is not durable.
	LastPoll() (Poll, error)
	SetPoll(Poll) error
	// Path names the state file, for messages.
	Path() string

	// Paused reads the pause file. None of the three needs the lock.
	Paused() (Pause, error)
	// Pause writes the file, if the new pause Replaces what it says.
	Pause(Pause) error
	// Unpause removes the file; with only set, only if that is what it says.
	Unpause(only Pause) error

	// Wake makes the file that starts "pullgate apply" exist, or not.
	Wake(bool) error
	// Nudge starts "pullgate run".
	Nudge() error

	// Record appends to the history the events that it does not hold yet.
	Record([]Event) error
	// Recorded is the number of the history's last event.
	Recorded() (uint64, error)

	// History reads the events, oldest first. Beside an error it gives those
	// that can be read.
	History() ([]Event, error)

	// Served and SetServed keep the times of the latest chat commands, apart
	// from the state, as they are served without the lock.
	Served() ([]time.Time, error)
	SetServed([]time.Time) error
}

// Pause is why an instance is paused. Empty means that it is not.
type Pause string

const (
	PausedByHand    Pause = "terminal"
	PausedByChat    Pause = "chat"
	PausedByFailure Pause = "failure"
)

// Replaces keeps the chat from making its own, and so lifting, another's pause.
func (p Pause) Replaces(now Pause) bool { return now == "" || p != now && p != PausedByChat }

// Spool is the instance's spool directory.
type Spool interface {
	// Put writes a message to the outbox; the same seq gives the same file.
	Put(spool.Seq, spool.Message) error
	// Outbox lists the messages that the listener has not taken, in order.
	Outbox() ([]Waiting, error)
	// Withdraw removes a message, waiting or refused, if it is still there.
	Withdraw(spool.Seq) error

	// Inbox and Requests list the listener's files, in order.
	Inbox() ([]Received, error)
	Requests() ([]Received, error)
	// Remove unlinks one of them.
	Remove(Received) error

	// Witness is the serial of the newest state that was acted on, or 0. It is
	// kept apart from the state, so as to notice one that is lost or restored.
	Witness() (uint64, error)
	SetWitness(uint64) error

	// Alarm is Put for when the state cannot be read or written; it works once
	// even on a full disk. Alarmed is the time of the last one, until Calm.
	Alarm(now time.Time, m spool.Message) error
	Alarmed() (time.Time, error)
	Calm() error
}

// Waiting is a file of the outbox.
type Waiting struct {
	Seq     spool.Seq
	Since   time.Time
	Refused bool
}

// Received is an entry of the inbox or of the requests directory.
type Received struct {
	Name    string
	Request bool
	Since   time.Time // the listener can set this, so it decides no approval
	// Data is nil for what is not a small regular file of the listener's, and
	// Flaw then says what it is.
	Data []byte
	Flaw string
}

// Runner writes trees and runs commands.
type Runner interface {
	// Export replaces this process's trees with fresh ones. old may be nil.
	Export(tree, old *repo.Tree, changed []string) (command.Workspace, error)
	// List rewrites the list of changed files, and adds that of their paths on the host.
	List(ws command.Workspace, changed, synced []string) (command.Workspace, error)
	// Clear removes all trees, also those that a crash left.
	Clear() error
	// Run runs one command to its end.
	Run(command.Spec) command.Result
}
