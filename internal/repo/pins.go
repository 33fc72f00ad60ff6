package repo

import (
	"slices"

	"pullgate/internal/pattern"
)

// Pins are the commits that the store must keep, with their history, their
// directories and their files in scope, even after the server has dropped them.
type Pins struct {
	Applied SHA   // refs/pullgate/applied
	Others  []SHA // refs/pullgate/keep/SHA
	Tags    []SHA // annotated tags
	// Scope is that of the tip, and of each pin that Scoped does not name.
	Scope  pattern.List
	Scoped []Scoped
}

// Scoped is the files of a commit that are in a scope.
type Scoped struct {
	SHA   SHA
	Scope pattern.List
}

// Equal reports the same commit in the same scope.
func (s Scoped) Equal(other Scoped) bool { return s.SHA == other.SHA && s.Scope.Equal(other.Scope) }

// Files lists, once each, what the store must hold of the tip, which comes
// first, and of the pins.
func (p Pins) Files(tip SHA) (all []Scoped) {
	wanted := append([]Scoped{{tip, p.Scope}}, p.Scoped...)
	for _, pin := range append([]SHA{p.Applied}, p.Others...) {
		if !slices.ContainsFunc(p.Scoped, func(s Scoped) bool { return s.SHA == pin }) {
			wanted = append(wanted, Scoped{pin, p.Scope})
		}
	}
	for _, w := range wanted {
		if !w.SHA.IsZero() && !slices.ContainsFunc(all, w.Equal) {
			all = append(all, w)
		}
	}
	return all
}
