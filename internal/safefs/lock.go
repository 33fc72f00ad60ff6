package safefs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// ErrLocked means that another process kept the lock.
var ErrLocked = errors.New("locked by another process")

// Lock is an exclusive flock. Commands do not inherit it, and its file is
// never removed, since a new file would be a second lock. The file has one byte
// once a holder has let go, and none while it is held or if the holder died.
type Lock struct{ f *os.File }

// Acquire takes the lock at path, trying for up to wait or until ctx ends.
//
// What a killed holder renamed or made looks done, and may not be on disk. So
// after one, Acquire syncs the lock's directory and the others that it guards.
func Acquire(ctx context.Context, path string, wait time.Duration, guarded ...string) (*Lock, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if errors.Is(err, fs.ErrPermission) {
		return nil, unusable(path, err)
	} else if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			if info, err := f.Stat(); err != nil || info.Size() == 0 {
				for _, dir := range append(guarded, filepath.Dir(path)) {
					_ = SyncDir(dir) // it need not exist, and a failing disk shows at the next write
				}
			}
			_ = f.Truncate(0) // a disk that refuses this takes no rename either
			return &Lock{f}, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, errors.Join(&fs.PathError{Op: "lock", Path: path, Err: err}, f.Close())
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(ErrLocked, f.Close())
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// Close gives the lock up.
func (l *Lock) Close() error {
	_ = l.f.Truncate(1) // else the next holder syncs in vain
	return l.f.Close()
}

// Held reports whether a process holds the lock at path. The probe holds it
// for an instant itself, so Acquire should be given a moment's wait.
func Held(path string) (bool, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer f.Close()
	err = unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return true, nil
	}
	return false, err
}
