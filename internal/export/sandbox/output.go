package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"pullgate/internal/command"
	"pullgate/internal/plain"
)

const (
	// linger is how long output is still taken once the command has ended, for
	// a tee that it left behind. A daemon may hold the pipe for ever.
	linger = 250 * time.Millisecond
	// maxLine is where a line without an end is broken for the log.
	maxLine = 4 << 10
)

// output takes in all that a command prints, and keeps command.MaxOutput of it.
type output struct {
	r, w   *os.File
	copied chan struct{}

	role command.Role
	kept []byte
	log  io.Writer // nil if the lines go nowhere
	line []byte    // not yet logged
}

func capture(role command.Role, log io.Writer) (*output, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	// Else "echo >/dev/stderr", which opens the pipe anew, fails for any user but us.
	if err := w.Chmod(0o622); err != nil {
		return nil, errors.Join(err, r.Close(), w.Close())
	}
	o := &output{r: r, w: w, copied: make(chan struct{}), role: role}
	if !role.Confined() {
		o.log = log
	}
	go func() {
		defer close(o.copied)
		_, _ = io.Copy(o, r) // until the end, or the deadline that finish sets
	}()
	return o, nil
}

func (o *output) Write(p []byte) (int, error) {
	if o.role == command.Summary {
		o.kept = append(o.kept, p[:min(len(p), command.MaxOutput-len(o.kept))]...)
	} else {
		o.kept = append(o.kept, p...)
		o.kept = o.kept[max(0, len(o.kept)-command.MaxOutput):]
	}
	if o.log != nil {
		o.line = append(o.line, p...)
		o.logLines()
	}
	return len(p), nil
}

func (o *output) logLines() {
	for {
		end := bytes.IndexByte(o.line[:min(len(o.line), maxLine)], '\n') + 1
		if end == 0 {
			if len(o.line) <= maxLine {
				return
			}
			for end = maxLine; end > maxLine-utf8.UTFMax && !utf8.RuneStart(o.line[end]); {
				end--
			}
		}
		o.logLine(end)
	}
}

// logLine puts the role first, so that no line can pass for pullgate's own or
// set its priority in the journal. A log that fails does not fail an apply.
func (o *output) logLine(end int) {
	text := strings.TrimRight(string(o.line[:end]), "\r\n")
	fmt.Fprintf(o.log, "%s: %s\n", o.role, plain.CleanLines(text))
	o.line = o.line[end:]
}

// finish returns what was kept, once the command has ended.
func (o *output) finish() []byte {
	o.w.Close()
	_ = o.r.SetReadDeadline(time.Now().Add(linger))
	<-o.copied
	_ = o.r.SetReadDeadline(time.Time{})
	_, _ = io.CopyN(o, o.r, o.unread()) // what a slow log left in the pipe
	if len(o.line) > 0 {
		o.logLine(len(o.line))
	}
	// Closing the pipe now would hit a daemon with SIGPIPE before health sees it.
	go func() {
		defer o.r.Close()
		_, _ = io.Copy(io.Discard, o.r)
	}()
	return o.kept
}

func (o *output) unread() int64 {
	var n uint32
	if conn, err := o.r.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = unix.IoctlGetUint32(int(fd), unix.TIOCINQ) })
	}
	return int64(n)
}
