package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
)

func TestOnlyTheJournalGetsPriorities(t *testing.T) {
	for offset, want := range []string{
		`^level=INFO msg=a\n<4>level=WARN msg=b\n<3>level=ERROR msg="c\\nd"\n$`,
		`^time=\S+ level=INFO msg=a\ntime=\S+ level=WARN msg=b\ntime=\S+ level=ERROR msg="c\\nd"\n$`,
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
		log := newLog(f)
		log.Info("a")
		log.Warn("b")
		log.Error("c\nd")
		if got, _ := os.ReadFile(f.Name()); !regexp.MustCompile(want).Match(got) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
