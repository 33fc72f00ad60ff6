package filesync

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/export"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/syncplan"
)

// try finds what would stop a plan half way, while nothing has changed yet.
func (f Files) try(plan syncplan.Plan) error {
	puts := slices.Clone(plan.Restore)
	for _, e := range plan.Write {
		puts = append(puts, e.Path)
	}
	for _, path := range puts {
		if err := export.CheckPath(path); err != nil {
			return err
		}
		if slices.Contains(strings.Split(path, "/"), tempName) {
			return &problem.Problem{Place: "sync.to", Cause: plain.Clean(path) + " has the name that pullgate keeps for a file being written", Fix: "rename it in the repo"}
		}
	}
	if err := f.tryRestore(plan); err != nil {
		return err
	}
	if err := safefs.CheckDir(plan.Dir); errors.Is(err, fs.ErrNotExist) {
		return tryCreate(plan.Dir)
	}
	return within(plan.Dir, enter, func(c *cursor) error {
		t := trial{c, map[string]bool{}}
		for _, path := range plan.Remove {
			if err := t.remove(path); err != nil {
				return err
			}
		}
		for _, path := range puts {
			if err := t.put(path); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f Files) tryRestore(plan syncplan.Plan) error {
	found, err := f.Inspect(f.set(plan.RestoreFrom), plan.Restore)
	if i := slices.IndexFunc(found, func(f syncplan.Found) bool { return f.Presence != syncplan.Present }); i >= 0 && err == nil {
		return &problem.Problem{Place: "sync.to", Cause: "the saved copy of " + plain.Clean(plan.Restore[i]) + " cannot be read",
			Fix: "look in " + f.set(plan.RestoreFrom)}
	}
	return err
}

// tryCreate looks at the directory in which a missing one would be made.
func tryCreate(path string) error {
	err := unix.Access(path, unix.W_OK)
	if errors.Is(err, unix.ENOENT) {
		return tryCreate(filepath.Dir(path))
	}
	return unwritable(path, err)
}

func unwritable(path string, err error) error {
	if err == nil {
		return nil
	}
	return &problem.Problem{Place: "sync.to", Cause: plain.Clean(path) + " cannot be written: " + err.Error(),
		Fix: "make it writable for the apply unit, or choose another directory"}
}

// trial goes through a plan without writing.
type trial struct {
	*cursor
	removed map[string]bool // by full path
}

func (d *dir) writable() error { return unwritable(d.path, unix.Faccessat(d.fd, ".", unix.W_OK, 0)) }

func (t trial) remove(path string) error {
	d, name, err := t.seek(path)
	if missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	t.removed[d.join(name)] = true
	return d.writable()
}

func (t trial) put(path string) error {
	d, name, err := t.seek(path)
	switch {
	case errors.Is(err, unix.ENOTDIR) && !t.removed[d.join(name)]:
		return inTheWay(d, name, "directory")
	case err != nil && !missing(err):
		return err
	case err == nil:
		if st, _ := d.stat(name); presence(st) != syncplan.Present {
			if err := t.hollow(d, name); err != nil {
				return err
			}
		}
	}
	return d.writable()
}

// hollow fails unless, after the removals, at most empty directories stand at name.
func (t trial) hollow(d *dir, name string) error {
	sub, err := enter(d, name)
	switch {
	case errors.Is(err, unix.ENOENT) || t.removed[d.join(name)] && missing(err):
		return nil
	case errors.Is(err, unix.ENOTDIR):
		return inTheWay(d, name, "file")
	case err != nil:
		return err
	}
	names, err := sub.names()
	for _, below := range names {
		if err == nil && below != tempName {
			err = t.hollow(sub, below)
		}
	}
	return errors.Join(err, sub.close())
}

func inTheWay(d *dir, name, of string) error {
	return &problem.Problem{Place: "sync.to", Cause: plain.Clean(d.join(name)) + " is not pullgate's, and is in the way of a " + of + " of the commit",
		Fix: "move it away"}
}
