package board

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gitstore"
	"pullgate/internal/gitstore/remote"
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
func publishIn(dir string, ref fleet.Ref, c *gitstore.Built) error {
	write := func(name string, data []byte) error {
		path := filepath.Join(dir, name)
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), safefs.WriteFile(path, data, 0o644, safefs.Self()))
	}
	if err := c.Loose(write); err != nil {
		return err
	}
	return write(string(ref), []byte(c.ID.String()+"\n"))
}
