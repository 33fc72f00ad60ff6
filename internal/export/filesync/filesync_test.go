package filesync_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
	"pullgate/test/thread"
	"pullgate/test/tools"
)

func TestAMissingDirectoryIsMadeBySyncAlone(t *testing.T) {
	for _, umask := range []int{0, 0o077} {
		s := newStack(t, nil)
		defer unix.Umask(unix.Umask(umask))
		s.dir += "/deep"
		s.places[0].To = s.dir
		commit := things{"a/b/conf": "644 x", "run": "755 y", "link": "-> /etc", "odd\n\xff": "644 "}
		s.must(s.Prepare(s.plan(commit)))
		if _, err := os.Lstat(filepath.Dir(s.dir)); err == nil {
			t.Error("Prepare changed the host")
		}
		s.apply(commit)
		s.holds(s.dir, commit)
		for path, want := range map[string]uint32{"..": 0o755, ".": 0o750, "a": 0o755} {
			if got := s.stat(path).Mode & 0o7777; got != want {
				t.Errorf("%s has the mode %o, want %o", path, got, want)
			}
		}
	}
}

func TestAPlaceMayLieInAStickyDirectoryOrBehindRootsLink(t *testing.T) {
	s := newStack(t, things{"tmp": "dir", "real": "dir", "link": "-> real"})
	s.must(os.Chmod(s.dir+"/tmp", os.ModeSticky|0o777))
	s.places = syncplan.Places{{To: s.dir + "/tmp/site"}, {To: s.dir + "/link/site"}}
	s.apply(things{"conf": "644 x"})
	s.holds(s.dir, things{"tmp/site/conf": "644 x", "real/site/conf": "644 x", "link": "-> real"})
	s.places = syncplan.Places{{To: s.dir + "/tmp/conf", From: "conf"}}
	s.refuses(s.plan(things{"conf": "644 x"}), "written by group or others")
}

func TestDirectoriesAndOtherFilesStayAndAFileIsReplacedNotRewritten(t *testing.T) {
	s := newStack(t, things{".env": "600 secret"})
	s.apply(things{"conf/app": "644 old", "logs/gone": "644 x"})
	s.must(os.Link(s.dir+"/conf/app", s.dir+"/hard-link"))
	before := s.stat("conf").Ino
	s.apply(things{"conf/app": "644 new"})
	s.holds(s.dir, things{".env": "600 secret", "conf/app": "644 new", "hard-link": "644 old", "logs": "dir"})
	if s.stat("conf").Ino != before {
		t.Error("the directory is another one, so a bind mount of it is stale")
	}
}

func TestInspectNamesFilesAsGitDoes(t *testing.T) {
	s := newStack(t, things{"d/hello": "600 hello\n", "x": "700 hello\n", "link": "-> d", "fifo": "fifo"})
	hello, _ := repo.ParseSHA("ce013625030ba8dba906f756967f9e9ca394464a")
	found, err := s.inspect("x", "d/hello", "link")
	s.must(err)
	for i, want := range []repo.Entry{{Mode: repo.ModeExec, ID: hello}, {Mode: repo.ModeFile, ID: hello}, s.release(things{"link": "-> d"}).Tree.Under("")[0]} {
		if found[i].Mode != want.Mode || found[i].ID != want.ID {
			t.Errorf("got %v, want %v", found[i], want)
		}
	}
	s.presences(map[string]syncplan.Presence{"d": syncplan.Directory, "fifo": syncplan.Special,
		"link/hello": syncplan.Absent, "x/below": syncplan.Absent, "none/below": syncplan.Absent})
}

func TestWhatCannotBeReadIsUncheckedNotAbsent(t *testing.T) {
	s := newStack(t, things{"closed/f": "644 x", "locked": "0 x", "open": "644 x"})
	s.must(os.Chmod(s.dir+"/closed", 0))
	defer func() { s.must(os.Chmod(s.dir+"/closed", 0o700)) }()
	thread.Keep(t)
	s.presences(map[string]syncplan.Presence{"closed/f": syncplan.Unchecked, "locked": syncplan.Unchecked, "open": syncplan.Present})
	plan := s.plan(things{"locked": "644 y"})
	if asked, prepared := s.Try(plan), s.Prepare(plan); asked != nil || prepared == nil {
		t.Errorf("before the question: %v, want none; after the tap: %v, want an error", asked, prepared)
	}
	s.places[0].To += "/closed/below"
	s.presences(map[string]syncplan.Presence{"closed/below/f": syncplan.Unchecked})
}

func TestAHugeSparseFileIsRefusedUnread(t *testing.T) {
	s := newStack(t, things{"f": "644 "})
	s.must(os.Truncate(s.dir+"/f", 1<<40))
	if _, err := s.inspect("f"); err == nil || !strings.Contains(err.Error(), "8 GiB") {
		t.Errorf("got %v", err)
	}
}

func TestNoLinkIsFollowed(t *testing.T) {
	outside := newStack(t, things{"passwd": "644 root"})
	s := newStack(t, things{"dir": "-> " + outside.dir, "file": "-> " + outside.dir + "/passwd", "inner": "-> real", "real/f": "644 x",
		".pullgate-tmp.web": "-> " + outside.dir + "/passwd"})
	for _, link := range []string{"dir", "inner"} {
		s.must(os.Rename(s.dir+"/"+link, s.dir+"/aside"))
		plan := s.plan(things{link + "/passwd": "644 ours"})
		s.must(os.Rename(s.dir+"/aside", s.dir+"/"+link)) // the link comes after the plan
		s.refuses(plan, "in the way")
	}
	s.apply(things{"file": "644 ours"})
	s.holds(s.dir, things{"dir": "-> " + outside.dir, "file": "644 ours", "inner": "-> real", "real/f": "644 x"})
	s.holds(s.copies(), things{"file": "-> " + outside.dir + "/passwd"})

	s.make(things{"top": "-> " + outside.dir})
	s.places[0].To += "/top"
	s.refuses(s.plan(things{"passwd": "644 ours"}), "is a symlink")
	s.holds(outside.dir, things{"passwd": "644 root"})
}

func TestNoPathLeavesTheDirectory(t *testing.T) {
	s := newStack(t, things{"a": "dir", "../victim": "644 x"})
	entry := &s.release(things{"f": "644 ours"}).Tree.Under("")[0]
	for _, path := range []string{s.dir + "/../victim", s.dir + "/a/../../victim", filepath.Dir(s.dir) + "/victim", s.dir + "/.git/config", s.dir + "/"} {
		steps := []syncplan.Step{{Spot: syncplan.Spot{Path: path, Place: &s.places[0]}, Entry: entry}}
		for _, plan := range []syncplan.Plan{{Put: steps}, {Remove: steps}, {Dirs: steps}} {
			if _, err := s.Sync(plan); err == nil || s.Prepare(plan) == nil {
				t.Errorf("%q is not refused", path)
			}
		}
	}
	if _, err := s.inspect("../victim"); err == nil {
		t.Error("inspected a file outside")
	}
	s.holds(filepath.Dir(s.dir), things{"stack/a": "dir", "victim": "644 x", "state": "dir"})
}

func TestNothingIsChangedInADirectoryThatOthersCanWrite(t *testing.T) {
	test := func(t *testing.T, open func(dir string) error, cause string) {
		has := things{"data/.gitkeep": "644 ", "data/sub/f": "644 x", "conf": "644 old"}
		s := newStack(t, nil)
		s.apply(has)
		s.must(open(s.dir + "/data"))
		for _, commit := range []things{
			{"data/.gitkeep": "644 ", "data/sub/f": "644 x", "data/new": "644 x", "conf": "644 old"},
			{"data/.gitkeep": "644 ", "data/sub/f": "644 y", "conf": "644 old"},
			{"data/.gitkeep": "644 ", "conf": "644 old"},
			{"data": "644 x", "conf": "644 old"},
		} {
			s.refuses(s.plan(commit), cause)
		}
		s.holds(s.dir, has)

		// It is no obstacle to a commit that leaves it alone.
		has["conf"] = "644 new"
		s.apply(has)
		s.holds(s.dir, has)

		s.places[0].To += "/data/sub"
		s.refuses(s.plan(things{"f": "644 y"}), cause)
	}
	t.Run("group", func(t *testing.T) {
		test(t, func(dir string) error { return os.Chmod(dir, 0o775) }, "written by group")
	})
	t.Run("container user", func(t *testing.T) {
		tools.NeedRoot(t)
		test(t, func(dir string) error { return os.Chown(dir, stranger, stranger) }, "owned by another user")
	})
}

func TestAFileAndADirectoryTradePlacesOnlyIfNothingIsLost(t *testing.T) {
	s := newStack(t, things{"b/empty": "dir", "data/db": "600 x", "socket": "fifo"})
	s.refuses(s.plan(things{"data": "644 x"}), "data/db is not pullgate's")
	s.refuses(s.plan(things{"socket/f": "644 x"}), "in the way")
	s.stops(s.plan(things{"socket": "644 x"}), "in the way")
	s.refuses(s.plan(things{"b/.pullgate-tmp.web": "644 x"}), "rename it")
	s.apply(things{"a": "644 x", "b/c/ours": "644 x"})
	s.apply(things{"a/f": "644 y", "b": "755 y"})
	s.holds(s.dir, things{"a/f": "644 y", "b": "755 y", "data/db": "600 x", "socket": "fifo"})
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	s := newStack(t, things{"conf": "644 old"})
	plan := s.plan(things{"conf": "644 new"})
	clear(s.blobs)
	_, err := s.Sync(plan)
	if prepared := s.Prepare(plan); !errors.Is(err, repo.ErrDamaged) || !errors.Is(prepared, repo.ErrDamaged) {
		t.Errorf("Sync gave %v and Prepare %v, want the damage", err, prepared)
	}
	s.holds(s.dir, things{"conf": "644 old"})
}

func TestAFullOrReadOnlyDiskLosesNothing(t *testing.T) {
	s := newStack(t, things{".": "dir"})
	thread.Tmpfs(t, s.dir, "64k")
	s.apply(things{"conf": "644 old"})
	plan := s.plan(things{"conf": "644 " + strings.Repeat("x", 100_000)})
	s.stops(plan, "make room")
	if _, err := s.Sync(plan); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
	s.holds(s.dir, things{"conf": "644 old"})
	s.must(unix.Mount("", s.dir, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	s.refuses(s.plan(things{"conf": "644 new"}), "read-only")
	s.places[0].To += "/missing/too"
	s.refuses(s.plan(things{"conf": "644 new"}), "read-only")
}

func TestAFileThatRootCannotReplaceIsFoundBeforeTheQuestion(t *testing.T) {
	s := newStack(t, things{".": "dir"})
	thread.Tmpfs(t, s.dir, "64k")
	s.make(things{"hosts": "644 old", "other": "644 mounted"})
	s.must(unix.Mount(s.dir+"/other", s.dir+"/hosts", "", unix.MS_BIND, ""))
	s.refuses(s.plan(things{"hosts": "644 new"}), "mount point")
}

func TestAReplacedFileKeepsItsModeButForTheRunBit(t *testing.T) {
	for _, c := range []struct{ was, commit, want string }{
		{"600", "644", "600"}, {"640", "755", "750"}, {"750", "644", "640"}, {"700", "755", "700"}, {"744", "755", "744"},
		{"400", "644", "400"}, {"6755", "755", "755"}, {"666", "644", "664"}, {"1644", "644", "644"},
	} {
		s := newStack(t, things{"f": c.was + " old"})
		s.apply(things{"f": c.commit + " new"})
		s.holds(s.dir, things{"f": c.want + " new"})
	}
}

func TestAFileIsNeverMoreOpenThanItsFinalMode(t *testing.T) {
	s := newStack(t, nil)
	defer unix.Umask(unix.Umask(0))
	s.places[0].Mode = 0o400
	plan := s.plan(things{"key": "644 secret"})
	seen := things{}
	s.reading = func(string) { seen = s.list(s.dir) }
	s.carryOut(syncplan.Plan{Dirs: plan.Dirs})
	s.carryOut(plan)
	if mode, _, _ := strings.Cut(seen[".pullgate-tmp.web"], " "); mode != "0" || len(seen) != 1 {
		t.Errorf("while it was written the directory held %q", seen)
	}
	s.holds(s.dir, things{"key": "400 secret"})
}

func TestAnEditMadeDuringTheSyncIsCopied(t *testing.T) {
	s := newStack(t, nil)
	s.apply(things{"first": "644 1", "last": "644 1", "own": "644 1", "untouched": "644 1"})
	commit := things{"first": "644 2", "last": "644 3", "new": "644 3", "own": "644 4", "untouched": "644 1"}
	plan := s.plan(commit)
	s.must(s.Prepare(plan))
	edits := things{"last": "644 by hand", "new": "644 by hand"}
	s.reading = func(text string) {
		s.make(map[string]things{"2": edits, "4": {"own": "600 while it was written"}}[text])
	}
	late, err := s.Sync(plan)
	if want := []string{s.dir + "/last", s.dir + "/new", s.dir + "/own"}; err != nil || !slices.Equal(late, want) {
		t.Errorf("got %q, %v; want %q", late, err, want)
	}
	edits["own"], commit["own"] = "600 while it was written", "600 4"
	s.holds(s.copies(), edits)
	s.holds(s.dir, commit)

	s.applied = s.release(commit)
	plan = s.plan(things{"first": "644 2"})
	s.make(things{"last": "644 before its removal"})
	s.carryOut(plan)
	if got := s.list(s.copies())["last"]; got != "644 before its removal" {
		t.Errorf("the copy of a file that was removed is %q", got)
	}
}

func TestWhatACutOffSyncLeftIsSweptUp(t *testing.T) {
	s := newStack(t, nil)
	s.apply(things{"conf": "644 1"})
	s.make(things{"big/.pullgate-tmp.web": "0 half", ".pullgate-tmp.web": "dir", "big/.pullgate-tmp": "600 of the first release",
		".pullgate-tmp.db": "600 of another instance", "big/.pullgate-tmp.web.17": "0 later in its batch"})
	s.sets++ // which has no record
	s.undo(things{"conf": "644 1", "big/image": "644 2", "new/f": "644 2"})
	s.holds(s.dir, things{"conf": "644 1", "big": "dir", ".pullgate-tmp.db": "600 of another instance"})
}

func TestAFileThatWasFoundRightIsNotReadAgainUntilItChanges(t *testing.T) {
	s := newStack(t, nil)
	s.apply(things{"conf": "644 one"})
	read := func() bool {
		watcher, err := unix.InotifyInit1(unix.IN_NONBLOCK)
		s.must(err)
		defer unix.Close(watcher)
		_, err = unix.InotifyAddWatch(watcher, s.dir+"/conf", unix.IN_ACCESS)
		s.must(err)
		s.drifts()
		n, _ := unix.Read(watcher, make([]byte, 1024))
		return n > 0
	}
	if !read() {
		t.Error("a file that nothing is known of was not read")
	}
	for tries := 0; read(); tries++ { // until its ctime is a tick old
		if time.Sleep(20 * time.Millisecond); tries == 500 {
			t.Fatal("the file is read every time")
		}
	}
	before := s.stat("conf")
	s.make(things{"conf": "644 two"})
	s.must(unix.UtimesNano(s.dir+"/conf", []unix.Timespec{before.Atim, before.Mtim}))
	s.drifts("conf")
}

func TestAnyCommitFollowsAnyOtherAndIsUndoneExactly(t *testing.T) {
	paths := rapid.SampledFrom([]string{"a", "a.b", "a/a", "a/b", "a/a/a", "ab/a", "b", "b/a"})
	commits := rapid.Map(rapid.MapOfN(paths, rapid.SampledFrom([]string{"644 1", "644 2", "755 1", "-> a", "-> .."}), 1, 4), func(m map[string]string) things {
		maps.DeleteFunc(m, func(path, _ string) bool {
			return m[filepath.Dir(path)] != "" || m[filepath.Dir(filepath.Dir(path))] != ""
		})
		return m
	})
	s := newStack(t, things{".env": "600 stays"})
	files := func() things {
		got := s.list(s.dir)
		maps.DeleteFunc(got, func(_, thing string) bool { return thing == "dir" })
		return got
	}
	rapid.Check(t, func(rt *rapid.T) {
		applied, failed := commits.Draw(rt, "applied"), commits.Draw(rt, "failed")
		s.apply(applied)
		want := maps.Clone(applied)
		if want[".env"] = "600 stays"; !maps.Equal(files(), want) {
			rt.Fatalf("got %q, want %q", files(), want)
		}
		path := rapid.SampledFrom(slices.Sorted(maps.Keys(applied))).Draw(rt, "path")
		s.must(os.Remove(s.dir + "/" + path))
		if edit := rapid.SampledFrom([]string{"", "600 1", "644 2", "4750 1", "640 by hand", "-> /etc/passwd"}).Draw(rt, "edit"); edit != "" {
			s.make(things{path: edit})
		}
		want = files()
		s.carryOut(s.plan(failed))
		if s.undo(failed); !maps.Equal(files(), want) {
			rt.Fatalf("after the undo: %q, want %q", files(), want)
		}
		s.must(os.RemoveAll(s.dir+"/"+path), os.RemoveAll(s.State+"/synced.memory"))
	})
}
