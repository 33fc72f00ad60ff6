package export

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"pullgate/internal/safefs"
)

// Clear removes all trees, whatever a command or a crash made of them.
func (t Trees) Clear() error {
	if err := safefs.CheckDir(t.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	dir, err := os.Open(t.Dir)
	if err != nil {
		return err
	}
	return empty(dir)
}

// empty removes all that dir holds, and closes it.
func empty(dir *os.File) error {
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if err == nil {
			err = remove(int(dir.Fd()), name, filepath.Join(dir.Name(), name))
		}
	}
	return err
}

func remove(parent int, name, at string) error {
	err := unix.Unlinkat(parent, name, 0)
	if errors.Is(err, unix.EISDIR) {
		// A mount point answers EBUSY here, so what is mounted stays untouched.
		err = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
	}
	if errors.Is(err, unix.ENOTEMPTY) {
		var fd int
		if fd, err = takeBack(parent, name); err != nil {
			return failed("open", at, err)
		}
		if err := empty(os.NewFile(uintptr(fd), at)); err != nil {
			return err
		}
		err = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return failed("remove", at, err)
}

// takeBack opens a directory of any mode and owner, and makes it ours to write:
// neither a trial nor root in the run unit may override permissions.
func takeBack(parent int, name string) (int, error) {
	handle, err := unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(handle)
	if err := unix.Fchownat(handle, "", os.Geteuid(), -1, unix.AT_EMPTY_PATH); err != nil {
		return 0, err
	}
	// chmod by name would follow a link, and fchmod refuses an O_PATH handle.
	if err := unix.Chmod("/proc/self/fd/"+strconv.Itoa(handle), 0o700); err != nil {
		return 0, err
	}
	return unix.Openat(handle, ".", unix.O_RDONLY|unix.O_CLOEXEC, 0)
}
