// Package turn is what the drivers share: one process's transaction, and what the
// state owes the outbox and the history. A [Turn] keeps its World to itself, so no
// driver can write the state, the inbox or the host's files.
//
// After the state come the witness, the wake file, the outbox, the history and the
// refs, in that order. Each can be repeated, and every process does at its start.
package turn

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/fault"
	"pullgate/internal/gate/history"
	"pullgate/internal/instance"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/tags"
	"pullgate/internal/spool"
)

// Common is the section of the state that every driver uses.
type Common struct {
	// Of the last good config: enough to tell the owner about a bad one.
	Hostname   string        `json:"host"`
	Chat       bool          `json:"chat"`
	Words      []spool.Word  `json:"chat_commands,omitempty"`
	AlertAfter time.Duration `json:"alert_after"`
	Source     digest.Sum    `json:"source"`
	Policy     digest.Sum    `json:"policy,omitzero"`

	// Tip is the commit on offer at the last fetch, and Subjects name commits in messages.
	Tip      repo.SHA      `json:"tip,omitzero"`
	Subjects repo.Subjects `json:"subjects,omitempty"`
	Fault    fault.Fault   `json:"fault,omitzero"`
	// Reminded is when the owner last heard of a pause or a held commit.
	Reminded time.Time `json:"reminded,omitzero"`

	Outbox
	// Events are owed to the history.
	Events    []history.Event `json:"events,omitempty"`
	LastEvent uint64          `json:"last_event,omitempty"`
}

// Drivers is all of them together, as a Turn sees them.
type Drivers interface {
	// Opened follows each new transaction. Without the lock there is no terminal.
	Opened(*gate.Terminal)
	// Load and Save convert their sections, and Upgrade an earlier version's file.
	Load([]byte) error
	Save() ([]byte, error)
	Upgrade([]byte) ([]byte, error)
	// Follow tells each of them what the core has done.
	Follow(gate.Outcome)
	// Followed is the tag under which a commit was last the tip.
	Followed(repo.SHA) tags.Tag
	// Keeps lists more commits that the store must keep.
	Keeps() []repo.SHA
	// HasWork reports work for apply that is not the core's.
	HasWork() bool
}

// Turn is one process at work on an instance.
type Turn struct {
	// Tx is replaced by Unlocked.
	*gate.Tx
	*Common

	Name    instance.Name
	Log     func(slog.Level, string)
	Clock   install.Clock
	Repo    Repo
	Tags    Tags
	Board   fleet.Board
	Keys    fleet.Keys
	Trial   install.Trial
	Machine string

	// FlushErr is why the world does not follow the state yet. It stops no
	// apply: what is owed stays in the state.
	FlushErr error
	// Adopting lets it start from a state that has vanished.
	Adopting bool

	w       World
	drivers Drivers
	// repaired says that the store had its chance to mend itself.
	repaired bool
	// outcomes are yet to be followed. While one is, following is set.
	outcomes  []gate.Outcome
	following bool
}

// New touches nothing yet.
func New(w World, common *Common, drivers Drivers) *Turn {
	return &Turn{Common: common, Name: w.Name, Log: w.Log, Clock: w.Clock, Repo: w.Repo, Tags: w.Tags,
		Board: w.Board, Keys: w.Keys, Machine: w.Machine, Trial: w.Host().Trial(), w: w, drivers: drivers}
}

const (
	// ProbeWait outlasts a look at the lock by status.
	ProbeWait = 100 * time.Millisecond
	// OwnerWait is how long a command waits for the lock.
	OwnerWait = 5 * time.Second
	// StallAfter is how long a spool file may lie before that is a fault.
	StallAfter = 10 * time.Minute
	Day        = 24 * time.Hour
)

// Begin takes the lock, and does the recovery that every process owes.
func (t *Turn) Begin(wait time.Duration) error {
	tx, terminal, err := gate.Open(t.w.core(t.drivers.Upgrade), wait)
	if tx == nil {
		return err
	}
	adopting := t.Adopting && errors.Is(err, gate.ErrVanished)
	if err == nil || adopting {
		err = t.take(tx, terminal)
	}
	if err == nil && (adopting || tx.Fresh() || t.restored()) {
		err = t.continueHistory()
	}
	if err != nil {
		tx.Close()
		return err
	}
	if adopting {
		t.Configure()
		return nil
	}
	if _, err := t.commit(true); err != nil {
		return err
	}
	t.Flush()
	return nil
}

// Peek only reads. It takes no lock, so the state may be outdated at once.
func (t *Turn) Peek() error {
	tx, err := gate.Peek(t.w.core(t.drivers.Upgrade))
	if err != nil {
		return err
	}
	return t.take(tx, nil)
}

func (t *Turn) take(tx *gate.Tx, terminal *gate.Terminal) error {
	if t.Tx == nil || !bytes.Equal(t.Sections(), tx.Sections()) { // else nobody has acted meanwhile
		if err := t.drivers.Load(tx.Sections()); err != nil {
			return gate.Unreadable(t.w.Store.Path(), t.Name, err)
		}
	}
	t.Tx, t.outcomes = tx, tx.Outcomes()
	t.drivers.Opened(terminal)
	return nil
}

func (t *Turn) restored() bool {
	return slices.ContainsFunc(t.outcomes, func(o gate.Outcome) bool { return o.Kind == gate.Restored })
}

// continueHistory numbers on from the history, of which a state that is new or was
// restored does not know the end.
func (t *Turn) continueHistory() error {
	last, err := t.w.Store.Recorded()
	t.Events = slices.DeleteFunc(t.Events, func(e history.Event) bool { return e.N <= last })
	t.LastEvent = max(t.LastEvent, last)
	return err
}

// End gives the lock back.
func (t *Turn) End() {
	if t.Tx != nil {
		t.Close()
	}
}

// Unlocked ends the transaction, does work, and begins another. Others may have
// acted by then, so all that the caller knew is stale. It gives ErrOvertaken if
// the config has changed. After a gate.StateError the caller must not go on.
func (t *Turn) Unlocked(work func() error) (failed, err error) {
	before := t.Rules()
	if err := t.Save(); err != nil {
		return nil, err
	}
	t.End()
	failed = work()
	if err := t.Begin(OwnerWait); err != nil {
		return nil, gate.StateError{Err: err}
	}
	t.Configure()
	if r := t.Rules(); (r == nil) != (before == nil) || r != nil && r.Digest != before.Digest {
		return nil, cmp.Or(t.Refusal(), ErrOvertaken)
	}
	return failed, nil
}

// ErrOvertaken is work without the lock whose result no longer counts.
var ErrOvertaken = errors.New("the config changed or an apply began during the fetch, so its result was not used")

// Configure reads the config, unless it was read.
func (t *Turn) Configure() {
	t.Tx.Configure()
	t.Follow()
}

// Follow tells the drivers of all that the core has done. Whatever queues a message
// or an event calls it first, so that they keep their order.
func (t *Turn) Follow() {
	if t.following {
		return
	}
	t.following = true
	for t.outcomes = append(t.outcomes, t.Outcomes()...); len(t.outcomes) > 0; {
		o := t.outcomes[0]
		t.drivers.Follow(o)
		t.outcomes = append(t.outcomes[1:], t.Outcomes()...)
	}
	t.following = false
}

func (t *Turn) commit(counts bool) (transition bool, err error) {
	t.Follow()
	sections, err := t.drivers.Save()
	if err != nil {
		return false, err
	}
	return t.Tx.Commit(sections, counts)
}

// Commit is the commit point of a transition, and what follows from it. After an
// error the process must not act on its state.
func (t *Turn) Commit() error {
	transition, err := t.commit(true)
	if transition {
		t.Flush()
	}
	return err
}

// Save is Commit for what a backup may lack, such as the time of a fault.
func (t *Turn) Save() error {
	transition, err := t.commit(false)
	if transition {
		t.Flush()
	}
	return err
}

// Flush makes the world follow the saved state.
func (t *Turn) Flush() {
	owes := len(t.Pending)+len(t.Withdrawn)+len(t.Events) > 0
	wake := t.HasWork() || t.drivers.HasWork()
	t.FlushErr = errors.Join(t.Witness(), t.w.Store.Wake(wake), t.sendOwed(), t.writeHistory(), t.Repo.Pin(t.Pins()))
	if owes { // that a debt is paid is no transition, as paying twice is harmless
		_, err := t.commit(false)
		t.FlushErr = errors.Join(t.FlushErr, err)
	}
}

// Pins are the commits that the store must keep.
func (t *Turn) Pins() repo.Pins {
	st := t.State()
	pins, kept := repo.Pins{Applied: st.Applied.SHA}, append(t.drivers.Keeps(), st.Newest)
	for _, r := range st.Releases() {
		kept, pins.Scoped = append(kept, r.SHA), append(pins.Scoped, repo.Scoped{SHA: r.SHA, Scope: r.Scope})
		if r.Tag.Name != "" && r.Tag.ID != r.SHA {
			pins.Tags = append(pins.Tags, r.Tag.ID)
		}
	}
	for _, sha := range kept {
		if !sha.IsZero() && sha != pins.Applied && !slices.Contains(pins.Others, sha) {
			pins.Others = append(pins.Others, sha)
		}
	}
	return pins
}

// Now looks at the clock.
func (t *Turn) Now() time.Time { return t.Clock.Now() }

// Judge holds releases to the host as it stands.
func (t *Turn) Judge() change.Judge { return t.Tx.Judge(t.repaired) }

// WithRepair runs work, which starts with a fetch, a second time if it met a
// damaged store: that fetch repairs it.
func (t *Turn) WithRepair(work func() error) error {
	err := work()
	if errors.Is(err, repo.ErrDamaged) {
		t.Log(slog.LevelWarn, "repairing the store: "+plain.Clean(err.Error()))
		t.repaired = true
		err = work()
	}
	return err
}

// Deny is a request that the state does not allow.
func (t *Turn) Deny(cause, fix string, args ...any) error {
	return problem.New(string(t.Name), cause, fmt.Sprintf(fix, args...))
}

// Within drops the times that lie a span or more before now, and brings back
// those that a clock which ran ahead has left.
func Within(span time.Duration, times []time.Time, now time.Time) (within []time.Time) {
	for _, t := range times {
		if t = NotAfter(t, now); now.Sub(t) < span {
			within = append(within, t)
		}
	}
	return within
}

// NotAfter undoes what a clock that ran ahead has left.
func NotAfter(t, now time.Time) time.Time {
	if t.After(now) {
		return now
	}
	return t
}
