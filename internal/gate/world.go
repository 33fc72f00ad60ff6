package gate

import (
	"errors"
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/spool"
)

// World is what the core can reach. Each method that changes something is one
// atomic step, durable on return. After an error it may or may not have happened.
type World struct {
	// Config reads the config afresh. The rest of the World must work without a
	// good one, as far as a rollback needs.
	Config  func() (Rules, error)
	NewCode func() spool.Code
	// Upgrade converts the state file of an earlier version.
	Upgrade func([]byte) ([]byte, error)
	// Pinned is what refs/pullgate/applied names, if anything.
	Pinned func() (repo.SHA, error)

	Store   Store
	Spool   Spool
	Objects change.Store
	Host    install.Host
	Keys    fleet.Keys // only a member has them
}

// ErrBusy means that another process holds the instance's lock.
var ErrBusy = errors.New("the instance is busy")

// Store is the core's part of the state directory.
type Store interface {
	// Lock waits up to wait for the instance's lock, then gives ErrBusy.
	Lock(wait time.Duration) (unlock func(), err error)
	// Load returns the saved state, or nil if there is none.
	Load() ([]byte, error)
	Save([]byte) error
	// Path names the state file, for messages.
	Path() string
	// Paused reads the pause file, and Pause writes it if the new pause Replaces
	// what it says. Neither needs the lock.
	Paused() (Pause, error)
	Pause(Pause) error
}

// Pause is why an instance is paused. Empty means that it is not.
type Pause string

const (
	PausedByHand    Pause = "terminal"
	PausedByChat    Pause = "chat"
	PausedByFailure Pause = "failure"
)

// Replaces keeps the pause that fewest can lift: the chat lifts only its own, a
// fleet's lead only a failure's, and root alone lifts root's.
func (p Pause) Replaces(now Pause) bool {
	return now == "" || p != now && p != PausedByChat && now != PausedByHand
}

// Spool is the core's part of the spool directory.
type Spool interface {
	// Inbox lists the listener's taps, in order, and Remove unlinks one.
	Inbox() ([]Received, error)
	Remove(Received) error
	// Witness is the serial of the newest state that was acted on, or 0. It is
	// kept apart from the state, so as to notice one that is lost or restored.
	Witness() (uint64, error)
	SetWitness(uint64) error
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
