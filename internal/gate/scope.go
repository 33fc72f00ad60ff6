package gate

import (
	"slices"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// The first release took an entry of repo.paths for a file's name, even where it
// named a directory. A release keeps the scope that it was shown with, so what
// today's meaning adds can only come with a new question.

// sameEntries reports two scopes that come from the same repo.paths, by either meaning.
func sameEntries(a, b pattern.List) bool { return pattern.Scope(a...).Equal(pattern.Scope(b...)) }

// widens reports a tree with a file that is in scope only by today's meaning.
func widens(t *repo.Tree, scope pattern.List) bool {
	today := pattern.Scope(scope...)
	if today.Equal(scope) {
		return false
	}
	was, is := scope.Matcher(), today.Matcher()
	return slices.ContainsFunc(t.Under(""), func(e repo.Entry) bool { return is.Match(e.Path) && !was.Match(e.Path) })
}

// widened reports a candidate that the owner must see, even in auto mode: the
// first with such files, whenever it comes.
func (st *State) widened(c *candidate) bool {
	return widens(c.tree, st.Applied.Scope) || widens(c.tree, st.FirstScope) && !widens(c.old(st), st.FirstScope)
}

// rescoped reports a candidate with which files come or go by the scope alone.
func (st *State) rescoped(c *candidate) bool {
	return !st.Applied.SHA.IsZero() && (!sameEntries(c.Scope, st.Applied.Scope) || st.widened(c) || widens(c.old(st), c.Scope))
}

// noteScope finds the upgrade, by a new scope under the old config. What was
// marked for having no files in scope, or no changes, may have some now.
func (st *State) noteScope(r *Rules) {
	if st.Config != r.Digest {
		st.FirstScope = nil
	} else if !st.Scope.Equal(r.Scope) && !r.Paths.Equal(r.Scope) {
		st.FirstScope = r.Paths
		st.unmarkAll(verdict.Unchanged, verdict.Empty)
	}
	st.Scope = r.Scope
}
