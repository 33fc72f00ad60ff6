package change

import (
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/render"
)

// Trees reads releases as their hosts get them, with each template filled in.
// What several releases share is read once, also for different hosts.
type Trees struct {
	walker   *review.Walker
	renderer *render.Renderer
}

// NewTrees is good until the next fetch.
func NewTrees(store repo.Reader) Trees {
	return Trees{review.NewWalker(store), render.New(store)}
}

// Read gives a release's files, or the verdict on them.
func (t Trees) Read(r Release, limits review.Limits) (*repo.Tree, error) {
	raw := limits
	raw.RefuseSymlinks = false // a link may lead to a template's result
	tree, err := t.walker.Read(r.SHA, r.Scope, raw)
	if err == nil && !limits.Lifted() {
		err = render.Complete(tree, r.Sync)
	}
	if err == nil {
		tree, err = t.renderer.Tree(tree, r.Sync)
	}
	if err == nil && limits.RefuseSymlinks {
		err = limits.Guard(tree)
	}
	return tree, err
}
