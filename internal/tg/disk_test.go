package tg_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pullgate/internal/safefs"
	"pullgate/internal/spool"
	"pullgate/internal/tg"
	"pullgate/test/tools"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestTheRealOutboxSurvivesWhateverLiesInIt(t *testing.T) {
	r := newRig(t)
	w, top := r.world(), tools.Dir(t)
	w.Spool = tg.SpoolDir{Path: top, Log: w.Log}
	outbox := filepath.Join(top, "web", "outbox")
	at := func(seq spool.Seq) string { return filepath.Join(outbox, seq.File()) }
	elsewhere := writeFile(t, filepath.Join(top, "elsewhere"), string(encode(notice("not in the outbox"))), 0o600)
	must(t, os.MkdirAll(outbox, 0o700))
	must(t, syscall.Mkfifo(at(1), 0o600), os.Symlink(elsewhere, at(2)), os.Mkdir(at(3), 0o700),
		os.WriteFile(at(4), make([]byte, spool.MaxMessageBytes+1), 0o600), os.WriteFile(at(5), nil, 0o600),
		os.WriteFile(at(6), encode(notice("the next")), 0o600))
	for _, name := range []string{"junk\n.json", ".tmp-being-written", spool.Seq(7).RefusedFile()} {
		writeFile(t, filepath.Join(outbox, name), string(encode(r.ask(1))), 0o600)
	}

	var err error
	r.l, err = tg.Open(w)
	must(t, err)
	r.send()
	r.wantSaid(5, "a message could not be sent")
	r.wantSaid(1, "the next")
	r.wantSaid(6)
	r.check(r.logged("removed junk?.json") == 1 && r.logged("pullgate doctor db") == 1, "the log lacks a line")
	want := []string{".tmp-being-written"}
	for _, seq := range []spool.Seq{1, 2, 3, 4, 7} {
		want = append(want, seq.RefusedFile())
	}
	left, err := os.ReadDir(outbox)
	r.check(err == nil && slices.EqualFunc(left, want, func(e os.DirEntry, name string) bool { return e.Name() == name }), "left: %v", left)
	must(t, w.Spool.Remove("web", 99), w.Spool.Refuse("web", 99)) // withdrawn by root
}

func TestTheStateFileIsPrivateAndHasOneListener(t *testing.T) {
	state := tg.StateFile(filepath.Join(tools.Dir(t), "new", "state.json"))
	lock, err := state.Claim(background)
	must(t, err)
	defer lock.Close()
	if data, err := state.Load(); data != nil || err != nil {
		t.Errorf("before the first save: %q, %v", data, err)
	}
	must(t, state.Save([]byte{}))
	if data, err := state.Load(); data == nil || err != nil {
		t.Errorf("an empty file passes for none: %v", err)
	}
	must(t, os.Chmod(state.Path(), 0o644))
	if _, err := state.Load(); err == nil {
		t.Error("a file whose codes others can read is accepted")
	}
	ended, end := context.WithCancel(background)
	end()
	if _, err := state.Claim(ended); err == nil || !strings.Contains(err.Error(), "another listener") {
		t.Errorf("a second claim gives %v", err)
	}
}

func TestEachStepTowardANewMessageWakesTheSender(t *testing.T) {
	fd, err := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
	must(t, err)
	defer syscall.Close(fd)
	woken := func() bool {
		n, _ := syscall.Read(fd, make([]byte, 4096))
		return n > 0
	}
	dir := tg.SpoolDir{Path: filepath.Join(tools.Dir(t), "spool")}
	if dir.Watch(fd, "web") {
		t.Error("a spool that is missing counts as watched")
	}
	must(t, os.Mkdir(dir.Path, 0o700))
	if dir.Watch(-1, "web") {
		t.Error("it counts as watched without inotify")
	}
	outbox := filepath.Join(dir.Path, "web", "outbox")
	for i, step := range []func() error{
		func() error { return os.Mkdir(filepath.Dir(outbox), 0o700) },
		func() error { return os.Mkdir(outbox, 0o700) },
		func() error {
			return safefs.WriteFile(filepath.Join(outbox, spool.Seq(1).File()), nil, 0o600, safefs.Self())
		},
	} {
		if watched := dir.Watch(fd, "web"); !watched || woken() {
			t.Fatalf("before step %d: not watched, or woken for nothing", i)
		}
		must(t, step())
		if !woken() {
			t.Fatalf("step %d wakes nobody", i)
		}
	}
	_, err = dir.Outbox("web")
	must(t, err)
	if woken() {
		t.Error("the sender's own reading wakes it")
	}
}
