// Package testhost boots real systemd in a minimal Debian root, for tests that
// make users, install units or change a firewall. A host has its own processes,
// cgroups and network, with only a loopback, and writes to an overlay that goes
// with the test. It needs root, mmdebstrap and systemd-nspawn.
//
// Package site adds pullgate, a git server and a fake Bot API to a host.
package testhost

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"pullgate/test/tools"
)

// Host is a booted system. Its methods take the test that they may fail, so
// that subtests can share one.
type Host struct {
	root, dir string
	network   *os.File // the namespace outlives a reboot, and so do servers in it

	// NoUserNamespaces counts from the next boot, for systemd and all that it starts.
	NoUserNamespaces bool

	// Of the current boot.
	cgroup string
	outer  *os.Process
	ended  chan struct{}
	pid1   int
}

// Boot starts a host that also has the given Debian packages. Each set of
// packages costs one build of a root, so tests should agree on few.
func Boot(t testing.TB, packages ...string) *Host {
	t.Helper()
	tools.NeedRoot(t)
	for _, name := range []string{"mmdebstrap", "systemd-nspawn", "unshare", "nsenter", "findmnt"} {
		tools.Need(t, name)
	}
	root, err := buildRoot(packages)
	must(t, err)
	return boot(t, root, newNetwork(t))
}

// Neighbour boots another bare host, which shares this one's loopback and so its servers.
func (h *Host) Neighbour(t testing.TB) *Host {
	t.Helper()
	return boot(t, h.root, h.network)
}

func boot(t testing.TB, root string, network *os.File) *Host {
	t.Helper()
	h := &Host{root: root, dir: t.TempDir(), network: network}
	for _, name := range []string{"upper", "work", "merged"} {
		must(t, os.Mkdir(filepath.Join(h.dir, name), 0o755))
		must(t, os.Chmod(filepath.Join(h.dir, name), 0o755))
	}
	t.Cleanup(func() {
		if t.Failed() && h.pid1 != 0 {
			t.Log("the end of the host's journal:\n" + h.Journal(120))
		}
		h.PowerOff(t)
	})
	h.PowerOn(t)
	return h
}

// bootScript runs as the first process of new mount, cgroup and PID namespaces.
// It gives the guest a cgroup2 tree of its own, also on a hybrid machine.
const bootScript = `
umask 022
mount -t tmpfs tmpfs /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t overlay overlay -o "lowerdir=$0,upperdir=upper,workdir=work" merged
exec systemd-nspawn --quiet --boot --directory=merged --machine=test-host --register=no --keep-unit \
	--network-namespace-path=/proc/self/fd/3 --capability=CAP_NET_ADMIN \
	--link-journal=no --resolv-conf=off --timezone=off --console=read-only`

// PowerOn boots a host that is off, and waits until the boot is over.
func (h *Host) PowerOn(t testing.TB) {
	t.Helper()
	h.Start(t)
	Eventually(t, "the boot to end", func() bool {
		state, _ := h.Try("systemctl is-system-running --wait")
		return state == "running" || state == "degraded"
	})
}

// Start is PowerOn for a boot that may never end: it waits only for systemd.
func (h *Host) Start(t testing.TB) {
	t.Helper()
	mounts, err := exec.Command("findmnt", "-nt", "cgroup2", "-o", "TARGET").Output()
	must(t, err)
	h.cgroup, err = os.MkdirTemp(strings.Fields(string(mounts))[0], "pullgate-test-") //nolint:usetesting // it is a cgroup
	must(t, err)
	console, err := os.Create(filepath.Join(h.dir, "console"))
	must(t, err)
	defer console.Close()

	cmd := exec.Command("sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, h.cgroup,
		"unshare", "--mount", "--cgroup", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", bootScript, h.root)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = h.dir, console, console, []*os.File{h.network}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setsid: true}
	started, ended := make(chan error), make(chan struct{})
	go func() {
		defer close(ended)
		runtime.LockOSThread() // Pdeathsig fires when the starting thread ends
		if h.NoUserNamespaces {
			if err := refuseUserNamespaces(); err != nil {
				started <- err
				return
			}
		}
		started <- cmd.Start()
		_ = cmd.Wait() // a reboot and a power cut both end it with an error
	}()
	must(t, <-started)
	h.outer, h.ended = cmd.Process, ended

	Eventually(t, "systemd to start", func() bool {
		if h.down() {
			text, _ := os.ReadFile(console.Name())
			t.Fatalf("the host did not boot:\n%s", text)
		}
		for _, nspawn := range children(h.outer.Pid) {
			for _, pid := range children(nspawn) {
				if _, err := os.Stat(fmt.Sprintf("/proc/%d/root/run/systemd/private", pid)); err == nil {
					h.pid1 = pid
				}
			}
		}
		return h.pid1 != 0
	})
}

func children(pid int) (pids []int) {
	list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid)) // it may have ended
	for word := range strings.FieldsSeq(string(list)) {
		if child, err := strconv.Atoi(word); err == nil {
			pids = append(pids, child)
		}
	}
	return pids
}

func (h *Host) down() bool { return closed(h.ended) }

func closed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Reboot shuts the host down in good order and boots it again. Files and
// servers stay; unlike on real hardware, so do firewall rules.
func (h *Host) Reboot(t testing.TB) {
	t.Helper()
	h.Try("systemctl reboot") // the shutdown may end the command first
	h.WaitOff(t)
	h.PowerOn(t)
}

// WaitOff waits for the end of a shutdown that was begun inside.
func (h *Host) WaitOff(t testing.TB) {
	t.Helper()
	Eventually(t, "the host to shut down", h.down)
	h.PowerOff(t)
}

// PowerOff kills every process of the host at once.
func (h *Host) PowerOff(t testing.TB) {
	t.Helper()
	if h.outer == nil {
		return
	}
	_ = h.outer.Kill() // it may have ended
	<-h.ended
	h.outer, h.pid1 = nil, 0
	Eventually(t, "the host's cgroups to empty", func() bool { return removeCgroup(h.cgroup) == nil })
}

func removeCgroup(top string) error {
	var dirs []string
	err := filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			dirs = append(dirs, path)
		}
		return err
	})
	for _, dir := range slices.Backward(dirs) {
		err = errors.Join(err, os.Remove(dir))
	}
	return err
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
