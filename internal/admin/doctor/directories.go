package doctor

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"pullgate/internal/config"
	"pullgate/internal/instance"
	"pullgate/internal/safefs"
)

// directories checks what run and apply check before they act.
func (d *doctor) directories(name instance.Name) {
	state, spool := d.dirs.StateOf(name), d.dirs.SpoolOf(name)
	for _, dir := range []string{state, spool} {
		if safefs.Exists(dir) {
			d.addProblems(name, CheckOwnership, safefs.CheckDir(dir))
			d.disk(dir)
		} else if d.installed {
			d.problem(name, CheckOwnership, dir, "is missing, and the run unit may not create it", "pullgate init "+string(name))
		}
	}
	if safefs.Exists(state + "/repo.git") {
		d.addProblems(name, CheckOwnership, safefs.CheckTree(state+"/repo.git"))
	}
}

// spoolBoxes checks the directories that root shares with the listener.
func (d *doctor) spoolBoxes(cfg *config.Instance) {
	name, spool := cfg.Name, d.dirs.SpoolOf(cfg.Name)
	listener, err := safefs.LookupUser(cfg.ListenerUser)
	if !cfg.Rules.Chat || err != nil { // a missing user is a problem of the config
		return
	}
	for _, box := range []struct {
		name string
		perm fs.FileMode
		uid  int
	}{{"outbox", 0o770, os.Geteuid()}, {"inbox", 0o700, listener.UID}, {"requests", 0o700, listener.UID}} {
		path, want := filepath.Join(spool, box.name), safefs.Owner{UID: box.uid, GID: listener.GID}
		switch info, err := os.Lstat(path); {
		case err != nil: // the next run makes it
		case !info.IsDir():
			d.problem(name, CheckOwnership, path, "is not a directory", "rm "+safefs.Quote(path))
		case info.Mode().Perm() != box.perm || safefs.OwnerOf(info) != want:
			d.problem(name, CheckOwnership, path, "has the wrong owner or mode",
				fmt.Sprintf("chown %d:%d %s && chmod %o %[3]s", want.UID, want.GID, safefs.Quote(path), box.perm))
		}
	}
}

// What a small fetch and its trees need.
const (
	minFreeBytes = 16 << 20
	minFreeFiles = 1000
)

func (d *doctor) disk(dir string) {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return // directories has named it
	}
	switch free, quoted := stat.Bfree*uint64(stat.Bsize), safefs.Quote(dir); {
	case stat.Flags&unix.ST_RDONLY != 0:
		d.problem("", CheckDisk, dir, "is on a read-only file system", "find out why, and mount it read-write; see: findmnt -T "+quoted)
	case stat.Blocks > 0 && free < minFreeBytes:
		d.problem("", CheckDisk, dir, fmt.Sprintf("has only %d MiB free", free>>20), "make room; see: df -h "+quoted)
	case stat.Files > 0 && stat.Ffree < minFreeFiles:
		d.problem("", CheckDisk, dir, "has almost no inodes left", "remove files; see: df -i "+quoted)
	}
}
