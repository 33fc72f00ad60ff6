// Command pullgate lets a host change only by its own pull: it fetches a git
// branch, asks the owner about one exact commit, and applies it after the tap.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"pullgate/internal/export/rehearsal"
	"pullgate/internal/export/sandbox"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
)

// Exit statuses.
const (
	exitFault = 1 // also a failed apply, or a request that the state does not allow
	exitUsage = 2 // also a refused config
)

// console is what a command has of the process around it.
type console struct {
	ctx    context.Context // ends at SIGTERM, SIGINT or SIGHUP
	stdin  *os.File
	stdout *os.File
	stderr io.Writer
	log    *slog.Logger
}

func (c *console) printf(format string, args ...any) { fmt.Fprintf(c.stdout, format, args...) }

// usageError is a wrong command line.
type usageError string

func (e usageError) Error() string { return string(e) }

// exitStatus is the end of another pullgate process, which said why itself.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if status, isInit := sandbox.Main(args); isInit {
		return status
	}
	if status, isChild := rehearsal.Main(args); isChild {
		return status
	}
	if status, isChild := remote.Main(args); isChild {
		return status
	}
	syscall.Umask(0o022) // for the commands; pullgate's own files get explicit modes
	limitMemory(struct{}{})
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a reader that leaves must cut no work short
	c := &console{ctx, os.Stdin, os.Stdout, os.Stderr, newLog(os.Stderr, slog.LevelWarn)}

	err := dispatch(c, args)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if cause := plain.CleanLines(err.Error()); isJournal(os.Stderr) {
		c.log.Error(cause)
	} else {
		fmt.Fprintln(c.stderr, "pullgate:", cause)
	}
	_, usage := errors.AsType[usageError](err)
	if _, refused := errors.AsType[*problem.Refusal](err); usage || refused {
		return exitUsage
	}
	return exitFault
}
