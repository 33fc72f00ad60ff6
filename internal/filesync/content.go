package filesync

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
	"pullgate/internal/syncplan"
)

// maxFile bounds what is read of a file on the host, where another user can
// make a sparse one of any size in an instant.
const maxFile = 8 << 30

// content is a regular file that is open for reading, or a symlink.
type content struct {
	file   io.ReadCloser // nil for a link
	target string
	size   int64
	perm   uint32
	owner  safefs.Owner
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

// read opens the file or link at name. Another user may be changing it.
func (d *dir) read(name string) (content, error) {
	// An O_PATH handle opens no device, and what is then learnt of it stays true.
	handle, err := d.open(name, unix.O_PATH)
	if err != nil {
		return content{}, err
	}
	defer handle.Close()
	var st unix.Stat_t
	if err := unix.Fstat(int(handle.Fd()), &st); err != nil {
		return content{}, d.fail("stat", name, err)
	}
	c := content{size: st.Size, perm: st.Mode &^ unix.S_IFMT, owner: safefs.Owner{UID: int(st.Uid), GID: int(st.Gid)}}
	switch {
	case presence(st) != syncplan.Present:
		return c, d.fail("read", name, errors.New("no longer a file or a link"))
	case st.Mode&unix.S_IFMT == unix.S_IFLNK:
		buf := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(int(handle.Fd()), "", buf)
		c.target = string(buf[:max(n, 0)])
		return c, d.fail("readlink", name, err)
	case st.Size > maxFile:
		return c, &problem.Problem{Place: "sync.to", Cause: handle.Name() + " is larger than 8 GiB, the most that is compared with a commit",
			Fix: "move it away, or take its path out of the commit"}
	}
	f, err := reopen(handle)
	if err != nil {
		return c, d.fail("open", name, err)
	}
	c.file = struct {
		io.Reader
		io.Closer
	}{io.LimitReader(f, st.Size), f}
	return c, nil
}

// reopen opens the very file behind an O_PATH handle for reading.
func reopen(handle *os.File) (*os.File, error) {
	fd, err := unix.Open(fmt.Sprint("/proc/self/fd/", handle.Fd()), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), handle.Name()), nil
}

// mode is git's, for which only the owner's x counts.
func (c content) mode() repo.FileMode {
	switch {
	case c.target != "":
		return repo.ModeSymlink
	case c.perm&0o100 != 0:
		return repo.ModeExec
	}
	return repo.ModeFile
}

// id reads the content and names it as git would.
func (c content) id(buf []byte) (repo.SHA, error) {
	data, size := io.Reader(c.file), c.size
	if c.file == nil {
		data, size = strings.NewReader(c.target), int64(len(c.target))
	}
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00", size)
	_, err := io.CopyBuffer(h, data, buf)
	return repo.SHA(h.Sum(nil)), err
}
