package sim

import (
	"maps"
	"slices"
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/test/sim/fake"
)

// asReleased is a scope whose "docs" names only a file, until the upgrade.
var asReleased = pattern.List{"app/**", "policy/**", "docs"}

// upgradeFeature is the upgrade after which the same config means more files.
func upgradeFeature() feature {
	return feature{
		choose: func(a *author, r *gate.Rules) {
			if slices.Equal(r.Scope, narrow) && len(r.Sync) == 0 {
				r.Scope, r.Paths, r.Mode = asReleased, asReleased, pick(a.dice, gate.ModeAuto, r.Mode)
			}
		},
		moves: func(a *author) []move {
			if a.Rules.Paths == nil {
				return nil
			}
			return slices.Repeat([]move{func() {
				if slices.Equal(a.Rules.Scope, asReleased) {
					a.note("upgrade")
					a.Rules.Scope = pattern.Scope(asReleased...)
				}
				a.newCommit(good)
				a.deploy()
			}}, 5)
		},
		states: []string{"asked in auto mode after the upgrade"},
		offered: func(p *process, o *offer) {
			m := p.m
			if o.isWindow || o.isRollback || len(o.rules.Scope) > 0 && !slices.Contains(o.rules.Scope, "docs/**") {
				return
			}
			inDocs := func(files fake.Tree) bool {
				return slices.ContainsFunc(slices.Collect(maps.Keys(files)), func(path string) bool { return strings.HasPrefix(path, "docs/") })
			}
			approved := inDocs(m.files) || inDocs(m.inScope(m.applied, m.scope)) // a failed apply may have removed them
			// An edit of the scope that changed no file is taken over without an apply.
			first := slices.Equal(m.scope, asReleased) && slices.Equal(m.state.Applied.Scope, asReleased) || len(m.state.FirstScope) > 0 && !approved
			if first && inDocs(m.w.Repo.Files(o.sha)) {
				m.reach("asked in auto mode after the upgrade", o.yes)
				o.yes = false
			}
		},
	}
}
