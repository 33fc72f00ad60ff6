package rehearsal

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
)

// makeView lays an overlay over all that a sync of the spots can write. A probe
// only mounts, since the run unit allows no more.
func makeView(spots []*syncplan.Spot, state string, probe bool) error {
	mounts, err := readMounts()
	if err != nil {
		return err
	}
	for _, dir := range toCover(spots, state, mounts) {
		if err := cover(dir, mounts.below(dir), probe); err != nil {
			return fmt.Errorf("no overlay can be laid on %s (%w)", dir, err)
		}
	}
	return nil
}

// mountPoints is a set of paths.
type mountPoints map[string]bool

func readMounts() (mountPoints, error) {
	table, err := os.ReadFile("/proc/self/mounts")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\043`, "#", `\134`, `\`)
	all := mountPoints{"/": true}
	for line := range strings.Lines(string(table)) {
		all[unescape.Replace(strings.Split(line, " ")[1])] = true
	}
	return all, err
}

// of is the mount point that dir lies on.
func (m mountPoints) of(dir string) string {
	for !m[dir] {
		dir = filepath.Dir(dir)
	}
	return dir
}

// below lists the mounts that an overlay on dir hides, without those on them.
func (m mountPoints) below(dir string) (hidden []string) {
	for at := range m {
		if at != dir && within(at, dir) && m.of(filepath.Dir(at)) == m.of(dir) {
			hidden = append(hidden, at)
		}
	}
	return hidden
}

func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// toCover lists the directories that get an overlay, outer ones first. A mount
// in a place gets its own if the sync writes there. No overlay lies on another of
// ours, as the kernel stacks only two, and a container's root is the first.
func toCover(spots []*syncplan.Spot, state string, mounts mountPoints) (dirs []string) {
	resolved := realDirs{}
	wanted := map[string]bool{resolved.nearest(state): true}
	for _, s := range spots {
		top := resolved.at(s.Place.Outermost())
		wanted[top] = true
		written := []string{resolved.at(s.Path)}
		if within(s.Path, s.Place.To) {
			written = append(written, resolved.nearest(filepath.Dir(s.Path)))
		}
		for _, dir := range written {
			if within(mounts.of(dir), top) {
				dir = mounts.of(dir)
			}
			wanted[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(wanted)) {
		covered := func(outer string) bool { return within(dir, outer) && mounts.of(outer) == mounts.of(dir) }
		if !slices.ContainsFunc(dirs, covered) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// realDirs finds the directories behind paths, and remembers them.
type realDirs map[string]string

// nearest is the directory at or above path, with every link resolved.
func (known realDirs) nearest(path string) string {
	if known[path] == "" {
		if dir, err := filepath.EvalSymlinks(path + "/."); err == nil {
			known[path] = dir
		} else {
			known[path] = known.nearest(filepath.Dir(path))
		}
	}
	return known[path]
}

// at is nearest, but takes a link at path itself for a file, as the sync does.
func (known realDirs) at(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		path = filepath.Dir(path)
	}
	return known.nearest(path)
}

// cover lays an overlay on dir, and binds the hidden mounts in again. Its upper
// layer is a tmpfs that lies between the two, so it needs no path of its own.
func cover(dir string, hidden []string, probe bool) error {
	lower, err := hold(dir)
	if err != nil {
		return err
	}
	held := map[string]string{}
	for _, at := range hidden {
		if held[at], err = hold(at); errors.Is(err, unix.ENOENT) { // a later mount had hidden it already
			delete(held, at)
		} else if err != nil {
			return err
		}
	}
	top := dir
	if dir == "/" {
		top = "/.." // which leads to what is mounted on the root, as "/" does not
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=700"); err != nil {
		return err
	}
	memory, err := hold(top)
	if err != nil {
		return err
	}
	upper, work := memory+"/upper", memory+"/work"
	if err = errors.Join(os.Mkdir(upper, 0o700), os.Mkdir(work, 0o700)); err == nil && !probe {
		err = copyAccess(lower, upper)
	}
	if err == nil {
		err = unix.Mount("overlay", dir, "overlay", 0, "lowerdir="+lower+",upperdir="+upper+",workdir="+work)
	}
	if err != nil || probe && dir == "/" {
		return err
	}
	for at, source := range held {
		target := top + "/" + strings.TrimPrefix(at, dir)
		if err := unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
			return fmt.Errorf("%s: %w", at, err)
		}
	}
	if dir == "/" {
		return errors.Join(unix.Chroot(top), unix.Chdir("/"))
	}
	return nil
}

// hold returns a path that leads to what is at path now, whatever covers it later.
func hold(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	return fmt.Sprint("/proc/self/fd/", fd), err
}

// copyAccess is needed since the top of an overlay looks like its upper directory.
func copyAccess(from, to string) error {
	var st unix.Stat_t
	if err := unix.Stat(from, &st); err != nil {
		return err
	}
	if err := errors.Join(unix.Chown(to, int(st.Uid), int(st.Gid)), unix.Chmod(to, st.Mode&0o7777)); err != nil {
		return err
	}
	value := make([]byte, 64<<10) // the most that an attribute can have
	for _, name := range []string{"system.posix_acl_access", "system.posix_acl_default", "security.selinux"} {
		if n, err := unix.Getxattr(from, name, value); err == nil {
			if err := unix.Setxattr(to, name, value[:n], 0); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}
