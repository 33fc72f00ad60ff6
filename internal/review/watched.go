package review

import (
	"pullgate/internal/pattern"
)

// Watched counts the subject's changes that the patterns watch.
func Watched(s Subject, patterns pattern.Globs) int {
	f := &Facts{}
	f.watchedFirst(s, patterns)
	return f.Watched.Count
}
