package export

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"sync"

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
	return make(helpers, workers()).empty(dir)
}

// helpers has a slot for each goroutine that removes a directory.
type helpers chan struct{}

// empty removes all that dir holds, and closes it. It hands a subdirectory to a
// helper if one is free, and takes the last itself.
func (h helpers) empty(dir *os.File) error {
	defer dir.Close()
	entries, err := dir.ReadDir(0)
	if err != nil {
		return err
	}
	var group sync.WaitGroup
	errs := make([]error, len(entries))
	for i, e := range entries {
		work := func() { errs[i] = h.remove(dir, e.Name()) }
		if e.IsDir() && i < len(entries)-1 && h.take() {
			group.Go(func() { work(); <-h })
		} else {
			work()
		}
	}
	group.Wait()
	return cmp.Or(errs...)
}

func (h helpers) take() bool {
	select {
	case h <- struct{}{}:
		return true
	default:
		return false
	}
}

func (h helpers) remove(dir *os.File, name string) error {
	parent, at := int(dir.Fd()), dir.Name()+"/"+name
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
		if err := h.empty(os.NewFile(uintptr(fd), at)); err != nil {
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
