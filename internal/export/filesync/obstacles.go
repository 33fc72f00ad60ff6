package filesync

import (
	"fmt"
	"os"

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
	const why = ", and the commit would change files in it"
	const without = "leave the files of that directory out of the commit, or "
	if !safefs.Trusted(st.Uid) && st.Mode&0o002 == 0 {
		return obstacle(path, fmt.Sprintf("is owned by another user (uid %d)%s", st.Uid, why),
			without+"name that user as the owner in a [[sync]] entry for it")
	}
	fix := "install them with the apply command, as others need to write there"
	// A group of its own, or a special bit, shows that it is shared on purpose.
	if ownGroup := st.Gid == 0 || int(st.Gid) == os.Getegid(); ownGroup && st.Mode&0o7000 == 0 {
		fix = "run: chmod go-w " + plain.Clean(safefs.Quote(path))
	}
	return obstacle(path, fmt.Sprintf("can be written by group or others (mode %04o)%s", st.Mode&0o7777, why),
		without+fix)
}

func (d *dir) inTheWay(name, of string) error {
	if st, _ := d.stat(name); st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return obstacle(d.join(name),
			"is a symlink, which pullgate does not follow, and is in the way of a "+of+" of the commit",
			"move it away, or write the real path in sync.to")
	}
	return obstacle(d.join(name), "is not pullgate's, and is in the way of a "+of+" of the commit", "move it away")
}

func (d *dir) flags(name string) uint64 {
	var st unix.Statx_t
	// What cannot be asked has none.
	_ = d.do("stat", name, func() error { return unix.Statx(d.fd, name, unix.AT_SYMLINK_NOFOLLOW, 0, &st) })
	return st.Attributes
}

// locked fails for a file that not even root can change, or a directory in which
// it can rename nothing.
func (d *dir) locked(name string, flags uint64) error {
	if flags&(unix.STATX_ATTR_IMMUTABLE|unix.STATX_ATTR_APPEND) != 0 {
		return obstacle(d.join(name), "is immutable or append-only",
			"chattr -ia "+plain.Clean(safefs.Quote(d.join(name))))
	}
	return nil
}

// pinned fails for what cannot be replaced or removed.
func (d *dir) pinned(name string) error {
	flags := d.flags(name)
	if flags&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return obstacle(d.join(name), "is a mount point, and so cannot be replaced",
			"unmount it, or take its path out of the commit")
	}
	if d.user != nil {
		parent, _ := d.stat(".")
		st, _ := d.stat(name)
		if parent.Mode&unix.S_ISVTX != 0 && int(parent.Uid) != d.user.UID && int(st.Uid) != d.user.UID {
			return obstacle(d.join(name), "is in a sticky directory, where "+d.user.Name+" cannot replace it",
				"give it to that user")
		}
	}
	return d.locked(name, flags)
}
