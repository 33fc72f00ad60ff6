package turn

import (
	"fmt"
	"log/slog"
	"path"
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/fault"
	"pullgate/internal/gate/history"
	"pullgate/internal/instance"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/tags"
	"pullgate/internal/spool"
)

// World is everything outside, for one process of one instance. Each method that
// changes something is one atomic step, durable on return. After an error the step
// may or may not have happened.
type World struct {
	Name instance.Name
	// Config reads the config afresh. A refused one gives a *Refusal. The rest
	// of the World must work without it, as far as a rollback needs.
	Config func() (gate.Rules, error)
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
	Runner     install.Runner
	Files      syncplan.Files
	Own        install.OwnConfig

	// Only a lead or a member uses these.
	Board fleet.Board
	Keys  fleet.Keys
	// LastFleet gives the last good fleet settings, and sets Board and Keys to them.
	LastFleet func() (fleet.Rules, error)
	// Machine differs for each boot and state directory.
	Machine string
}

// Host is the part of the World that an install touches.
func (w World) Host() install.Host {
	return install.Host{Name: w.Name, StateDir: path.Dir(w.Store.Path()), Clock: w.Clock, Runner: w.Runner, Files: w.Files,
		Config: w.Own}
}

// core is the part that the core gets.
func (w World) core(upgrade func([]byte) ([]byte, error)) gate.World {
	wayOut := fmt.Sprintf("push it to the branch again; or move %s away and run: pullgate adopt %s SHA", w.Store.Path(), w.Name)
	return gate.World{Config: w.Config, NewCode: w.Clock.NewCode, Upgrade: upgrade, Pinned: w.Repo.Pinned,
		Store: w.Store, Spool: w.Spool, Host: w.Host(), Keys: w.Keys,
		Objects: change.Store{Repo: w.Repo, Signatures: w.Signatures, Tags: w.Tags, WayOut: wayOut}}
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

// Tags is the store's part in following tags.
type Tags interface {
	// FetchTag is Repo.Fetch for the object that choose picks, given the server's
	// tags that match. It returns the commit that this leads to, or repo.ErrNoCommit.
	FetchTag(keep repo.Pins, choose func(matching []tags.Tag) (repo.SHA, error)) (repo.SHA, error)
	// Annotation and VerifyTag are for annotated tags alone.
	Annotation(tags.Tag) (tags.Annotation, error)
	VerifyTag(tags.Tag) (repo.Signature, error)
}

// Clock is time and chance.
type Clock interface {
	install.Clock
	NewCode() spool.Code
}

// Store is the instance's state directory.
type Store interface {
	gate.Store
	// LockFetch is Lock for the fetch lock, which is taken first.
	LockFetch(wait time.Duration) (unlock func(), err error)
	// Locked reports whether a process holds the lock.
	Locked() (bool, error)
	// Writable fails if the disk has no room, and leaves nothing behind.
	Writable() error
	// LastPoll is zero if there is none. SetPoll needs the fetch lock, and no
	// room after its first time. It alone is not durable.
	LastPoll() (Poll, error)
	SetPoll(Poll) error

	// Unpause removes the pause file; with only set, only if that is what it says.
	Unpause(only gate.Pause) error
	// Wake makes the file that starts "pullgate apply" exist, or not.
	Wake(bool) error
	// Nudge starts "pullgate run".
	Nudge() error

	// Record appends to the history the events that it does not hold yet.
	Record([]history.Event) error
	// Recorded is the number of the history's last event.
	Recorded() (uint64, error)
	// History reads the events, oldest first. Beside an error it gives those
	// that can be read.
	History() ([]history.Event, error)

	// Served and SetServed keep the times of the latest chat commands, apart
	// from the state, as they are served without the lock.
	Served() ([]time.Time, error)
	SetServed([]time.Time) error
}

// Poll is what changes with every run. It is kept apart from the state and
// never synced, so that an idle poll does not wear the disk. It decides nothing
// about a commit, and a power cut may lose it.
type Poll struct {
	LastRun   time.Time `json:"last_run,omitzero"`
	LastFetch time.Time `json:"last_fetch,omitzero"`
	// Running is set while a run works, so that the next one knows of a kill.
	Running bool `json:"running,omitempty"`
	// Unsaved is the fault of runs that could not write the state.
	Unsaved fault.Fault `json:"unsaved,omitzero"`
}

// Spool is the instance's spool directory.
type Spool interface {
	gate.Spool
	// Put writes a message to the outbox; the same seq gives the same file.
	Put(spool.Seq, spool.Message) error
	// Outbox lists the messages that the listener has not taken, in order.
	Outbox() ([]Waiting, error)
	// Withdraw removes a message, waiting or refused, if it is still there.
	Withdraw(spool.Seq) error
	// Requests lists the chat commands, in order.
	Requests() ([]gate.Received, error)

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
