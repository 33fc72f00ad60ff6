package testhost

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Terminal is a command at a pseudo-terminal, with the test for its user.
type Terminal struct {
	t      testing.TB
	pty    *os.File
	ended  chan struct{}
	status int

	mu     sync.Mutex
	screen []byte
	seen   int
}

// Terminal starts one simple command in the host. Ctrl-C reaches it.
func (h *Host) Terminal(t testing.TB, command string) *Terminal {
	t.Helper()
	pty, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { pty.Close() })
	must(t, unix.IoctlSetPointerInt(int(pty.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetUint32(int(pty.Fd()), unix.TIOCGPTN)
	must(t, err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	defer tty.Close()

	cmd := h.Command(context.Background(), "exec setsid --ctty --wait "+command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	must(t, cmd.Start())
	term := &Terminal{t: t, pty: pty, ended: make(chan struct{})}
	go func() {
		defer close(term.ended)
		buf := make([]byte, 4096)
		for n, err := 0, error(nil); err == nil; { // ends once nothing has the terminal open
			n, err = pty.Read(buf)
			term.mu.Lock()
			term.screen = append(term.screen, buf[:n]...)
			term.mu.Unlock()
		}
		_ = cmd.Wait() // the status says it all
		term.status = cmd.ProcessState.ExitCode()
	}()
	t.Cleanup(func() { t.Logf("the terminal of %s:\n%s", command, term.Screen()) })
	return term
}

// Screen is all that was printed and echoed so far.
func (term *Terminal) Screen() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return string(term.screen)
}

// Expect waits for a regular expression to match after the last match, and returns the text.
func (term *Terminal) Expect(pattern string) (match string) {
	term.t.Helper()
	re := regexp.MustCompile(pattern)
	Eventually(term.t, pattern, func() bool {
		over := closed(term.ended)
		fresh := term.Screen()[term.seen:]
		at := re.FindStringIndex(fresh)
		if at != nil {
			match, term.seen = fresh[at[0]:at[1]], term.seen+at[1]
		} else if over {
			term.t.Fatalf("the command ended without printing %q", pattern)
		}
		return at != nil
	})
	return match
}

// Type presses keys.
func (term *Terminal) Type(keys string) {
	term.t.Helper()
	_, err := term.pty.WriteString(keys)
	must(term.t, err)
}

// Answer waits for a question, and types a line.
func (term *Terminal) Answer(question, line string) {
	term.t.Helper()
	term.Expect(question)
	term.Type(line + "\r")
}

// Echoes reports whether typed keys would show.
func (term *Terminal) Echoes() bool {
	term.t.Helper()
	mode, err := unix.IoctlGetTermios(int(term.pty.Fd()), unix.TCGETS)
	must(term.t, err)
	return mode.Lflag&unix.ECHO != 0
}

// Wait gives the command's exit status.
func (term *Terminal) Wait() int {
	term.t.Helper()
	select {
	case <-term.ended:
	case <-time.After(Patience):
		term.t.Fatal("the command does not end")
	}
	return term.status
}
