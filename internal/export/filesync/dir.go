package filesync

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/plain"
	"pullgate/internal/safefs"
)

// dir is an open directory. Its methods take one name, follow no link, and make
// every system call through do.
type dir struct {
	fd      int // O_PATH: passing through needs no right to list
	path    string
	changed bool // and not yet synced

	// user is the place's owner, if that can change this directory or one above.
	user *user
	// theirs is set if anyone else can, and says who.
	theirs *syncplan.Obstacle
	// sticky marks root's directory above a place, such as /tmp, in which others
	// may add entries but cannot touch root's.
	sticky bool
	// othersRead counts, for the whole cursor, the bytes of files that are not root's alone.
	othersRead *atomic.Int64
	flush      *flusher
}

// maxPath has room for any place and any path of a commit. It ends a descent
// into directories that another user has nested without end.
const maxPath = 3 * unix.PathMax

// do makes one call about name, with the rights that hold in this directory.
func (d *dir) do(op, name string, call func() error) error { return d.fail(op, name, d.user.as(call)) }

func (d *dir) join(name string) string { return filepath.Join("/", d.path, name) }

func (d *dir) shown(name string) string { return plain.Clean(d.join(name)) }

// fork is d for another goroutine, as long as d is open.
func (d *dir) fork() dir {
	other := dir{fd: d.fd, path: d.path, theirs: d.theirs, sticky: d.sticky, othersRead: d.othersRead, flush: d.flush}
	if d.user != nil {
		other.user = &user{Owner: d.user.Owner}
	}
	return other
}

// hold is d, open until it is closed itself.
func (d *dir) hold() (_ *dir, err error) {
	held := d.fork()
	held.fd, err = unix.FcntlInt(uintptr(d.fd), unix.F_DUPFD_CLOEXEC, 0)
	return &held, d.fail("open", "", err)
}

func (d *dir) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: d.shown(name), Err: err}
}

func (d *dir) openFD(name string, flags int) (fd int, err error) {
	err = d.do("open", name, func() (err error) {
		fd, err = unix.Openat(d.fd, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		return err
	})
	return fd, err
}

func (d *dir) open(name string, flags int) (*os.File, error) {
	fd, err := d.openFD(name, flags)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), d.shown(name)), nil
}

func (d *dir) stat(name string) (st unix.Stat_t, err error) {
	err = d.do("stat", name, func() error { return unix.Fstatat(d.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	return st, err
}

// sub opens a directory in d, and finds who can change it. A link gives ENOTDIR.
// owner is that of the place, unless it is root.
func (d *dir) sub(name string, place *syncplan.Place, owner *user) (*dir, error) {
	if len(d.path) > maxPath {
		return nil, obstacle(plain.Shorten(d.path, 200), "holds directories that are nested too deep", "remove them")
	}
	fd, err := d.openFD(name, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	sub := &dir{fd: fd, path: d.join(name), user: d.user, othersRead: d.othersRead, flush: d.flush}
	var st unix.Stat_t
	if err := sub.do("stat", "", func() error { return unix.Fstat(fd, &st) }); err != nil {
		return nil, errors.Join(err, sub.close())
	}
	roots := safefs.Trusted(st.Uid)
	switch {
	case d.theirs != nil && !d.sticky:
		sub.theirs = d.theirs
	case roots && st.Mode&0o022 == 0:
	case owner != nil && st.Mode&0o002 == 0 && (int(st.Uid) == owner.UID || roots && int(st.Gid) == owner.GID):
		sub.user = owner
	default:
		sub.theirs = othersDir(sub.path, st)
		sub.sticky = roots && st.Mode&unix.S_ISVTX != 0 && len(sub.path) < len(place.To)
	}
	return sub, nil
}

// writable fails if pullgate may change nothing in the directory.
func (d *dir) writable() error {
	if d.theirs != nil {
		return d.theirs
	}
	return nil
}

// close sends the directory's changes on their way to the disk.
func (d *dir) close() error {
	defer unix.Close(d.fd)
	if !d.changed {
		return nil
	}
	f, err := d.open(".", unix.O_RDONLY)
	if err == nil {
		d.flush.add(f)
	}
	return err
}

// with opens name, and runs work with the rights that hold in this directory.
func (d *dir) with(name string, flags int, work func(*os.File) error) error {
	f, err := d.open(name, flags)
	if err != nil {
		return err
	}
	return errors.Join(d.user.as(func() error { return work(f) }), f.Close())
}

// maxNames bounds what a listing returns. One that misses a name only keeps a
// directory from being removed, or leaves a temporary file.
const maxNames = 100_000

// names lists those that are wanted, or with nil all.
func (d *dir) names(wanted func(string) bool) (names []string, err error) {
	err = d.with(".", unix.O_RDONLY, func(f *os.File) error {
		for len(names) < maxNames {
			some, _ := f.Readdirnames(4096)
			if len(some) == 0 {
				break
			}
			for _, name := range some {
				if wanted == nil || wanted(name) {
					names = append(names, name)
				}
			}
		}
		return nil
	})
	return names, err
}

// missing reports an error that says that nothing stands at a path.
func missing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }
