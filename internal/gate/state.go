package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/instance"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/syncplan"
	"pullgate/internal/verdict"
)

// StateVersion is the format of state.json that this pullgate writes.
const StateVersion = 1

// MaxStateBytes is far above what the bounds on the state's lists allow.
const MaxStateBytes = 64 << 20

// State is all that an instance remembers. Every list in it has a bound.
type State struct {
	Version int `json:"version"`
	// Serial counts the transitions.
	Serial uint64 `json:"serial"`

	// Of the last good config: enough to tell the owner about a bad one.
	Instance   instance.Name `json:"instance"`
	Host       string        `json:"host"`
	Chat       bool          `json:"chat"`
	AlertAfter time.Duration `json:"alert_after"`
	Config     digest.Sum    `json:"config"`
	Source     digest.Sum    `json:"source"`
	Policy     digest.Sum    `json:"policy,omitzero"`

	Applied Release `json:"applied,omitzero"`
	// Newest is what a tip must descend from. It differs from the applied
	// commit only after "pullgate rollback".
	Newest repo.SHA  `json:"newest,omitzero"`
	Past   []Release `json:"past,omitempty"` // oldest first
	// Dirty are the releases tried since the last good apply or rollback: the
	// host may be anywhere between them and the applied one. Unsure says that
	// the list is not complete.
	Dirty  []Release `json:"dirty,omitempty"`
	Unsure bool      `json:"unsure,omitempty"`
	Held   repo.SHA  `json:"held,omitzero"`

	Tip          repo.SHA         `json:"tip,omitzero"`
	Marks        []Mark           `json:"marks,omitempty"` // oldest first
	Questions    []Question       `json:"questions,omitempty"`
	LastQuestion spool.QuestionID `json:"last_question,omitempty"`
	Approved     *Approved        `json:"approved,omitempty"`
	InProgress   *Progress        `json:"in_progress,omitempty"`
	// Drift is what apply found edited and run could not see.
	Drift Drift `json:"drift,omitzero"`

	// The last day's questions and verdict notices, for their limits.
	Asks      []time.Time `json:"asks,omitempty"`
	Verdicts  []time.Time `json:"verdicts,omitempty"`
	LimitTold time.Time   `json:"limit_told,omitzero"`
	Reminded  time.Time   `json:"reminded,omitzero"`
	Fault     Fault       `json:"fault,omitzero"`
	Retry     Retry       `json:"retry,omitzero"`

	LastRun   time.Time `json:"last_run,omitzero"`
	LastFetch time.Time `json:"last_fetch,omitzero"`
	// Attempt is set while a run works, so that the next one knows of a kill.
	Attempt bool `json:"attempt,omitempty"`

	// What the state owes the outbox and the history.
	Pending   []Owed      `json:"pending,omitempty"`
	Withdrawn []spool.Seq `json:"withdrawn,omitempty"`
	LastSeq   spool.Seq   `json:"last_seq,omitempty"`
	Events    []Event     `json:"events,omitempty"`
	LastEvent uint64      `json:"last_event,omitempty"`
}

// Release is a commit as it is put on the host.
type Release struct {
	SHA   repo.SHA        `json:"sha,omitzero"`
	Scope pattern.List    `json:"scope,omitempty"`
	Sync  syncplan.Target `json:"sync,omitzero"`
	// Edits are the files edited on the host that the next apply overwrote.
	// Coming back to this release restores them.
	Edits syncplan.SaveID `json:"edits,omitempty"`
	// Left says that the owner rolled back from it.
	Left bool `json:"left,omitempty"`
}

// same reports whether both put the same files on the host.
func (r Release) same(other Release) bool { return r.SHA == other.SHA && r.sameShape(other) }

func (r Release) sameShape(other Release) bool {
	return r.Sync == other.Sync && r.sameScope(other)
}

func (r Release) sameScope(other Release) bool {
	return slices.Equal(slices.Sorted(slices.Values(r.Scope)), slices.Sorted(slices.Values(other.Scope)))
}

// Owed is a message with the name that it will have in the outbox.
type Owed struct {
	Seq     spool.Seq     `json:"seq"`
	Message spool.Message `json:"message"`
}

// ParseState reads state.json.
func ParseState(data []byte) (*State, error) {
	var head struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(data, &head) != nil || head.Version < 1 {
		return nil, errors.New("it is cut short or not a state file")
	}
	if head.Version > StateVersion {
		return nil, fmt.Errorf("a newer pullgate wrote it (format %d; this one reads up to %d)", head.Version, StateVersion)
	}
	st := new(State)
	if err := spool.DecodeStrict(data, st); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if pr := st.InProgress; st.Instance == "" || pr != nil && (pr.Step == StepWindow) != (pr.Window != nil) {
		return nil, errors.New("it is damaged: parts of it are missing")
	}
	return st, nil
}

// unclean reports whether the host may differ from the applied commit.
func (st *State) unclean() bool { return len(st.Dirty) > 0 || st.Unsure }

const maxDirty = 16

func (st *State) soil(r Release) {
	if slices.ContainsFunc(st.Dirty, r.same) {
		return
	}
	if st.Dirty = append(st.Dirty, r); len(st.Dirty) > maxDirty {
		st.Dirty, st.Unsure = st.Dirty[1:], true
	}
}

// releases lists all that the host is at, was at, or may soon be at.
func (st *State) releases() []Release {
	all := slices.Concat([]Release{st.Applied}, st.Past, st.Dirty)
	for _, q := range st.Questions {
		if q.Void == "" {
			all = append(all, q.Release)
		}
	}
	if st.Approved != nil {
		all = append(all, st.Approved.Release)
	}
	if st.InProgress != nil {
		all = append(all, st.InProgress.Release)
	}
	return all
}

func (st *State) pins() repo.Pins {
	pins := repo.Pins{Applied: st.Applied.SHA}
	for _, r := range append(st.releases(), Release{SHA: st.Newest}) {
		if !r.SHA.IsZero() && r.SHA != pins.Applied && !slices.Contains(pins.Others, r.SHA) {
			pins.Others = append(pins.Others, r.SHA)
		}
	}
	return pins
}

// configure takes note of the config. If it changed, nothing that was shown or
// judged under the old one stands.
func (st *State) configure(r *Rules, now time.Time) {
	source := digest.Of([]byte(r.URL + "\x00" + r.Branch))
	moved := !st.Source.IsZero() && st.Source != source
	st.Host, st.Chat, st.AlertAfter, st.Source, st.Policy = r.Host, r.Chat, r.AlertAfter, source, r.Policy
	if st.Config == r.Digest {
		return
	}
	st.Config, st.Retry = r.Digest, Retry{}
	st.voidAll("the config changed", now)
	st.unmark(func(m Mark) bool { return m.Why.ByConfig() })
	if moved {
		st.tellMoved(r, now)
	}
}

// restored follows the finding that the state is older than the last one that
// was acted on: its codes may be spent, and the host may be anywhere.
func (st *State) restored(serial, lastEvent uint64, now time.Time) {
	st.Serial, st.Pending, st.Approved = serial, nil, nil
	// The listener remembers the names that the lost states gave out. They came
	// from the clock, which may step back yet, or from counters ahead of it.
	const leap = 1000 // for each transition
	st.LastSeq = st.LastSeq.Next(now) + spool.Seq(serial*leap)
	st.LastQuestion = st.LastQuestion.Next(now) + spool.QuestionID(serial)
	st.unmark(func(m Mark) bool { return m.Why == verdict.Unchanged })
	st.Events = slices.DeleteFunc(st.Events, func(e Event) bool { return e.N <= lastEvent })
	st.LastEvent = max(st.LastEvent, lastEvent)
	const why = "the state was restored from a backup"
	st.voidAll(why, now)
	if pr := st.InProgress; pr != nil {
		st.closeWindow("closed, as "+why, now)
		st.soil(pr.Release)
	}
	st.InProgress, st.Unsure = nil, true
	st.record(Event{Event: EventRestored, SHA: st.Applied.SHA}, now)
	st.tellRestored(now)
}

// clamp undoes what a clock that ran ahead has left. Nothing gets a mark.
func (st *State) clamp(now time.Time) {
	st.voidIf("the host's clock was set back", now, func(q Question) bool { return q.Asked.After(now) })
	times := []*time.Time{&st.LimitTold, &st.Reminded, &st.Fault.Since, &st.Fault.Told, &st.Retry.Since, &st.LastRun, &st.LastFetch}
	for _, list := range [][]time.Time{st.Asks, st.Verdicts} {
		for i := range list {
			times = append(times, &list[i])
		}
	}
	for _, t := range times {
		if t.After(now) {
			*t = now
		}
	}
	if w := st.window(); w != nil && w.Asked.After(now) {
		w.Asked, w.Expires = now, now.Add(w.Expires.Sub(w.Asked))
	}
}

const day = 24 * time.Hour

// within drops the times that lie a span or more before now, or after it.
func within(span time.Duration, times []time.Time, now time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(times), func(t time.Time) bool { return now.Sub(t) >= span || t.After(now) })
}
