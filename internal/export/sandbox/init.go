package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/internal/safefs"
)

// initArg is the whole command line of an init. Its order comes on descriptor
// 3, which sudo does not pass on, so a right to run pullgate is no right to run
// anything else.
const initArg = "sandbox-init"

// Main is the init, if args (without the program's name) ask for it. A program
// that uses Runner or Probe calls it first, and exits with status if handled.
func Main(args []string) (status int, handled bool) {
	if len(args) != 1 || args[0] != initArg {
		return 0, false
	}
	var st unix.Stat_t
	if unix.Fstat(3, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFIFO {
		return 2, true
	}
	lifeline, answer := os.NewFile(3, "order"), os.NewFile(4, "report")
	var o order
	if json.NewDecoder(lifeline).Decode(&o) != nil {
		return 2, true
	}
	rep, stopped := o.serve(lifeline)
	if stopped || json.NewEncoder(answer).Encode(rep) != nil {
		return 1, true
	}
	return 0, true
}

func (o order) serve(lifeline io.Reader) (rep report, stopped bool) {
	unix.Umask(0o022)
	if o.Namespaces {
		if err := ownMounts(); err != nil {
			if errno, _ := errors.AsType[syscall.Errno](err); refusal(errno) {
				return report{Refused: "the kernel refuses mounts (" + err.Error() + ")"}, false
			}
			return report{Error: err.Error()}, false
		}
		if err := o.hide(); err != nil {
			return report{Error: err.Error()}, false
		}
	}
	if len(o.Argv) == 0 {
		return report{}, false
	}

	exits, stop := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	signal.Notify(stop, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	go func() {
		_, _ = io.Copy(io.Discard, lifeline)
		stop <- unix.SIGHUP
	}()
	pid, err := o.start()
	if err != nil {
		return report{Error: err.Error()}, false
	}
	if !o.Namespaces { // else the kernel ends them all when PID 1 exits
		defer o.endDescendants(pid)
	}
	for done := false; !done; {
		select {
		case <-stop:
			return rep, true
		case <-exits:
			reap(func(child int, status syscall.WaitStatus) {
				if child == pid {
					rep.Status, done = status, true
				}
			})
		}
	}
	return rep, false
}

func (o order) start() (pid int, err error) {
	if err := safefs.PassNoDescriptor(); err != nil {
		return 0, err
	}
	runtime.LockOSThread() // no_new_privs is set on the thread that forks
	for _, option := range []int{unix.PR_SET_NO_NEW_PRIVS, unix.PR_SET_CHILD_SUBREAPER} {
		if err := unix.Prctl(option, 1, 0, 0, 0); err != nil {
			return 0, os.NewSyscallError("prctl", err)
		}
	}
	if _, err := os.Stat(o.Argv[0]); err != nil {
		return 0, errors.New(o.Argv[0] + " lies in a directory that the sandbox hides: move it to /usr/local/bin")
	}
	pid, err = syscall.ForkExec(o.Argv[0], o.Argv, &syscall.ProcAttr{Dir: o.Dir, Env: o.Env, Files: []uintptr{0, 1, 2},
		Sys: &syscall.SysProcAttr{Credential: o.As, Setpgid: true}})
	return pid, startError(o.Argv[0], os.NewSyscallError("starting "+o.Argv[0], err))
}

// reap collects the children that have ended, and reports whether any is left.
func reap(each func(pid int, status syscall.WaitStatus)) (left bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		if pid <= 0 {
			return !errors.Is(err, unix.ECHILD)
		}
		each(pid, status)
	}
}

// endDescendants kills the subreaper's children until there are none: those of
// each that dies become its own. A child's ID cannot be used again before it is
// reaped here, so no stranger is hit.
func (o order) endDescendants(group int) {
	if o.As != nil {
		// The run unit lacks CAP_KILL. The real user stays root, out of their reach.
		_ = syscall.Seteuid(int(o.As.Uid))
	}
	for reap(func(int, syscall.WaitStatus) {}) {
		for _, pid := range children() {
			if its, _ := unix.Getpgid(pid); its == group {
				pid = -group // at one stroke, however fast they fork
			}
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		time.Sleep(time.Millisecond)
	}
}

func children() (pids []int) {
	me := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		// "PID (NAME) STATE PARENT ...", and the process chooses its name.
		stat, _ := os.ReadFile("/proc/" + e.Name() + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && string(fields[1]) == me {
			pids = append(pids, pid)
		}
	}
	return pids
}
