package fleet

import (
	"slices"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
)

// Try is how a commit fared on this member, under its highest attempt.
type Try struct {
	Commit  repo.SHA `json:"commit"`
	Attempt uint64   `json:"attempt"`
	// Again is a move that the owner has asked for, whatever stood in the way.
	Again Move `json:"again,omitzero"`
	// State is empty until the gate has judged the commit. A bad one lasts until
	// a higher attempt; any other, while On stays the applied commit.
	State  State    `json:"state,omitempty"`
	On     repo.SHA `json:"on,omitzero"`
	Detail string   `json:"detail,omitempty"`
	// Unseen and UndoFailed say more of a bad end.
	Unseen     Unseen    `json:"unseen,omitempty"`
	UndoFailed bool      `json:"undo_failed,omitempty"`
	Since      time.Time `json:"since,omitzero"` // of the soak
}

// maxTries is far above the three commits that an order can name.
const maxTries = 32

// Facts are what the gate knows of its host.
type Facts struct {
	Applied, Held repo.SHA
	Unclean       bool
	// AtTarget says that the applied commit is the target, under today's scope.
	AtTarget bool
	// Busy is the commit that is approved or being applied.
	Busy      repo.SHA
	Paused    bool
	HasHealth bool
	// Opens is when the host may next start an apply; zero means now.
	Opens time.Time
	// Limited says that it is the daily limit which it waits for.
	Limited bool
}

func (m *Member) try(commit repo.SHA) *Try {
	if i := slices.IndexFunc(m.Tries, func(t Try) bool { return t.Commit == commit }); i >= 0 {
		return &m.Tries[i]
	}
	return nil
}

func (t Try) afresh() Try { return Try{Commit: t.Commit, Attempt: t.Attempt, Again: t.Again} }

// begin makes target's try the newest. Only a higher attempt starts it afresh,
// and only a person's lifts what the gate holds against the commit.
func (m *Member) begin(target Target) {
	move := target.Move
	if move.Commit.IsZero() {
		return
	}
	next := Try{Commit: move.Commit, Attempt: move.Attempt}
	switch old := m.try(move.Commit); {
	case old == nil:
	case move.Attempt <= old.Attempt:
		next = *old
	case move.Attempt != target.Unasked:
		next.Again = move
	}
	m.Tries = slices.DeleteFunc(m.Tries, func(t Try) bool { return t.Commit == move.Commit })
	m.Tries = append(m.Tries[max(0, len(m.Tries)+1-maxTries):], next)
}

// Conclude records a bad end, which no renewal of the order undoes.
func (m *Member) Conclude(commit repo.SHA, bad State, detail string) {
	if t := m.try(commit); t != nil && !t.State.Bad() {
		t.State, t.Detail = bad, plain.Shorten(detail, maxText)
	}
}

// Block refuses the target for what no question showed.
func (m *Member) Block(unseen Unseen, detail string) {
	m.Conclude(m.Target.Commit, Refused, detail)
	m.try(m.Target.Commit).Unseen = unseen
}

// NoteUndoFailed follows a failure from which the host could not go back.
func (m *Member) NoteUndoFailed(commit repo.SHA) {
	if t := m.try(commit); t != nil {
		t.UndoFailed = true
	}
}

// Again reports whether the owner has asked for another try of the target.
func (m *Member) Again() bool {
	t := m.try(m.Target.Commit)
	return t != nil && t.Again == m.Target.Move
}

// TryAgain is the owner's word at the member's own terminal.
func (m *Member) TryAgain() {
	if t := m.try(m.Target.Commit); t != nil {
		*t = Try{Commit: t.Commit, Attempt: t.Attempt, Again: m.Target.Move}
	}
}

// Follow brings the target's try in line with the host.
func (m *Member) Follow(f Facts, now time.Time) {
	t, target := m.try(m.Target.Commit), m.Target
	if t == nil || t.State.Bad() || !f.Busy.IsZero() {
		return
	}
	if t.On != f.Applied || f.Unclean && t.State != Waiting {
		*t = t.afresh()
		t.On = f.Applied
	}
	switch {
	case t.State != "" || f.Unclean:
	case target.Rollback && !slices.Contains(target.Undo, f.Applied):
		t.State = RolledBack
	case !target.Rollback && f.AtTarget:
		t.State, t.Since = Soaking, now
	}
	if t.Since.After(now) {
		t.Since = now
	}
	if m.SoakDue(f, now) && (!f.HasHealth || target.Soak == 0) {
		m.Judged(Soaked, now)
	}
}

// Judged records a finding that is not bad: Unchanged, Ahead, Waiting or Soaked.
func (m *Member) Judged(state State, now time.Time) {
	t := m.try(m.Target.Commit)
	applied := m.try(t.On)
	switch {
	case applied == nil:
	case state == Soaked:
		applied.State = Soaked
	case state == Unchanged && applied.State != Soaked && applied.State != RolledBack:
		// It runs the same files as a commit that never soaked, so they are unproven.
		state, t.Since = Soaking, now
	}
	t.State = state
}

// SoakDue reports whether health is to run once more.
func (m *Member) SoakDue(f Facts, now time.Time) bool {
	t := m.try(m.Target.Commit)
	return m.Answer(f).State == Soaking && t.On == f.Applied && !f.Unclean && now.Sub(t.Since) >= m.Target.Soak.duration()
}

// Superseded reports a target from before the last apply. It may still take a
// host forward, but no other way.
func (m *Member) Superseded() bool { return m.Target.Attempt < m.Started }

// Start records that the target is passed on to apply.
func (m *Member) Start() {
	m.Started = max(m.Started, m.Target.Attempt)
	t := m.try(m.Target.Commit)
	t.State, t.Again = "", Move{}
}

// Answer is how far the member got. Pending means that its gate is to judge the target.
func (m *Member) Answer(f Facts) News {
	news, t := News{Move: m.Target.Move, State: Pending}, m.try(m.Target.Commit)
	held := f.Unclean && m.Superseded() || !f.Held.IsZero() && m.Target.Attempt == m.Started
	switch {
	case t == nil:
		news.State = Idle
	case t.State.Bad():
		news.State, news.Detail, news.Unseen, news.UndoFailed = t.State, t.Detail, t.Unseen, t.UndoFailed
	case !f.Busy.IsZero():
		news.State = Applying
	case held && !m.Again():
		news.State = Held
	case t.State.Good():
		news.State = t.State
	case f.Paused:
		news.State = Paused
	case t.State == Soaking:
		news.State = Soaking
	case t.State == Waiting && !f.Opens.IsZero():
		news.State, news.Until, news.Limited = Waiting, f.Opens, f.Limited
	}
	return news
}
