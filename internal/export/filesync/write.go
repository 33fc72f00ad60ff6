package filesync

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
)

// tempPrefix starts the name of a file or a directory on its way into place.
// The instance's name follows, so that the next sync finds what a crash leaves,
// and no two instances meet. The first release used the prefix alone.
const tempPrefix = ".pullgate-tmp"

// temps are the temporary names of one instance.
type temps string

func (f Files) temps() temps { return temps(tempPrefix + "." + string(f.Name)) }

// slot is the name for the nth piece of a batch.
func (t temps) slot(n int) string {
	if n == 0 {
		return string(t)
	}
	return string(t) + "." + strconv.Itoa(n)
}

func (t temps) has(name string) bool {
	return name == tempPrefix || name == string(t) || strings.HasPrefix(name, string(t)+".")
}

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

// maker makes one new thing under a temporary name. Nothing that was there
// before is ever given an owner or content. It belongs to one goroutine.
type maker struct {
	dir
	temp   string
	access syncplan.Access
	// overruled says that root makes it in a service's directory.
	overruled bool
}

// maker makes things as the directory's user, who can give nothing away. Only
// what a record says was another's is made by root, and is never the user's.
func (d *dir) maker(temp string, a syncplan.Access, exact bool) *maker {
	m := &maker{dir: d.fork(), temp: temp, access: a}
	switch u := d.user; {
	case u == nil || a.UID == u.UID && a.GID == u.GID:
	case exact:
		m.user, m.overruled = nil, true
	default:
		m.access.UID, m.access.GID = u.UID, u.GID
	}
	return m
}

func (m *maker) create(op string, call func() error) error {
	err := m.change(op, m.temp, call)
	if errors.Is(err, unix.EEXIST) {
		if err = m.discard(m.temp); err == nil {
			err = m.change(op, m.temp, call)
		}
	}
	return err
}

// file writes a file or a link.
func (m *maker) file(c content, buf []byte) error {
	if c.file == nil {
		return m.link(c.target)
	}
	mode, fd := uint32(0), -1 // open to nobody until it has its owner
	if m.access.Attrs != "" {
		mode = 0o200 // to set them, its maker must be able to write it
	}
	err := m.create("open", func() (err error) {
		fd, err = unix.Openat(m.fd, m.temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
		return err
	})
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), m.shown(m.temp))
	// Not as the user: the content comes from root's store, and f is a new file.
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, struct{ io.Reader }{c.file}, buf)
	return m.settle(f, false, err)
}

// settle gives an open file its access, and sends it on its way to the disk.
func (m *maker) settle(f *os.File, isDir bool, err error) error {
	if err == nil {
		err = m.do("finish", m.temp, func() error { return setAccess(int(f.Fd()), m.access, isDir) })
	}
	if err != nil {
		return errors.Join(err, f.Close())
	}
	m.flush.add(f)
	return nil
}

func (m *maker) link(target string) error {
	if err := m.create("symlink", func() error { return unix.Symlinkat(target, m.fd, m.temp) }); err != nil {
		return err
	}
	fd, err := m.openFD(m.temp, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return m.do("finish", m.temp, func() error {
		err := m.isNew(fd, unix.S_IFLNK|0o777)
		if err == nil {
			err = unix.Fchownat(fd, "", m.access.UID, m.access.GID, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW)
		}
		if err != nil {
			return err
		}
		return setAttrs(fd, m.access.Attrs.Values())
	})
}

func (m *maker) directory() error {
	mode := uint32(0o700)
	if m.overruled {
		mode = 0
	}
	if err := m.create("mkdir", func() error { return unix.Mkdirat(m.fd, m.temp, mode) }); err != nil {
		return err
	}
	f, err := m.open(m.temp, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	return m.settle(f, true, m.fail("open", m.temp, m.isNew(int(f.Fd()), unix.S_IFDIR)))
}

// isNew guards what root made by name in a service's directory: the service may
// have put something else there since.
func (m *maker) isNew(fd int, mode uint32) error {
	var st unix.Stat_t
	if m.overruled && (unix.Fstat(fd, &st) != nil || st.Mode&^unix.S_ISGID != mode || int(st.Uid) != os.Geteuid()) {
		return errors.New("something else has taken its place")
	}
	return nil
}
