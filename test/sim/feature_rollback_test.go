package sim

import (
	"pullgate/internal/gate/marks"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// rollbackFeature is "pullgate rollback".
func rollbackFeature() feature {
	return feature{
		moves: func(a *author) []move {
			return []move{
				func() { _ = a.rollback(pick(a.dice, repo.SHA{}, repo.SHA{}, pick(a.dice, a.commits...))); a.deploy() },
				func() { a.newCommit(a.trait()); a.deploy(); _ = a.rollback(repo.SHA{}); a.deploy() },
			}
		},
		states: []string{"mark left", "applied: a rollback"},
		applying: func(p *process, o *offer) {
			p.m.w.require(!o.isRollback || p.m.past[o.sha], "the rollback goes to %s, which was never applied", o.sha.Short())
		},
		marks: map[verdict.Kind]func(*process, marks.Mark) bool{
			verdict.Left: func(p *process, _ marks.Mark) bool { return p.m.attempt != nil && p.m.attempt.isRollback },
		},
	}
}
