package review

import (
	"path"
	"slices"
	"strings"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

// watchlist is the watch patterns, and all that watched symlinks lead to.
type watchlist struct {
	patterns pattern.List
	reached  map[string]bool // each with all below it; "." is the whole tree
	steps    int
}

const (
	maxHops = 40
	// maxWatchSteps bounds the work on links. Past it, everything is watched.
	maxWatchSteps = 200_000
)

func newWatchlist(patterns pattern.List, trees []*repo.Tree) *watchlist {
	w := &watchlist{patterns: patterns, reached: map[string]bool{}}
	for _, t := range trees {
		var links []repo.Entry
		for _, e := range t.Entries {
			if e.Mode == repo.ModeSymlink {
				links = append(links, e)
			}
		}
		// Following a link can make others watched.
		for before := -1; before != len(links) && !w.reached["."]; {
			before = len(links)
			links = slices.DeleteFunc(links, func(e repo.Entry) bool {
				watched := w.spend() && w.covers(e.Path, true)
				if watched {
					w.follow(t, e)
				}
				return watched
			})
		}
	}
	return w
}

func (w *watchlist) spend() bool {
	w.steps++
	if w.steps > maxWatchSteps {
		w.reached["."] = true
	}
	return w.steps <= maxWatchSteps
}

// follow resolves a link as the kernel would, and watches each link on the way
// and the place where it ends.
func (w *watchlist) follow(t *repo.Tree, link repo.Entry) {
	at, rest := link.Path, []string(nil)
	for hops := 0; w.spend(); {
		if e := t.Find(at); e != nil && e.Mode == repo.ModeSymlink {
			w.reached[at], hops = true, hops+1
			if hops > maxHops || path.IsAbs(e.Target) {
				return
			}
			at, rest = path.Dir(at), append(strings.Split(e.Target, "/"), rest...)
			w.steps += len(rest)
		}
		if len(rest) == 0 {
			w.reached[at] = true
			return
		}
		at, rest = path.Join(at, rest[0]), rest[1:]
		if at == ".." {
			return // out of the tree, which has its own warning
		}
	}
}

// covers reports whether p is watched. A link or a submodule also is when it
// stands where a directory on the way to a watched path would.
func (w *watchlist) covers(p string, link bool) bool {
	if w.patterns.Match(p) || link && w.patterns.Below(p) {
		return true
	}
	for ; len(w.reached) > 0; p = path.Dir(p) {
		if w.reached[p] || p == "." {
			return w.reached[p]
		}
	}
	return false
}

func (w *watchlist) watches(c Change) bool {
	link := func(e *repo.Entry) bool {
		return e != nil && (e.Mode == repo.ModeSymlink || e.Mode == repo.ModeSubmodule)
	}
	return w.covers(c.Path, link(c.Old) || link(c.New) || sameEntry(c.Old, c.New))
}
