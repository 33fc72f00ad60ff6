package filesync

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/export"
	"pullgate/internal/export/syncplan"
)

// role is what the process that tries a plan will do next.
type role int

const (
	asking role = iota // perhaps in a sandbox, where it may write nothing
	writing
)

// Try finds, before the question, what would stop the plan.
func (f Files) Try(plan syncplan.Plan) error {
	_, err := f.try(plan, asking)
	return err
}

// trial goes through a plan without writing.
type trial struct {
	role    role
	temps   temps
	room    *room
	removed map[string]bool
	checked map[string]bool // the directories that can be written
	emptied []syncplan.Copy // the directories that files take the place of
}

// try finds what would stop a plan half way, while nothing has changed yet.
func (f Files) try(plan syncplan.Plan, r role) (emptied []syncplan.Copy, _ error) {
	if err := errors.Join(f.checkPaths(plan), f.checkWays(plan)); err != nil {
		return nil, err
	}
	t := &trial{role: r, temps: f.temps(), room: newRoom(), removed: map[string]bool{}, checked: map[string]bool{}}
	err := walk(func(cs *cursors) (err error) {
		for _, at := range plan.Unchecked {
			if err := t.unchecked(cs, at); err != nil {
				return err
			}
		}
		try := func(steps []syncplan.Step, work func(*cursor, syncplan.Step) error) {
			if err == nil {
				err = cs.each(steps, work)
			}
		}
		try(plan.Remove, t.remove)
		try(plan.Unmake, t.room.makeDir(-1))
		try(plan.Dirs, t.makeDir)
		try(plan.Put, t.put)
		if err == nil && plan.Records() {
			err = t.room.keepIn(f.State, cs, slices.Concat(plan.Save, plan.Own))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return t.emptied, t.room.check(!plan.Undo)
}

// checkPaths is the last look at the paths before they reach the kernel.
func (f Files) checkPaths(plan syncplan.Plan) error {
	for _, step := range slices.Concat(plan.Remove, plan.Unmake, plan.Dirs, plan.Put) {
		rest := strings.TrimPrefix(step.Path, step.Place.To+"/")
		if err := export.CheckPath(rest); err != nil && step.Path != step.Place.To {
			return err
		}
		if slices.ContainsFunc(strings.Split(rest, "/"), f.temps().has) {
			return obstacle(step.Path, "has the name that pullgate keeps for a file being written",
				"rename it in the repo")
		}
	}
	return nil
}

// unchecked lets pass, before the question, what apply may yet be able to read.
func (t *trial) unchecked(cs *cursors, at syncplan.Spot) error {
	c, err := cs.of(at.Place)
	if err != nil {
		return err
	}
	if d, _, _ := c.seek(at.Path); d.user != nil {
		return obstacle(at.Path, "cannot be read by "+d.user.Name+", as whom pullgate works in that directory",
			"give it to that user, or move it away")
	} else if t.role == writing {
		return obstacle(at.Path, "cannot be read", "let the apply unit read it")
	}
	return nil
}

func (t *trial) remove(c *cursor, step syncplan.Step) error {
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
	return t.room.put(c, step)
}

// reach is cursor.reach. It returns no name if directories would be made.
func (t *trial) reach(c *cursor, path string) (d *dir, name string, err error) {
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

func (t *trial) makeDir(c *cursor, step syncplan.Step) error {
	if _, _, err := t.reach(c, step.Path+"/"+tempPrefix); err != nil {
		return err
	}
	return t.room.makeDir(1)(c, step)
}

func (t *trial) put(c *cursor, step syncplan.Step) error {
	d, name, err := t.reach(c, step.Path)
	if err == nil && name != "" {
		if st, _ := d.stat(name); presence(st) == syncplan.Present {
			err = d.pinned(name)
		} else if presence(st) != syncplan.Absent {
			err = t.hollow(c, d, name)
		}
	}
	if err != nil {
		return err
	}
	return t.room.put(c, step)
}

// hollow fails unless, after the removals, at most empty directories stand at name.
func (t *trial) hollow(c *cursor, d *dir, name string) error {
	sub, err := d.sub(name, c.place, c.owner)
	switch {
	case errors.Is(err, unix.ENOENT) || t.removed[d.join(name)] && missing(err):
		return nil
	case errors.Is(err, unix.ENOTDIR):
		return d.inTheWay(name, "file")
	case err != nil:
		return err
	}
	names, unlisted := sub.names(nil)
	own, unread := sub.examine(".")
	err = errors.Join(unlisted, unread, sub.writable(), d.pinned(name))
	t.emptied = append(t.emptied, syncplan.Copy{Path: sub.path, Found: own.describe()})
	for _, below := range names {
		if err == nil && !t.temps.has(below) {
			err = t.hollow(c, sub, below)
		}
	}
	return errors.Join(err, sub.close())
}

// mayWrite asks the kernel whether the directory takes a new file.
func (t *trial) mayWrite(d *dir) error {
	if t.checked[d.path] {
		return nil
	}
	if err := d.locked(".", d.flags(".")); err != nil {
		return err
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
		return obstacle(d.join(""),
			fmt.Sprintf("cannot be written by %s, as whom pullgate works there: %v", d.user.Name,
				err), "give it to that user")
	}
	return obstacle(d.join(""), "cannot be written: "+err.Error(),
		"make it writable for the apply unit, or choose another directory")
}
