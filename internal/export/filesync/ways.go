package filesync

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/plain"
)

// way is how the kernel gets to a path, without following a link at its end.
type way struct {
	through []string // every real path that it meets, the end included
	links   []string // those of them that it follows
	end     string
}

func wayTo(path string) (w way) {
	const maxHops = 40 // as in the kernel
	w.end = "/"
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		w.end, rest = filepath.Join(w.end, rest[0]), rest[1:]
		w.through = append(w.through, w.end)
		if target, err := os.Readlink(w.end); err == nil && len(rest) > 0 && len(w.links) < maxHops {
			w.links = append(w.links, w.end)
			if w.end = filepath.Dir(w.end); filepath.IsAbs(target) {
				w.end = "/"
			}
			rest = append(strings.Split(target, "/"), rest...)
		}
	}
	return w
}

// checkWays keeps commits from steering a sync. Above a place, root's symlinks
// are followed: so none of them may lie in a place, where it may be a commit's,
// and no commit may put one on the way to another instance's place.
func (f Files) checkWays(plan syncplan.Plan) error {
	neighbours := sync.OnceValues(func() (ways []way, err error) { // few plans need them
		var places []string
		if f.Neighbours != nil {
			places, err = f.Neighbours()
		}
		for _, to := range places {
			ways = append(ways, wayTo(to))
		}
		return ways, err
	})
	var own []way
	for _, to := range plan.Tops {
		own = append(own, wayTo(to))
	}
	for i, w := range own {
		for _, link := range w.links {
			others, err := neighbours()
			if err != nil {
				return err
			}
			holds := func(place way) bool { return below(link+"/", place.end) }
			if slices.ContainsFunc(slices.Concat(own, others), holds) {
				const cause = "is a symlink in a synced place, so a commit could change it, and is on the way to "
				return obstacle(link, cause+plain.Clean(plan.Tops[i]),
					"write the real path in sync.to, or take the link out of the commit that has it")
			}
		}
	}
	for _, step := range plan.Put {
		if step.Exact || step.Entry == nil || step.Entry.Regular() || plan.Undo {
			continue
		}
		others, err := neighbours()
		if err != nil {
			return err
		}
		for _, w := range others {
			if slices.Contains(w.through, wayTo(step.Path).end) {
				return obstacle(step.Path,
					"would be a symlink on the way to "+plain.Clean(w.end)+", which another instance syncs",
					"take the link out of the commit, or change that instance's sync.to")
			}
		}
	}
	return nil
}
