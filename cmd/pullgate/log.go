package main

import (
	"fmt"
	"log/slog"
	"os"

	"golang.org/x/sys/unix"
)

// newLog writes a line for each record.
func newLog(to *os.File) *slog.Logger {
	var options slog.HandlerOptions
	if isJournal(to) {
		options.ReplaceAttr = forJournal
	}
	return slog.New(slog.NewTextHandler(to, &options))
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
