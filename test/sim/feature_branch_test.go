package sim

import (
	"slices"

	"pullgate/internal/gate"
	"pullgate/internal/gate/marks"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/test/sim/fake"
)

// branchFeature is what pushers do: new commits, resets and rewrites.
func branchFeature() feature {
	return feature{
		choose: func(a *author, r *gate.Rules) { r.AllowOlder = a.chance(15) },
		changes: []configChange{
			{"allow_older", func(_ *author, r *gate.Rules) { r.AllowOlder = !r.AllowOlder }},
			{"branch", func(_ *author, r *gate.Rules) { r.Branch += "-next" }},
		},
		moves: func(a *author) []move {
			return []move{
				func() { a.newCommit(a.trait()); a.tick() },
				func() { a.newCommit(a.trait()); a.runOnly() },
				func() { a.reset(pick(a.dice, a.commits...)); a.deploy() },
				func() { a.reset(pick(a.dice, a.commits...)); a.newCommit(a.trait()); a.runOnly() },
			}
		},
		interruptions: func(a *author, _ fake.Call) []move {
			return []move{func() { a.newCommit(a.trait()) }}
		},
		states: []string{"superseded", "mark not_forward", "mark bad_tree"},
		marks: map[verdict.Kind]func(*process, marks.Mark) bool{
			verdict.NotForward: func(p *process, mark marks.Mark) bool { return !p.rules.AllowOlder && !p.m.forward(mark.SHA) },
			verdict.BadTree: func(p *process, mark marks.Mark) bool {
				w, r := p.m.w, p.rules
				return w.traits[mark.SHA] == badPath || w.Repo.Files(mark.SHA) == nil || r.MaxFiles < 100 || r.MaxTreeBytes < 1000 || r.RefuseSymlinks
			},
		},
	}
}

func (m *model) descends(sha, from repo.SHA) bool {
	return from.IsZero() || slices.Contains(m.w.Repo.History(sha), from)
}

// forward reports whether the host may move to sha without allow_older.
func (m *model) forward(sha repo.SHA) bool {
	if m.w.Rules.Tags.On() {
		return sha == m.applied || !m.descends(m.applied, sha)
	}
	return m.descends(sha, m.newest)
}

// fetched sees a run that ended well, with the tip that it found.
func (m *model) fetched(p *process) {
	if p.stillTagged != nil {
		m.void("its tag is gone", func(o *offer) bool { return !o.isRollback && !p.stillTagged(o) })
		return
	}
	m.void("its commit left the branch", func(o *offer) bool { return !o.isRollback && !m.descends(p.tip, o.sha) })
}

// requireAllowed holds a commit from the branch to the config.
func (m *model) requireAllowed(sha repo.SHA, r *gate.Rules) {
	w := m.w
	w.require(r.AllowOlder || sha == m.applied || m.forward(sha), "%s got through, but does not descend from %s", sha.Short(), m.newest.Short())
	w.require(w.traits[sha] != badPath || !r.Scope.Matcher().Match("app/.git"), "%s got through with a bad path", sha.Short())
	w.require(m.unsigned(sha, r).IsZero(), "%s got through without a signature", m.unsigned(sha, r).Short())
}

// mendTip pushes a commit that can be applied, if the tip is none.
func (w *world) mendTip() (pushed bool) {
	m, tip := w.model, w.Repo.Tip
	if w.traits[tip] != badPath && (m.forward(tip) || tip == m.applied) {
		return false
	}
	w.pushOn(m.newest, good)
	return true
}
