package sim

import (
	"maps"
	"slices"
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/gate/marks"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/test/sim/fake"
)

var (
	narrow = pattern.List{"app/**", "policy/**"}
	wide   = pattern.List{"app/**", "policy/**", "docs/**"}
)

// scopeFeature is repo.paths.
func scopeFeature() feature {
	return feature{
		choose: func(a *author, r *gate.Rules) {
			r.Scope = pick(a.dice, nil, nil, narrow)
			a.Repo.Filters = len(r.Scope) > 0
		},
		changes: []configChange{{"scope", func(a *author, r *gate.Rules) { r.Scope = pick(a.dice, nil, narrow, wide) }}},
		moves: func(a *author) []move {
			return []move{func() {
				a.configure("scope", func(r *gate.Rules) { r.Scope = pick(a.dice, nil, narrow, wide, pattern.List{"policy/**"}) })
				a.showConfig()
				a.deploy()
			}}
		},
		states: []string{"mark unchanged", "mark alike", "mark empty", "applied: another scope"},
		applying: func(p *process, o *offer) {
			w := p.m.w
			if w.Runner.Exported == nil {
				return
			}
			got, want := len(w.Runner.Exported.Tree.Under("")), len(p.m.inScope(o.sha, o.rules.Scope))
			w.require(o.isRollback || got == want || w.Repo.Files(o.sha) == nil, "the tree has %d files, and the commit's scope %d", got, want)
		},
		marks: map[verdict.Kind]func(*process, marks.Mark) bool{
			verdict.Empty: func(p *process, mark marks.Mark) bool {
				return len(p.m.inScope(mark.SHA, p.rules.Scope)) == 0 || len(p.rules.Sync) > 0 && p.rules.Sync[0].From != ""
			},
			verdict.Unchanged: func(p *process, mark marks.Mark) bool {
				return len(p.rules.Scope) > 0 && maps.Equal(p.m.inScope(mark.SHA, p.rules.Scope), p.m.files)
			},
			verdict.Alike: func(p *process, mark marks.Mark) bool {
				return slices.ContainsFunc(p.m.state.Marks, func(other marks.Mark) bool {
					return (other.SHA != mark.SHA || other.Tag != mark.Tag) && other.Content == mark.Content && !other.Content.IsZero()
				})
			},
		},
	}
}

// inScope is a commit's files, as far as they are in a scope of DIR/** patterns.
func (m *model) inScope(sha repo.SHA, scope pattern.List) fake.Tree {
	files := fake.Tree{}
	for path, f := range m.w.Repo.Files(sha) {
		if len(scope) == 0 || slices.ContainsFunc(scope, func(p pattern.Pattern) bool {
			dir, deep := strings.CutSuffix(string(p), "**")
			return deep && strings.HasPrefix(path, dir)
		}) {
			files[path] = f
		}
	}
	return files
}
