package main

import (
	"errors"
	"os"
	"os/exec"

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

func (c *console) handOver(unit *exec.Cmd) error {
	unit.Stdin, unit.Stdout, unit.Stderr = c.stdin, c.stdout, c.stderr
	err := unit.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exitStatus(exit.ExitCode())
	}
	return err
}
