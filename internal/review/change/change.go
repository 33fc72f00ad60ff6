package change

import (
	"slices"
	"strings"

	"pullgate/internal/digest"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
	"pullgate/internal/review"
)

// Change is a release, beside all that the host may be at.
type Change struct {
	Release
	Host Host
	// Back is a return to a release that was applied before.
	Back  bool
	Tree  *repo.Tree
	Bases []Base // the applied release first, then the dirty ones
	// Lost are the dirty releases that the store no longer has.
	Lost []Release
	// Files also has, as added, those that only go to a new place.
	Files []review.Change
	// Content is the digest of the files in scope.
	Content digest.Sum
	// Older says that it does not descend from the newest applied commit.
	Older  bool
	Signer string
	// Limits are what it was held to.
	Limits review.Limits

	store repo.Reader
}

// Base is a release that the host may be at.
type Base struct {
	Release
	Tree *repo.Tree
}

// Old is the applied commit's tree, if there is one.
func (c *Change) Old() *repo.Tree {
	if c.Host.Applied.SHA.IsZero() {
		return nil
	}
	return c.Bases[0].Tree
}

// Paths lists the changed paths.
func (c *Change) Paths() []string { return review.Paths(c.Files) }

// Nowhere lists the changed paths that no place takes, as a file or for its values.
func (c *Change) Nowhere() []string {
	return slices.DeleteFunc(c.Sync.Nowhere(c.Paths()), func(path string) bool {
		return slices.ContainsFunc(c.Sync, func(p syncplan.Place) bool { return slices.Contains(p.Vars.Files.List(), path) })
	})
}

// Renames has the old path for each new one, as the question shows them.
func (c *Change) Renames() (map[string]string, error) { return review.Renames(c.store, c.Files) }

// Again reports a return to the commit that the host is at, with no failure to undo.
func (c *Change) Again() bool { return c.Back && c.Is(c.Host.Applied) && !c.Host.Unclean() }

// Rescoped reports that files come or go by the scope alone.
func (c *Change) Rescoped() bool {
	return !c.Host.Applied.SHA.IsZero() && !c.Scope.Equal(c.Host.Applied.Scope)
}

// Nothing reports a commit that a host with a scope need not apply.
func (c *Change) Nothing() bool {
	return len(c.Scope) > 0 && len(c.Files) == 0 && c.Sync.Equal(c.Host.Applied.Sync) && !c.Rescoped() && !c.Host.Unclean()
}

// Subject is the change as package review takes it.
func (c *Change) Subject() review.Subject {
	return review.Subject{Tree: c.Tree, Scope: c.Scope, Bases: c.baseTrees(), Changes: c.Files,
		Applied: c.Host.Applied.SHA, Back: c.Back, Rescoped: c.Rescoped(), Copied: c.Sync.Sources()}
}

func (c *Change) baseTrees() (trees []*repo.Tree) {
	for _, b := range c.Bases {
		trees = append(trees, b.Tree)
	}
	return trees
}

// NewlyPlaced lists the files that would land where those places did not put them,
// or with other values.
func (c *Change) NewlyPlaced(was syncplan.Places) (paths []string) {
	if c.Sync.Equal(was) {
		return nil
	}
	for _, e := range c.Tree.Under("") {
		old := was.Targets(e.Path)
		isNew := func(to string) bool {
			return !slices.Contains(old, to) || e.Made != nil && was.At(to).Vars != c.Sync.At(to).Vars
		}
		if slices.ContainsFunc(c.Sync.Targets(e.Path), isNew) {
			paths = append(paths, e.Path)
		}
	}
	return paths
}

// Compare reads r and every release that the host may be at. What was applied
// before gets no limits, or tightening them would block their own repair.
func (j Judge) Compare(r Release, limits review.Limits) (c *Change, err error) {
	applied, trees := j.Host.Applied, j.Trees
	if trees == nil {
		trees = new(NewTrees(j.Repo))
	}
	c = &Change{Release: r, Host: j.Host, Limits: limits, store: j.Repo}
	c.Tree, err = trees.Read(r, limits)
	if err != nil {
		return nil, err
	}
	if !applied.SHA.IsZero() {
		tree, err := trees.Read(applied, review.NoLimits())
		if err != nil {
			return nil, j.ExplainLost(applied.SHA, err)
		}
		c.Bases = append(c.Bases, Base{applied, tree})
	}
	for _, dirty := range j.Host.Dirty {
		tree, err := trees.Read(dirty, review.NoLimits())
		switch {
		case j.Lost(err):
			c.Lost, c.Host.Unsure = append(c.Lost, dirty), true
		case err != nil:
			return nil, err
		default:
			c.Bases = append(c.Bases, Base{dirty, tree})
		}
	}
	from := c.baseTrees()
	if c.Host.Unsure || applied.SHA.IsZero() {
		from = append(from, nil) // every file counts as changed
	}
	c.Files, err = review.Changes(c.Tree, c.Old(), from)
	c.addPlaced()
	c.Content = c.Tree.Digest()
	return c, err
}

func (c *Change) addPlaced() {
	changed := c.Paths()
	for _, path := range c.NewlyPlaced(c.Host.Applied.Sync) {
		if _, listed := slices.BinarySearch(changed, path); !listed {
			c.Files = append(c.Files, review.Change{Path: path, New: c.Tree.Find(path)})
		}
	}
	slices.SortFunc(c.Files, func(a, b review.Change) int { return strings.Compare(a.Path, b.Path) })
}
