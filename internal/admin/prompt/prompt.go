// Package prompt asks the person at a terminal, and prints only clean text.
package prompt

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"pullgate/internal/plain"
)

// Terminal is the person who runs a command, or the log of a script that does.
type Terminal struct {
	in    *os.File
	lines *bufio.Scanner
	out   io.Writer
}

// New reads answers from in, which need not be a terminal.
func New(in *os.File, out io.Writer) *Terminal {
	return &Terminal{in, bufio.NewScanner(in), out}
}

// ErrNoAnswer is the end of the input, or a signal.
var ErrNoAnswer = errors.New("stopped before the end\n  fix: run the same command again, and it carries on")

// Attended reports whether the answers come from a terminal.
func (t *Terminal) Attended() bool { return term.IsTerminal(int(t.in.Fd())) }

// Say prints a line.
func (t *Terminal) Say(format string, args ...any) {
	fmt.Fprintln(t.out, plain.CleanLines(fmt.Sprintf(format, args...)))
}

// Ask gives up when ctx ends, which a plain read would not.
func (t *Terminal) Ask(ctx context.Context, question string) (string, error) {
	fmt.Fprint(t.out, plain.Clean(question)+" ")
	answer := make(chan string, 1)
	go func() {
		defer close(answer)
		if t.lines.Scan() {
			answer <- strings.TrimSpace(t.lines.Text())
		}
	}()
	select {
	case line, ok := <-answer:
		if ok {
			return line, nil
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(t.out)
	return "", ErrNoAnswer
}

// AskSecret turns the echo off before it asks, and on again even after Ctrl-C.
func (t *Terminal) AskSecret(ctx context.Context, question string) (string, error) {
	usual, err := unix.IoctlGetTermios(int(t.in.Fd()), unix.TCGETS)
	if err != nil {
		return "", err
	}
	silent := *usual
	silent.Lflag = silent.Lflag&^unix.ECHO | unix.ECHONL
	if err := unix.IoctlSetTermios(int(t.in.Fd()), unix.TCSETS, &silent); err != nil {
		return "", err
	}
	answer, err := t.Ask(ctx, question)
	return answer, errors.Join(err, unix.IoctlSetTermios(int(t.in.Fd()), unix.TCSETS, usual))
}

// Confirm takes no answer for no.
func (t *Terminal) Confirm(ctx context.Context, question string) (bool, error) {
	for {
		answer, err := t.Ask(ctx, question+" [y/N]")
		switch strings.ToLower(answer) {
		case "y", "yes":
			return true, nil
		case "n", "no", "":
			return false, err
		}
	}
}
