package gate

import (
	"cmp"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// Mark keeps a commit from being asked about.
type Mark struct {
	SHA   repo.SHA     `json:"sha"`
	Tag   string       `json:"tag,omitempty"` // under which alone it counts
	Why   verdict.Kind `json:"why"`
	Tries int          `json:"tries"`
	// Content extends the owner's no to commits that are the same in scope.
	Content digest.Sum `json:"content,omitzero"`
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
	case verdict.Failed:
		return m.Tries >= r.MaxFailedTries
	case verdict.Unfinished:
		return m.Tries >= checkTries
	}
	return true
}

// blocked returns the newest mark that keeps sha from being asked about.
func (st *State) blocked(sha repo.SHA, r *Rules) (Mark, bool) {
	for _, m := range slices.Backward(st.Marks) {
		if st.counts(m, sha) && m.blocks(r) {
			return m, true
		}
	}
	return Mark{}, false
}

// turnedDown reports the owner's own no to sha.
func (st *State) turnedDown(sha repo.SHA) bool {
	return slices.ContainsFunc(st.Marks, func(m Mark) bool { return st.counts(m, sha) && m.Why.ByOwner() })
}

func (st *State) tries(sha repo.SHA, why verdict.Kind) int {
	if i := slices.IndexFunc(st.Marks, func(m Mark) bool { return st.counts(m, sha) && m.Why == why }); i >= 0 {
		return st.Marks[i].Tries
	}
	return 0
}

// mark records a verdict, and counts how often it was reached.
func (st *State) mark(m Mark) {
	m.Tries, m.Tag = 1, cmp.Or(m.Tag, st.tagOf(m.SHA).Name)
	if i := slices.IndexFunc(st.Marks, func(o Mark) bool { return o.SHA == m.SHA && o.Tag == m.Tag && o.Why == m.Why }); i >= 0 {
		m.Tries += st.Marks[i].Tries
		st.Marks = slices.Delete(st.Marks, i, i+1)
	}
	if len(st.Marks) >= maxMarks {
		// A flood of bad pushes must not wash out the owner's answers.
		i := slices.IndexFunc(st.Marks, func(o Mark) bool { return o.SHA != st.Tip && !o.Why.ByOwner() })
		if i < 0 {
			i = slices.IndexFunc(st.Marks, func(o Mark) bool { return o.SHA != st.Tip })
		}
		st.Marks = slices.Delete(st.Marks, i, i+1)
	}
	st.Marks = append(st.Marks, m)
	st.concludeOrder(m.SHA, m.Why, "")
}

func (st *State) unmark(drop func(Mark) bool) { st.Marks = slices.DeleteFunc(st.Marks, drop) }

func (st *State) unmarkAll(kinds ...verdict.Kind) {
	st.unmark(func(m Mark) bool { return slices.Contains(kinds, m.Why) })
}

// narrowMarks keeps the marks that match from extending to commits with the same files.
func (st *State) narrowMarks(match func(Mark) bool) {
	for i, m := range st.Marks {
		if match(m) {
			st.Marks[i].Content = digest.Sum{}
		}
	}
}

// refuse marks sha and tells the owner once, unless the verdict is a quiet one.
func (st *State) refuse(sha repo.SHA, v *verdict.Verdict, now time.Time) {
	st.mark(Mark{SHA: sha, Why: v.Kind, Content: v.Content})
	if v.Kind == verdict.Unchanged || v.Kind == verdict.Alike {
		return
	}
	st.record(Event{Event: EventRefused, SHA: sha, Detail: string(v.Kind)}, now)
	st.Verdicts = within(day, st.Verdicts, now)
	if len(st.Verdicts) >= maxVerdicts {
		return
	}
	st.Verdicts = append(st.Verdicts, now)
	if len(st.Verdicts) == maxVerdicts {
		st.notice(st.say().LastRefused(sha, v, maxVerdicts), now)
	} else {
		st.notice(st.say().Refused(sha, v), now)
	}
}

// askAgain clears whatever keeps the tip, whose files in scope have the digest
// content, from being asked about. The warning that the last apply failed stays.
func (st *State) askAgain(content digest.Sum, who Answerer, now time.Time) {
	st.narrowMarks(func(m Mark) bool { return m.Content == content })
	st.askAgainAboutTags()
	st.unmark(func(m Mark) bool { return st.counts(m, st.Tip) })
	if q := st.open(); q != nil && !q.Return {
		st.void(q, message.AskedAgain, now)
	}
	st.Retry = Retry{}
	st.record(Event{Event: EventAskAgain, SHA: st.Tip, Answerer: who}, now)
}
