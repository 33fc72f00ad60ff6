package filesync_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"pullgate/test/thread"
	"pullgate/test/tools"
)

func TestACommitCannotChangeWhatAPlaceIs(t *testing.T) {
	for _, c := range []struct {
		before, after things
		cause         string
	}{
		{things{"web/f": "644 1"}, things{"web": "-> ../roles"}, "would become a symlink"},
		{things{"web": "644 1"}, things{"web": "-> /etc/shadow"}, "would become a symlink"},
		{things{"web/f": "644 1"}, things{"web": "644 1"}, "is a directory"},
		{things{"web": "644 1"}, things{"web/f": "644 1"}, "is not a directory"},
	} {
		s := newStack(t, nil)
		s.places[0].From = "web"
		s.apply(c.before)
		s.cannot(c.after, c.cause)
	}
}

func TestTheHostsLinkToADirectoryIsNotReplaced(t *testing.T) {
	s := newStack(t, things{"../disk": "dir", "conf": "-> ../disk", "unmounted": "-> ../gone"})
	for _, commit := range []things{{"conf/a": "644 1"}, {"conf": "644 1"}, {"conf": "-> other"}, {"unmounted/a": "644 1"}} {
		s.cannot(commit, "the host's own symlink")
	}
	s.apply(things{"d/f": "644 1", "ours": "-> d"})
	s.apply(things{"ours/f": "644 1"})
}

func TestOneInstancesLinkDoesNotSteerAnother(t *testing.T) {
	outside, outer, inner := newStack(t, things{".": "dir"}), newStack(t, things{"../alias": "-> stack"}), newStack(t, nil)
	inner.places[0].To = filepath.Dir(outer.dir) + "/alias/app/conf"
	inner.Neighbours = func() ([]string, error) { return []string{outer.dir}, nil }
	link := things{"app": "-> " + outside.dir}
	outer.apply(link)
	inner.refuses(inner.plan(things{"f": "644 1"}), "is a symlink in a synced place")
	outer.apply(things{})
	outer.Neighbours = func() ([]string, error) { return []string{inner.places[0].To}, nil }
	outer.refuses(outer.plan(link), "which another instance syncs")
	inner.apply(things{"f": "644 1"})
	outside.holds(outside.dir, things{})
}

func TestAnAppendOnlyDirectoryIsFoundBeforeTheQuestion(t *testing.T) {
	const appendOnly = 0x20
	s := newStack(t, things{".": "dir"})
	thread.Tmpfs(t, s.dir, "64k")
	s.apply(things{"log/f": "644 1"})
	log, err := os.Open(s.dir + "/log")
	s.must(err)
	defer log.Close()
	if err := unix.IoctlSetPointerInt(int(log.Fd()), unix.FS_IOC_SETFLAGS, appendOnly); err != nil {
		t.Skip("this kernel has no flags on a tmpfs:", err)
	}
	for _, commit := range []things{{}, {"log/f": "644 2"}, {"log/f": "644 1", "log/d/f": "644 1"}} {
		s.stops(s.plan(commit), "append-only")
	}
}

func smallFiles(n int) things {
	commit := things{}
	for i := range n {
		commit[fmt.Sprint("f", i)] = "644 x"
	}
	return commit
}

func TestSmallFilesNeedABlockAndAnInodeEach(t *testing.T) {
	s := newStack(t, things{".": "dir"})
	thread.Tmpfs(t, s.dir, fmt.Sprint(16*os.Getpagesize()))
	s.stops(s.plan(smallFiles(17)), "bytes free")
	s.must(unix.Mount("", s.dir, "", unix.MS_REMOUNT, "size=10m,nr_inodes=10"))
	s.stops(s.plan(smallFiles(10)), "inodes free")
	s.apply(smallFiles(9))
}

func TestGoingBackNeedsNoMoreRoomThanTheHostHad(t *testing.T) {
	page := os.Getpagesize()
	big := func(text string) string { return "644 " + strings.Repeat(text, 10*page) }
	for _, failed := range []things{{"a": "644 1", "z": big("2")}, {"z": big("2")}} {
		s := newStack(t, things{".": "dir"})
		thread.Tmpfs(t, s.dir, fmt.Sprint(12*page))
		s.apply(things{"a": big("1"), "z": "644 1"})
		before := s.snapshot()
		s.carryOut(s.plan(failed))
		s.undo(failed)
		s.isAsIn(before)

		s.must(os.Link(s.dir+"/a", s.dir+"/backup")) // so that replacing it frees nothing
		s.stops(s.plan(things{"z": "644 1"}), "make room")
	}
}

func TestNobodyIsToldToCloseASharedDirectory(t *testing.T) {
	tools.NeedRoot(t)
	s := newStack(t, things{".": "dir"})
	for mode, gid := range map[uint32]int{0o1730: 6001, 0o2775: 6001, 0o775: 6001, 0o1777: 0, 0o777: 0} {
		s.must(os.Chown(s.dir, 0, gid), unix.Chmod(s.dir, mode))
		if err := s.Try(s.plan(things{"root": "644 1"})); err == nil || strings.Contains(err.Error(), "chmod") != (mode == 0o777) {
			t.Errorf("for the mode %o: %v", mode, err)
		}
	}
}

func TestManyFilesGoInBatchesAndAFailureLeavesNoTemporary(t *testing.T) {
	s := newStack(t, nil)
	commit := smallFiles(300)
	for i := range 300 {
		commit[fmt.Sprintf("d%d/e/f", i)] = fmt.Sprint("644 ", i)
	}
	plan := s.plan(commit)
	s.must(s.Prepare(plan))
	delete(s.blobs, plan.Put[290].Entry.ID)
	if _, err := s.Sync(plan); err == nil || strings.Contains(fmt.Sprint(s.list(s.dir)), ".pullgate-tmp") {
		t.Errorf("the sync ended with %v, and left %q", err, s.list(s.dir))
	}
	s.apply(commit)
	s.holds(s.dir, commit)
}

func TestAMountThatStillShowsTheOldFileIsFound(t *testing.T) {
	first, next := things{"my conf": "644 1", "other/my conf": "644 1"}, things{"my conf": "644 2", "other/my conf": "644 2"}
	s := newOpenStack(t, first)
	s.make(things{"../inside": "644 "})
	container := exec.Command("sh", "-c", `mount --bind "$0/my conf" "$0/../inside" && echo && exec cat`, s.dir)
	container.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	stop, err := container.StdinPipe()
	s.must(err)
	ready, err := container.StdoutPipe()
	s.must(err, container.Start())
	_, err = ready.Read(make([]byte, 1))
	s.must(err)
	wantStale := func(n int) {
		t.Helper()
		stale, err := s.Stale([]string{s.dir + "/my conf", s.dir + "/other/my conf"})
		if err != nil || len(stale) != n || n > 0 && (stale[0].PID != container.Process.Pid || s.blobs[stale[0].Shows] != "1") {
			t.Errorf("the stale mounts are %v, %v; want %d", stale, err, n)
		}
	}
	wantStale(0)
	s.carryOut(s.plan(next))
	wantStale(1)
	s.undo(next)
	wantStale(0)
	s.apply(things{})
	wantStale(1)
	s.must(stop.Close(), container.Wait())
	wantStale(0)
}
