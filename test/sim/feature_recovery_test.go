package sim

import (
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/saved"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// recoveryFeature is the way out of a bad night: a cut-off, a pause, and a store that
// apply finds damaged.
func recoveryFeature() feature {
	return feature{
		moves: func(a *author) []move {
			return []move{
				func() {
					a.ship(good)
					_ = a.rollback(repo.SHA{})
					a.listen()
					a.tapNewest(yes)
					a.units()
					a.offer(good, "policy/sudoers")
				},
				func() {
					sha := a.offer(good)
					a.Repo.Damage(a.Repo.Files(sha)["app/conf"].ID())
					a.deploy()
				},
			}
		},
		states: []string{"paused", "resumed", "mark cut_off", "an approval that waits for a repair"},
		marks: map[verdict.Kind]func(*process, marks.Mark) bool{
			verdict.CutOff: func(p *process, mark marks.Mark) bool { return p.m.grounds[finding{mark.SHA, verdict.Held}] > 0 },
		},
		saved: func(p *process, _ *saved.File) {
			m, st := p.m, p.m.state
			m.reach("an approval that waits for a repair", st.Approved != nil && st.Approved.Repair != "")
		},
	}
}
