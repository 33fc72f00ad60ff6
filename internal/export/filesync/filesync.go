// Package filesync carries out the plans of package syncplan on the real disk,
// and keeps copies of what they replace.
//
// It walks down to each file one name at a time, by open directories, and
// follows no symlink in a place. Root writes only where nobody else can. From
// the first directory on the way that a place's owner can change, everything is
// read and written as that user, who so gains nothing by a link or a rename. In
// and below any other user's directory, nothing is changed.
//
// A file is replaced in one step by a new one, and never changed in place.
// Directories stay, so that bind mounts of them stay good.
package filesync

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/instance"
	"pullgate/internal/repo"
)

// Files implements syncplan.Files for one instance.
type Files struct {
	Name  instance.Name
	State string // its directory
	// Locked says whether Inspect may note there which files need not be read again.
	Locked func() bool
	// Blob streams a blob, and fails on wrong bytes.
	Blob func(repo.SHA) (io.ReadCloser, error)
}

var _ syncplan.Files = Files{}

func (f Files) temp() string { return tempPrefix + "." + string(f.Name) }

// Prepare fails if the plan could not be carried out, and else makes its copies.
func (f Files) Prepare(plan syncplan.Plan) error {
	if err := f.try(plan, writing); err != nil {
		return err
	}
	for _, step := range plan.Put { // damage must show before the first file changes
		if step.Entry == nil || step.Copy != nil {
			continue
		}
		c, err := f.fromRepo(step.Entry)
		if err == nil {
			_, err = io.Copy(io.Discard, c.data())
			c.close()
		}
		if err != nil {
			return err
		}
	}
	return walk(func(cs cursors) error { return f.newSet(plan, cs).save(plan.Save) })
}

// Sync carries a plan out, and lists the files that had changed since it was made.
func (f Files) Sync(plan syncplan.Plan) (late []string, err error) {
	if err := f.checkPaths(plan); err != nil {
		return nil, err
	}
	f.forgetLook()
	s := &syncer{Files: f, buf: make([]byte, 64<<10)}
	err = walk(func(cs cursors) error {
		s.cursors, s.set = cs, f.newSet(plan, cs)
		s.set.begun = len(plan.Save) > 0 // by Prepare
		for _, dir := range plan.Sweep {
			if err := s.sweep(dir); err != nil {
				return err
			}
		}
		if err := cs.each(plan.Remove, s.remove); err != nil {
			return err
		}
		if err := cs.each(plan.Dirs, s.makeDir); err != nil {
			return err
		}
		return cs.each(plan.Put, s.put)
	})
	return s.late, err
}

// syncer is one Sync at work.
type syncer struct {
	Files
	cursors cursors
	set     *set
	late    []string
	buf     []byte
}

func (s *syncer) sweep(at syncplan.Spot) error {
	c, err := s.cursors.of(at.Place)
	if err != nil {
		return err
	}
	d, _, err := c.seek(at.Path + "/" + tempPrefix)
	if err != nil || d.theirs != nil {
		return nil // no sync wrote there, or none may now
	}
	// What a killed sync changed here looks done, and may not be on disk. A
	// directory that cannot be synced at all must not stop an undo.
	if err := d.sync(); errors.Is(err, unix.EIO) {
		return err
	}
	return errors.Join(d.discard(s.temp()), d.discard(tempPrefix))
}

func (s *syncer) remove(c *cursor, step syncplan.Step) error {
	d, name, err := c.seek(step.Path)
	if missing(err) {
		return nil
	}
	if err == nil {
		err = d.writable()
	}
	if err == nil {
		err = (&watch{syncer: s, Step: step}).look(d, name)
	}
	if err != nil {
		return err
	}
	return d.unlink(name, 0)
}

func (s *syncer) makeDir(c *cursor, step syncplan.Step) error {
	d, _, err := c.reach(step.Path+"/"+tempPrefix, s.temp())
	if err == nil {
		err = d.writable()
	}
	if err != nil || step.Was.Presence != syncplan.Directory {
		return err
	}
	perm := step.Was.Perm&^0o777 | step.Place.DirMode
	d.changed = true
	return d.with(".", unix.O_RDONLY, func(f *os.File) error { return d.fail("chmod", "", unix.Fchmod(int(f.Fd()), uint32(perm))) })
}

func (s *syncer) put(c *cursor, step syncplan.Step) (err error) {
	var file content
	if step.Copy != nil {
		file, err = s.cursors.read(step.Copy.At)
	} else {
		file, err = s.fromRepo(step.Entry)
	}
	if err != nil {
		return err
	}
	defer file.close()
	d, name, err := c.reach(step.Path, s.temp())
	if err != nil {
		return err
	}
	w := &watch{syncer: s, Step: step}
	return d.put(s.temp(), name, file, func() (syncplan.Access, error) {
		err := w.look(d, name)
		if err == nil && w.Was.Presence == syncplan.Directory {
			err = c.removeHollow(d, name, s.temp())
		}
		if step.Copy != nil {
			return describe(file.stat).Access, err
		}
		return step.Place.FileAccess(step.Entry.Mode, w.Was), err
	})
}

func (f Files) fromRepo(e *repo.Entry) (c content, err error) {
	switch e.Mode {
	case repo.ModeSymlink:
		c.target = e.Target
	case repo.ModeFile, repo.ModeExec:
		c.file, err = e.Open(f.Blob)
	default:
		err = fmt.Errorf("%.200q: mode %o is not that of a file or a link", e.Path, e.Mode)
	}
	return c, err
}

// removeHollow takes away a directory that holds nothing but such directories.
func (c *cursor) removeHollow(d *dir, name, temp string) error {
	sub, err := d.sub(name, c.place, c.owner)
	if err != nil {
		return err
	}
	names, err := sub.names()
	if err == nil {
		err = sub.writable()
	}
	for _, below := range names {
		if err == nil && below == temp {
			err = sub.discard(temp)
		} else if err == nil {
			err = c.removeHollow(sub, below, temp)
		}
	}
	if err := errors.Join(err, sub.close()); err != nil {
		return err
	}
	return d.unlink(name, unix.AT_REMOVEDIR)
}

// watch is the last look at a file before it goes. A sync can take long, and
// an edit made meanwhile must not be lost.
type watch struct {
	*syncer
	syncplan.Step
	seen   fingerprint
	copied bool
}

// look brings Was up to date, and copies the file if it has changed. It ends
// with a stat that finds nothing new, unless the file never comes to rest.
func (w *watch) look(d *dir, name string) error {
	for range 3 {
		st, err := d.stat(name)
		if err != nil && !missing(err) {
			return err
		}
		if presence(st) != syncplan.Present {
			w.Was = describe(st)
			return nil
		}
		if fingerprintOf(st, repo.SHA{}) == w.seen {
			return nil
		}
		now, st, err := d.hash(name, w.buf)
		if err != nil {
			return err
		}
		was := w.Was
		w.Was, w.seen = now, fingerprintOf(st, repo.SHA{})
		if now.Same(was) {
			continue
		}
		if err := w.set.save([]syncplan.Step{w.Step}); err != nil {
			return err
		}
		if !w.copied {
			w.late, w.copied = append(w.late, w.Path), true
		}
	}
	return nil
}
