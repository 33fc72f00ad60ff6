// Package export writes the trees that commands see.
//
// A tree holds exactly the bytes, modes and links of its entries: no attribute,
// filter or submodule has a say. It is read-only, open to its owner and one
// group, and has its name only once it is complete. Nothing here follows a
// symlink of a tree, or of what a command made of one.
package export

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"pullgate/internal/command"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// Trees is the directory that holds the trees of one process.
type Trees struct {
	Dir   string
	Group int // may read the trees; -1 for the process's own
	// Blob streams a blob, and fails on wrong bytes. It is called concurrently.
	Blob func(repo.SHA) (io.ReadCloser, error)
}

// Export replaces all trees with fresh ones. After an error there are none.
func (t Trees) Export(tree, old *repo.Tree, changed []string) (command.Workspace, error) {
	if err := t.Clear(); err != nil {
		return command.Workspace{}, err
	}
	ws, err := t.export(tree, old, changed)
	if err != nil {
		return command.Workspace{}, errors.Join(err, t.Clear())
	}
	return ws, nil
}

func (t Trees) export(tree, old *repo.Tree, changed []string) (ws command.Workspace, err error) {
	dir, err := filepath.Abs(t.Dir)
	if err != nil {
		return ws, err
	}
	if err := safefs.EnsureDir(dir, 0o711); err != nil {
		return ws, err
	}
	ws.Tree, ws.ChangedFiles = filepath.Join(dir, "new"), filepath.Join(dir, "changed-files")
	if err := t.write(tree, ws.Tree); err != nil {
		return ws, err
	}
	if old != nil {
		ws.OldTree = filepath.Join(dir, "old")
		if err := t.write(old, ws.OldTree); err != nil {
			return ws, err
		}
	}
	var list []byte
	for _, p := range changed {
		if err := CheckPath(p); err != nil {
			return ws, err
		}
		list = append(append(list, p...), 0)
	}
	return ws, safefs.WriteFile(ws.ChangedFiles, list, 0o440, safefs.Owner{UID: -1, GID: t.Group})
}

// CheckPath refuses a path that no tree may hold. The gate has done so before;
// this is the last look before the path reaches the kernel.
func CheckPath(p string) error {
	for name := range strings.SplitSeq(p, "/") {
		if name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git") || strings.ContainsRune(name, 0) {
			return fmt.Errorf("%.200q is not a path that a tree may hold", p)
		}
	}
	return nil
}

// write does not sync: no tree is used after a crash.
func (t Trees) write(tree *repo.Tree, to string) error {
	temp := filepath.Join(filepath.Dir(to), safefs.TempPrefix+rand.Text())
	if err := os.Mkdir(temp, 0o700); err != nil {
		return err
	}
	top, err := os.Open(temp)
	if err != nil {
		return err
	}
	defer top.Close()
	if err := t.fill(int(top.Fd()), tree.Entries); err != nil {
		return fmt.Errorf("exporting %s to %s: %w", tree.SHA, t.Dir, err)
	}
	if err := errors.Join(top.Chown(-1, t.Group), top.Chmod(0o750)); err != nil {
		return err
	}
	return os.Rename(temp, to)
}

// fill makes every directory before any file or link. So each path leads
// through real directories only, and a name that is used twice fails.
func (t Trees) fill(top int, entries []repo.Entry) error {
	dirs := map[string]bool{}
	for _, e := range entries {
		if err := CheckPath(e.Path); err != nil {
			return err
		}
		if e.Mode != repo.ModeSubmodule {
			if err := makeDirs(top, path.Dir(e.Path), dirs); err != nil {
				return err
			}
		}
	}
	if err := t.leaves(top, entries); err != nil {
		return err
	}
	for dir := range dirs {
		if err := unix.Fchmodat(top, dir, 0o555, 0); err != nil {
			return failed("chmod", dir, err)
		}
	}
	return nil
}

func makeDirs(top int, dir string, made map[string]bool) error {
	if dir == "." || made[dir] {
		return nil
	}
	if err := makeDirs(top, path.Dir(dir), made); err != nil {
		return err
	}
	made[dir] = true
	return failed("mkdir", dir, unix.Mkdirat(top, dir, 0o700))
}

// leaves writes the files and links. A worker takes a run of neighbours at a
// time, since creating a file locks its directory.
func (t Trees) leaves(top int, entries []repo.Entry) error {
	const maxWorkers, run = 4, 64
	var (
		workers sync.WaitGroup
		taken   atomic.Int64
		first   atomic.Pointer[error]
	)
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		workers.Go(func() {
			buf := make([]byte, 64<<10)
			for first.Load() == nil {
				from := int(taken.Add(run)) - run
				if from >= len(entries) {
					return
				}
				for _, e := range entries[from:min(from+run, len(entries))] {
					if err := t.leaf(top, e, buf); err != nil {
						first.CompareAndSwap(nil, new(failed("write", e.Path, err)))
						return
					}
				}
			}
		})
	}
	workers.Wait()
	if err := first.Load(); err != nil {
		return *err
	}
	return nil
}

func (t Trees) leaf(top int, e repo.Entry, buf []byte) error {
	switch e.Mode {
	case repo.ModeFile:
		return t.file(top, e, 0o444, buf)
	case repo.ModeExec:
		return t.file(top, e, 0o555, buf)
	case repo.ModeSymlink:
		return unix.Symlinkat(e.Target, top, e.Path)
	case repo.ModeSubmodule:
		return nil
	}
	return fmt.Errorf("mode %o is not that of a file or a link", e.Mode)
}

func (t Trees) file(top int, e repo.Entry, perm fs.FileMode, buf []byte) error {
	blob, err := e.Open(t.Blob)
	if err != nil {
		return err
	}
	defer blob.Close()
	fd, err := unix.Openat(top, e.Path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_NOFOLLOW|unix.O_CLOEXEC, uint32(perm))
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), path.Base(e.Path))
	// The wrapper hides ReadFrom, which would make a buffer for each file.
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, blob, buf)
	return errors.Join(err, f.Chmod(perm), f.Close())
}

func failed(op, at string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: plain.Clean(at), Err: err}
}
