package export

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// workers is how many goroutines write, or remove.
func workers() int { return min(runtime.GOMAXPROCS(0), 4) }

// draft is a tree under a temporary name.
type draft struct {
	tree *repo.Tree
	to   string
	top  *os.File
	dirs map[string]bool
}

// leaf is a file or a link, with the top of each tree that has it. Each gets a
// file of its own, or a command that edits one would edit both.
type leaf struct {
	*repo.Entry
	tops []int
}

// write makes every directory before any file or link. So each path leads
// through real directories only, and a name that is used twice fails. It does
// not sync: no tree is used after a crash.
func (t Trees) write(drafts []*draft) error {
	var tops []int
	for _, d := range drafts {
		err := d.begin()
		defer d.top.Close()
		if err != nil {
			return err
		}
		tops = append(tops, int(d.top.Fd()))
	}
	var old []repo.Entry
	if len(drafts) > 1 {
		old = drafts[1].tree.Under("")
	}
	if err := t.leaves(pair(drafts[0].tree.Under(""), old, tops)); err != nil {
		return err
	}
	for _, d := range drafts {
		if err := d.finish(t.Group); err != nil {
			return err
		}
	}
	return nil
}

// pair lists the entries of two trees, and once those that they share, so that
// such a blob is read once.
func pair(new, old []repo.Entry, tops []int) []leaf {
	all := make([]leaf, 0, len(new))
	for len(new) > 0 || len(old) > 0 {
		switch {
		case len(new) == 0 || len(old) > 0 && old[0].Path < new[0].Path:
			all, old = append(all, leaf{&old[0], tops[1:]}), old[1:]
		case len(old) > 0 && old[0] == new[0]:
			all, new, old = append(all, leaf{&new[0], tops}), new[1:], old[1:]
		default:
			all, new = append(all, leaf{&new[0], tops[:1]}), new[1:]
		}
	}
	return all
}

func (d *draft) begin() (err error) {
	temp := filepath.Join(filepath.Dir(d.to), safefs.TempPrefix+rand.Text())
	if err := os.Mkdir(temp, 0o700); err != nil {
		return err
	}
	if d.top, err = os.Open(temp); err != nil {
		return err
	}
	d.dirs = map[string]bool{}
	for _, e := range d.tree.Under("") {
		if err = CheckPath(e.Path); err == nil && e.Mode != repo.ModeSubmodule {
			err = d.makeDirs(path.Dir(e.Path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) makeDirs(dir string) error {
	if dir == "." || d.dirs[dir] {
		return nil
	}
	if err := d.makeDirs(path.Dir(dir)); err != nil {
		return err
	}
	d.dirs[dir] = true
	return failed("mkdir", dir, unix.Mkdirat(int(d.top.Fd()), dir, 0o700))
}

func (d *draft) finish(group int) error {
	for dir := range d.dirs {
		if err := unix.Fchmodat(int(d.top.Fd()), dir, 0o555, 0); err != nil {
			return failed("chmod", dir, err)
		}
	}
	if err := errors.Join(d.top.Chown(-1, group), d.top.Chmod(0o750)); err != nil {
		return err
	}
	return os.Rename(d.top.Name(), d.to)
}

// leaves writes the files and links. A worker takes a run of neighbours at a
// time, since creating a file locks its directory.
func (t Trees) leaves(all []leaf) error {
	const run = 64
	var (
		group sync.WaitGroup
		taken atomic.Int64
		first atomic.Pointer[error]
	)
	for range workers() {
		group.Go(func() {
			buf := make([]byte, 64<<10)
			for first.Load() == nil {
				from := int(taken.Add(run)) - run
				if from >= len(all) {
					return
				}
				for _, l := range all[from:min(from+run, len(all))] {
					if err := t.leaf(l, buf); err != nil {
						first.CompareAndSwap(nil, new(failed("write", l.Path, err)))
						return
					}
				}
			}
		})
	}
	group.Wait()
	if err := first.Load(); err != nil {
		return *err
	}
	return nil
}

func (t Trees) leaf(l leaf, buf []byte) (err error) {
	switch l.Mode {
	case repo.ModeFile:
		return t.file(l, 0o444, buf)
	case repo.ModeExec:
		return t.file(l, 0o555, buf)
	case repo.ModeSymlink:
		for _, top := range l.tops {
			err = cmp.Or(err, unix.Symlinkat(l.Target, top, l.Path))
		}
		return err
	case repo.ModeSubmodule:
		return nil
	}
	return fmt.Errorf("mode %o is not that of a file or a link", l.Mode)
}

func (t Trees) file(l leaf, perm uint32, buf []byte) (err error) {
	blob, err := l.Open(t.Blob)
	if err != nil {
		return err
	}
	defer blob.Close()
	var files descriptors
	defer func() {
		for _, fd := range files {
			err = cmp.Or(err, unix.Fchmod(fd, perm), unix.Close(fd))
		}
	}()
	for _, top := range l.tops {
		fd, err := unix.Openat(top, l.Path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_NOFOLLOW|unix.O_CLOEXEC, perm)
		if err != nil {
			return err
		}
		files = append(files, fd)
	}
	_, err = io.CopyBuffer(files, blob, buf)
	return err
}

// descriptors are open files that all get the same bytes. An os.File would cost
// each a further system call, and a finaliser.
type descriptors []int

func (files descriptors) Write(p []byte) (int, error) {
	for _, fd := range files {
		for rest := p; len(rest) > 0; {
			n, err := unix.Write(fd, rest)
			if err != nil && !errors.Is(err, unix.EINTR) {
				return 0, err
			}
			rest = rest[max(n, 0):]
		}
	}
	return len(p), nil
}
