package fake

import (
	"fmt"
	"maps"
	"slices"

	"pullgate/internal/repo"
)

func (r *Repo) inScope(commits []repo.Scoped) map[repo.SHA]bool {
	files := map[repo.SHA]bool{}
	for _, c := range commits {
		in := c.Scope.Matcher()
		for path, f := range r.Files(c.SHA) {
			if in.Match(path) {
				files[f.ID()] = true
			}
		}
	}
	return files
}

// holdFiles gets those of the tip, and of the pins on the branch.
func (r *Repo) holdFiles(keep repo.Pins) {
	r.lastTip = r.Tip
	if r.Filters {
		branch := r.History(r.Tip)
		maps.Copy(r.held, r.inScope(slices.DeleteFunc(keep.Files(r.Tip), func(c repo.Scoped) bool { return !slices.Contains(branch, c.SHA) })))
	}
}

func (r *Repo) blob(id repo.SHA) (string, error) {
	if r.Filters && !r.held[id] {
		return "", fmt.Errorf("object %s: %w", id, repo.ErrNotFetched)
	}
	return object(r, r.blobs, id)
}

func (r repoView) Compact(keep repo.Pins) error {
	if lock, fetchLock := r.p.Holds(); r.p.host.Intercept != nil && !r.p.dead && (!lock || !fetchLock) {
		panic("Compact needs both locks")
	}
	return r.p.write("Repo.Compact", func() {
		if r.disk.Filters {
			needed := r.disk.inScope(keep.Files(r.disk.lastTip))
			maps.DeleteFunc(r.disk.held, func(id repo.SHA, _ bool) bool { return !needed[id] })
		}
	})
}
