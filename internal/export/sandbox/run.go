// Package sandbox runs the configured commands, and no other program but
// pullgate itself.
//
// check and summary read a commit that nobody has approved. They run as
// check_user under an init, which is pullgate started again. As root the init
// has its own PID, mount, IPC and network namespaces, and shows no other
// instance's files. Elsewhere it is only a subreaper, and the log says so.
// Either way nothing that they start outlives them, or pullgate.
//
// The other commands are approved, and run as pullgate's own user. Only their
// timeout ends them.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/internal/command"
	"pullgate/internal/safefs"
)

// Runner runs the commands of one instance.
type Runner struct {
	User     string // check_user; without root, empty means the running user
	Network  bool   // check and summary keep the network
	Required bool   // they do not run without the namespaces

	// check and summary find StateRoot empty but for Trees, which is read-only,
	// and each file or directory in Hide empty. Any of these may be unset.
	Trees, StateRoot string
	Hide             []string

	Log    func(string) // told what a sandbox lacks; may be nil
	Output io.Writer    // gets the lines of apply and health; may be nil
}

// Run runs a command to its end. When ctx ends, so do check and summary;
// apply and health go on, since half an apply is worse than a late stop.
func (r Runner) Run(ctx context.Context, c command.Spec) command.Result {
	if len(c.Argv) == 0 || !strings.HasPrefix(c.Argv[0], "/") {
		return notStarted(errors.New("its first word is not an absolute path"))
	}
	// The config's check may be long past: an apply can have replaced the program.
	if err := safefs.CheckProgram(c.Argv[0]); err != nil {
		return notStarted(err)
	}
	out, err := capture(c.Role, r.Output)
	if err != nil {
		return notStarted(err)
	}
	var res command.Result
	if c.Role.Confined() {
		res = r.confined(ctx, c, out)
	} else {
		res = approved(c, out)
	}
	res.Output = out.finish()
	return res
}

// approved runs apply or health in a session, and so a process group, of its
// own: a Ctrl-C or a hangup that is meant for pullgate does not reach it.
func approved(c command.Spec, out *output) command.Result {
	cmd := &exec.Cmd{Path: c.Argv[0], Args: c.Argv, Dir: c.Dir, Stdout: out.w, Stderr: out.w,
		Env:         append([]string{}, c.Env...), // nil would mean pullgate's own
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if err := cmd.Start(); err != nil {
		return notStarted(startError(c.Argv[0], err))
	}
	timer := time.AfterFunc(c.Timeout, func() { _ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL) })
	err := cmd.Wait()
	late := !timer.Stop()
	if c.Role == command.Validate { // what it left running would keep the rehearsal's view, in memory
		_ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL)
	}
	if cmd.ProcessState == nil {
		return command.Result{Outcome: command.Killed, Detail: "its end was not seen: " + err.Error()}
	}
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if late && status.Signaled() {
		return timedOut(c.Timeout)
	}
	return ended(status)
}

// startError explains the errors of execve that mislead, for a program that is
// known to exist.
func startError(program string, err error) error {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case unix.ENOEXEC:
		return fmt.Errorf("%s is no program for this machine, or a script without #! as its first bytes", program)
	case unix.ENOENT:
		return fmt.Errorf("%s: its working directory or its interpreter is missing (does the #! line end in CRLF?)", program)
	case unix.EACCES:
		return fmt.Errorf("%s: its user may not run it, or not enter the tree: see the modes of the directories above both", program)
	}
	return err
}

func ended(status syscall.WaitStatus) command.Result {
	switch {
	case status.Signaled():
		return command.Result{Outcome: command.Killed, Detail: fmt.Sprintf("ended by signal %d (%s)", status.Signal(), status.Signal())}
	case status.ExitStatus() != 0:
		return command.Result{Outcome: command.Failed, Detail: fmt.Sprint("exit status ", status.ExitStatus())}
	}
	return command.Result{Outcome: command.Passed, Detail: "exit status 0"}
}

func timedOut(after time.Duration) command.Result {
	text := strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(after.String())
	return command.Result{Outcome: command.TimedOut, Detail: "timed out after " + text}
}

func notStarted(err error) command.Result {
	return command.Result{Outcome: command.NotStarted, Detail: "could not start: " + strings.ReplaceAll(err.Error(), "\n  fix:", "; fix:")}
}
