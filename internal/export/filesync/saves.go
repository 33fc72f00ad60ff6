package filesync

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// originalsDir holds, in the state directory, the sets that are never pruned.
const originalsDir = "originals"

// copyTo copies files of the host into a set: a plain directory with the copies
// at their own paths, for the owner to read or copy back. They are on disk on
// return. One that a crash leaves half made is named by no record.
func (f Files) copyTo(set string, steps []syncplan.Step) ([]syncplan.Copy, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	place := &syncplan.Place{To: filepath.Join(f.State, set)}
	if err := safefs.EnsureDir(filepath.Dir(place.To), 0o700); err != nil {
		return nil, err
	}
	var copies []syncplan.Copy
	from, to := map[string]syncplan.Spot{}, make([]syncplan.Step, len(steps))
	for i, step := range steps {
		to[i].Spot = syncplan.Spot{Path: place.To + step.Path, Place: place}
		from[to[i].Path] = step.Spot
	}
	err := walk(func(cs *cursors) error {
		if err := cs.each(to, (*cursor).makeParents); err != nil {
			return err
		}
		return cs.install(to, batchSize, f.temps(), stages{write: writeCopy,
			open: func(p *piece) error {
				file, err := cs.read(from[p.Path])
				p.source = &file
				return err
			},
			ready: func(p *piece) (bool, error) {
				copies = append(copies, syncplan.Copy{Path: from[p.Path].Path, Found: p.Was, At: p.Spot})
				return true, nil
			}})
	})
	return copies, err
}

// writeCopy leaves in Was what it copied. That is of the very file that it read,
// so no user can get their content recorded with the access of another file.
func writeCopy(p *piece, buf []byte) error {
	file, sum := *p.source, p.source.hasher()
	if file.file == nil {
		_, _ = io.WriteString(sum, file.target) // a hash takes all
	} else {
		file.file = io.NopCloser(io.TeeReader(file.file, sum))
	}
	p.Was = file.describe()
	p.Access = p.Was.Plain()
	err := p.maker().file(file, buf)
	p.Was.ID = repo.SHA(sum.Sum(nil))
	return err
}

// makeParents makes the missing directories of a set.
func (c *cursor) makeParents(step syncplan.Step) error {
	for {
		d, name, err := c.seek(step.Path)
		if !errors.Is(err, unix.ENOENT) {
			return err
		}
		if err := d.change("mkdir", name, func() error { return unix.Mkdirat(d.fd, name, 0o700) }); err != nil {
			return err
		}
	}
}

// savedAlone lists a set that has no record, as earlier releases left them. An
// empty directory in it stands for a file that was deleted. A copy that this
// process may not read has no ID, and so equals no file.
func (f Files) savedAlone(id syncplan.SaveID, top string) (copies []syncplan.Copy, err error) {
	saves := filepath.Join(f.State, syncplan.SavesDir)
	set := &syncplan.Place{To: filepath.Join(saves, id.String())}
	if _, err := os.Lstat(set.To); errors.Is(err, fs.ErrNotExist) {
		set.To, top = filepath.Join(saves, id.Dir()), ""
	}
	if err := safefs.CheckDir(set.To); errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New(f.recordPath(id), "is gone, and held what a rollback puts back on the host",
			"restore it from a backup, or go on without it: mkdir -p -m 700 "+safefs.Quote(set.To))
	}
	var queries []syncplan.Query
	err = filepath.WalkDir(set.To, func(at string, d fs.DirEntry, err error) error {
		if err != nil || at == set.To || f.temps().has(d.Name()) {
			return err
		}
		if last := len(queries) - 1; last >= 0 && below(at, queries[last].Path) { // a directory that is not empty
			queries = queries[:last]
		}
		queries = append(queries, syncplan.Query{Spot: syncplan.Spot{Path: at, Place: set}})
		return nil
	})
	found := make([]syncplan.Found, len(queries))
	if err == nil {
		err = new(inspector).inspectAll(queries, found)
	}
	for i, q := range queries {
		c := syncplan.Copy{Path: top + q.Path[len(set.To):]}
		if found[i].Presence != syncplan.Directory {
			c.At, c.Found = q.Spot, found[i]
			c.Presence, c.Attrs = syncplan.Present, ""
		}
		copies = append(copies, c)
	}
	slices.SortFunc(copies, byPath)
	return copies, err
}

func byPath(a, b syncplan.Copy) int { return strings.Compare(a.Path, b.Path) }
