package gate

import (
	"slices"

	"pullgate/internal/repo"
	"pullgate/internal/review"
)

// Undone is a change that the owner took back: the host went from a release
// back to an earlier one.
type Undone struct {
	From Release `json:"from"`
	To   Release `json:"to"`
}

const maxUndone = 10

func (st *State) noteUndone(from, to Release) {
	if from.SHA == to.SHA {
		return
	}
	st.forgetUndone(from.SHA)
	from.Edits, to.Edits = 0, 0
	st.Undone = append(st.Undone, Undone{from, to})
	st.Undone = st.Undone[max(0, len(st.Undone)-maxUndone):]
}

func (st *State) forgetUndone(sha repo.SHA) {
	st.Undone = slices.DeleteFunc(st.Undone, func(u Undone) bool { return u.From.SHA == sha })
}

// findUndone notes what the candidate would bring back.
func (p *process) findUndone(c *candidate) error {
	for _, u := range slices.Clone(p.st.Undone) {
		paths, err := p.bringsBack(c, u)
		switch {
		case p.lost(err):
			p.st.forgetUndone(u.From.SHA)
		case err != nil:
			return err
		case len(paths) > 0:
			c.undone.SHA = u.From.SHA
			c.undone.Paths = slices.Compact(slices.Sorted(slices.Values(append(paths, c.undone.Paths...))))
		}
	}
	return nil
}

func (p *process) bringsBack(c *candidate, u Undone) ([]string, error) {
	trees := review.NewWalker(p.Repo)
	from, err := trees.Read(u.From.SHA, u.From.Scope, review.NoLimits())
	if err != nil {
		return nil, err
	}
	to, err := trees.Read(u.To.SHA, u.To.Scope, review.NoLimits())
	if err != nil {
		return nil, err
	}
	undone, err := review.Between(to, from)
	if err != nil {
		return nil, err
	}
	return review.BringsBack(p.Repo, c.changes, undone)
}

// mustAsk reports a commit that auto mode may not apply by itself.
func (st *State) mustAsk(c *candidate) bool { return len(c.undone.Paths) > 0 || st.widened(c) }
