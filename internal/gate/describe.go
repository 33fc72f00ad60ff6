package gate

import (
	"slices"

	"pullgate/internal/message"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
)

// describe gathers the facts of a candidate: what the state keeps of its
// question, and what the owner is shown. how says how closely to look.
func (p *process) describe(c *candidate, how review.Settings) (q Question, shown message.Question, err error) {
	st, r := p.st, p.rules
	sync, err := p.trySync(c)
	if err != nil {
		return q, shown, err
	}
	facts, err := review.Describe(p.Repo, st.reviewSubject(c), how)
	if err != nil {
		return q, shown, err
	}
	tag, err := p.describeTag(c)
	if err != nil {
		return q, shown, err
	}
	q = Question{Release: c.Release, Return: c.back, Again: st.again(c), Content: c.content, Drift: sync.Drift}
	if len(sync.Plan.Unchecked) > 0 && st.Drift.Count > 0 {
		q.Drift = st.Drift // apply saw more than run can
	}
	var nowhere []string
	if r.Recipe.Apply == nil && st.Lead == nil {
		nowhere = c.Sync.Nowhere(review.Paths(c.changes))
	}
	q.Ballot = r.Quorum.Ballot(facts.Watched.Count)
	applied := !st.Applied.SHA.IsZero()
	shown = message.Question{
		About: q.about(), Tag: tag, Facts: facts, Scope: c.Scope, Signer: c.signer, Fleet: c.fleet,
		Undone: c.undone, Unsure: st.Unsure, Older: c.older,
		ScopeChanged: st.rescoped(c), Widened: !c.back && st.widened(c),
		SyncChanged: applied && !c.Sync.Equal(st.Applied.Sync),
		Drift:       q.Drift, Unchecked: len(sync.Plan.Unchecked), Restores: sync.Restored, Nowhere: nowhere,
		Summary: c.summary, NoSummary: c.noSummary,
		KeepWithin: r.Recipe.KeepWithin, NoWindow: r.Recipe.KeepWithin > 0 && !st.canRevert(&q),
		NamesOnly: r.Show == ShowNames, Terminal: !r.Chat, Tally: st.tally(&q), DiffURL: r.DiffURL,
	}
	q.Renames, q.Incomplete = len(c.changes)-len(facts.Changes), shown.Incomplete()
	return q, shown, nil
}

func (st *State) reviewSubject(c *candidate) review.Subject {
	s := review.Subject{Tree: c.tree, Scope: c.Scope, Bases: c.baseTrees(), Changes: c.changes, Applied: st.Applied.SHA, Back: c.back,
		Rescoped: st.rescoped(c), Copied: c.Sync.Sources()}
	for _, m := range st.Marks {
		if m.Why.ByOwner() {
			s.Declined = append(s.Declined, review.Declined{SHA: m.SHA, Skipped: m.Why == verdict.Skipped, SameFiles: m.Content == c.content})
		}
	}
	return s
}

// forChat is how closely a question looks.
func (p *process) forChat(c *candidate) review.Settings {
	r := p.rules
	how := review.Settings{Watch: r.Watch, Hide: r.Hide, Listed: review.MaxListed, CountLines: r.Show != ShowNames, Lost: p.lost}
	skipped := slices.ContainsFunc(p.st.Marks, func(m Mark) bool { return m.Why == verdict.Skipped })
	mayAsk := r.Mode == ModeAsk || c.back || p.st.mustAsk(c) || r.Quorum.NeedWatched > 1 || skipped
	if r.Show == ShowPatch && r.Chat && mayAsk {
		how.PatchRoom = review.MaxChatPatch
	}
	if r.Signed != "" && !p.allSigned() {
		how.Signatures = p.Signatures
	}
	return how
}
