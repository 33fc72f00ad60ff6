package filesync

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
	"pullgate/internal/syncplan"
)

// maxSets is how many sets of copies stay, beside those that a rollback needs.
const maxSets = 20

// set is a plain directory with the copies at their own paths, for the owner to
// read or copy back.
func (f Files) set(id syncplan.SaveID) string { return filepath.Join(f.Saves, id.String()) }

// Saved lists the copies in a set. One that this process may not read, as in
// the run unit, has no ID and so equals no file.
func (f Files) Saved(id syncplan.SaveID) ([]repo.Entry, error) {
	set := f.set(id)
	if err := safefs.CheckDir(set); errors.Is(err, fs.ErrNotExist) {
		return nil, &problem.Problem{Place: set, Cause: "is gone, and held the files edited on the host that a rollback puts back",
			Fix: "restore it from a backup, or go on without them: mkdir -p -m 700 " + safefs.Quote(set)}
	}
	var entries []repo.Entry
	buf := make([]byte, 64<<10)
	err := within(set, look, func(c *cursor) error {
		return filepath.WalkDir(set, func(at string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() || d.Name() == tempName {
				return err
			}
			path := at[len(set)+1:]
			found, err := c.inspect(path, buf)
			if errors.Is(err, fs.ErrPermission) {
				err = nil
			}
			entries = append(entries, repo.Entry{Path: path, Mode: found.Mode, ID: found.ID})
			return err
		})
	})
	slices.SortFunc(entries, func(a, b repo.Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries, err
}

// Prune removes all but the newest sets and those in keep.
func (f Files) Prune(keep []syncplan.SaveID) error {
	if err := safefs.CheckDir(f.Saves); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	entries, err := os.ReadDir(f.Saves)
	var spare []syncplan.SaveID // oldest first
	for _, e := range entries {
		n, _ := strconv.ParseUint(e.Name(), 10, 64)
		if id := syncplan.SaveID(n); id.String() == e.Name() && !slices.Contains(keep, id) {
			spare = append(spare, id)
		}
	}
	for _, id := range spare[:max(0, len(spare)-maxSets)] {
		err = errors.Join(err, os.RemoveAll(f.set(id)))
	}
	return err
}
