package main

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
)

func TestTheJournalGetsRecordsAndPeopleGetText(t *testing.T) {
	for offset, want := range []string{
		`^level=INFO msg=a instance=web\n<4>level=WARN msg=b instance=web cause=why\n<3>level=ERROR msg="c\\nd\\x1b" instance=web\n$`,
		`^b: why\nc\nd\?\n$`,
	} {
		f, err := os.Create(filepath.Join(t.TempDir(), "log"))
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		var stat syscall.Stat_t
		if err := syscall.Stat(f.Name(), &stat); err != nil {
			t.Fatal(err)
		}
		t.Setenv("JOURNAL_STREAM", fmt.Sprintf("%d:%d", stat.Dev, stat.Ino+uint64(offset)))
		log := newLog(f, slog.LevelWarn).With("instance", "web")
		log.Info("a")
		log.Warn("b", "cause", "why")
		log.Error("c\nd\x1b")
		if got, _ := os.ReadFile(f.Name()); !regexp.MustCompile(want).Match(got) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
