package gate

import (
	"slices"

	"pullgate/internal/digest"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review"
)

// candidate is a release, and all that is known of it beside the host.
type candidate struct {
	Release
	back    bool // a return to a release that was applied before
	tree    *repo.Tree
	bases   []base // the applied release first, then the dirty ones
	changes []review.Change
	content digest.Sum
	older   bool // it does not descend from the newest applied commit
	signer  string
	fleet   *message.Fleet // on a lead

	// For the question only.
	undone    message.Undone
	summary   []byte
	noSummary string
}

// base is a release that the host may be at.
type base struct {
	Release
	tree *repo.Tree
}

func (c *candidate) baseTrees() (trees []*repo.Tree) {
	for _, b := range c.bases {
		trees = append(trees, b.tree)
	}
	return trees
}

// old is the applied commit's tree, if there is one.
func (c *candidate) old(st *State) *repo.Tree {
	if st.Applied.SHA.IsZero() {
		return nil
	}
	return c.bases[0].tree
}

// compare reads r and every release that the host may be at. What was applied
// before gets no limits, or tightening them would block their own repair.
func (p *process) compare(r Release, limits review.Limits) (c *candidate, err error) {
	st, trees := p.st, review.NewWalker(p.Repo)
	c = &candidate{Release: r}
	c.tree, err = trees.Read(r.SHA, r.Scope, limits)
	if err != nil {
		return nil, err
	}
	if !st.Applied.SHA.IsZero() {
		tree, err := trees.Read(st.Applied.SHA, st.Applied.Scope, review.NoLimits())
		if err != nil {
			return nil, p.explainLost(st.Applied.SHA, err)
		}
		c.bases = append(c.bases, base{st.Applied, tree})
	}
	for _, dirty := range slices.Clone(st.Dirty) {
		tree, err := trees.Read(dirty.SHA, dirty.Scope, review.NoLimits())
		switch {
		case p.lost(err):
			st.Dirty, st.Unsure = slices.DeleteFunc(st.Dirty, dirty.same), true
		case err != nil:
			return nil, err
		default:
			c.bases = append(c.bases, base{dirty, tree})
		}
	}
	from := c.baseTrees()
	if st.Unsure || st.Applied.SHA.IsZero() {
		from = append(from, nil) // every file counts as changed
	}
	c.changes, err = review.Changes(c.tree, c.old(st), from)
	return c, err
}
