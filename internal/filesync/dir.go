package filesync

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/export"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/syncplan"
)

// tempName is a file on its way into place. The name is fixed, so that what a
// crash leaves is taken away by the next write to that directory.
const tempName = ".pullgate-tmp"

// dir is an open directory. Its methods take one name and follow no link.
type dir struct {
	fd      int // O_PATH: passing through needs no right to list
	path    string
	changed bool // and not yet synced
	theirs  bool // another user can change it, or one above it
}

const dirFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

func (d *dir) join(name string) string { return filepath.Join(d.path, name) }

func (d *dir) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: plain.Clean(d.join(name)), Err: err}
}

// step goes from a directory to one in it. It is look, enter or create.
type step func(d *dir, name string) (*dir, error)

// look is for reading, where a swap by another user could only change what is
// read to something else of theirs. A link gives ENOTDIR.
func look(d *dir, name string) (*dir, error) {
	fd, err := unix.Openat(d.fd, name, dirFlags, 0)
	if err != nil {
		return nil, d.fail("open", name, err)
	}
	var st unix.Stat_t
	rootsAlone := unix.Fstat(fd, &st) == nil && safefs.Trusted(st.Uid) && st.Mode&0o022 == 0
	return &dir{fd: fd, path: d.join(name), theirs: d.theirs || !rootsAlone}, nil
}

// enter is for writing: only root may be able to change the directory.
func enter(d *dir, name string) (*dir, error) {
	sub, err := look(d, name)
	if err != nil {
		return nil, err
	}
	if err := safefs.CheckDir(sub.path); err != nil {
		return nil, errors.Join(othersDir(err), sub.close())
	}
	return sub, nil
}

func othersDir(err error) error {
	if bad, ok := errors.AsType[*safefs.Error](err); ok && bad.Unwrap() == nil {
		return &problem.Problem{Place: "sync.to", Cause: plain.Clean(bad.Path) + " " + bad.Cause + ", and the commit would change files in it",
			Fix: "leave the files of that directory out of the commit, or: " + plain.Clean(bad.Fix)}
	}
	return err
}

// create is enter for a directory that may be missing.
func create(d *dir, name string) (*dir, error) {
	err := unix.Mkdirat(d.fd, name, 0o755)
	if err == nil {
		d.changed = true
		err = unix.Fchmodat(d.fd, name, 0o755, 0) // whatever the umask
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, d.fail("mkdir", name, err)
	}
	return enter(d, name)
}

// close puts the directory's changes on disk.
func (d *dir) close() error {
	defer unix.Close(d.fd)
	if !d.changed {
		return nil
	}
	return safefs.SyncDir(d.path)
}

func (d *dir) open(name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(d.fd, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, d.fail("open", name, err)
	}
	return os.NewFile(uintptr(fd), plain.Clean(d.join(name))), nil
}

func (d *dir) stat(name string) (st unix.Stat_t, err error) {
	err = unix.Fstatat(d.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	return st, d.fail("stat", name, err)
}

func (d *dir) names() ([]string, error) {
	f, err := d.open(".", unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(0)
}

// unlink takes away a file or a link, if it is there.
func (d *dir) unlink(name string) error {
	err := unix.Unlinkat(d.fd, name, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	d.changed = true
	return d.fail("remove", name, err)
}

// removeHollow takes away a directory that holds nothing but such directories.
func (d *dir) removeHollow(name string) error {
	sub, err := enter(d, name)
	if err != nil {
		return err
	}
	err = sub.unlink(tempName)
	names, listErr := sub.names()
	for _, below := range names {
		if err == nil {
			err = sub.removeHollow(below)
		}
	}
	if err := errors.Join(err, listErr, sub.close()); err != nil {
		return err
	}
	return d.fail("remove", name, unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR))
}

// put makes name hold c in one step. It is safefs's durable write for what that
// does not take: a stream of any size, or a link.
func (d *dir) put(name string, c content) error {
	err := d.unlink(tempName)
	d.changed = true
	if err == nil {
		err = d.writeTemp(c)
	}
	if st, _ := d.stat(name); err == nil && presence(st) == syncplan.Directory {
		err = d.removeHollow(name)
	}
	if err == nil {
		err = d.fail("replace", name, unix.Renameat(d.fd, tempName, d.fd, name))
	}
	if err != nil {
		return errors.Join(err, d.unlink(tempName))
	}
	return nil
}

func (d *dir) writeTemp(c content) error {
	if c.file == nil {
		err := unix.Symlinkat(c.target, d.fd, tempName)
		if err == nil {
			err = unix.Fchownat(d.fd, tempName, c.owner.UID, c.owner.GID, unix.AT_SYMLINK_NOFOLLOW)
		}
		return d.fail("symlink", tempName, err)
	}
	f, err := d.open(tempName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, c.file)
	if err == nil {
		err = f.Chown(c.owner.UID, c.owner.GID)
	}
	if err == nil { // after chown, which clears the set-ID bits
		err = d.fail("chmod", tempName, unix.Fchmod(int(f.Fd()), c.perm))
	}
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// cursor walks from path to path below one directory. It keeps the way to the
// last one open, so sorted paths open and sync each directory once.
type cursor struct {
	step step
	way  []*dir // from the top down
}

// openTop starts a cursor at a directory that only root can change or swap.
func openTop(path string, s step) (*cursor, error) {
	if err := safefs.CheckDir(path); err != nil {
		return nil, err
	}
	top, err := look(&dir{fd: unix.AT_FDCWD}, filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	return &cursor{s, []*dir{top}}, nil
}

// seek returns the directory that holds path, and path's name in it. After a
// step that failed, they are the last directory reached and the name that failed.
func (c *cursor) seek(path string) (*dir, string, error) {
	if err := export.CheckPath(path); err != nil {
		return nil, "", err
	}
	names := strings.Split(path, "/")
	depth := 1
	for depth < min(len(c.way), len(names)) && filepath.Base(c.way[depth].path) == names[depth-1] {
		depth++
	}
	if err := c.leave(depth); err != nil {
		return nil, "", err
	}
	for ; depth < len(names); depth++ {
		sub, err := c.step(c.way[depth-1], names[depth-1])
		if err != nil {
			return c.way[depth-1], names[depth-1], err
		}
		c.way = append(c.way, sub)
	}
	return c.way[depth-1], names[depth-1], nil
}

// leave closes all directories but the first few.
func (c *cursor) leave(keep int) (err error) {
	for ; len(c.way) > keep; c.way = c.way[:len(c.way)-1] {
		err = errors.Join(err, c.way[len(c.way)-1].close())
	}
	return err
}

// within runs work with a cursor at top, and syncs what that changed.
func within(top string, s step, work func(*cursor) error) error {
	c, err := openTop(top, s)
	if err != nil {
		return err
	}
	return errors.Join(work(c), c.leave(0))
}

// missing reports an error that says that nothing stands at a path.
func missing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }
