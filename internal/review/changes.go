package review

import (
	"slices"
	"strings"

	"pullgate/internal/repo"
	"pullgate/internal/review/diff"
)

// Change is one path that an apply may change on the host. Only in Facts do the
// two sides of a rename make one, at the new path.
type Change struct {
	Path string
	// Old is in the applied commit and New in the candidate; either may be nil.
	// If they agree, the path differs in a commit whose apply failed.
	Old, New *repo.Entry
}

func sameEntry(a, b *repo.Entry) bool {
	return a == b || a != nil && b != nil && a.Mode == b.Mode && a.ID == b.ID
}

// Kind is what happens to a path.
type Kind string

const (
	Restored        Kind = "restored"
	Added           Kind = "added"
	Deleted         Kind = "deleted"
	Modified        Kind = "modified"
	TypeChanged     Kind = "type"
	ModeChanged     Kind = "mode"
	ModifiedAndMode Kind = "modified, mode"
	Renamed         Kind = "renamed"
	RenamedAndMode  Kind = "renamed, mode"
)

// Moved reports a rename.
func (c Change) Moved() bool { return c.Old != nil && c.Old.Path != c.Path }

func (c Change) Kind() Kind {
	switch {
	case c.Moved() && c.Old.Mode == c.New.Mode:
		return Renamed
	case c.Moved():
		return RenamedAndMode
	case sameEntry(c.Old, c.New):
		return Restored
	case c.Old == nil:
		return Added
	case c.New == nil:
		return Deleted
	case c.Old.Mode == c.New.Mode:
		return Modified
	case !c.Old.Regular() || !c.New.Regular():
		return TypeChanged
	case c.Old.ID == c.New.ID:
		return ModeChanged
	}
	return ModifiedAndMode
}

// Changes lists, by path, what differs between tree and any of the bases.
// A nil base stands for a host of which nothing is known.
func Changes(tree, applied *repo.Tree, bases []*repo.Tree) ([]Change, error) {
	var differ []string
	for _, b := range bases {
		paths, err := diff.Paths(repo.Apart(b, tree))
		if err != nil {
			return nil, err
		}
		differ = append(differ, paths...)
	}
	slices.Sort(differ)
	differ = slices.Compact(differ)
	changes := make([]Change, len(differ))
	for i, p := range differ {
		changes[i] = Change{p, applied.Find(p), tree.Find(p)}
	}
	return changes, nil
}

// Between lists what differs from old, which may be nil, to tree.
func Between(old, tree *repo.Tree) ([]Change, error) { return Changes(tree, old, []*repo.Tree{old}) }

// Paths lists the changed paths.
func Paths(changes []Change) []string {
	all := make([]string, len(changes))
	for i, c := range changes {
		all[i] = c.Path
	}
	return all
}

func (c Change) compare(p string) int { return strings.Compare(c.Path, p) }
