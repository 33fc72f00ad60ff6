package sim

import (
	"maps"
	"slices"
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/saved"
	"pullgate/internal/pattern"
	"pullgate/test/sim/fake"
)

// asReleased is a scope whose "docs" names only a file, until the upgrade.
var asReleased = pattern.List{"app/**", "policy/**", "docs"}

// upgradeFeature is the upgrade after which the same config means more files.
func upgradeFeature() feature {
	owed := false // nobody has approved a file below docs since the upgrade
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
				if slices.Equal(a.Rules.Scope, asReleased) && a.upgradable() && a.Store.AsFirstRelease() {
					a.note("upgrade")
					a.Rules.Scope, owed = pattern.Scope(asReleased...), !inDocs(a.model.files) && !inDocs(a.model.inScope(a.model.applied, a.model.scope))
					a.model.read()
				}
				a.newCommit(good)
				a.deploy()
			}}, 5)
		},
		states: []string{"asked in auto mode after the upgrade"},
		offered: func(p *process, o *offer) {
			if owed && !o.isWindow && !o.isRollback && !p.m.everReplaced && slices.ContainsFunc(p.m.differing(o.sha, o.rules.Scope), isDoc) {
				p.m.reach("asked in auto mode after the upgrade", o.yes)
				o.yes = false
			}
		},
		saved: func(p *process, _ *saved.File) {
			for _, e := range p.m.state.Events {
				if o := p.m.offer(func(o *offer) bool { return o.id == e.Question }); e.Event == history.Started && o != nil {
					owed = owed && (o.isRollback || !inDocs(p.m.inScope(o.sha, o.rules.Scope)))
				}
			}
		},
	}
}

func isDoc(path string) bool { return strings.HasPrefix(path, "docs/") }

func inDocs(files fake.Tree) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(files)), isDoc)
}

// upgradable reports a story with nothing yet that the first release did not keep.
// It also takes an applied commit or a readable config to know the scope of before.
func (w *world) upgradable() bool {
	return (w.Refusal == nil || !w.model.applied.IsZero()) &&
		!w.Locked() && !w.model.everReplaced && len(w.model.noes) == 0 && len(w.Spool.Inbox) == 0 && !w.Rules.Tags.On() &&
		!slices.ContainsFunc(w.model.offers, func(o *offer) bool { return o.void == "" })
}
