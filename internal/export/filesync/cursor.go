package filesync

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/safefs"
)

// cursor walks from path to path of one place. It keeps the way to the last one
// open, so sorted paths open and sync each directory once.
type cursor struct {
	place *syncplan.Place
	owner *user  // nil for root
	way   []*dir // from the top down
}

// newCursor starts at the deepest directory above the place that only root can
// change or swap, and that is in no other place. Up to there, root's own
// symlinks are followed.
func newCursor(place *syncplan.Place, flush *flusher) (*cursor, error) {
	top := filepath.Dir(place.Outermost())
	for top != "/" && safefs.CheckDir(top+"/.") != nil {
		top = filepath.Dir(top)
	}
	if err := safefs.CheckDir(top + "/."); err != nil {
		return nil, err
	}
	fd, err := unix.Open(top, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: top, Err: err}
	}
	start := &dir{fd: fd, path: strings.TrimSuffix(top, "/"), othersRead: new(atomic.Int64), flush: flush}
	c := &cursor{place: place, way: []*dir{start}}
	if owner := place.Owner; owner.Name != "" && !safefs.Trusted(uint32(owner.UID)) {
		c.owner = &user{Owner: owner}
	}
	return c, nil
}

func (c *cursor) last() *dir { return c.way[len(c.way)-1] }

// seek returns the directory that holds path, and path's name in it. After an
// error, they are the last directory reached and the name that failed.
func (c *cursor) seek(path string) (*dir, string, error) {
	for len(c.way) > 1 && !below(path, c.last().path) {
		if err := c.leave(); err != nil {
			return c.last(), "", err
		}
	}
	for {
		d := c.last()
		name, _, deeper := strings.Cut(strings.TrimPrefix(path, d.path+"/"), "/")
		if name == "" || name == "." || name == ".." {
			return d, "", fmt.Errorf("%.200q is not a path in %s", path, c.place.To)
		}
		if !deeper {
			return d, name, nil
		}
		sub, err := d.sub(name, c.place, c.owner)
		if err != nil {
			return d, name, err
		}
		c.way = append(c.way, sub)
	}
}

func below(path, dir string) bool {
	return len(path) > len(dir) && path[len(dir)] == '/' && strings.HasPrefix(path, dir)
}

func (c *cursor) leave() error {
	d := c.last()
	c.way = c.way[:len(c.way)-1]
	return d.close()
}

// cursors has one for each place that a piece of work comes to.
type cursors struct {
	open  map[*syncplan.Place]*cursor
	flush flusher
}

func (cs *cursors) of(place *syncplan.Place) (c *cursor, err error) {
	c = cs.open[place]
	if c != nil {
		return c, nil
	}
	if c, err = newCursor(place, &cs.flush); err == nil {
		cs.open[place] = c
	}
	return c, err
}

// walk runs work, and then syncs the directories that it changed.
func walk(work func(*cursors) error) error {
	cs := &cursors{open: map[*syncplan.Place]*cursor{}}
	err := work(cs)
	for _, c := range cs.open {
		for len(c.way) > 0 {
			err = errors.Join(err, c.leave())
		}
	}
	return errors.Join(err, cs.flush.wait())
}

// each runs work for each step, with the cursor of its place, until one fails.
func (cs *cursors) each(steps []syncplan.Step, work func(*cursor, syncplan.Step) error) error {
	for _, step := range steps {
		c, err := cs.of(step.Place)
		if err == nil {
			err = work(c, step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// read opens the file or link at a spot.
func (cs *cursors) read(at syncplan.Spot) (content, error) {
	c, err := cs.of(at.Place)
	if err != nil {
		return content{}, err
	}
	d, name, err := c.seek(at.Path)
	if err != nil {
		return content{}, err
	}
	return d.read(name)
}

// readAlone is read for a goroutine that has no cursors.
func readAlone(at syncplan.Spot) (c content, err error) {
	err = walk(func(cs *cursors) error {
		c, err = cs.read(at)
		return err
	})
	return c, err
}
