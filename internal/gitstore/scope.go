package gitstore

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"pullgate/internal/repo"
)

// maxMatching bounds the work of matching one commit's paths against a scope,
// roughly in bytes held. A few directories that name each other can have any number
// of paths. Past the bound all that is left counts as in scope: the gate, not
// the store, refuses such a tree.
const maxMatching = 64 << 20

// fileWalk finds the files in scope of one commit after another, and passes
// over a directory that it has seen.
type fileWalk struct {
	*guard
	seen map[dirInScope]bool
}

// dirInScope has only an id where all in it counts.
type dirInScope struct {
	id          repo.SHA
	path, scope string
}

func (g *guard) newFileWalk() fileWalk { return fileWalk{g, map[dirInScope]bool{}} }

// files goes on past a directory that is missing or malformed, and then reports it.
// It may leave out what is the same in the commit like.
func (w fileWalk) files(ctx context.Context, of repo.Scoped, like repo.SHA, visit func(repo.DirEntry)) (unfit error) {
	if of.SHA == like {
		return nil
	}
	c, err := w.commit(of.SHA)
	if err != nil {
		return err
	}
	type step struct {
		dirInScope
		like repo.SHA
	}
	var stack []step
	in, scope, budget := of.Scope.Matcher(), fmt.Sprintf("%q", of.Scope), maxMatching
	push := func(d dirInScope, like repo.SHA) {
		if d.scope == "" || len(of.Scope) == 0 || budget < 0 || in.All(d.path) {
			d = dirInScope{id: d.id}
		}
		if !w.seen[d] {
			w.seen[d], stack = true, append(stack, step{d, like})
			budget -= 128 + len(d.path)
		}
	}
	for push(dirInScope{id: repo.SHA(c.TreeHash), scope: scope}, w.topOf(like)); len(stack) > 0; {
		dir := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		news, err := w.news(dir.id, dir.like)
		if isUnfit(err) {
			unfit, err = err, nil
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for _, e := range news.entries {
			at, all := "", dir.scope == "" || budget < 0
			if !all {
				at = strings.TrimPrefix(dir.path+"/"+e.Name, "/")
				budget -= 8 + len(at)/4
			}
			switch kind := typeOf(e); {
			case kind == plumbing.TreeObject && (all || in.Below(at)):
				push(dirInScope{e.ID, at, dir.scope}, news.before[e.Name])
			case kind == plumbing.BlobObject && (all || in.Match(at)):
				visit(e)
			}
		}
	}
	return unfit
}

// lacking lists the files in scope that are not there. Those of like all are.
func (w fileWalk) lacking(ctx context.Context, of repo.Scoped, like repo.SHA) (files []repo.DirEntry, err error) {
	err = w.files(ctx, of, like, func(e repo.DirEntry) {
		if !w.Has(e.ID) {
			files = append(files, e)
		}
	})
	return files, err
}

// checkFiles fails unless every file in scope is there.
func (g *guard) checkFiles(ctx context.Context, of repo.Scoped, like repo.SHA) error {
	files, err := g.newFileWalk().lacking(ctx, of, like)
	if err == nil && len(files) > 0 {
		return withheld(files[0])
	}
	return err
}

func withheld(file repo.DirEntry) error {
	return unfitf("object %x is missing: the server did not send the file %s", file.ID[:], file.Name)
}
