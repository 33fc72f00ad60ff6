package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	"golang.org/x/sys/unix"

	"pullgate/internal/plain"
)

// newLog gives the journal a line for every record. Anybody else gets those of
// at least a level, as plain text.
func newLog(to *os.File, least slog.Level) *slog.Logger {
	if isJournal(to) {
		return slog.New(slog.NewTextHandler(to, &slog.HandlerOptions{ReplaceAttr: forJournal}))
	}
	return slog.New(forPeople{to, least})
}

// forPeople prints a record's message as it would read in the chat.
type forPeople struct {
	to    io.Writer
	least slog.Level
}

func (h forPeople) Enabled(_ context.Context, level slog.Level) bool { return level >= h.least }

// WithAttrs drops the instance's name, which the reader has just typed.
func (h forPeople) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h forPeople) WithGroup(string) slog.Handler      { return h }

func (h forPeople) Handle(_ context.Context, r slog.Record) error {
	text := r.Message
	for a := range r.Attrs {
		text += ": " + a.Value.String()
	}
	_, err := fmt.Fprintln(h.to, plain.CleanLines(text))
	return err
}

// isJournal makes the test of systemd.exec(5); the variable alone is inherited.
func isJournal(f *os.File) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(f.Fd()), &stat) == nil && os.Getenv("JOURNAL_STREAM") == fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}

// forJournal starts the line with its priority, in place of the time.
func forJournal(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	if level, ok := a.Value.Any().(slog.Level); ok {
		a.Key = map[slog.Level]string{slog.LevelError: "<3>", slog.LevelWarn: "<4>"}[level] + a.Key
	}
	return a
}
