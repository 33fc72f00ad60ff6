package gate

import (
	"errors"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/instance"
	"pullgate/internal/plain"
	"pullgate/internal/review/change"
	"pullgate/internal/spool"
)

// StateVersion is the format of state.json that this pullgate writes.
const StateVersion = 3

// MaxStateBytes is far above what the bounds on the state's lists allow.
const MaxStateBytes = 64 << 20

// The bounds of the state's lists.
const (
	MaxPast      = 10
	maxDirty     = 16
	maxQuestions = 64
	maxNoes      = 64
)

// State is the core's part of state.json.
type State struct {
	Version int `json:"version"`
	// Serial counts the transitions.
	Serial   uint64        `json:"serial"`
	Instance instance.Name `json:"instance"`

	// Of the last good config. Leads is the fleet that it leads, and Obeys is set on a member.
	Config    digest.Sum   `json:"config"`
	Approvers quorum.Panel `json:"approvers,omitzero"`
	Leads     fleet.Name   `json:"leads,omitempty"`
	Obeys     bool         `json:"obeys,omitempty"`

	change.Host
	Noes []No `json:"noes,omitempty"` // oldest first
	// Paused is what the pause file said at the last look.
	Paused Pause  `json:"paused,omitempty"`
	Freeze Frozen `json:"freeze,omitzero"`

	Questions  []Question `json:"questions,omitempty"`
	Approved   *Approval  `json:"approved,omitempty"`
	InProgress *Progress  `json:"in_progress,omitempty"`
	Retry      Retry      `json:"retry,omitzero"`
	Mandates

	LastQuestion spool.QuestionID `json:"last_question,omitempty"`
	LastSave     syncplan.SaveID  `json:"last_save,omitempty"`
}

// Check says which invariant the state breaks, if any. Such a state is neither
// saved nor acted on.
func (st *State) Check() error {
	open, live := 0, 0
	for _, q := range st.Questions {
		if q.Open {
			open++
		}
		if q.Void == "" {
			live++
		}
	}
	pr := st.InProgress
	busy := pr != nil || st.Rolling.Running()
	switch {
	case st.Instance == "" || pr != nil && (pr.SHA.IsZero() || (pr.Step == StepWindow) != (pr.Window != nil)):
		return errors.New("parts of it are missing")
	case len(st.Past) > MaxPast || len(st.Dirty) > maxDirty || len(st.Questions) > maxQuestions || len(st.Noes) > maxNoes:
		return errors.New("a list is past its bound")
	case open > 1 || open > live:
		return errors.New("a question is open that cannot be")
	case busy && (live > 0 || st.Approved != nil):
		return errors.New("a question or an approval has outlived the start of an apply")
	case st.Leads == "" && st.Mandates != Mandates{}:
		return errors.New("it has a rollout, and leads no fleet")
	}
	return nil
}

// Open is the question that waits for an answer, if any.
func (st *State) Open() *Question {
	if i := slices.IndexFunc(st.Questions, func(q Question) bool { return q.Open }); i >= 0 {
		return &st.Questions[i]
	}
	return nil
}

// Offers lists those that a tap or their approval could still apply.
func (st *State) Offers() (offers []Offer) {
	for _, q := range st.Questions {
		if q.Void == "" {
			offers = append(offers, q.Offer)
		}
	}
	if st.Approved != nil {
		offers = append(offers, st.Approved.Offer)
	}
	return offers
}

// Releases lists all that the host is at, was at, or may soon be at.
func (st *State) Releases() []change.Release {
	all := slices.Concat([]change.Release{st.Applied}, st.Past, st.Dirty)
	for _, o := range st.Offers() {
		all = append(all, o.Release)
	}
	if st.InProgress != nil {
		all = append(all, st.InProgress.Release)
	}
	return all
}

func (st *State) markDirty(r change.Release) {
	if !slices.ContainsFunc(st.Dirty, r.Same) {
		st.Dirty = append(st.Dirty, r)
	}
	if len(st.Dirty) > maxDirty {
		st.Dirty, st.Unsure = st.Dirty[1:], true
	}
}

// Retry paces the attempts after a fault.
type Retry struct {
	Count int       `json:"count"`
	Since time.Time `json:"since"`
	Cause string    `json:"cause"`
}

// After counts one more fault.
func (r Retry) After(cause error, now time.Time) Retry { return Retry{r.Count + 1, now, Cause(cause)} }

// At is when to try again: at once the first time, then after 2, 4 and up to 64 minutes.
func (r Retry) At() time.Time {
	if r.Count < 2 {
		return time.Time{}
	}
	return r.Since.Add(time.Minute << min(r.Count-1, 6))
}

// Cause is an error as the state keeps it.
func Cause(err error) string { return plain.CleanLines(plain.Shorten(err.Error(), 2000)) }

// BackOff puts the next apply off, after a fault. With nil it lifts that.
func (tx *Tx) BackOff(cause error) {
	if cause == nil {
		tx.st.Retry = Retry{}
	} else {
		tx.st.Retry = tx.st.Retry.After(cause, tx.now())
	}
}
