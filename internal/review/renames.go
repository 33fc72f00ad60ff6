package review

import (
	"path"
	"slices"

	"pullgate/internal/repo"
	"pullgate/internal/review/diff"
)

// maxRenames is the most added or deleted files among which edited ones are
// paired, as in git.
const maxRenames = 1000

// pairing joins deleted files to the added ones that they became.
type pairing struct {
	deleted, added []*repo.Entry // not yet paired
	from           map[*repo.Entry]*repo.Entry
	taken          map[*repo.Entry]bool
}

// Renames has the old path for each new one, as a question shows them.
func Renames(store repo.Reader, changes []Change) (map[string]string, error) {
	if !slices.ContainsFunc(changes, func(c Change) bool { return c.New == nil }) {
		return nil, nil
	}
	changes, err := withRenames(store, changes)
	from := map[string]string{}
	for _, c := range changes {
		if c.Moved() {
			from[c.Path] = c.Old.Path
		}
	}
	return from, err
}

// withRenames makes one change of each such pair.
func withRenames(store repo.Reader, changes []Change) ([]Change, error) {
	p := pairing{from: map[*repo.Entry]*repo.Entry{}, taken: map[*repo.Entry]bool{}}
	for _, c := range changes {
		if c.Kind() == Deleted && c.Old.Regular() && c.Old.Size > 0 {
			p.deleted = append(p.deleted, c.Old)
		} else if c.Kind() == Added && c.New.Regular() && c.New.Size > 0 {
			p.added = append(p.added, c.New)
		}
	}
	p.pairEqual(path.Base)
	p.pairEqual(func(string) string { return "" })
	if err := p.pairAlike(store); err != nil {
		return nil, err
	}
	changes = slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return p.taken[c.Old] })
	for i, c := range changes {
		if old := p.from[c.New]; old != nil {
			changes[i].Old = old
		}
	}
	return changes, nil
}

func (p *pairing) pair(old, new *repo.Entry) { p.from[new], p.taken[old] = old, true }

// pairEqual pairs files that have the same content, and of which name says the same.
func (p *pairing) pairEqual(name func(path string) string) {
	type key struct {
		id   repo.SHA
		name string
	}
	waiting := map[key][]*repo.Entry{}
	for _, old := range p.deleted {
		k := key{old.ID, name(old.Path)}
		waiting[k] = append(waiting[k], old)
	}
	for _, new := range p.added {
		if k := (key{new.ID, name(new.Path)}); len(waiting[k]) > 0 {
			p.pair(waiting[k][0], new)
			waiting[k] = waiting[k][1:]
		}
	}
	p.deleted = slices.DeleteFunc(p.deleted, func(e *repo.Entry) bool { return p.taken[e] })
	p.added = slices.DeleteFunc(p.added, func(e *repo.Entry) bool { return p.from[e] != nil })
}

// pairAlike pairs files that were also edited, the closest pairs first. Past a
// bound they stay deleted and added, which is true as well.
func (p *pairing) pairAlike(store repo.Reader) error {
	if min(len(p.deleted), len(p.added)) == 0 || max(len(p.deleted), len(p.added)) > maxRenames {
		return nil
	}
	var originals diff.Originals
	for _, old := range p.deleted {
		text, _, err := readText(store, old)
		if err != nil {
			return err
		}
		originals.Add(text)
	}
	type match struct {
		diff.Likeness
		new *repo.Entry
	}
	var matches []match
	budget := diff.Budget(maxDiffSteps)
	for _, new := range p.added {
		text, _, err := readText(store, new)
		if err != nil {
			return err
		}
		alike, _ := originals.Of(text, &budget)
		for _, l := range alike {
			matches = append(matches, match{l, new})
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return b.Permille - a.Permille })
	for _, m := range matches {
		if old := p.deleted[m.Text]; !p.taken[old] && p.from[m.new] == nil {
			p.pair(old, m.new)
		}
	}
	return nil
}
