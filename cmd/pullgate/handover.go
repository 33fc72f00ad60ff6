package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"

	"golang.org/x/term"

	"pullgate/internal/config/managed"
	"pullgate/internal/host/service"
)

// fetching hands the command to a transient unit if only systemd can supply
// the secret for its fetch.
func fetching(work instanceAction) instanceAction {
	return func(c *console, in opened, args []string) error {
		cfg, err := managed.LoadInstance(in.dirs, in.Name)
		if err != nil {
			return work(c, in, args) // which records and reports the refusal
		}
		unit, err := service.WithCredentials(c.ctx, cfg, os.Args[1:])
		if err != nil {
			return err
		} else if unit == nil {
			return work(c, in, args)
		}
		return c.handOver(unit)
	}
}

// checking hands a command that runs check or summary to a transient unit with
// the sandbox that they have under the timer.
func checking(work instanceAction) instanceAction {
	return func(c *console, in opened, args []string) error {
		cfg, err := managed.LoadInstance(in.dirs, in.Name)
		if err != nil || cfg.Rules.Check == nil && cfg.Rules.Summary == nil {
			return work(c, in, args)
		}
		unit, err := service.Sandboxed(c.ctx, cfg, os.Args[1:])
		if err != nil {
			c.log.Warn("check and summary get their namespaces, but not the run unit's sandbox, which needs dbus", "cause", err)
		}
		if unit == nil {
			return work(c, in, args)
		}
		return c.handOver(unit)
	}
}

// handOver gives the unit only terminals, and pipes of our own. systemd-run
// sends its streams over D-Bus, and SELinux does not let sshd's pipes or a file
// in /tmp through. No command that is handed over reads its input.
func (c *console) handOver(unit *exec.Cmd) error {
	if isTerminal(c.stdin) {
		unit.Stdin = c.stdin
	}
	unit.Stdout, unit.Stderr = passable(c.stdout), passable(c.stderr)
	if stderr, ok := c.stderr.(*os.File); ok && sameFile(c.stdout, stderr) {
		unit.Stderr = unit.Stdout // one pipe keeps the lines in order
	}
	ended := make(chan error, 1)
	go func() { ended <- unit.Run() }()
	select {
	case <-c.ctx.Done(): // the unit holds the pipes until it ends
		return context.Cause(c.ctx)
	case err := <-ended:
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
			return exitStatus(exit.ExitCode())
		}
		return err
	}
}

// passable leaves a terminal as it is, since a command cleans what it prints to one.
func passable(w io.Writer) io.Writer {
	if f, ok := w.(*os.File); ok && isTerminal(f) {
		return f
	}
	return relay{w}
}

// relay is no file, so os/exec makes a pipe for it. As with printf, a reader that leaves is no fault.
type relay struct{ to io.Writer }

func (r relay) Write(p []byte) (int, error) {
	_, _ = r.to.Write(p)
	return len(p), nil
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func sameFile(a, b *os.File) bool {
	first, _ := a.Stat() // nil is the same as no other
	second, _ := b.Stat()
	return os.SameFile(first, second)
}
