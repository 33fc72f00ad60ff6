package gitstore

import (
	"cmp"
	"context"

	"pullgate/internal/repo"
)

// checkTip verifies that tip is a proper commit whose whole tree is there.
// Otherwise a server could hold back a directory, to keep it out of a question.
// What is the same as in the tree known, which passed before, is not read again.
func (o *objects) checkTip(ctx context.Context, tip, known repo.SHA) error {
	c, err := o.commit(tip)
	if err != nil {
		return err
	}
	for _, name := range []string{"author", "committer"} {
		if _, ok := c.header(name); !ok {
			return flawf("commit %s has no %s", tip, name)
		}
	}
	// Each tree is read once, however often it is named, and without recursion.
	type pair struct{ tree, known repo.SHA }
	seen, budget := idSet{known: {}}, maxNewTrees
	delete(seen, repo.SHA{})
	for stack := []pair{{c.tree, known}}; len(stack) > 0; {
		next := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; !seen.add(next.tree) {
			continue
		}
		data, err := o.read(next.tree, kindTree)
		if budget -= len(data); budget < 0 {
			err = pastLimit("the directory listings of the tip take more than %d MiB", maxNewTrees>>20)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		before := o.byName(next.known)
		for e, err := range treeEntries(next.tree, data) {
			old := before[string(e.name)]
			switch k, inRepo := e.kind(); {
			case err != nil || !inRepo || old.mode == e.mode && old.id == e.id:
			case k == kindBlob:
				_, err = o.stat(e.id, kindBlob)
			case old.mode == e.mode:
				stack = append(stack, pair{e.id, old.id})
			default:
				stack = append(stack, pair{tree: e.id})
			}
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

type modeAndID struct {
	mode uint32
	id   repo.SHA
}

// byName maps the entries of a tree. It only saves work, so it gives nothing
// for a tree that is unreadable or very large.
func (o *objects) byName(tree repo.SHA) map[string]modeAndID {
	if tree.IsZero() {
		return nil
	}
	data, err := o.read(tree, kindTree)
	if err != nil || len(data) > maxInMemory/4 {
		return nil
	}
	entries := map[string]modeAndID{}
	for e, err := range treeEntries(tree, data) {
		if err == nil {
			entries[string(e.name)] = modeAndID{e.mode, e.id}
		}
	}
	return entries
}

// checkParents verifies that these parents are there. As every pack passes this
// before it is published, every commit in the store has its whole history.
func (o *objects) checkParents(ctx context.Context, parents idList) error {
	for _, block := range parents.blocks {
		for _, id := range block {
			if _, err := o.stat(id, kindCommit); isFlaw(err) {
				return flawf("the history breaks off: %v", err)
			} else if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}
