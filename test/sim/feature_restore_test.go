package sim

import (
	"fmt"

	"pullgate/internal/gate"
	"pullgate/internal/repo"
)

// restoreFeature is a state that is lost, damaged, or replaced by a backup.
func restoreFeature() feature {
	return feature{moves: restoreMoves, states: []string{"restored"}}
}

func restoreMoves(a *author) []move {
	var backups [][]byte
	backUp := func() {
		if a.model.state != nil {
			backups = append(backups, a.Store.Data)
		}
	}
	restore := func() {
		if len(backups) > 0 {
			a.replaceState(pick(a.dice, backups...))
		}
	}
	return []move{
		backUp,
		restore,
		func() { backUp(); a.newCommit(a.trait()); a.deploy() },
		func() { a.newCommit(good); a.tick(); backUp(); a.deploy(); restore() },
		func() {
			if a.chance(30) {
				a.replaceState(pick(a.dice, nil, []byte(`{"version":1,"ser`), newerState()))
			}
		},
	}
}

// newerState is what a later pullgate wrote.
func newerState() []byte { return fmt.Appendf(nil, `{"version":%d}`, gate.StateVersion+1) }

// replaceState leaves alone a state that is ahead of its witness: a backup from
// just before such a state cannot be told from the real one.
func (a *author) replaceState(with []byte) {
	if st := a.model.state; st != nil && st.Serial == a.Spool.Witness {
		a.restore(with)
	}
}

// restore puts a backup of the state in place; nil loses the state.
func (w *world) restore(backup []byte) {
	w.note("the state is replaced by: %.40q", backup)
	w.Store.Data = backup
	w.model.replaced()
}

// replaced sees the state swapped behind the gate's back.
func (m *model) replaced() {
	if !m.read() {
		return
	}
	m.void("the state was replaced", all)
	for _, a := range m.attempts {
		a.forgotten = true
	}
	clear(m.blocked)
	m.attempt, m.tried, m.hostUnknown, m.everReplaced = nil, nil, true, true
	m.applied, m.newest = repo.SHA{}, repo.SHA{}
	if m.state != nil {
		m.applied, m.newest, m.needsResume = m.state.Applied.SHA, m.state.Newest, true
	}
}
