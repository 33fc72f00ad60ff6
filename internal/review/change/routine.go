package change

import (
	"slices"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review"
)

// Within reports a step forward from a known commit, in the same places, that
// changes plain files of these paths and nothing else.
func (c *Change) Within(paths pattern.List) bool {
	applied := c.Host.Applied
	if len(paths) == 0 || len(c.Files) == 0 || applied.SHA.IsZero() || c.Host.Unclean() ||
		c.Back || c.Older || c.Rescoped() || !c.Sync.Equal(applied.Sync) {
		return false
	}
	matcher := paths.Matcher()
	odd := func(e *repo.Entry) bool { return e != nil && !e.Regular() }
	return !slices.ContainsFunc(c.Files, func(f review.Change) bool {
		return odd(f.Old) || odd(f.New) || !slices.ContainsFunc(f.Names(), matcher.Match)
	})
}
