package filesync

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
)

// Inspect says what stands at each path. It reads only the files that are not
// known to have their likely content.
func (f Files) Inspect(queries []syncplan.Query) ([]syncplan.Found, error) {
	const maxWorkers, leastShare = 4, 2000
	found, known := make([]syncplan.Found, len(queries)), f.loadKnown()
	inspectors := make([]inspector, min(runtime.GOMAXPROCS(0), maxWorkers, len(queries)/leastShare+1))
	errs := make([]error, len(inspectors))
	share := func(i int) {
		from, to := i*len(queries)/len(inspectors), (i+1)*len(queries)/len(inspectors)
		inspectors[i].known = known
		errs[i] = inspectors[i].inspectAll(queries[from:to], found[from:to])
	}
	var workers sync.WaitGroup
	for i := 1; i < len(inspectors); i++ {
		workers.Go(func() { share(i) })
	}
	share(0)
	workers.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if f.Locked() && slices.ContainsFunc(inspectors, func(in inspector) bool { return in.learnt }) {
		f.saveKnown(inspectors)
	}
	return found, nil
}

// inspector is the work of one goroutine.
type inspector struct {
	known    map[fingerprint]bool
	verified []fingerprint
	learnt   bool // one of them is not in known
	buf      []byte
}

func (in *inspector) inspectAll(queries []syncplan.Query, found []syncplan.Found) error {
	uid, gid := os.Geteuid(), os.Getegid()
	in.buf, in.verified = make([]byte, 64<<10), make([]fingerprint, 0, len(queries))
	return walk(func(cs *cursors) error {
		for i, q := range queries {
			if q.Above {
				found[i] = inspectAbove(q.Path)
				continue
			}
			c, err := cs.of(q.Place)
			if err != nil {
				return err
			}
			switch found[i], err = in.inspect(c, q); {
			case missing(err):
				found[i] = syncplan.Found{Presence: syncplan.Absent}
			case errors.Is(err, fs.ErrPermission):
				found[i] = syncplan.Found{Presence: syncplan.Unchecked}
			case err != nil:
				return err
			default:
				found[i].Own = found[i].UID == uid && found[i].GID == gid
			}
			found[i].Theirs = c.last().theirs != nil && !c.last().sticky
		}
		return nil
	})
}

func (in *inspector) inspect(c *cursor, q syncplan.Query) (syncplan.Found, error) {
	d, name, err := c.seek(q.Path)
	if err != nil {
		return syncplan.Found{}, err
	}
	st, err := d.stat(name)
	if err != nil || presence(st) == syncplan.Special {
		return describe(st), err
	}
	found, err := in.identify(d, name, st, q.Likely)
	if found.Mode == repo.ModeSymlink {
		var end unix.Stat_t
		_ = d.do("stat", name, func() error { return unix.Fstatat(d.fd, name, &end, 0) }) // else it leads to nothing
		found.Leads = presence(end)
	}
	return found, err
}

// identify reads as little as it can. Most files are known to have their likely
// content, and no attributes.
func (in *inspector) identify(d *dir, name string, st unix.Stat_t, likely repo.SHA) (syncplan.Found, error) {
	mark := fingerprintOf(st, likely)
	if in.known[mark.bare()] {
		found := describe(st)
		found.ID, in.verified = likely, append(in.verified, mark.bare())
		return found, nil
	}
	if in.known[mark] || presence(st) == syncplan.Directory {
		c, err := d.examine(name)
		found := c.describe()
		if err != nil || found.Presence != syncplan.Present {
			return found, err
		} else if mark = fingerprintOf(c.stat, likely); in.known[mark] {
			if c.attrs == "" { // the mark is from a release that looked at none
				mark, in.learnt = mark.bare(), true
			}
			found.ID, in.verified = likely, append(in.verified, mark)
			return found, nil
		}
	}
	began := time.Now()
	found, st, err := d.hash(name, in.buf)
	if mark = fingerprintOf(st, likely); found.Attrs == "" {
		mark = mark.bare()
	}
	if err == nil && found.ID == likely && settled(st, began) {
		in.verified, in.learnt = append(in.verified, mark), true
	}
	return found, err
}

// inspectAbove follows links, as a cursor does on its way to a place. What it
// may not follow, that cursor finds.
func inspectAbove(path string) syncplan.Found {
	var c content
	handle, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(handle)
		err = c.examine(handle)
	}
	if err != nil && !missing(err) {
		return syncplan.Found{Presence: syncplan.Unchecked}
	}
	return c.describe()
}

// Read returns the start of a file or a link. It refuses one in another user's
// directory, who could have moved or linked a secret of root's there.
func (Files) Read(at syncplan.Spot, limit int64) (data []byte, err error) {
	err = walk(func(cs *cursors) error {
		c, err := cs.read(at)
		if err != nil {
			return err
		}
		defer c.close()
		if theirs := cs.open[at.Place].last().theirs; theirs != nil {
			return theirs
		}
		data, err = io.ReadAll(io.LimitReader(c.data(), limit))
		return err
	})
	return data, err
}
