package sim

import (
	"slices"
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

const undoneWarning = "which you undid"

// recoveryFeature is the way out of a bad night: a change that was undone, a
// cut-off, a pause, and a store that apply finds damaged.
func recoveryFeature() feature {
	type change struct {
		from, to repo.SHA
		scope    pattern.List
	}
	var undone []change
	// Each version of a file is a line that no other version has.
	bringsBack := func(m *model, o *offer) bool {
		tip, applied := m.inScope(o.sha, o.rules.Scope), m.inScope(m.applied, m.scope)
		return slices.ContainsFunc(undone[max(0, len(undone)-5):], func(u change) bool {
			for path, bad := range m.inScope(u.from, u.scope) {
				if bad != m.w.Repo.Files(u.to)[path] && tip[path] == bad && applied[path] != bad {
					return true
				}
			}
			return false
		})
	}
	mustWarn := map[*offer]bool{}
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
		states: []string{"paused", "resumed", "mark cut_off", "an undone change asked about in auto mode", "an approval that waits for a repair"},
		marks: map[verdict.Kind]func(*process, gate.Mark) bool{
			verdict.CutOff: func(p *process, mark gate.Mark) bool { return p.m.grounds[finding{mark.SHA, verdict.Held}] > 0 },
		},
		saved: func(p *process, before *gate.State) {
			m, st := p.m, p.m.state
			m.reach("an approval that waits for a repair", st.Approved != nil && st.Approved.Repair != "")
			m.w.require(len(st.Undone) <= 10, "the list of undone changes is past its bound")
			pr := before.InProgress
			switch {
			case pr == nil:
			case st.Applied.SHA != before.Applied.SHA:
				undone = slices.DeleteFunc(undone, func(u change) bool { return u.from == st.Applied.SHA || u.from == before.Applied.SHA })
				if pr.Return {
					undone = append(undone, change{before.Applied.SHA, st.Applied.SHA, before.Applied.Scope})
				}
			case pr.Window != nil && st.InProgress != nil && st.InProgress.Reverted:
				undone = slices.DeleteFunc(undone, func(u change) bool { return u.from == pr.SHA })
				undone = append(undone, change{pr.SHA, st.Applied.SHA, pr.Scope})
			}
		},
		offered: func(p *process, o *offer) {
			if !o.isRollback && !o.isWindow && !p.m.everReplaced && bringsBack(p.m, o) {
				p.m.reach("an undone change asked about in auto mode", o.yes)
				o.yes, mustWarn[o] = false, true
			}
		},
		sending: func(p *process, msg spool.Message) {
			if msg.Kind == spool.Ask && mustWarn[p.m.byCode(msg.Code)] {
				p.m.w.require(strings.Contains(string(msg.Text), undoneWarning), "a question brings back an undone change, and does not say so")
			}
		},
	}
}
