package review

import (
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

// WatchedPaths lists the subject's changes that the patterns watch.
func WatchedPaths(s Subject, patterns pattern.Globs) (paths []string) {
	if len(patterns) == 0 {
		return nil
	}
	list := newWatchlist(patterns.Matcher(), append([]*repo.Tree{s.Tree}, s.Bases...))
	for _, c := range s.Changes {
		if list.watches(c) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// Watched counts them.
func Watched(s Subject, patterns pattern.Globs) int { return len(WatchedPaths(s, patterns)) }

// LinksOut lists the first of the links that the subject's question would warn of.
func LinksOut(s Subject) []repo.Entry {
	f := new(Facts)
	f.noteLinks(s)
	return append(f.OutOfTree.Examples, f.OutOfScope.Examples...)
}
