package tg

import (
	"log/slog"
	"time"

	"pullgate/internal/gate/quorum"
	"pullgate/internal/instance"
	"pullgate/internal/spool"
)

// World is everything outside the listener. Each method that changes something
// is one atomic step, durable on return. After an error the step may or may
// not have happened. No two calls overlap, but for those to the Bot.
type World struct {
	// Host heads what the listener says about itself.
	Host string
	// Config reads the config and the managed policy afresh.
	Config func() (Settings, error)
	Now    func() time.Time
	// Log takes one record: a line of clean text.
	Log   func(slog.Level, string)
	Spool Spool
	Store Store
}

// Settings is a config that was accepted.
type Settings struct {
	Bot                Bot
	Owner, Chat, Topic int64
	Approvers          []quorum.Person // beside the owner
	Instances          []instance.Name
	Commands           bool
}

// Spool is the listener's side of every instance's spool.
type Spool interface {
	// Outbox lists the waiting messages in order, without the refused ones.
	Outbox(instance.Name) ([]spool.Seq, error)
	// Read gives fs.ErrNotExist for a message that root has withdrawn, and a
	// *safefs.Error for one that can never be read.
	Read(instance.Name, spool.Seq) ([]byte, error)
	// Remove unlinks a message, and Refuse renames it to Seq.RefusedFile. That
	// it is gone already is no error.
	Remove(instance.Name, spool.Seq) error
	Refuse(instance.Name, spool.Seq) error

	Approve(instance.Name, spool.Seq, spool.Approval) error
	Request(instance.Name, spool.Seq, spool.Request) error
}

// Store keeps the listener's state.
type Store interface {
	// Load returns the saved state, or nil if there is none.
	Load() ([]byte, error)
	Save([]byte) error
	// Path names the state file, for messages.
	Path() string
}
