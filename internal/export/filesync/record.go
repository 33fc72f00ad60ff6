package filesync

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// In the state directory.
const (
	recordsDir = "records"
	memoryFile = "synced.memory"
)

// keptRecords reach back past every commit that a rollback can return to, unless
// nearly all applies since have failed.
const keptRecords = 100

func (f Files) recordPath(id syncplan.SaveID) string {
	return filepath.Join(f.State, recordsDir, id.String())
}

// record makes the copies first, so that a record names none that is not on disk.
// emptied are the directories that the plan removes.
func (f Files) record(plan syncplan.Plan, emptied []syncplan.Copy) error {
	entries, err := f.keep(plan, plan.Save, plan.Own, slices.Concat(plan.Remember, emptied))
	if err != nil || !plan.Records() {
		return err
	}
	all := map[string]syncplan.Copy{}
	for _, c := range slices.Concat(plan.Record, entries) {
		all[c.Path] = c
	}
	for _, c := range emptied { // each after its parent; a failed apply may have made it
		if _, known := all[c.Path]; !known && all[path.Dir(c.Path)].Presence == syncplan.Directory {
			all[c.Path] = c
		}
	}
	if err := safefs.EnsureDir(filepath.Join(f.State, recordsDir), 0o700); err != nil {
		return err
	}
	return f.writeList(f.recordPath(plan.SaveAs), plan.Leaves, slices.SortedFunc(maps.Values(all), byPath))
}

// recordLate adds a file that changed during the sync from what it was.
func (f Files) recordLate(plan syncplan.Plan, step syncplan.Step, was syncplan.Found) error {
	var own []syncplan.Step
	var leaving []syncplan.Copy
	if was.Presence != syncplan.Present ||
		slices.ContainsFunc(plan.Own, func(s syncplan.Step) bool { return s.Path == step.Path }) {
		own = append(own, step)
	}
	if step.Entry == nil || !step.Entry.Regular() {
		leaving = append(leaving, syncplan.Copy{Path: step.Path, Found: step.Was})
	}
	entries, err := f.keep(plan, []syncplan.Step{step}, own, leaving)
	if err != nil || !plan.Records() {
		return err
	}
	return f.extendList(f.recordPath(plan.SaveAs), entries)
}

// keep copies edits and originals, and returns their entries. The memory gets the
// originals, and what is leaving.
func (f Files) keep(plan syncplan.Plan, edits, own []syncplan.Step, leaving []syncplan.Copy) ([]syncplan.Copy, error) {
	if plan.SaveAs == 0 {
		return nil, nil
	}
	entries, err := f.copyTo(path.Join(syncplan.SavesDir, plan.SaveAs.Dir()), edits)
	if err != nil || plan.Undo || len(own)+len(leaving) == 0 {
		return entries, err
	}
	memory, err := f.Remembered()
	if err != nil {
		return nil, err
	}
	kept := map[string]syncplan.Copy{}
	for _, c := range memory {
		if c.Original {
			kept[c.Path] = c
		}
	}
	// Each try of a takeover would keep another.
	own = slices.DeleteFunc(slices.Clone(own), func(step syncplan.Step) bool {
		c := kept[step.Path]
		if !c.Same(step.Was) || !exists(c.At) {
			return false
		}
		entries = append(entries, c)
		return true
	})
	originals, err := f.copyTo(path.Join(originalsDir, plan.SaveAs.String()), own)
	if err != nil {
		return nil, err
	}
	for i := range originals {
		originals[i].Original = true
	}
	memory = memory.With(slices.Concat(leaving, originals))
	return append(entries, originals...), f.writeList(filepath.Join(f.State, memoryFile), repo.SHA{}, memory)
}

func exists(at syncplan.Spot) bool {
	_, err := os.Lstat(at.Path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Remembered reads the memory.
func (f Files) Remembered() (syncplan.Memory, error) {
	_, memory, err := f.readList(filepath.Join(f.State, memoryFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return memory, err
}

// Saved lists a record.
func (f Files) Saved(id syncplan.SaveID, top string) ([]syncplan.Copy, error) {
	_, entries, err := f.readList(f.recordPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		return f.savedAlone(id, top)
	}
	all := map[string]syncplan.Copy{}
	for _, c := range entries {
		all[c.Path] = c
	}
	return slices.SortedFunc(maps.Values(all), byPath), err
}

// Since has, for each path, its first entry in the records from the last one that
// left the commit. Without that one, all records are later.
func (f Files) Since(left repo.SHA) ([]syncplan.Copy, error) {
	ids, err := f.numbered(recordsDir)
	if err != nil {
		return nil, err
	}
	all := map[string]syncplan.Copy{}
	for _, id := range slices.Backward(ids) {
		leaves, entries, err := f.readList(f.recordPath(id.SaveID))
		if err != nil {
			return nil, err
		}
		for _, c := range entries {
			c.Original = c.Original && exists(c.At) // the owner may clear them out
			all[c.Path] = c
		}
		if leaves == left {
			break
		}
	}
	return slices.SortedFunc(maps.Values(all), byPath), nil
}

// stored is a record or a set.
type stored struct {
	syncplan.SaveID
	path string
}

// numbered lists the records or the sets, oldest first.
func (f Files) numbered(dir string) (all []stored, err error) {
	dir = filepath.Join(f.State, dir)
	if err := safefs.CheckDir(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		number, _, _ := strings.Cut(e.Name(), ".")
		n, _ := strconv.ParseUint(number, 10, 64)
		if id := syncplan.SaveID(n); e.Name() == id.Dir() || e.Name() == id.String() {
			all = append(all, stored{id, filepath.Join(dir, e.Name())})
		}
	}
	return all, err
}

// Prune removes all but the newest records and sets, those in keep, and the sets
// that hold the copies of those.
func (f Files) Prune(keep []syncplan.SaveID) error {
	needed := map[string]bool{}
	for _, id := range keep {
		_, entries, err := f.readList(f.recordPath(id))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, c := range entries {
			if c.At.Place != nil {
				needed[c.At.Place.To] = true
			}
		}
	}
	prune := func(dir string, newest int) error {
		spare, err := f.numbered(dir)
		spare = slices.DeleteFunc(spare, func(s stored) bool {
			return needed[s.path] || slices.Contains(keep, s.SaveID)
		})
		for _, s := range spare[:max(0, len(spare)-newest)] {
			err = errors.Join(err, os.RemoveAll(s.path))
		}
		return err
	}
	// What a kill left of a record. The directory is not there before the first.
	_ = safefs.InDir(filepath.Join(f.State, recordsDir), func(d *safefs.Dir) error { return d.Sweep(time.Now()) })
	return errors.Join(prune(syncplan.SavesDir, syncplan.KeptSets), prune(recordsDir, keptRecords))
}
