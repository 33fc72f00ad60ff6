package gitstore

import (
	"cmp"
	"context"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/repo"
)

const (
	maxNewTrees = 32 << 20            // bytes of all tree objects that are new in the tip
	maxNamed    = 2 * pack.MaxObjects // parents in one fetch; objects that one walk comes across
)

// checkTip verifies that tip is a proper commit whose directories are all there.
// Otherwise a server could hold one back, to keep it out of a question. Of the
// files, it checks the type of those that are there.
// What is the same as in the commit known, which passed before, is not read again.
func (g *guard) checkTip(ctx context.Context, tip, known repo.SHA) error {
	c, err := g.commit(tip)
	if err != nil {
		return err
	}
	if none := (object.Signature{}); c.Author == none || c.Committer == none {
		return unfitf("commit %s has no author or no committer", tip)
	}
	// Each tree is read once, however often it is named, and without recursion.
	type pair struct{ tree, known repo.SHA }
	top, seen, budget := pair{repo.SHA(c.TreeHash), g.topOf(known)}, map[repo.SHA]bool{}, maxNewTrees
	for stack := []pair{top}; len(stack) > 0; {
		next := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if seen[next.tree] {
			continue
		}
		seen[next.tree] = true
		news, err := g.news(next.tree, next.known)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if budget -= news.size; budget < 0 {
			return pack.PastLimit("the directory listings of the tip take more than %d MiB", maxNewTrees>>20)
		}
		for _, e := range news.entries {
			switch kind := typeOf(e); {
			case kind == plumbing.BlobObject && g.Has(e.ID):
				_, err = g.size(e.ID, plumbing.BlobObject)
			case kind == plumbing.TreeObject:
				stack = append(stack, pair{e.ID, news.before[e.Name]})
			}
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

// lineage notes the commits of a pack as it arrives, and their parents.
type lineage struct {
	arrived map[repo.SHA]bool // false for one that is only named
	parents int
}

func (l *lineage) add(id repo.SHA, data []byte) error {
	c, err := decodeCommit(id, data)
	if err != nil {
		return err
	}
	l.parents += c.NumParents()
	if l.parents > maxNamed {
		return pack.PastLimit("its commits name more than %d parents", maxNamed)
	}
	l.arrived[id] = true
	for _, parent := range c.ParentHashes {
		if !l.arrived[repo.SHA(parent)] {
			l.arrived[repo.SHA(parent)] = false
		}
	}
	return nil
}

// check verifies that all parents are there. As every pack passes this before
// it is published, every commit in the store has its whole history.
func (l *lineage) check(ctx context.Context, g *guard) error {
	for id, arrived := range l.arrived {
		if arrived {
			continue
		}
		if _, err := g.size(id, plumbing.CommitObject); isUnfit(err) {
			return unfitf("the history breaks off: %v", err)
		} else if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
