package gitstore

import (
	"cmp"
	"context"

	"github.com/go-git/go-git/v5/plumbing"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/repo"
)

var errTooMany = pack.PastLimit("it names more than %d objects", maxNamed)

// link is an object as another names it. The type counts, or a tree that one
// entry calls a file would hide its contents from one that calls it a directory.
type link struct {
	id   repo.SHA
	kind plumbing.ObjectType
}

func isFile(l link) bool { return l.kind == plumbing.BlobObject }

// reach lists what is there of everything that the commits or tags in roots reach, and
// reports whether that was all. It does not enter what skip accepts.
func (g *guard) reach(ctx context.Context, roots []repo.SHA, skip func(link) bool) (ids []repo.SHA, whole bool, err error) {
	var stack []link
	seen := map[link]bool{}
	push := func(l link) {
		if l.kind != plumbing.InvalidObject && !seen[l] && (skip == nil || !skip(l)) {
			seen[l], stack = true, append(stack, l)
		}
	}
	for _, id := range roots {
		root := link{id, plumbing.CommitObject}
		if kind, _, _ := g.stat(id); kind == plumbing.TagObject { // else the read says what is wrong
			root.kind = kind
		}
		push(root)
	}
	for whole = true; len(stack) > 0; {
		next := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		_, err = g.locate(next.id)
		if err == nil {
			ids = append(ids, next.id)
			err = g.links(next, push)
		}
		if isUnfit(err) {
			whole, err = false, nil
		}
		if len(seen) > maxNamed {
			err = errTooMany
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, false, err
		}
	}
	return ids, whole, nil
}

// links visits the objects that one object names.
func (g *guard) links(of link, visit func(link)) error {
	switch of.kind {
	case plumbing.CommitObject:
		c, err := g.commit(of.id)
		if err != nil {
			return err
		}
		for _, parent := range c.ParentHashes {
			visit(link{repo.SHA(parent), plumbing.CommitObject})
		}
		visit(link{repo.SHA(c.TreeHash), plumbing.TreeObject})
	case plumbing.TagObject:
		target, err := g.tagged(of.id)
		visit(target)
		return err
	case plumbing.TreeObject:
		entries, err := g.tree(of.id)
		for _, e := range entries {
			visit(link{e.ID, typeOf(e)})
		}
		return err
	}
	return nil
}
