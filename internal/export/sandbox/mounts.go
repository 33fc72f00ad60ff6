package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Only mount(2) is used here, since the run unit allows no other call of its kind.

const inert = unix.MS_NOSUID | unix.MS_NODEV

// ownMounts cuts the init's mounts off from the host's, and gives it a /proc in
// which another instance's check, of the same user, does not appear.
func ownMounts() error {
	if os.Getpid() != 1 {
		return errors.New("the init has no namespaces of its own")
	}
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	return mount("proc", "/proc", "proc", inert|unix.MS_NOEXEC, "")
}

// hide covers the paths in o.Hide, and puts the trees back where they were.
func (o order) hide() (err error) {
	var trees *os.File
	if o.Trees != "" {
		trees, err = os.Open(o.Trees)
		if err != nil {
			return err
		}
		defer trees.Close()
	}
	for _, path := range o.Hide {
		if err := cover(path); err != nil {
			return err
		}
	}
	if trees == nil {
		return nil
	}
	if err := os.MkdirAll(o.Trees, 0o755); err != nil {
		return err
	}
	if err := mount("/proc/self/fd/"+strconv.Itoa(int(trees.Fd())), o.Trees, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	// A remount clears the flags that it does not name.
	var st unix.Statfs_t
	if err := unix.Statfs(o.Trees, &st); err != nil {
		return os.NewSyscallError("statfs", err)
	}
	return mount("", o.Trees, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|inert|uintptr(st.Flags&unix.ST_NOEXEC), "")
}

func cover(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return mount("tmpfs", path, "tmpfs", inert|unix.MS_NOEXEC, "mode=755,size=64k")
	}
	return mount(os.DevNull, path, "", unix.MS_BIND, "")
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return &fs.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}
