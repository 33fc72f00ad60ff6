package setup

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"pullgate/internal/config"
	"pullgate/internal/instance"
	"pullgate/internal/safefs"
	"pullgate/systemd"
)

func (d *doctor) program() {
	if !hasSystemd() {
		d.problem("", CheckUnits, "systemd", "is not running, so nothing starts pullgate", "run pullgate on a host that boots with systemd")
		d.installed = false
		return
	}
	_, err := installedProgram()
	d.note("", CheckUnits, err)
	if found := programs(); len(found) > 1 && !sameFile(found[0], found[len(found)-1]) {
		d.problem("", CheckUnits, found[0], "hides "+found[len(found)-1]+", so an upgrade of that has no effect",
			fmt.Sprintf("rm -f %s %s/pullgate-* && systemctl daemon-reload && systemctl try-restart %s", found[0], localUnits, systemd.Listener))
	}
}

// sameFile holds where one directory is a link to the other.
func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// units wants the triggers enabled and running, and the services there to start.
func (d *doctor) units(name instance.Name, triggers []string, services ...string) {
	for _, unit := range append(services, triggers...) {
		u, err := showUnit(d.ctx, unit)
		say := func(cause, fix string) { d.problem(name, CheckUnits, unit, cause, fix) }
		switch {
		case !d.note(name, CheckUnits, err):
		case u.load == "not-found":
			say("is not installed", "pullgate init "+string(cmp.Or(name, d.Instances[0])))
		case u.load == "masked" && slices.Contains(services, unit):
			say("is masked", "systemctl unmask "+unit)
		case u.load == "masked":
			say("is masked", fmt.Sprintf("systemctl unmask %s && systemctl enable --now %[1]s", unit))
		case u.load != "loaded":
			say("cannot be loaded: "+u.load, "systemd-analyze verify "+unit)
		case slices.Contains(services, unit):
		case u.file != "enabled":
			say("is not enabled, so it will not run after a reboot", "systemctl enable --now "+unit)
		case u.active != "active":
			say("is not running", fmt.Sprintf("systemctl restart %s; journalctl -e -u %[1]s", unit))
		}
	}
}

// ownership checks what run and apply check before they act, and the modes of
// the directories that they share with the listener.
func (d *doctor) ownership(name instance.Name, cfg *config.Instance) {
	state, spool := d.dirs.StateOf(name), d.dirs.SpoolOf(name)
	for _, dir := range []string{state, spool} {
		if exists(dir) {
			d.note(name, CheckOwnership, safefs.CheckDir(dir))
		} else if d.installed {
			d.problem(name, CheckOwnership, dir, "is missing, and the run unit may not create it", "pullgate init "+string(name))
		}
	}
	if exists(state + "/repo.git") {
		d.note(name, CheckOwnership, safefs.CheckTree(state+"/repo.git"))
	}
	if cfg == nil || !cfg.Rules.Chat {
		return
	}
	listener, err := lookupUser(cfg.ListenerUser)
	if err != nil {
		return // a problem of the config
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
		case info.Mode().Perm() != box.perm || ownerOf(info) != want:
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
		return // ownership has named it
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
