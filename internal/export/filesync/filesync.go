// Package filesync carries out the plans of package syncplan on the real disk,
// and keeps the record and the copies of what they replace.
//
// It walks down to each file one name at a time, by open directories, and
// follows no symlink in a place. Root writes only where nobody else can. From
// the first directory on the way that a place's owner can change, everything is
// read and written as that user, who so gains nothing by a link or a rename; only
// a new file that must be another's again is made by root. In and below any other
// user's directory, nothing is changed.
//
// A file is replaced in one step by a new one, which has its access by then, and
// is never changed in place. Directories stay, so that bind mounts of them stay good.
package filesync

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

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
	// Blob streams a blob, and fails on wrong bytes. It is called concurrently.
	Blob func(repo.SHA) (io.ReadCloser, error)
	// Neighbours, if set, lists the To of the other instances' places.
	Neighbours func() ([]string, error)
}

var _ syncplan.Files = Files{}

// Prepare fails if the plan could not be carried out, and else makes its copies
// and its record.
func (f Files) Prepare(plan syncplan.Plan) error {
	emptied, err := f.try(plan, writing)
	if err != nil {
		return err
	}
	err = inParallel(len(plan.Put), func(i int, _ []byte) error { // damage must show before the first file changes
		if plan.Put[i].Copy != nil {
			return nil
		}
		c, err := f.fromRepo(plan.Put[i].Entry)
		if err == nil {
			_, err = io.Copy(io.Discard, c.data())
			c.close()
		}
		return err
	})
	if err != nil {
		return err
	}
	return f.record(plan, emptied)
}

// Sync carries a plan out, and lists the files that had changed since it was made.
func (f Files) Sync(plan syncplan.Plan) (late []string, err error) {
	if err := errors.Join(f.checkPaths(plan), f.checkWays(plan)); err != nil {
		return nil, err
	}
	f.forgetLook()
	s := &syncer{Files: f, plan: plan, buf: make([]byte, 64<<10)}
	err = walk(func(cs *cursors) error {
		s.cursors = cs
		for _, phase := range []func() error{s.sweep, s.remove, s.makeDirs, s.put, s.openDirs} {
			if err := phase(); err != nil {
				return err
			}
		}
		return nil
	})
	return s.late, err
}

// syncer is one Sync at work.
type syncer struct {
	Files
	plan    syncplan.Plan
	cursors *cursors
	late    []string
	buf     []byte
}

func (s *syncer) sweep() error {
	for _, at := range s.plan.Sweep {
		c, err := s.cursors.of(at.Place)
		if err != nil {
			return err
		}
		d, _, err := c.seek(at.Path + "/" + tempPrefix)
		if err != nil || d.theirs != nil && !d.sticky {
			continue // no sync wrote there, or none may now
		}
		// What a killed sync changed here looks done, and may not be on disk. A
		// directory that cannot be synced or listed at all must not stop an undo.
		if err := d.with(".", unix.O_RDONLY, (*os.File).Sync); errors.Is(err, unix.EIO) {
			return err
		}
		left, _ := d.names(s.temps().has)
		for _, name := range left {
			if err := d.discard(name); err != nil && !d.sticky {
				return err
			}
		}
	}
	return nil
}

func (s *syncer) remove() error {
	err := s.cursors.each(s.plan.Remove, func(c *cursor, step syncplan.Step) error {
		d, name, err := c.seek(step.Path)
		if missing(err) {
			return nil
		}
		if err == nil {
			err = d.writable()
		}
		if err == nil {
			err = s.look(&piece{Step: step, dir: d, name: name})
		}
		if err != nil {
			return err
		}
		return d.unlink(name, 0)
	})
	if err != nil {
		return err
	}
	return s.cursors.each(s.plan.Unmake, func(c *cursor, step syncplan.Step) error {
		d, name, err := c.seek(step.Path)
		if err == nil {
			err = d.unlink(name, unix.AT_REMOVEDIR)
		}
		if errors.Is(err, unix.EIO) {
			return err
		}
		return nil // one that is in use, or that holds the host's files by now, stays
	})
}

// makeDirs goes level by level, and has each name on disk before anything goes
// in. Else a power cut could leave a full directory under a temporary name. A
// directory that is there is only narrowed, until its files are in place.
func (s *syncer) makeDirs() error {
	levels := map[int][]syncplan.Step{}
	for _, step := range s.plan.Dirs {
		if step.Was.Presence != syncplan.Directory {
			depth := strings.Count(step.Path, "/")
			levels[depth] = append(levels[depth], step)
		} else if err := s.setDir(step, true); err != nil {
			return err
		}
	}
	for _, depth := range slices.Sorted(maps.Keys(levels)) {
		err := s.cursors.install(levels[depth], batchSize, s.temps(), stages{
			write: func(p *piece, _ []byte) error { return p.maker().directory() },
			ready: func(p *piece) (bool, error) {
				st, _ := p.dir.stat(p.name) // the rename tells what else is there
				return presence(st) != syncplan.Directory, nil
			}})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *syncer) openDirs() error {
	return s.cursors.each(s.plan.Dirs, func(_ *cursor, step syncplan.Step) error {
		if step.Was.Presence != syncplan.Directory {
			return nil
		}
		return s.setDir(step, false)
	})
}

// setDir changes the access of a directory that is there, but not its owner.
func (s *syncer) setDir(step syncplan.Step, narrowing bool) error {
	c, err := s.cursors.of(step.Place)
	if err != nil {
		return err
	}
	d, _, err := c.seek(step.Path + "/" + tempPrefix)
	if err != nil {
		return err
	}
	a := step.Access
	if narrowing {
		a = step.Was.Within(a, true)
	}
	a.UID, a.GID = syncplan.Self, syncplan.Self
	return d.with(".", unix.O_RDONLY, func(f *os.File) error {
		return d.change("change", "", func() error {
			if narrowing { // or the group would get the mask of an ACL that goes
				if err := unix.Fchmod(int(f.Fd()), uint32(a.Perm)); err != nil {
					return err
				}
			}
			return setAccess(int(f.Fd()), a, true)
		})
	})
}

func (s *syncer) put() error {
	steps, size := s.plan.Put, batchSize
	if len(steps) > 1 {
		r := newRoom()
		if err := s.cursors.each(steps, r.put); err == nil && r.tight() { // else the step itself fails
			steps, size = r.leanest(), 1
		}
	}
	return s.cursors.install(steps, size, s.temps(), stages{write: s.write, ready: s.ready,
		open: func(p *piece) error { return p.dir.writable() }})
}

// write also reads the file that is to go, so that the last look is one stat.
func (s *syncer) write(p *piece, buf []byte) (err error) {
	var file content
	if p.Copy != nil {
		file, err = readAlone(p.Copy.At)
	} else {
		file, err = s.fromRepo(p.Entry)
	}
	if err != nil {
		return err
	}
	defer file.close()
	if err := p.maker().file(file, buf); err != nil || p.Was.Presence != syncplan.Present {
		return err
	}
	d := p.dir.fork()
	if now, st, err := d.hash(p.name, buf); err == nil && now.Same(p.Was) {
		p.seen = fingerprintOf(st, repo.SHA{})
	}
	return nil
}

// ready writes a file again if the one in its place has got another access.
func (s *syncer) ready(p *piece) (bool, error) {
	planned := p.Step
	err := s.look(p)
	if a := planned.Anew(p.Was); err == nil && a != p.Access {
		p.Access = a
		if err = errors.Join(s.write(p, s.buf), s.cursors.flush.wait()); err == nil {
			err = s.look(p)
		}
	}
	if err == nil && p.Was.Presence == syncplan.Directory {
		err = p.at.removeHollow(p.dir, p.name, s.temps())
	}
	return true, err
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
func (c *cursor) removeHollow(d *dir, name string, t temps) error {
	sub, err := d.sub(name, c.place, c.owner)
	if err != nil {
		return err
	}
	names, err := sub.names(nil)
	if err == nil {
		err = sub.writable()
	}
	for _, below := range names {
		if err == nil && t.has(below) {
			err = sub.discard(below)
		} else if err == nil {
			err = c.removeHollow(sub, below, t)
		}
	}
	if err := errors.Join(err, sub.close()); err != nil {
		return err
	}
	return d.unlink(name, unix.AT_REMOVEDIR)
}

// look is the last one at a file before it goes: a sync can take long, and an
// edit made meanwhile must not be lost. It brings Was up to date, and copies the
// file if it has changed. It ends with a stat that finds nothing new, unless the
// file never comes to rest.
func (s *syncer) look(p *piece) error {
	for range 3 {
		st, err := p.dir.stat(p.name)
		if err != nil && !missing(err) {
			return err
		}
		if presence(st) != syncplan.Present {
			p.Was = describe(st)
			return nil
		}
		if fingerprintOf(st, repo.SHA{}) == p.seen {
			return nil
		}
		now, st, err := p.dir.hash(p.name, s.buf)
		if err != nil {
			return err
		}
		was := p.Was
		p.Was, p.seen = now, fingerprintOf(st, repo.SHA{})
		if now.Same(was) {
			continue
		}
		if err := s.recordLate(s.plan, p.Step, was); err != nil {
			return err
		}
		if len(s.late) == 0 || s.late[len(s.late)-1] != p.Path {
			s.late = append(s.late, p.Path)
		}
	}
	return nil
}
