package review

import (
	"slices"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

// How patterns see a file that is made from a template.

// Names are the paths by which a pattern can mean the change: NAME, and also
// NAME.tmpl if a template gives either side.
func (c Change) Names() []string {
	if c.Old != nil && c.Old.Made != nil || c.New != nil && c.New.Made != nil {
		return []string{c.Path, c.Path + repo.TemplateSuffix}
	}
	return []string{c.Path}
}

// hidden reports a file that the patterns name, or that is made from one.
func hidden(patterns *pattern.Matcher, e *repo.Entry) bool {
	return e != nil && (patterns.Match(e.Path) ||
		e.Made != nil && (patterns.Match(e.Source()) || slices.ContainsFunc(e.Made.Vars, patterns.Match)))
}
