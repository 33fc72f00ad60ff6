package board

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gitstore"
	"pullgate/internal/gitstore/pack"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// newCommit has a fixed author and time, so that the files alone give its ID.
func newCommit(files fleet.Files) *gitstore.Built {
	c := gitstore.Sample{Author: "pullgate", Email: "pullgate@localhost", Message: "Written by pullgate",
		Time: time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC), Files: map[string]gitstore.SampleFile{}}
	for name, data := range files {
		c.Files[name] = gitstore.SampleFile{Data: data}
	}
	return gitstore.Build(c)
}

// localDir is the git directory of a board on this host. List has checked it.
func (b Board) localDir() (dir string, local bool) {
	u, _ := b.Remote.Parse()
	if work := filepath.Join(u.Path, ".git"); u.Scheme == remote.Local && safefs.Exists(work) {
		return work, true
	}
	return u.Path, u.Scheme == remote.Local
}

// publishIn puts the objects into a local repo before the ref that names them.
// No git collects the garbage there, so it removes the commit that it replaces.
func (b Board) publishIn(ctx context.Context, dir string, ref fleet.Ref, c *gitstore.Built) error {
	s, named, old := survey{ref: ref}, map[repo.SHA]int{}, repo.SHA{}
	err := gitstore.Ask(ctx, b.Remote, func(from remote.Lister) error {
		return from.List([]string{"refs/"}, func(found remote.Ref) error {
			s.note(found)
			if named[found.ID]++; found.Name == string(ref) {
				old = found.ID
			}
			return nil
		})
	})
	if err := cmp.Or(err, b.obstacle(s)); err != nil {
		return err
	}
	written := map[string]bool{}
	write := func(name string, data []byte) error {
		path := filepath.Join(dir, name)
		written[name] = true
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), safefs.WriteFile(path, data, 0o644, safefs.Self()))
	}
	if err := c.Loose(write); err != nil {
		return err
	}
	if err := write(string(ref), []byte(c.ID.String()+"\n")); err != nil || named[old] != 1 {
		return err
	}
	return b.removeCommit(dir, old, written)
}

// removeCommit removes the loose objects of a commit, if pullgate has made it:
// only then does making it again from its files give the same ID.
func (b Board) removeCommit(dir string, id repo.SHA, keep map[string]bool) error {
	objects := &pack.Set{Dir: filepath.Join(dir, "objects"), Scratch: b.Scratch}
	defer objects.Close()
	files, err := (&reading{Board: b, limit: fleet.MaxOrderBytes}).files(objects, id)
	c := newCommit(files)
	if err != nil || c.ID != id {
		return nil
	}
	return c.Loose(func(name string, _ []byte) error {
		if path := filepath.Join(dir, name); !keep[name] && safefs.Exists(path) {
			return os.Remove(path)
		}
		return nil
	})
}
