package safefs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// TempPrefix starts the name of a file that is still being written. Readers
// and systemd's path units pass over such names.
const TempPrefix = ".tmp-"

// The bounds of a listing, since another user may fill the directory.
const (
	maxNames   = 10_000
	maxEntries = 1_000_000 // read, wanted or not
)

// Owner is a user and a group. -1 leaves that half as the kernel sets it.
type Owner struct{ UID, GID int }

// Self owns what the running process creates.
func Self() Owner { return Owner{-1, -1} }

// Dir is an open directory. Its methods take one name, never follow a symlink
// and never block on a FIFO, so another user may write the directory
// meanwhile. os.Root would not do: it follows links that stay inside the root.
type Dir struct{ f *os.File }

// OpenDir opens the directory at path, which must not be a symlink.
func OpenDir(path string) (*Dir, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	return &Dir{f}, nil
}

// MakeDir opens the directory at path, below a parent that passes CheckDir.
// It creates it if need be and durably brings it to the given mode and owner.
func MakeDir(path string, perm fs.FileMode, owner Owner) (*Dir, error) {
	if err := mkdir(path, perm); err != nil {
		return nil, err
	}
	d, err := OpenDir(path)
	if err != nil {
		return nil, err
	}
	changed, err := setAccess(d.f, perm, owner)
	if err == nil && changed {
		err = d.f.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// EnsureDir creates root's directory at path if it is missing, with missing
// parents as 0755, and then checks it. It repairs nothing: a directory that
// others could write may already hold their files.
func EnsureDir(path string, perm fs.FileMode) error {
	err := CheckDir(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := os.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) {
		if err := EnsureDir(filepath.Dir(path), 0o755); err != nil {
			return err
		}
	}
	if err := mkdir(path, perm); err != nil {
		return err
	}
	return CheckDir(path)
}

func mkdir(path string, perm fs.FileMode) error {
	err := os.Mkdir(path, perm&0o755)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err == nil {
		err = os.Chmod(path, perm) // whatever the umask
	}
	if err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

func setAccess(f *os.File, perm fs.FileMode, owner Owner) (changed bool, err error) {
	info, err := f.Stat()
	if err != nil {
		return false, err
	}
	if st := stat(info); owner.UID >= 0 && int(st.Uid) != owner.UID || owner.GID >= 0 && int(st.Gid) != owner.GID {
		if err := f.Chown(owner.UID, owner.GID); err != nil {
			return false, err
		}
		changed = true
	}
	if info.Mode().Perm() == perm {
		return changed, nil
	}
	return true, f.Chmod(perm)
}

// Close releases the directory.
func (d *Dir) Close() error { return d.f.Close() }

// Path is where the directory was opened.
func (d *Dir) Path() string { return d.f.Name() }

// Owner is the directory's own user and group.
func (d *Dir) Owner() (Owner, error) {
	info, err := d.f.Stat()
	if err != nil {
		return Owner{}, err
	}
	return Owner{int(stat(info).Uid), int(stat(info).Gid)}, nil
}

func (d *Dir) fd() int { return int(d.f.Fd()) }

func (d *Dir) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: filepath.Join(d.Path(), name), Err: err}
}

func (d *Dir) open(name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(d.fd(), name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, d.fail("open", name, err)
	}
	return os.NewFile(uintptr(fd), filepath.Join(d.Path(), name)), nil
}

// list gives, in order, up to maxNames of the names that are wanted. The others
// do not count, or they could hide these.
func (d *Dir) list(wanted func(name string) bool) (names []string, err error) {
	f, err := d.open(".", unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	for seen := 0; err == nil && len(names) < maxNames; seen += maxNames {
		if seen >= maxEntries {
			return nil, &Error{Path: d.Path(), Cause: fmt.Sprintf("holds over %d entries", maxEntries), Fix: "find out who filled it, and empty it"}
		}
		var batch []string
		batch, err = f.Readdirnames(maxNames)
		names = append(names, slices.DeleteFunc(batch, func(name string) bool { return !wanted(name) })...)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	names = names[:min(len(names), maxNames)]
	slices.Sort(names)
	return names, err
}

// Names lists, in order, the names that do not start with a dot. Of more than
// 10,000 it lists that many; the rest show once these are removed.
func (d *Dir) Names() ([]string, error) {
	return d.list(func(name string) bool { return name[0] != '.' })
}

// ModTime is when the entry was last written.
func (d *Dir) ModTime(name string) (time.Time, error) {
	var st unix.Stat_t
	err := unix.Fstatat(d.fd(), name, &st, unix.AT_SYMLINK_NOFOLLOW)
	return time.Unix(st.Mtim.Unix()), d.fail("stat", name, err)
}

// Read returns a regular file of at most limit bytes that uid owns; -1 takes
// any owner. An entry of another kind, size or owner gives an *Error.
func (d *Dir) Read(name string, limit int64, uid int) ([]byte, error) {
	notOurs := func(cause string) error {
		return &Error{Path: filepath.Join(d.Path(), name), Cause: cause, Fix: "remove it"}
	}
	f, err := d.open(name, unix.O_RDONLY)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENXIO) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.EWOULDBLOCK) { // the last is a lease
		return nil, notOurs("is not a readable regular file")
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, notOurs("is not a regular file")
	case uid >= 0 && int(stat(info).Uid) != uid:
		return nil, notOurs(fmt.Sprintf("is owned by uid %d, not %d", stat(info).Uid, uid))
	}
	return readAll(f, limit)
}

// Write puts data under name in one step, and it is on disk on return. After
// a crash or an error, name holds either the old content or the new.
func (d *Dir) Write(name string, data []byte, perm fs.FileMode, owner Owner) error {
	temp := TempPrefix + rand.Text()
	f, err := d.open(temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		_, err = setAccess(f, perm, owner)
	}
	if err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = d.Rename(temp, name)
	}
	if err != nil {
		_ = unix.Unlinkat(d.fd(), temp, 0) // else Sweep takes it
		return fmt.Errorf("writing %s: %w", filepath.Join(d.Path(), name), err)
	}
	return nil
}

// Rename durably gives an entry another name in the directory.
func (d *Dir) Rename(from, to string) error { return d.Move(from, d, to) }

// Move durably takes an entry to a directory on the same file system.
func (d *Dir) Move(from string, dest *Dir, to string) error {
	if err := unix.Renameat(d.fd(), from, dest.fd(), to); err != nil {
		return d.fail("rename", from, err)
	}
	return dest.f.Sync()
}

// Remove durably takes name away; that it is gone already is no error. What
// cannot be unlinked, such as a directory with files, is hidden under a dot
// name, where it triggers no path unit and root need not descend into it.
func (d *Dir) Remove(name string) error {
	err := unix.Unlinkat(d.fd(), name, 0)
	if errors.Is(err, unix.EISDIR) {
		err = unix.Unlinkat(d.fd(), name, unix.AT_REMOVEDIR)
	}
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil
	case err != nil && d.Rename(name, ".stuck-"+rand.Text()) != nil:
		return d.fail("remove", name, err)
	}
	return d.f.Sync()
}

// Sweep removes the temporary files that were last written before a time.
func (d *Dir) Sweep(before time.Time) error {
	names, err := d.list(func(name string) bool { return strings.HasPrefix(name, TempPrefix) })
	for _, name := range names {
		if written, statErr := d.ModTime(name); statErr == nil && written.Before(before) {
			err = errors.Join(err, d.Remove(name))
		}
	}
	return err
}

// InDir runs work with the directory at path open.
func InDir(path string, work func(*Dir) error) error {
	d, err := OpenDir(path)
	if err != nil {
		return err
	}
	defer d.Close()
	return work(d)
}

// WriteFile is Dir.Write for a path.
func WriteFile(path string, data []byte, perm fs.FileMode, owner Owner) error {
	return InDir(filepath.Dir(path)+"/.", func(d *Dir) error { return d.Write(filepath.Base(path), data, perm, owner) })
}

// SyncDir makes the entries of the directory at path durable.
func SyncDir(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
