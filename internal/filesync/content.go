package filesync

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/repo"
	"pullgate/internal/syncplan"
)

// maxFile bounds what is read of a file on the host, where another user can
// make a sparse one of any size in an instant.
const maxFile = 8 << 30

// content is a regular file that is open for reading, or a symlink.
type content struct {
	file   io.ReadCloser // nil for a link
	target string
	stat   unix.Stat_t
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

// describe is all that a stat tells: everything but the ID.
func describe(st unix.Stat_t) syncplan.Found {
	f := syncplan.Found{Presence: presence(st), Access: syncplan.Access{Perm: syncplan.Perm(st.Mode & 0o7777), UID: int(st.Uid), GID: int(st.Gid)}}
	switch {
	case f.Presence != syncplan.Present:
	case st.Mode&unix.S_IFMT == unix.S_IFLNK:
		f.Mode = repo.ModeSymlink
	case st.Mode&0o100 != 0: // as for git, only the owner's x counts
		f.Mode = repo.ModeExec
	default:
		f.Mode = repo.ModeFile
	}
	return f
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
		switch err := unix.Fstat(handle, &c.stat); {
		case err != nil:
			return err
		case presence(c.stat) != syncplan.Present:
			return errors.New("no longer a file or a link")
		case c.stat.Mode&unix.S_IFMT == unix.S_IFLNK:
			buf := make([]byte, unix.PathMax)
			n, err := unix.Readlinkat(handle, "", buf)
			c.target = string(buf[:max(n, 0)])
			return err
		case c.stat.Size > maxFile:
			return obstacle(d.join(name), "is larger than 8 GiB, the most that is compared with a commit", "move it away, or take its path out of the commit")
		}
		fd, err := unix.Open(fmt.Sprint("/proc/self/fd/", handle), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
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
	found, size := describe(c.stat), c.stat.Size
	if c.file == nil {
		size = int64(len(c.target))
	}
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00", size)
	_, err = io.CopyBuffer(h, c.data(), buf)
	found.ID = repo.SHA(h.Sum(nil))
	return found, c.stat, d.fail("read", name, err)
}
