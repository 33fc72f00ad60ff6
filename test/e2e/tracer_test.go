//go:build e2e

package e2e

import (
	"errors"
	"os/exec"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// killAt runs cmd, and kills it as it is about to make its nth sync, rename or
// unlink; with n = 0, never. It returns how many it saw.
//
// strace can inject a signal too, but it counts each thread's calls apart, and
// Go moves a goroutine between threads.
func killAt(cmd *exec.Cmd, n int, started func(pid int)) (seen int, err error) {
	err = trace(cmd, started, func(c call) bool {
		if !c.is(unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_UNLINKAT) {
			return false
		}
		seen++
		return seen == n
	})
	return seen, err
}

// call is a system call that a thread is about to make.
type call struct {
	thread int
	number uint64
	args   [6]uint64
}

func (c call) is(numbers ...uint64) bool { return slices.Contains(numbers, c.number) }

// trace runs cmd, and holds it before each system call until kill has answered.
// started gets the process ID.
func trace(cmd *exec.Cmd, started func(pid int), kill func(call) bool) error {
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr.Ptrace = true
	if err := cmd.Start(); err != nil {
		return err
	}
	pid := cmd.Process.Pid
	defer func() { _ = cmd.Wait() }() // it is reaped already; this frees the rest
	var status unix.WaitStatus
	if _, err := unix.Wait4(pid, &status, 0, nil); err != nil {
		return err
	}
	// Threads are followed, and the programs that it starts are not.
	if err := errors.Join(unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL),
		unix.PtraceSyscall(pid, 0)); err != nil {
		return errors.Join(err, cmd.Process.Kill())
	}
	started(pid)
	for {
		thread, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil || thread == pid && !status.Stopped():
			return err
		}
		signal := status.StopSignal()
		switch signal {
		case unix.SIGTRAP | 0x80:
			if c, ok := enters(thread); ok && kill(c) {
				_ = cmd.Process.Kill()
			}
			signal = 0
		case unix.SIGTRAP, unix.SIGSTOP: // a new thread
			signal = 0
		}
		_ = unix.PtraceSyscall(thread, int(signal)) // fails for a thread that has ended
	}
}

func enters(thread int) (call, bool) {
	var info struct { // the start of ptrace_syscall_info
		op     uint8
		_      [23]byte
		number uint64
		args   [6]uint64
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	return call{thread, info.number, info.args}, errno == 0 && info.op == unix.PTRACE_SYSCALL_INFO_ENTRY
}
