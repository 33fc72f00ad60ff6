package filesync

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

func (f Files) saves() string { return filepath.Join(f.State, syncplan.SavesDir) }

// set is a plain directory with the copies at their own paths, for the owner to
// read or copy back. An empty directory in it stands for a file that was deleted.
// One that a crash leaves half made is named by no state, and gets pruned.
type set struct {
	place   syncplan.Place
	cursors cursors
	carry   []syncplan.Copy
	begun   bool
}

func (f Files) newSet(plan syncplan.Plan, cs cursors) *set {
	return &set{place: syncplan.Place{To: filepath.Join(f.saves(), plan.SaveAs.Dir())}, cursors: cs, carry: plan.Carry}
}

// save copies files of the host into the set, and they are on disk on return.
func (s *set) save(steps []syncplan.Step) error {
	if len(steps) == 0 {
		return nil
	}
	var copies []syncplan.Copy
	if !s.begun {
		copies, s.begun = slices.Clone(s.carry), true
	}
	for _, step := range steps {
		copies = append(copies, syncplan.Copy{Path: step.Path, At: step.Spot, Found: step.Was})
	}
	if err := safefs.EnsureDir(filepath.Dir(s.place.To), 0o700); err != nil {
		return err
	}
	return walk(func(own cursors) error {
		to, err := own.of(&s.place)
		for i := 0; err == nil && i < len(copies); i++ {
			err = s.add(to, copies[i])
		}
		return err
	})
}

// add copies a file or a link with its mode and owner.
func (s *set) add(to *cursor, c syncplan.Copy) error {
	if c.Presence != syncplan.Present {
		_, _, err := to.reach(s.place.To+c.Path+"/"+tempPrefix, tempPrefix)
		if errors.Is(err, unix.ENOTDIR) { // the copy of the file that stood in its way says so
			return nil
		}
		return err
	}
	file, err := s.cursors.read(c.At)
	if err != nil {
		return err
	}
	defer file.close()
	d, name, err := to.reach(s.place.To+c.Path, tempPrefix)
	if err != nil {
		return err
	}
	if st, _ := d.stat(name); presence(st) == syncplan.Directory {
		if err := to.removeHollow(d, name, tempPrefix); err != nil {
			return err
		}
	}
	return d.put(tempPrefix, name, file, func() (syncplan.Access, error) { return describe(file.stat).Access, nil })
}

// Saved lists the copies in a set. One that this process may not read has no
// ID, and so equals no file.
func (f Files) Saved(id syncplan.SaveID, top string) (copies []syncplan.Copy, err error) {
	set := &syncplan.Place{To: filepath.Join(f.saves(), id.String())}
	if _, err := os.Lstat(set.To); errors.Is(err, fs.ErrNotExist) {
		set.To, top = filepath.Join(f.saves(), id.Dir()), ""
	}
	if err := safefs.CheckDir(set.To); errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New(set.To, "is gone, and held the files edited on the host that a rollback puts back",
			"restore it from a backup, or go on without them: mkdir -p -m 700 "+safefs.Quote(set.To))
	}
	var queries []syncplan.Query
	err = filepath.WalkDir(set.To, func(at string, d fs.DirEntry, err error) error {
		if err != nil || at == set.To || d.Name() == tempPrefix {
			return err
		}
		if last := len(queries) - 1; last >= 0 && below(at, queries[last].Path) { // a directory that is not empty
			queries = queries[:last]
		}
		queries = append(queries, syncplan.Query{Spot: syncplan.Spot{Path: at, Place: set}})
		return nil
	})
	found := make([]syncplan.Found, len(queries))
	if err == nil {
		err = new(inspector).inspectAll(queries, found)
	}
	for i, q := range queries {
		if found[i].Presence == syncplan.Directory {
			found[i] = syncplan.Found{Presence: syncplan.Absent}
		} else {
			found[i].Presence = syncplan.Present
		}
		copies = append(copies, syncplan.Copy{Path: top + q.Path[len(set.To):], At: q.Spot, Found: found[i]})
	}
	slices.SortFunc(copies, func(a, b syncplan.Copy) int { return strings.Compare(a.Path, b.Path) })
	return copies, err
}

// Prune removes all but the newest sets and those in keep.
func (f Files) Prune(keep []syncplan.SaveID) error {
	if err := safefs.CheckDir(f.saves()); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	entries, err := os.ReadDir(f.saves())
	var spare []string // oldest first
	for _, e := range entries {
		number, _, _ := strings.Cut(e.Name(), ".")
		n, _ := strconv.ParseUint(number, 10, 64)
		if id := syncplan.SaveID(n); (e.Name() == id.Dir() || e.Name() == id.String()) && !slices.Contains(keep, id) {
			spare = append(spare, e.Name())
		}
	}
	for _, name := range spare[:max(0, len(spare)-syncplan.KeptSets)] {
		err = errors.Join(err, os.RemoveAll(filepath.Join(f.saves(), name)))
	}
	return err
}
