// Package filesync brings the directory of a [sync] section to a commit, and
// keeps copies of what that replaces.
//
// It follows no symlink there. It changes nothing in or below a directory that
// a user other than root could change; such a directory, a container's data for
// one, is at most read. A file is replaced in one step, and directories stay in
// place, so that bind mounts of them stay good.
package filesync

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"pullgate/internal/repo"
	"pullgate/internal/safefs"
	"pullgate/internal/syncplan"
)

// Files implements syncplan.Files.
type Files struct {
	Saves string // holds the sets of copies
	// Blob streams a blob, and fails on wrong bytes.
	Blob func(repo.SHA) (io.ReadCloser, error)
}

var _ syncplan.Files = Files{}

// Inspect says what stands at each path.
func (Files) Inspect(top string, paths []string) ([]syncplan.Found, error) {
	found := make([]syncplan.Found, len(paths))
	c, err := openTop(top, look)
	if err != nil {
		for i := range found {
			found[i], _ = unseen(err)
		}
		_, err = unseen(err)
		return found, err
	}
	buf := make([]byte, 64<<10)
	for i := 0; i < len(paths) && err == nil; i++ {
		if found[i], err = c.inspect(paths[i], buf); err != nil {
			found[i], err = unseen(err)
		}
		found[i].Theirs = c.way[len(c.way)-1].theirs
	}
	return found, errors.Join(err, c.leave(0))
}

func unseen(err error) (syncplan.Found, error) {
	switch {
	case missing(err):
		return syncplan.Found{Presence: syncplan.Absent}, nil
	case errors.Is(err, fs.ErrPermission):
		return syncplan.Found{Presence: syncplan.Unchecked}, nil
	}
	return syncplan.Found{}, err
}

func (c *cursor) inspect(path string, buf []byte) (found syncplan.Found, err error) {
	d, name, err := c.seek(path)
	if err != nil {
		return found, err
	}
	st, err := d.stat(name)
	if found.Presence = presence(st); err != nil || found.Presence != syncplan.Present {
		return found, err
	}
	file, err := d.read(name)
	defer file.close()
	if found.Mode = file.mode(); err == nil {
		found.ID, err = file.id(buf)
	}
	return found, err
}

// Prepare fails if the plan could not be carried out, and else makes its copies.
func (f Files) Prepare(plan syncplan.Plan) error {
	if err := f.try(plan); err != nil || len(plan.Save) == 0 {
		return err
	}
	if err := safefs.EnsureDir(f.Saves, 0o700); err != nil {
		return err
	}
	// A set that a crash leaves half made is named by no state, and gets pruned.
	if err := safefs.EnsureDir(f.set(plan.SaveAs), 0o700); err != nil {
		return err
	}
	if err := copyFiles(plan.Dir, f.set(plan.SaveAs), plan.Save); err != nil || len(plan.Carry) == 0 {
		return err
	}
	return copyFiles(f.set(plan.CarryFrom), f.set(plan.SaveAs), plan.Carry)
}

// Sync carries a plan out.
func (f Files) Sync(plan syncplan.Plan) error {
	if err := safefs.EnsureDir(plan.Dir, 0o750); err != nil {
		return err
	}
	err := within(plan.Dir, enter, func(c *cursor) error {
		for _, path := range plan.Remove {
			d, name, err := c.seek(path)
			if err == nil {
				err = d.unlink(name)
			}
			if err != nil && !missing(err) {
				return err
			}
		}
		c.step = create
		for _, e := range plan.Write {
			if err := f.write(c, e); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || len(plan.Restore) == 0 {
		return err
	}
	return copyFiles(f.set(plan.RestoreFrom), plan.Dir, plan.Restore)
}

func (f Files) write(c *cursor, e repo.Entry) error {
	d, name, err := c.seek(e.Path)
	if err != nil {
		return err
	}
	file := content{target: e.Target, perm: 0o644, owner: safefs.Self()}
	switch e.Mode {
	case repo.ModeSymlink:
	case repo.ModeExec:
		file.perm = 0o755
		fallthrough
	case repo.ModeFile:
		if file.file, err = f.Blob(e.ID); err != nil {
			return err
		}
		defer file.close()
	default:
		return d.fail("write", name, fmt.Errorf("mode %o is not that of a file or a link", e.Mode))
	}
	return d.put(name, file)
}

// copyFiles copies files and links, with their mode and owner.
func copyFiles(from, to string, paths []string) error {
	return within(from, look, func(source *cursor) error {
		return within(to, create, func(dest *cursor) error {
			for _, path := range paths {
				if err := copyFile(source, dest, path); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func copyFile(source, dest *cursor, path string) error {
	d, name, err := source.seek(path)
	if err != nil {
		return err
	}
	file, err := d.read(name)
	if err != nil {
		return err
	}
	defer file.close()
	if d, name, err = dest.seek(path); err != nil {
		return err
	}
	return d.put(name, file)
}
