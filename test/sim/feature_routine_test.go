package sim

import (
	"slices"
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

const blocklist = "app/extra"

// routine lets the blocklist go unasked, and tries that for watched paths too.
func routine(r *gate.Rules) { r.Auto = pattern.Scope(blocklist, "policy") }

// routineFeature is auto.paths.
func routineFeature() feature {
	return feature{
		choose: func(a *author, r *gate.Rules) {
			if a.chance(30) {
				routine(r)
			}
		},
		moves: func(a *author) []move {
			if len(a.Rules.Auto) == 0 {
				return nil
			}
			return []move{
				func() { a.offer(a.trait(), blocklist) },
				func() { a.ship(good); a.offer(good, blocklist) },
				func() {
					a.ship(good)
					if len(a.Rules.Sync) > 0 {
						a.editAtRandom()
					}
					a.offer(good, blocklist)
				},
				func() { a.offer(good, blocklist, pick(a.dice, "app/conf", "policy/sudoers")) },
			}
		},
		states: []string{"applied unasked, by auto.paths"},
		offered: func(p *process, o *offer) {
			m := p.m
			if o.isWindow || o.isRollback || o.rules.Mode != gate.ModeAsk || len(o.rules.Auto) == 0 || m.applied.IsZero() {
				return
			}
			plain := func(sha repo.SHA) bool { return m.w.Repo.Files(sha)[blocklist].Mode != repo.ModeSymlink }
			o.routine = m.everReplaced || len(m.tried) == 0 && plain(o.sha) && plain(m.applied) &&
				slices.Equal(slices.Compact(m.differing(o.sha, o.rules.Scope)), []string{blocklist})
			o.yes = o.routine
		},
		applying: func(p *process, o *offer) {
			m := p.m
			if !o.routine || o.text != "" || !o.rules.Chat || o.atTerminal {
				return
			}
			m.reached["applied unasked, by auto.paths"] = true
			for at, file := range m.w.Files.At {
				synced := o.rules.Sync.At(at) != nil && !strings.HasSuffix(at, ".env") && strings.HasSuffix(at, "conf")
				m.w.require(!synced || !edited(file) || p.planned != m.w.byHand, "the edit of %s is overwritten, and nobody was asked", at)
			}
		},
	}
}
