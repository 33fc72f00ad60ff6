package gate

import (
	"path"
	"slices"
	"strings"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

// change is one path that an apply may change on the host. There is no rename
// detection: both sides of a move are changes.
type change struct {
	path string
	// old is in the applied commit and new in the candidate; either may be nil.
	// If they agree, the path differs in a commit whose apply failed.
	old, new *repo.Entry
}

func sameEntry(a, b *repo.Entry) bool {
	return a == b || a != nil && b != nil && a.Mode == b.Mode && a.ID == b.ID
}

// kind is the word that the question has for the change.
func (c change) kind() string {
	regular := func(e *repo.Entry) bool { return e.Mode == repo.ModeFile || e.Mode == repo.ModeExec }
	switch {
	case sameEntry(c.old, c.new):
		return "restored"
	case c.old == nil:
		return "added"
	case c.new == nil:
		return "deleted"
	case c.old.Mode == c.new.Mode:
		return "modified"
	case !regular(c.old) || !regular(c.new):
		return "type"
	case c.old.ID == c.new.ID:
		return "mode"
	}
	return "modified, mode"
}

// changesTo lists, by path, what differs between tree and any of the bases.
// With unsure, or with no applied tree, that takes in every file of tree.
func changesTo(tree, applied *repo.Tree, bases []base, unsure bool) []change {
	var differ []string
	if unsure || applied == nil {
		differ = differing(nil, tree.Entries)
	}
	for _, b := range bases {
		differ = append(differ, differing(b.tree.Entries, tree.Entries)...)
	}
	slices.Sort(differ)
	differ = slices.Compact(differ)
	changes := make([]change, len(differ))
	for i, p := range differ {
		changes[i] = change{p, applied.Find(p), tree.Find(p)}
	}
	return changes
}

func differing(a, b []repo.Entry) (paths []string) {
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].Path < b[0].Path:
			paths, a = append(paths, a[0].Path), a[1:]
		case len(a) == 0 || b[0].Path < a[0].Path:
			paths, b = append(paths, b[0].Path), b[1:]
		default:
			if !sameEntry(&a[0], &b[0]) {
				paths = append(paths, a[0].Path)
			}
			a, b = a[1:], b[1:]
		}
	}
	return paths
}

func paths(changes []change) []string {
	all := make([]string, len(changes))
	for i, c := range changes {
		all[i] = c.path
	}
	return all
}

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
	if w.steps++; w.steps > maxWatchSteps {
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
			if w.reached[at], hops = true, hops+1; hops > maxHops || path.IsAbs(e.Target) {
				return
			}
			at, rest = path.Dir(at), append(strings.Split(e.Target, "/"), rest...)
			w.steps += len(rest)
		}
		if len(rest) == 0 {
			w.reached[at] = true
			return
		}
		if at, rest = path.Join(at, rest[0]), rest[1:]; at == ".." {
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

func (w *watchlist) watches(c change) bool {
	link := func(e *repo.Entry) bool {
		return e != nil && (e.Mode == repo.ModeSymlink || e.Mode == repo.ModeSubmodule)
	}
	return w.covers(c.path, link(c.old) || link(c.new) || sameEntry(c.old, c.new))
}

func (c change) compare(p string) int { return strings.Compare(c.path, p) }
