package filesync

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// maxRead bounds what is read of one file on the host, and of all files of a
// place that another user can change: sparse ones of any size cost it nothing.
const maxRead = 8 << 30

// content is a regular file that is open for reading, or a symlink.
type content struct {
	file   io.ReadCloser // nil for a link
	target string
	stat   unix.Stat_t
	attrs  syncplan.Attrs
}

func (c content) close() {
	if c.file != nil {
		c.file.Close()
	}
}

func presence(st unix.Stat_t) syncplan.Presence {
	switch st.Mode & unix.S_IFMT {
	case 0:
		return syncplan.Absent
	case unix.S_IFREG, unix.S_IFLNK:
		return syncplan.Present
	case unix.S_IFDIR:
		return syncplan.Directory
	}
	return syncplan.Special
}

// describe is all that a stat tells: no ID and no attributes.
func describe(st unix.Stat_t) syncplan.Found {
	f := syncplan.Found{Presence: presence(st),
		Access: syncplan.Access{Perm: syncplan.Perm(st.Mode & 0o7777), UID: int(st.Uid), GID: int(st.Gid)}}
	switch {
	case f.Presence != syncplan.Present:
	case st.Mode&unix.S_IFMT == unix.S_IFLNK:
		f.Mode = repo.ModeSymlink
	default:
		f.Mode = gitMode(f.Perm)
	}
	return f
}

// gitMode is that of a regular file: only the owner's x counts.
func gitMode(perm syncplan.Perm) repo.FileMode {
	if perm&0o100 != 0 {
		return repo.ModeExec
	}
	return repo.ModeFile
}

// describe is everything but the ID.
func (c content) describe() syncplan.Found {
	found := describe(c.stat)
	found.Attrs = c.attrs
	return found
}

// examine learns all of a handle that needs no reading.
func (c *content) examine(handle int) (err error) {
	if err = unix.Fstat(handle, &c.stat); err == nil {
		c.attrs, err = readAttrs(handle)
	}
	return err
}

// examine is stat with the attributes, both of the same file.
func (d *dir) examine(name string) (c content, err error) {
	handle, err := d.openFD(name, unix.O_PATH)
	if err != nil {
		return c, err
	}
	defer unix.Close(handle)
	err = d.do("read", name, func() error { return errors.Join(c.examine(handle), d.charge(name, c, 0)) })
	return c, err
}

// read opens the file or link at name. Another user may be changing it.
func (d *dir) read(name string) (c content, err error) {
	// An O_PATH handle opens no device, and what is then learnt of it stays true.
	handle, err := d.openFD(name, unix.O_PATH)
	if err != nil {
		return c, err
	}
	defer unix.Close(handle)
	err = d.do("read", name, func() error {
		switch err := c.examine(handle); {
		case err != nil:
			return err
		case presence(c.stat) != syncplan.Present:
			return errors.New("no longer a file or a link")
		case c.stat.Mode&unix.S_IFMT == unix.S_IFLNK:
			buf := make([]byte, unix.PathMax)
			n, err := unix.Readlinkat(handle, "", buf)
			c.target = string(buf[:max(n, 0)])
			return err
		}
		if err := d.charge(name, c, c.stat.Size); err != nil {
			return err
		}
		fd, err := unix.Open(byHandle(handle), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err == nil {
			f := os.NewFile(uintptr(fd), name)
			c.file = struct {
				io.Reader
				io.Closer
			}{io.LimitReader(f, c.stat.Size), f}
		}
		return err
	})
	return c, err
}

// charge holds a file of which size bytes are about to be read to maxRead.
// Attributes stay in memory, and so weigh more.
func (d *dir) charge(name string, c content, size int64) error {
	const attrWeight = 64
	if size <= maxRead && (d.user != nil || d.theirs != nil || !safefs.Trusted(c.stat.Uid) || c.stat.Mode&0o022 != 0) {
		size = d.othersRead.Add(size + attrWeight*int64(len(c.attrs)))
	}
	if size > maxRead {
		return obstacle(d.join(name), "takes the files on the host past 8 GiB, the most that is compared with a commit",
			"move the large ones away, or take their paths out of the commit")
	}
	return nil
}

func (c content) data() io.Reader {
	if c.file == nil {
		return strings.NewReader(c.target)
	}
	return c.file
}

// hash reads the file or link at name, and names it as git would.
func (d *dir) hash(name string, buf []byte) (syncplan.Found, unix.Stat_t, error) {
	c, err := d.read(name)
	if err != nil {
		return syncplan.Found{}, c.stat, err
	}
	defer c.close()
	found, sum := c.describe(), c.hasher()
	_, err = io.CopyBuffer(sum, c.data(), buf)
	found.ID = repo.SHA(sum.Sum(nil))
	return found, c.stat, d.fail("read", name, err)
}

// hasher names the content as git would, once it has been written to it.
func (c content) hasher() hash.Hash {
	size := c.stat.Size
	if c.file == nil {
		size = int64(len(c.target))
	}
	sum := sha1.New()
	fmt.Fprintf(sum, "blob %d\x00", size)
	return sum
}
