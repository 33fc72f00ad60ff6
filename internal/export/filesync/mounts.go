package filesync

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
)

// mount is a row of a process's table of mounts.
type mount struct {
	device   string
	root     string // what is mounted, as a path in its file system
	at       string
	readOnly bool
}

var unescapeMount = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// mountsOf lists none for a process that has ended, or that this one may not see.
func mountsOf(pid string) (all []mount) {
	table, _ := os.ReadFile("/proc/" + pid + "/mountinfo")
	for line := range strings.Lines(string(table)) {
		if field := strings.Split(strings.TrimSuffix(line, "\n"), " "); len(field) > 6 {
			all = append(all, mount{field[2], unescapeMount.Replace(field[3]), unescapeMount.Replace(field[4]),
				strings.HasPrefix(field[5], "ro") || strings.HasPrefix(field[len(field)-1]+",", "ro,")})
		}
	}
	return all
}

// holding is the mount that a real path lies on.
func holding(mounts []mount, path string) (found mount) {
	for _, m := range mounts {
		if below(path+"/", strings.TrimSuffix(m.at, "/")) && len(m.at) >= len(found.at) {
			found = m
		}
	}
	return found
}

// readOnlyOnHost tells a directory that is read-only for everyone from one that
// is so only in the sandbox of the run unit, where all of / is. The apply unit
// has the mounts of init; if they cannot be read, only it can tell.
func readOnlyOnHost(d *dir) bool {
	if unix.Access("/", unix.W_OK) != unix.EROFS {
		return true
	}
	path, _ := filepath.EvalSymlinks(d.join(""))
	return holding(mountsOf("1"), path).readOnly
}

// orphan is a mount of a file that has lost its name, as one process has it.
type orphan struct {
	mount
	pid int
}

// orphans looks at the first process of each mount namespace.
func orphans() (all []orphan, err error) {
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	seen := map[string]bool{}
	for _, pid := range pids {
		namespace, err := os.Readlink("/proc/" + strconv.Itoa(pid) + "/ns/mnt")
		if err != nil || seen[namespace] {
			continue
		}
		for _, m := range mountsOf(strconv.Itoa(pid)) {
			seen[namespace] = true
			if root, lost := strings.CutSuffix(m.root, "//deleted"); lost {
				m.root = root
				all = append(all, orphan{m, pid})
			}
		}
	}
	return all, err
}

// Stale finds the mounts that a sync left on an old file. A bind mount holds the
// file itself, not its name. One whose content is right anyway, as after an undo,
// does not count.
func (Files) Stale(paths []string) (stale []syncplan.Mount, _ error) {
	all, err := orphans()
	if err != nil || len(all) == 0 {
		return nil, err
	}
	own := mountsOf("self")
	for _, path := range paths {
		for _, o := range all {
			if filepath.Base(o.root) != filepath.Base(path) {
				continue
			}
			real, process := wayTo(path).end, "/proc/"+strconv.Itoa(o.pid)
			m := holding(own, filepath.Dir(real))
			if m.device != o.device || filepath.Join(m.root, real[len(m.at):]) != o.root {
				continue
			}
			shows := contentAt(process + "/root" + o.at) // none, if the process has ended
			if shows.IsZero() || shows == contentAt(path) {
				continue
			}
			program, _ := os.ReadFile(process + "/comm") // it has an ID at least
			name := plain.Clean(strings.TrimSpace(string(program)))
			stale = append(stale, syncplan.Mount{Path: path, Shows: shows, PID: o.pid, Program: name})
		}
	}
	return stale, nil
}

// contentAt names a regular file as git would, and gives zero for all else. It
// opens no device and no FIFO, whatever a user has put at path.
func contentAt(path string) (id repo.SHA) {
	var c content
	handle, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return id
	}
	defer unix.Close(handle)
	if unix.Fstat(handle, &c.stat) != nil || c.stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return id
	}
	f, err := os.OpenFile(byHandle(handle), unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return id
	}
	defer f.Close()
	c.file = f
	sum := c.hasher()
	_, _ = io.Copy(sum, io.LimitReader(f, maxRead)) // what cannot be read is like no other file
	return repo.SHA(sum.Sum(nil))
}
