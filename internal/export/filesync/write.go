package filesync

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
)

// tempPrefix starts the name of a file or a directory on its way into place.
// The instance's name follows, so that the next sync finds what a crash leaves,
// and no two instances meet. The first release used the prefix alone.
const tempPrefix = ".pullgate-tmp"

// change is do for a call that changes the directory.
func (d *dir) change(op, name string, call func() error) error {
	if !d.sticky {
		if err := d.writable(); err != nil {
			return err
		}
	}
	err := d.do(op, name, call)
	d.changed = d.changed || err == nil
	return err
}

// unlink takes away a file, a link or an empty directory, if it is there.
func (d *dir) unlink(name string, flags int) error {
	err := d.change("remove", name, func() error { return unix.Unlinkat(d.fd, name, flags) })
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// discard takes away what was left under a temporary name.
func (d *dir) discard(temp string) error {
	switch st, _ := d.stat(temp); presence(st) {
	case syncplan.Absent:
		return nil
	case syncplan.Directory:
		return d.unlink(temp, unix.AT_REMOVEDIR)
	}
	return d.unlink(temp, 0)
}

// install makes something new under the name temp, and then gives it its name in
// one step. Nothing that was there before is ever given an owner or content.
func (d *dir) install(temp, name string, create func() error) error {
	err := d.discard(temp)
	if err == nil {
		err = create()
	}
	if err == nil {
		err = d.change("replace", name, func() error { return unix.Renameat(d.fd, temp, d.fd, name) })
	}
	if err != nil {
		return errors.Join(err, d.discard(temp))
	}
	return nil
}

// settle gives an open file its owner and then its mode, so that it is at no
// moment open to more than it will be, and puts it on disk.
func (d *dir) settle(f *os.File, a syncplan.Access) error {
	if u := d.user; u != nil && (a.UID != u.UID || a.GID != u.GID) { // the user can give nothing away
		a = syncplan.Access{Perm: a.Perm & 0o777, UID: u.UID, GID: u.GID}
	}
	if err := f.Chown(a.UID, a.GID); err != nil {
		return err
	}
	if err := unix.Fchmod(int(f.Fd()), uint32(a.Perm)); err != nil {
		return &fs.PathError{Op: "chmod", Path: f.Name(), Err: err}
	}
	return f.Sync()
}

// mkdir has the name on disk before anything goes in. Else a power cut could
// leave a full directory under the temporary name, where discard cannot take it.
func (d *dir) mkdir(temp, name string, a syncplan.Access) error {
	err := d.install(temp, name, func() error {
		if err := d.change("mkdir", name, func() error { return unix.Mkdirat(d.fd, temp, 0o700) }); err != nil {
			return err
		}
		return d.with(temp, unix.O_RDONLY|unix.O_DIRECTORY, func(f *os.File) error { return d.settle(f, a) })
	})
	if err != nil {
		return err
	}
	return d.sync()
}

// put makes name hold c. access gives that of the new file once its content is
// written, and is asked again at the last moment before the old file goes.
func (d *dir) put(temp, name string, c content, access func() (syncplan.Access, error)) error {
	if err := d.writable(); err != nil {
		return err
	}
	write := d.writeFile
	if c.file == nil {
		write = d.writeLink
	}
	return d.install(temp, name, func() error {
		if err := write(temp, c, access); err != nil {
			return err
		}
		_, err := access()
		return err
	})
}

func (d *dir) writeLink(temp string, c content, access func() (syncplan.Access, error)) error {
	a, err := access()
	if err == nil {
		err = d.change("symlink", temp, func() error { return unix.Symlinkat(c.target, d.fd, temp) })
	}
	if err != nil || d.user != nil {
		return err
	}
	return d.do("chown", temp, func() error { return unix.Fchownat(d.fd, temp, a.UID, a.GID, unix.AT_SYMLINK_NOFOLLOW) })
}

func (d *dir) writeFile(temp string, c content, access func() (syncplan.Access, error)) error {
	f, err := d.open(temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	defer f.Close()
	// Not as the user: the content comes from root's store, and f is a new file.
	if _, err := io.Copy(f, c.file); err != nil {
		return err
	}
	a, err := access()
	if err != nil {
		return err
	}
	return d.user.as(func() error { return d.settle(f, a) })
}
