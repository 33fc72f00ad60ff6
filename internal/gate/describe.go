package gate

import (
	"pullgate/internal/message"
	"pullgate/internal/review"
	"pullgate/internal/verdict"
)

// question gathers the facts of a candidate: what the state keeps of its
// question, and what the owner is shown. patchRoom is in bytes.
func (p *process) question(c *candidate, patchRoom int) (q Question, shown message.Question, err error) {
	st, r := p.st, p.rules
	facts, err := review.Describe(p.Repo, st.subject(c), p.reviewSettings(patchRoom))
	if err != nil {
		return q, shown, err
	}
	sync, err := p.planSync(c, c.Sync.To)
	if err != nil {
		return q, shown, err
	}
	q = Question{Release: c.Release, Return: c.back, Content: c.content, Drift: sync.Drift}
	if sync.Unchecked > 0 && st.Drift.Count > 0 {
		q.Drift = st.Drift // apply saw more than run can
	}
	applied := !st.Applied.SHA.IsZero()
	return q, message.Question{
		About: q.about(), Facts: facts, Scope: c.Scope, Signer: c.signer,
		Unsure: st.Unsure, Older: c.older,
		ScopeChanged: applied && !c.sameScope(st.Applied), SyncChanged: applied && c.Sync != st.Applied.Sync,
		Drift: q.Drift, Unchecked: sync.Unchecked, Restores: len(sync.Plan.Restore),
		Summary: c.summary, NoSummary: c.noSummary,
		KeepWithin: r.Recipe.KeepWithin, NoWindow: r.Recipe.KeepWithin > 0 && !st.canRevert(&q),
		NamesOnly: r.Show == ShowNames, Terminal: !r.Chat, DiffURL: r.DiffURL,
	}, nil
}

func (st *State) subject(c *candidate) review.Subject {
	s := review.Subject{Tree: c.tree, Scope: c.Scope, Bases: c.baseTrees(), Changes: c.changes, Applied: st.Applied.SHA, Back: c.back}
	for _, m := range st.Marks {
		if m.Why.ByOwner() {
			s.Declined = append(s.Declined, review.Declined{SHA: m.SHA, Skipped: m.Why == verdict.Skipped, SameFiles: m.Content == c.content})
		}
	}
	return s
}

func (p *process) reviewSettings(patchRoom int) review.Settings {
	r := p.rules
	how := review.Settings{Watch: r.Watch, Hide: r.Hide, CountLines: r.Show != ShowNames, PatchRoom: patchRoom, Lost: p.lost}
	if r.Signed != "" && !p.allSigned() {
		how.Signatures = p.Signatures
	}
	return how
}

// patchRoom is how much patch a question may carry.
func (r *Rules) patchRoom() int {
	if r.Show == ShowPatch && r.Mode == ModeAsk && r.Chat {
		return review.MaxChatPatch
	}
	return 0
}
