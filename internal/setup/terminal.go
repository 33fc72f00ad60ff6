package setup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/plain"
)

// Terminal is the person who runs a command, or the log of a script that does.
type Terminal struct {
	in    *os.File
	lines *bufio.Reader
	out   io.Writer
}

// NewTerminal asks questions only if in is a terminal.
func NewTerminal(in *os.File, out io.Writer) *Terminal {
	return &Terminal{in, bufio.NewReader(in), out}
}

var errNoAnswer = errors.New("stopped before the end\n  fix: run the same command again, and it carries on")

func (t *Terminal) mode() (*unix.Termios, error) {
	return unix.IoctlGetTermios(int(t.in.Fd()), unix.TCGETS)
}

func (t *Terminal) attended() bool {
	_, err := t.mode()
	return err == nil
}

func (t *Terminal) say(format string, args ...any) {
	fmt.Fprintln(t.out, plain.CleanLines(fmt.Sprintf(format, args...)))
}

// ask gives up when ctx ends, which a plain read would not.
func (t *Terminal) ask(ctx context.Context, question string) (string, error) {
	fmt.Fprint(t.out, plain.Clean(question)+" ")
	answer := make(chan string, 1)
	go func() {
		defer close(answer)
		if line, err := t.lines.ReadString('\n'); err == nil {
			answer <- strings.TrimSpace(line)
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
	return "", errNoAnswer
}

// askSecret turns the echo off before it asks, and on again even after Ctrl-C.
func (t *Terminal) askSecret(ctx context.Context, question string) (string, error) {
	usual, err := t.mode()
	if err != nil {
		return "", err
	}
	silent := *usual
	silent.Lflag = silent.Lflag&^unix.ECHO | unix.ECHONL
	if err := unix.IoctlSetTermios(int(t.in.Fd()), unix.TCSETS, &silent); err != nil {
		return "", err
	}
	answer, err := t.ask(ctx, question)
	return answer, errors.Join(err, unix.IoctlSetTermios(int(t.in.Fd()), unix.TCSETS, usual))
}

// confirm takes no answer for no.
func (t *Terminal) confirm(ctx context.Context, question string) (bool, error) {
	for {
		answer, err := t.ask(ctx, question+" [y/N]")
		switch strings.ToLower(answer) {
		case "y", "yes":
			return true, nil
		case "n", "no", "":
			return false, err
		}
	}
}
