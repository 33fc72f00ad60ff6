package filesync

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/export"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/plain"
)

// role is what the process that tries a plan will do next.
type role int

const (
	asking role = iota // perhaps in a sandbox, where it may write nothing
	writing
)

// Try finds, before the question, what would stop the plan.
func (f Files) Try(plan syncplan.Plan) error { return f.try(plan, asking) }

// trial goes through a plan without writing.
type trial struct {
	role    role
	temp    string
	removed map[string]bool
	checked map[string]bool  // the directories that can be written
	growth  map[uint64]int64 // in bytes, by device
}

// try finds what would stop a plan half way, while nothing has changed yet.
func (f Files) try(plan syncplan.Plan, r role) error {
	if err := f.checkPaths(plan); err != nil {
		return err
	}
	t := trial{r, f.temp(), map[string]bool{}, map[string]bool{}, map[uint64]int64{}}
	return walk(func(cs cursors) error {
		for _, at := range plan.Unchecked {
			if err := t.unchecked(cs, at); err != nil {
				return err
			}
		}
		if err := cs.each(plan.Remove, t.remove); err != nil {
			return err
		}
		if err := cs.each(plan.Dirs, t.makeDir); err != nil {
			return err
		}
		return cs.each(plan.Put, t.put)
	})
}

// checkPaths is the last look at the paths before they reach the kernel.
func (f Files) checkPaths(plan syncplan.Plan) error {
	for _, step := range slices.Concat(plan.Remove, plan.Dirs, plan.Put) {
		rest := strings.TrimPrefix(step.Path, step.Place.To+"/")
		if err := export.CheckPath(rest); err != nil && step.Path != step.Place.To {
			return err
		}
		if slices.ContainsFunc(strings.Split(rest, "/"), func(name string) bool { return name == tempPrefix || name == f.temp() }) {
			return obstacle(step.Path, "has the name that pullgate keeps for a file being written", "rename it in the repo")
		}
	}
	return nil
}

// unchecked lets pass, before the question, what apply may yet be able to read.
func (t trial) unchecked(cs cursors, at syncplan.Spot) error {
	c, err := cs.of(at.Place)
	if err != nil {
		return err
	}
	if d, _, _ := c.seek(at.Path); d.user != nil {
		return obstacle(at.Path, "cannot be read by "+d.user.Name+", as whom pullgate works in that directory", "give it to that user, or move it away")
	} else if t.role == writing {
		return obstacle(at.Path, "cannot be read", "let the apply unit read it")
	}
	return nil
}

func (t trial) remove(c *cursor, step syncplan.Step) error {
	d, name, err := c.seek(step.Path)
	if missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	t.removed[step.Path] = true
	if err := errors.Join(d.writable(), t.mayWrite(d), d.pinned(name)); err != nil {
		return err
	}
	return t.grow(d, name, 0)
}

// reach is cursor.reach. It returns no name if directories would be made.
func (t trial) reach(c *cursor, path string) (d *dir, name string, err error) {
	d, name, err = c.seek(path)
	switch {
	case errors.Is(err, unix.ENOTDIR) && !t.removed[d.join(name)]:
		return nil, "", d.inTheWay(name, "directory")
	case missing(err) && d.sticky:
		return d, "", t.mayWrite(d)
	case missing(err):
		name = ""
	case err != nil:
		return nil, "", err
	}
	if err := d.writable(); err != nil {
		return nil, "", err
	}
	return d, name, t.mayWrite(d)
}

func (t trial) makeDir(c *cursor, step syncplan.Step) error {
	_, _, err := t.reach(c, step.Path+"/"+tempPrefix)
	return err
}

func (t trial) put(c *cursor, step syncplan.Step) error {
	d, name, err := t.reach(c, step.Path)
	if err == nil && name != "" {
		if st, _ := d.stat(name); presence(st) != syncplan.Present {
			err = t.hollow(c, d, name)
		}
		err = errors.Join(err, d.pinned(name))
	}
	switch {
	case err != nil:
		return err
	case step.Copy == nil:
		return t.grow(d, name, step.Entry.Size)
	}
	return walk(func(cs cursors) error {
		file, err := cs.read(step.Copy.At)
		if err != nil {
			return obstacle(step.Path, "has a saved copy that cannot be read", "look at "+plain.Clean(step.Copy.At.Path))
		}
		file.close()
		return t.grow(d, name, file.stat.Size)
	})
}

// hollow fails unless, after the removals, at most empty directories stand at name.
func (t trial) hollow(c *cursor, d *dir, name string) error {
	sub, err := d.sub(name, c.place, c.owner)
	switch {
	case errors.Is(err, unix.ENOENT) || t.removed[d.join(name)] && missing(err):
		return nil
	case errors.Is(err, unix.ENOTDIR):
		return d.inTheWay(name, "file")
	case err != nil:
		return err
	}
	names, err := sub.names()
	if err == nil {
		err = sub.writable()
	}
	for _, below := range names {
		if err == nil && below != t.temp && below != tempPrefix {
			err = t.hollow(c, sub, below)
		}
	}
	return errors.Join(err, sub.close())
}

// mayWrite asks the kernel whether the directory takes a new file.
func (t trial) mayWrite(d *dir) error {
	if t.checked[d.path] {
		return nil
	}
	err := d.user.as(func() error { return unix.Faccessat2(d.fd, ".", unix.W_OK|unix.X_OK, unix.AT_EACCESS) })
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) { // before Linux 5.8 it can be asked only about root
		err = unix.Faccessat(d.fd, ".", unix.W_OK, 0)
	}
	switch {
	case err == nil, t.role == asking && errors.Is(err, unix.EROFS) && !readOnlyOnHost(d):
		t.checked[d.path] = true
		return nil
	case d.user != nil:
		return obstacle(d.join(""), fmt.Sprintf("cannot be written by %s, as whom pullgate works there: %v", d.user.Name, err), "give it to that user")
	}
	return obstacle(d.join(""), "cannot be written: "+err.Error(), "make it writable for the apply unit, or choose another directory")
}

// grow counts a file of that size in the place of name, and fails if the disk
// would be full while both are there.
func (t trial) grow(d *dir, name string, size int64) error {
	var dir unix.Stat_t
	var disk unix.Statfs_t
	if err := d.do("stat", "", func() error { return errors.Join(unix.Fstat(d.fd, &dir), unix.Fstatfs(d.fd, &disk)) }); err != nil {
		return err
	}
	device, free := uint64(dir.Dev), int64(disk.Bfree)*int64(disk.Bsize) //nolint:unconvert // the types differ by CPU
	t.growth[device] += size
	if disk.Blocks > 0 && t.growth[device] > free {
		return obstacle(d.join(""), fmt.Sprintf("has %d bytes free, and the commit needs at least %d", free, t.growth[device]), "make room on that disk")
	}
	old, _ := d.stat(name) // nothing, if it is not there
	t.growth[device] -= old.Size
	return nil
}
