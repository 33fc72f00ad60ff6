package gate

import (
	"slices"
	"time"
)

// Why is the verdict that a mark records.
type Why string

const (
	MarkSkipped     Why = "skipped"
	MarkExpired     Why = "expired"
	MarkNotForward  Why = "not_forward"
	MarkBadTree     Why = "bad_tree"
	MarkEmpty       Why = "empty" // the scope or sync.from matches nothing
	MarkUnsigned    Why = "unsigned"
	MarkCheckFailed Why = "check_failed"
	MarkUnfinished  Why = "unfinished" // the check timed out or was killed
	MarkFailed      Why = "failed"     // and was rolled back
	MarkHeld        Why = "held"
	MarkReverted    Why = "reverted"
	MarkLeft        Why = "left"      // by "pullgate rollback"
	MarkUnchanged   Why = "unchanged" // in scope it equals the applied commit
	MarkAlike       Why = "alike"     // in scope it equals one that the owner turned down
)

// byOwner reports the marks that record the owner's own no. They outlive
// later applies.
func (w Why) byOwner() bool { return w == MarkSkipped || w == MarkReverted || w == MarkLeft }

// byConfig reports the marks that another config might not have made.
func (w Why) byConfig() bool {
	return !w.byOwner() && w != MarkExpired && w != MarkFailed && w != MarkHeld
}

// Mark keeps a commit from being asked about.
type Mark struct {
	SHA   SHA `json:"sha"`
	Why   Why `json:"why"`
	Tries int `json:"tries"`
	// Content extends the owner's no to commits that are the same in scope.
	Content Digest `json:"content,omitzero"`
}

const (
	maxMarks = 256
	// checkTries is how often a check may time out or be killed. The host may
	// be the cause, but so may the commit.
	checkTries = 3
	// maxVerdicts bounds a day's notices of refused commits.
	maxVerdicts = 20
)

func (m Mark) blocks(r *Rules) bool {
	switch m.Why {
	case MarkFailed:
		return m.Tries >= r.MaxFailedTries
	case MarkUnfinished:
		return m.Tries >= checkTries
	}
	return true
}

// blocked returns the newest mark that keeps sha from being asked about.
func (st *State) blocked(sha SHA, r *Rules) (Mark, bool) {
	for _, m := range slices.Backward(st.Marks) {
		if m.SHA == sha && m.blocks(r) {
			return m, true
		}
	}
	return Mark{}, false
}

// turnedDown reports the owner's own no to sha.
func (st *State) turnedDown(sha SHA) bool {
	return slices.ContainsFunc(st.Marks, func(m Mark) bool { return m.SHA == sha && m.Why.byOwner() })
}

// mark records a verdict, and counts how often it was reached.
func (st *State) mark(m Mark) {
	m.Tries = 1
	if i := slices.IndexFunc(st.Marks, func(o Mark) bool { return o.SHA == m.SHA && o.Why == m.Why }); i >= 0 {
		m.Tries += st.Marks[i].Tries
		st.Marks = slices.Delete(st.Marks, i, i+1)
	}
	if len(st.Marks) >= maxMarks {
		// A flood of bad pushes must not wash out the owner's answers.
		i := slices.IndexFunc(st.Marks, func(o Mark) bool { return o.SHA != st.Tip && !o.Why.byOwner() })
		if i < 0 {
			i = slices.IndexFunc(st.Marks, func(o Mark) bool { return o.SHA != st.Tip })
		}
		st.Marks = slices.Delete(st.Marks, i, i+1)
	}
	st.Marks = append(st.Marks, m)
}

func (st *State) unmark(drop func(Mark) bool) { st.Marks = slices.DeleteFunc(st.Marks, drop) }

// verdict is a finding against a commit. It travels as an error, to end the
// work on that commit.
type verdict struct {
	why     Why
	what    HTML // completes the first line of the notice
	detail  HTML
	way     HTML   // what to do
	content Digest // for MarkAlike
}

func (v *verdict) Error() string { return (v.what + ": " + v.detail).Plain() }

// refuse marks sha and tells the owner once, unless the verdict is a quiet one.
func (st *State) refuse(sha SHA, v *verdict, now time.Time) {
	st.mark(Mark{SHA: sha, Why: v.why, Content: v.content})
	if v.why == MarkUnchanged || v.why == MarkAlike {
		return
	}
	st.record(Event{Event: EventRefused, SHA: sha, Detail: string(v.why)}, now)
	if st.Verdicts = within(day, st.Verdicts, now); len(st.Verdicts) >= maxVerdicts {
		return
	}
	var last HTML
	if st.Verdicts = append(st.Verdicts, now); len(st.Verdicts) == maxVerdicts {
		last = format("That makes %d refusals in 24 hours. Further ones show only in %s.", maxVerdicts, st.command("status"))
	}
	st.notice(now, v.what, sha, v.detail, last, v.way)
}

// askAgain clears whatever keeps the tip, whose files in scope have the digest
// content, from being asked about. The warning that the last apply failed stays.
func (st *State) askAgain(content Digest, who Answerer, now time.Time) {
	for i, m := range st.Marks {
		if m.Content == content {
			st.Marks[i].Content = Digest{}
		}
	}
	st.unmark(func(m Mark) bool { return m.SHA == st.Tip })
	if q := st.open(); q != nil && !q.Return {
		st.void(q, "a fresh question was asked for", now)
	}
	st.Retry = Retry{}
	st.record(Event{Event: EventAskAgain, SHA: st.Tip, Answerer: who}, now)
}
