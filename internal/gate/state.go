package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/instance"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// StateVersion is the format of state.json that this pullgate writes.
const StateVersion = 2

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
	Words      []spool.Word  `json:"chat_commands,omitempty"`
	AlertAfter time.Duration `json:"alert_after"`
	Approvers  quorum.Panel  `json:"approvers,omitzero"`
	Config     digest.Sum    `json:"config"`
	Source     digest.Sum    `json:"source"`
	Policy     digest.Sum    `json:"policy,omitzero"`
	Scope      pattern.List  `json:"scope,omitempty"`
	// FirstScope is the scope that the first release had, if it meant less.
	FirstScope pattern.List `json:"first_scope,omitempty"`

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
	Undone []Undone  `json:"undone,omitempty"` // oldest first
	// Paused is what the history last recorded of the pause file.
	Paused Pause `json:"paused,omitempty"`

	Tip          repo.SHA         `json:"tip,omitzero"`
	Tags         []Followed       `json:"tags,omitempty"`  // oldest first
	Marks        []Mark           `json:"marks,omitempty"` // oldest first
	Questions    []Question       `json:"questions,omitempty"`
	LastQuestion spool.QuestionID `json:"last_question,omitempty"`
	Approved     *Approved        `json:"approved,omitempty"`
	Scheduled    *Scheduled       `json:"scheduled,omitempty"`
	Freeze       Frozen           `json:"freeze,omitzero"`
	InProgress   *Progress        `json:"in_progress,omitempty"`
	// Subjects name commits in messages, and Shown is what the chat shows.
	Subjects repo.Subjects   `json:"subjects,omitempty"`
	Shown    []spool.Message `json:"shown,omitempty"`
	// Drift is what apply found edited and run could not see.
	Drift syncplan.Drift `json:"drift,omitzero"`
	// DriftTold is what the last look found, and the owner knows.
	DriftTold syncplan.Drift `json:"drift_told,omitzero"`

	// In a fleet: a lead's memory and its rollout, or a member's.
	Lead    *fleet.Lead   `json:"lead,omitempty"`
	Rollout *Rollout      `json:"rollout,omitempty"`
	Member  *fleet.Member `json:"member,omitempty"`

	// The last day's questions and verdict notices, for their limits.
	Asks      []time.Time `json:"asks,omitempty"`
	Verdicts  []time.Time `json:"verdicts,omitempty"`
	PassLimit bool        `json:"pass_limit,omitempty"` // once, on root's word
	LimitTold time.Time   `json:"limit_told,omitzero"`
	Reminded  time.Time   `json:"reminded,omitzero"`
	Fault     Fault       `json:"fault,omitzero"`
	Retry     Retry       `json:"retry,omitzero"` // of an apply
	Link      Retry       `json:"link,omitzero"`  // of a fetch

	// Only version 1 wrote these; they are in the Poll now.
	LastRun   time.Time `json:"last_run,omitzero"`
	LastFetch time.Time `json:"last_fetch,omitzero"`
	Attempt   bool      `json:"attempt,omitempty"`

	// What the state owes the outbox and the history.
	Pending   []Owed      `json:"pending,omitempty"`
	Withdrawn []spool.Seq `json:"withdrawn,omitempty"`
	LastSeq   spool.Seq   `json:"last_seq,omitempty"`
	Events    []Event     `json:"events,omitempty"`
	LastEvent uint64      `json:"last_event,omitempty"`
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
	st.migrate()
	return st, nil
}

const day = 24 * time.Hour

// within drops the times that lie a span or more before now, or after it.
func within(span time.Duration, times []time.Time, now time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(times), func(t time.Time) bool { return now.Sub(t) >= span || t.After(now) })
}
