package filesync

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/plain"
	"pullgate/internal/safefs"
)

func obstacle(path, cause, fix string) *syncplan.Obstacle {
	return &syncplan.Obstacle{Cause: plain.Clean(path) + " " + cause, Fix: fix}
}

// othersDir is a directory that a user can change whom the place does not name.
func othersDir(path string, st unix.Stat_t) *syncplan.Obstacle {
	const why, without = ", and the commit would change files in it", "leave the files of that directory out of the commit, or "
	if !safefs.Trusted(st.Uid) && st.Mode&0o002 == 0 {
		return obstacle(path, fmt.Sprintf("is owned by another user (uid %d)%s", st.Uid, why),
			without+"name that user as the owner in a [[sync]] entry for it")
	}
	return obstacle(path, fmt.Sprintf("can be written by group or others (mode %04o)%s", st.Mode&0o7777, why),
		without+"run: chmod go-w "+plain.Clean(safefs.Quote(path)))
}

func (d *dir) inTheWay(name, of string) error {
	if st, _ := d.stat(name); st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return obstacle(d.join(name), "is a symlink, which pullgate does not follow, and is in the way of a "+of+" of the commit",
			"move it away, or write the real path in sync.to")
	}
	return obstacle(d.join(name), "is not pullgate's, and is in the way of a "+of+" of the commit", "move it away")
}

// pinned fails for a file that not even root can replace.
func (d *dir) pinned(name string) error {
	var st unix.Statx_t
	_ = d.do("stat", name, func() error { return unix.Statx(d.fd, name, unix.AT_SYMLINK_NOFOLLOW, 0, &st) }) // what cannot be asked is not pinned
	switch {
	case st.Attributes&(unix.STATX_ATTR_IMMUTABLE|unix.STATX_ATTR_APPEND) != 0:
		return obstacle(d.join(name), "is immutable or append-only", "chattr -ia "+plain.Clean(safefs.Quote(d.join(name))))
	case st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0:
		return obstacle(d.join(name), "is a mount point, and so cannot be replaced", "unmount it, or take its path out of the commit")
	}
	return nil
}

// readOnlyOnHost tells a directory that is read-only for everyone from one that
// is so only in the sandbox of the run unit, where all of / is. The apply unit
// has the mounts of init.
func readOnlyOnHost(d *dir) bool {
	if unix.Access("/", unix.W_OK) != unix.EROFS {
		return true
	}
	path, _ := filepath.EvalSymlinks(d.join(""))
	mounts, _ := os.ReadFile("/proc/1/mounts") // without it, only apply can tell
	longest, readOnly := "", false
	for line := range strings.Lines(string(mounts)) {
		field := strings.Fields(line)
		if top := strings.TrimSuffix(field[1], "/"); below(path+"/", top) && len(top) >= len(longest) {
			longest, readOnly = top, strings.HasPrefix(field[3], "ro")
		}
	}
	return readOnly
}
