package sim

import (
	"maps"
	"slices"

	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/status"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
)

// waitFeature holds "pullgate wait" to what the model knows of the host.
func waitFeature() feature {
	return feature{
		moves: func(a *author) []move {
			return []move{func() {
				if history := a.Repo.History(a.Repo.Tip); len(history) > 0 {
					a.isItLive(pick(a.dice, history...))
				}
			}}
		},
		states: []string{"wait: live", "wait: changes nothing", "wait: lost"},
		audit: func(w *world) {
			m, fate := w.model, w.isItLive(w.Repo.Tip)
			if w.done() && m.applied == w.Repo.Tip && m.attempt == nil && !w.Rules.Tags.On() &&
				m.scope.Equal(w.Rules.Scope) && m.state.Applied.Sync.Equal(w.Rules.Sync) {
				w.require(fate == status.Live, "wait does not call the applied tip live")
			}
		},
	}
}

func (w *world) isItLive(sha repo.SHA) status.Fate {
	usual := w.way
	w.way = nil // so that the model stands still while it looks
	defer func() { w.way = usual }()
	var got status.Liveness
	_ = w.exec("wait", func(world turn.World) (err error) {
		got, err = drive.Liveness(world, repo.Prefix(sha.Short()))
		return err
	})
	m := w.model
	has := func(later repo.SHA) bool { return slices.Contains(w.Repo.History(later), sha) }
	same := func(later repo.SHA) bool {
		return has(later) && maps.Equal(m.inScope(later, w.Rules.Scope), m.inScope(m.applied, m.scope))
	}
	if got.Fate == status.Live && !m.everReplaced {
		applied := has(m.applied) && !slices.ContainsFunc(m.tried, func(tried repo.SHA) bool { return !has(tried) })
		w.require(applied || len(m.tried) == 0 && (same(sha) || same(m.state.Tip)), "wait calls %s live", sha.Short())
		m.reach("wait: live", applied)
		m.reach("wait: changes nothing", !applied)
	}
	m.reach("wait: lost", got.Fate == status.Lost)
	return got.Fate
}
