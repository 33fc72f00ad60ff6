package fake

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"pullgate/internal/repo"
	"pullgate/internal/syncplan"
)

// Files is the part of the host's disk that a sync may touch.
type Files struct {
	// At are the files, by absolute path. Setting one is an edit by hand.
	At    map[string]File
	Saves map[syncplan.SaveID]Tree
	// Unreadable hides everything from Inspect, as the run unit's sandbox may.
	Unreadable bool
	// Theirs is a directory that another user can change.
	Theirs string

	dirs map[string]bool // those that a sync made; they outlive their files
}

// KeptSaves is how many sets of copies Prune leaves, beside those it must keep.
const KeptSaves = 20

// In lists the files below dir, by their path there.
func (f *Files) In(dir string) Tree {
	files := Tree{}
	for at, file := range f.At {
		if rest, ok := strings.CutPrefix(at, dir+"/"); ok {
			files[rest] = file
		}
	}
	return files
}

func (f *Files) look(at string) syncplan.Found {
	file, ok := f.At[at]
	switch {
	case f.Unreadable:
		return syncplan.Found{Presence: syncplan.Unchecked}
	case ok:
		return syncplan.Found{Presence: syncplan.Present, Mode: file.Mode, ID: file.ID()}
	case f.dirs[at] || len(f.In(at)) > 0:
		return syncplan.Found{Presence: syncplan.Directory}
	}
	return syncplan.Found{}
}

func (f *Files) theirs(at string) bool { return f.Theirs != "" && strings.HasPrefix(at, f.Theirs+"/") }

// obstacle finds a file that the plan leaves in the way of one that it writes.
func (f *Files) obstacle(plan syncplan.Plan) error {
	targets := slices.Clone(plan.Restore)
	for _, e := range plan.Write {
		targets = append(targets, e.Path)
	}
	if slices.ContainsFunc(slices.Concat(targets, plan.Remove), func(at string) bool { return f.theirs(plan.Dir + "/" + at) }) {
		return fmt.Errorf("%s is another user's", f.Theirs)
	}
	for _, at := range slices.Sorted(maps.Keys(f.In(plan.Dir))) {
		for _, target := range targets {
			if (strings.HasPrefix(at, target+"/") || strings.HasPrefix(target, at+"/")) && !slices.Contains(plan.Remove, at) {
				return fmt.Errorf("%s/%s is in the way of %s", plan.Dir, at, target)
			}
		}
	}
	return nil
}

func (f *Files) place(at string, file File) {
	maps.DeleteFunc(f.dirs, func(dir string, _ bool) bool { return strings.HasPrefix(dir+"/", at+"/") })
	for dir := path.Dir(at); dir != "/"; dir = path.Dir(dir) {
		f.dirs[dir] = true
	}
	f.At[at] = file
}

type files struct {
	p    *Process
	disk *Files
}

func (f files) Inspect(dir string, paths []string) ([]syncplan.Found, error) {
	return read(f.p, "Files.Inspect", func() (found []syncplan.Found, _ error) {
		for _, at := range paths {
			one := f.disk.look(dir + "/" + at)
			one.Theirs = f.disk.theirs(dir + "/" + at)
			found = append(found, one)
		}
		return found, nil
	})
}

func (f files) Prepare(plan syncplan.Plan) error {
	return f.p.Do("Files.Prepare", true, func() error {
		if err := f.disk.obstacle(plan); err != nil || len(plan.Save) == 0 {
			return err
		}
		set := Tree{}
		maps.Copy(set, f.disk.Saves[plan.SaveAs])
		for _, at := range plan.Carry {
			set[at] = f.disk.Saves[plan.CarryFrom][at]
		}
		for _, at := range plan.Save {
			file, ok := f.disk.At[plan.Dir+"/"+at]
			if !ok {
				return fmt.Errorf("there is no %s to copy", at)
			}
			set[at] = file
		}
		f.disk.Saves[plan.SaveAs] = set
		return nil
	})
}

// Sync makes one call for each file, so that it can be cut off between them.
func (f files) Sync(plan syncplan.Plan) error {
	err := f.p.Do("Files.Sync", true, func() error { return f.disk.obstacle(plan) })
	step := func(effect func() error) {
		if err == nil {
			err = f.p.Do("Files.Sync", true, effect)
		}
	}
	for _, at := range plan.Remove {
		step(func() error { delete(f.disk.At, plan.Dir+"/"+at); return nil })
	}
	for _, e := range plan.Write {
		step(func() error {
			data, err := object(f.p.host.Repo, f.p.host.Repo.blobs, e.ID)
			if err == nil {
				f.disk.place(plan.Dir+"/"+e.Path, File{e.Mode, data})
			}
			return err
		})
	}
	for _, at := range plan.Restore {
		step(func() error {
			file, ok := f.disk.Saves[plan.RestoreFrom][at]
			if !ok {
				return fmt.Errorf("there is no copy of %s", at)
			}
			f.disk.place(plan.Dir+"/"+at, file)
			return nil
		})
	}
	return err
}

func (f files) Saved(id syncplan.SaveID) ([]repo.Entry, error) {
	return read(f.p, "Files.Saved", func() (entries []repo.Entry, _ error) {
		set, ok := f.disk.Saves[id]
		if !ok {
			return nil, fmt.Errorf("the set %s is gone", id)
		}
		for _, at := range slices.Sorted(maps.Keys(set)) {
			entries = append(entries, repo.Entry{Path: at, Mode: set[at].Mode, ID: set[at].ID()})
		}
		return entries, nil
	})
}

func (f files) Prune(keep []syncplan.SaveID) error {
	return f.p.write("Files.Prune", func() {
		spare := slices.DeleteFunc(slices.Sorted(maps.Keys(f.disk.Saves)), func(id syncplan.SaveID) bool { return slices.Contains(keep, id) })
		for _, id := range spare[:max(0, len(spare)-KeptSaves)] {
			delete(f.disk.Saves, id)
		}
	})
}
