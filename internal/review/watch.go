package review

import (
	"path"
	"slices"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

// watchedFirst matches the complete list of raw paths, before anything is
// cleaned or cut, and with both sides of a rename.
func (f *Facts) watchedFirst(s Subject, patterns pattern.Globs) {
	if len(patterns) == 0 {
		return
	}
	list := newWatchlist(patterns.Matcher(), append([]*repo.Tree{s.Tree}, s.Bases...))
	watched := map[string]bool{}
	for _, c := range s.Changes {
		if list.watches(c) {
			watched[c.Path] = true
			f.Watched.add(c.Path)
		}
	}
	var first, rest []Change
	for _, c := range f.Changes {
		if watched[c.Path] || c.Moved() && watched[c.Old.Path] {
			first = append(first, c)
		} else {
			rest = append(rest, c)
		}
	}
	f.Changes = append(first, rest...)
}

// watchlist is the watch patterns, and all that watched symlinks lead to.
type watchlist struct {
	patterns *pattern.Matcher
	reached  map[string]bool // each with all below it; "." is the whole tree
}

// maxWatchSteps bounds the work on links. Past it, everything is watched.
const maxWatchSteps = 200_000

func newWatchlist(patterns *pattern.Matcher, trees []*repo.Tree) *watchlist {
	w := &watchlist{patterns: patterns, reached: map[string]bool{}}
	resolver := &resolver{steps: maxWatchSteps}
	for _, t := range trees {
		var links []string
		for _, e := range t.Odd() {
			if e.Mode == repo.ModeSymlink {
				links = append(links, e.Path)
			}
		}
		// Following a link can make others watched.
		for before := -1; before != len(links) && resolver.steps > 0; {
			before = len(links)
			resolver.steps -= len(links)
			links = slices.DeleteFunc(links, func(link string) bool {
				if !w.coversLink(link) {
					return false
				}
				way := resolver.follow(t, link)
				for _, at := range append(way.links, way.end) {
					w.reached[at] = true
				}
				return true
			})
		}
	}
	if resolver.steps <= 0 {
		w.reached["."] = true
	}
	return w
}

func (w *watchlist) covers(p string) bool {
	if w.patterns.Match(p) {
		return true
	}
	for ; len(w.reached) > 0; p = path.Dir(p) {
		if w.reached[p] || p == "." {
			return w.reached[p]
		}
	}
	return false
}

// coversLink also takes in a link or a submodule that stands where a directory on
// the way to a watched path would.
func (w *watchlist) coversLink(p string) bool { return w.covers(p) || w.patterns.Through(p) }

func (w *watchlist) watches(c Change) bool {
	link := func(e *repo.Entry) bool { return e != nil && !e.Regular() }
	if link(c.Old) || link(c.New) || sameEntry(c.Old, c.New) {
		return w.coversLink(c.Path)
	}
	return slices.ContainsFunc(c.Names(), w.covers)
}
