package fake

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
)

// Files is the part of the host's disk that a sync may touch.
type Files struct {
	// At are the files, by absolute path. Setting one is an edit by hand.
	At map[string]File
	// Access is that of the files and directories that do not have root's usual one.
	Access map[string]syncplan.Access
	Saves  map[syncplan.SaveID]map[string]Copy
	// Records say what each apply replaced, and Memory what outlasts them.
	Records map[syncplan.SaveID]Record
	Memory  syncplan.Memory
	// Mounted are the files that a container holds, with what it sees.
	Mounted map[string]File
	// Theirs is a directory that another user can change.
	Theirs string

	dirs      map[string]bool // those that a sync made; they outlive their files
	originals map[string]Copy // by the path of the copy
	looked    time.Time
}

// Record is that of one apply.
type Record struct {
	Leaves  repo.SHA
	Entries map[string]syncplan.Copy
}

// Copy is a file of a set. The zero value stands for one that had been deleted.
type Copy struct {
	File
	syncplan.Access
}

func newFiles() Files {
	return Files{At: map[string]File{}, Access: map[string]syncplan.Access{}, Saves: map[syncplan.SaveID]map[string]Copy{},
		Records: map[syncplan.SaveID]Record{}, originals: map[string]Copy{}, dirs: map[string]bool{}}
}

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

// Get is what stands at a path, with its access.
func (f *Files) Get(at string) Copy {
	file, isFile := f.At[at]
	access, set := f.Access[at]
	switch {
	case !isFile:
		return Copy{}
	case file.Mode == repo.ModeSymlink:
		access.Perm = 0o777
	case !set:
		access.Perm = syncplan.Perm(file.Mode & 0o777)
	}
	return Copy{file, access}
}

func (c Copy) found() syncplan.Found {
	if c == (Copy{}) {
		return syncplan.Found{}
	}
	found := syncplan.Found{Presence: syncplan.Present, Mode: c.Mode, ID: c.ID(), Access: c.Access, Own: c.UID == 0 && c.GID == 0}
	if c.Mode != repo.ModeSymlink {
		found.Mode = map[bool]repo.FileMode{true: repo.ModeExec, false: repo.ModeFile}[c.Perm&0o100 != 0]
	}
	return found
}

func (f *Files) look(at syncplan.Spot) syncplan.Found {
	found := f.Get(at.Path).found()
	if found.Presence == syncplan.Absent && (f.dirs[at.Path] || len(f.In(at.Path)) > 0) {
		access, set := f.Access[at.Path]
		if !set {
			access.Perm = 0o755
		}
		found = syncplan.Found{Presence: syncplan.Directory, Access: access, Own: access.UID == 0 && access.GID == 0}
	}
	found.Theirs = f.theirs(at)
	return found
}

func (f *Files) theirs(at syncplan.Spot) bool {
	return f.Theirs != "" && at.Place.Owner.Name == "" && strings.HasPrefix(at.Path, f.Theirs+"/")
}

// obstacle finds another user's directory, or a file that the plan leaves in
// the way of one that it writes.
func (f *Files) obstacle(plan syncplan.Plan) error {
	if slices.ContainsFunc(slices.Concat(plan.Remove, plan.Put), func(s syncplan.Step) bool { return f.theirs(s.Spot) }) {
		return &syncplan.Obstacle{Cause: f.Theirs + " is another user's", Fix: "name the owner"}
	}
	for _, at := range slices.Sorted(maps.Keys(f.At)) {
		removed := slices.ContainsFunc(plan.Remove, func(s syncplan.Step) bool { return s.Path == at })
		for _, s := range plan.Put {
			if (strings.HasPrefix(at, s.Path+"/") || strings.HasPrefix(s.Path, at+"/")) && !removed {
				return &syncplan.Obstacle{Cause: at + " is in the way of " + s.Path, Fix: "move it away"}
			}
		}
	}
	return nil
}

func (f *Files) setAccess(at string, a syncplan.Access, usual syncplan.Perm) {
	a.UID, a.GID = max(a.UID, 0), max(a.GID, 0)
	f.Access[at] = a
	if a == (syncplan.Access{Perm: usual}) {
		delete(f.Access, at)
	}
}

func (f *Files) place(at string, c Copy) {
	maps.DeleteFunc(f.dirs, func(dir string, _ bool) bool { return strings.HasPrefix(dir+"/", at+"/") })
	for dir := path.Dir(at); dir != "/"; dir = path.Dir(dir) {
		f.dirs[dir] = true
	}
	f.At[at] = c.File
	f.setAccess(at, c.Access, syncplan.Perm(c.Mode&0o777))
}

func (f *Files) record(plan syncplan.Plan) {
	if plan.Records() {
		f.Records[plan.SaveAs] = Record{plan.Leaves, map[string]syncplan.Copy{}}
		f.Memory = f.Memory.With(plan.Remember)
	}
	for _, c := range plan.Record {
		f.enter(plan, c)
	}
	for _, s := range plan.Save {
		f.save(plan, s.Path)
	}
	for _, s := range plan.Own {
		f.keepOriginal(plan, s.Path)
	}
}

func (f *Files) enter(plan syncplan.Plan, c syncplan.Copy) {
	if r, ok := f.Records[plan.SaveAs]; ok && plan.Records() {
		r.Entries[c.Path] = c
	}
}

// save copies a file into the plan's set.
func (f *Files) save(plan syncplan.Plan, at string) {
	if f.Saves[plan.SaveAs] == nil {
		f.Saves[plan.SaveAs] = map[string]Copy{}
	}
	f.Saves[plan.SaveAs][at] = f.Get(at)
	f.enter(plan, inSet(plan.SaveAs, at, f.Get(at)))
}

func inSet(id syncplan.SaveID, at string, c Copy) syncplan.Copy {
	return syncplan.Copy{Path: at, At: syncplan.Spot{Path: at, Place: &syncplan.Place{To: id.Dir()}}, Found: c.found()}
}

func (f *Files) keepOriginal(plan syncplan.Plan, at string) {
	if !plan.Records() {
		return
	}
	c := inSet(plan.SaveAs, at, f.Get(at))
	c.At.Path, c.At.Place.To, c.Original = "originals/"+plan.SaveAs.String()+at, "originals", true
	f.originals[c.At.Path], f.Memory = f.Get(at), f.Memory.With([]syncplan.Copy{c})
	f.enter(plan, c)
}

func (f *Files) copyAt(at syncplan.Spot) (Copy, bool) {
	if c, ok := f.originals[at.Path]; ok {
		return c, true
	}
	for id, set := range f.Saves {
		if id.Dir() == at.Place.To {
			c, ok := set[at.Path]
			return c, ok
		}
	}
	return Copy{}, false
}

type files struct {
	p    *Process
	disk *Files
}

func (f files) Inspect(queries []syncplan.Query) ([]syncplan.Found, error) {
	return read(f.p, "Files.Inspect", func() (found []syncplan.Found, _ error) {
		for _, q := range queries {
			found = append(found, f.disk.look(q.Spot))
		}
		return found, nil
	})
}

func (f files) Read(at syncplan.Spot, limit int64) ([]byte, error) {
	return read(f.p, "Files.Read", func() ([]byte, error) {
		file, ok := f.disk.At[at.Path]
		if !ok {
			return nil, fmt.Errorf("there is no %s", at.Path)
		}
		return []byte(file.Data[:min(int64(len(file.Data)), limit)]), nil
	})
}

func (f files) Try(plan syncplan.Plan) error {
	return f.p.Do("Files.Try", false, func() error { return f.disk.obstacle(plan) })
}

func (f files) Prepare(plan syncplan.Plan) error {
	return f.p.Do("Files.Prepare", true, func() error {
		if err := f.disk.obstacle(plan); err != nil {
			return err
		}
		for _, s := range plan.Put {
			if _, err := f.content(s); err != nil {
				return err
			}
		}
		for _, s := range slices.Concat(plan.Save, plan.Own) {
			if s.Was.Presence == syncplan.Present && f.disk.Get(s.Path) == (Copy{}) {
				return fmt.Errorf("there is no %s to copy", s.Path)
			}
		}
		f.disk.record(plan)
		return nil
	})
}

// content is what a step writes.
func (f files) content(s syncplan.Step) (Copy, error) {
	if s.Copy == nil {
		data, err := f.p.host.Repo.text(s.Entry)
		return Copy{File{s.Entry.Mode, data}, s.Anew(f.disk.Get(s.Path).found())}, err
	}
	c, ok := f.disk.copyAt(s.Copy.At)
	if !ok {
		return c, fmt.Errorf("there is no copy of %s", s.Path)
	}
	return Copy{c.File, s.Access}, nil
}

// Sync makes one call for each file, so that it can be cut off between them.
func (f files) Sync(plan syncplan.Plan) (late []string, err error) {
	disk := f.disk
	err = f.p.Do("Files.Sync", true, func() error { disk.looked = time.Time{}; return disk.obstacle(plan) })
	each := func(steps []syncplan.Step, effect func(syncplan.Step) error) {
		for i := 0; err == nil && i < len(steps); i++ {
			err = f.p.Do("Files.Sync", true, func() error { return effect(steps[i]) })
		}
	}
	lastLook := func(s syncplan.Step) {
		if now := disk.Get(s.Path).found(); now.Presence == syncplan.Present && !now.Same(s.Was) {
			disk.save(plan, s.Path)
			if s.Was.Presence != syncplan.Present || slices.ContainsFunc(plan.Own, func(own syncplan.Step) bool { return own.Path == s.Path }) {
				disk.keepOriginal(plan, s.Path)
			}
			late = append(late, s.Path)
		}
	}
	each(plan.Remove, func(s syncplan.Step) error {
		lastLook(s)
		delete(disk.At, s.Path)
		delete(disk.Access, s.Path)
		return nil
	})
	for _, s := range plan.Unmake {
		if err == nil && len(disk.In(s.Path)) == 0 {
			delete(disk.dirs, s.Path)
			delete(disk.Access, s.Path)
		}
	}
	for _, s := range plan.Dirs {
		if err == nil {
			disk.dirs[s.Path] = true
			disk.setAccess(s.Path, s.Access, 0o755)
		}
	}
	each(plan.Put, func(s syncplan.Step) error {
		c, err := f.content(s)
		if err == nil {
			lastLook(s)
			disk.place(s.Path, c)
		}
		return err
	})
	return late, err
}

func byPath(entries map[string]syncplan.Copy) []syncplan.Copy {
	return slices.SortedFunc(maps.Values(entries), func(a, b syncplan.Copy) int { return strings.Compare(a.Path, b.Path) })
}

func (f files) Saved(id syncplan.SaveID, _ string) ([]syncplan.Copy, error) {
	return read(f.p, "Files.Saved", func() ([]syncplan.Copy, error) {
		if r, ok := f.disk.Records[id]; ok {
			return byPath(r.Entries), nil
		}
		set, ok := f.disk.Saves[id]
		if !ok {
			return nil, fmt.Errorf("the record %s is gone", id)
		}
		entries := map[string]syncplan.Copy{}
		for at, c := range set {
			entries[at] = inSet(id, at, c)
		}
		return byPath(entries), nil
	})
}

func (f files) Since(left repo.SHA) ([]syncplan.Copy, error) {
	return read(f.p, "Files.Since", func() ([]syncplan.Copy, error) {
		entries := map[string]syncplan.Copy{}
		for _, id := range slices.Backward(slices.Sorted(maps.Keys(f.disk.Records))) {
			if maps.Copy(entries, f.disk.Records[id].Entries); f.disk.Records[id].Leaves == left {
				break
			}
		}
		return byPath(entries), nil
	})
}

func (f files) Remembered() (syncplan.Memory, error) {
	return value(f.p, "Files.Remembered", &f.disk.Memory)
}

func (f files) Stale(paths []string) ([]syncplan.Mount, error) {
	return read(f.p, "Files.Stale", func() (stale []syncplan.Mount, _ error) {
		for _, at := range paths {
			if seen, ok := f.disk.Mounted[at]; ok && seen.Data != f.disk.At[at].Data {
				stale = append(stale, syncplan.Mount{Path: at, Shows: seen.ID(), PID: 4242, Program: "app"})
			}
		}
		return stale, nil
	})
}

// Prune keeps every record, as the real one does for a hundred applies.
func (f files) Prune(keep []syncplan.SaveID) error {
	return f.p.write("Files.Prune", func() {
		needed := map[string]bool{}
		for _, id := range keep {
			needed[id.Dir()] = true
			for _, c := range f.disk.Records[id].Entries {
				if c.At.Place != nil {
					needed[c.At.Place.To] = true
				}
			}
		}
		spare := slices.DeleteFunc(slices.Sorted(maps.Keys(f.disk.Saves)), func(id syncplan.SaveID) bool { return needed[id.Dir()] })
		for _, id := range spare[:max(0, len(spare)-syncplan.KeptSets)] {
			delete(f.disk.Saves, id)
		}
	})
}

func (f files) Looked() (time.Time, error) { return value(f.p, "Files.Looked", &f.disk.looked) }

func (f files) SetLooked(now time.Time) error {
	return f.p.write("Files.SetLooked", func() { f.disk.looked = now })
}
