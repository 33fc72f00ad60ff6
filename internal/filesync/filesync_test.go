package filesync_test

import (
	"crypto/sha1"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"pullgate/internal/filesync"
	"pullgate/internal/repo"
	"pullgate/internal/syncplan"
	"pullgate/test/thread"
	"pullgate/test/tools"
)

const stranger = 4242

// stack is a sync directory. Its things are written "MODE content", "-> target",
// "dir" or "fifo".
type stack struct {
	*testing.T
	filesync.Files
	dir   string
	blobs map[repo.SHA]string
}

type things map[string]string

func newStack(t *testing.T, has things) *stack {
	top := tools.Dir(t)
	s := &stack{T: t, dir: top + "/stack", blobs: map[repo.SHA]string{}}
	s.Files = filesync.Files{Saves: top + "/edited", Blob: func(id repo.SHA) (io.ReadCloser, error) {
		if data, ok := s.blobs[id]; ok {
			return io.NopCloser(strings.NewReader(data)), nil
		}
		return io.NopCloser(io.MultiReader(strings.NewReader("wrong"), iotest.ErrReader(repo.ErrDamaged))), nil
	}}
	s.make(has)
	return s
}

func (s *stack) must(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

func (s *stack) make(all things) {
	for path, thing := range all {
		at := filepath.Join(s.dir, path)
		s.must(os.MkdirAll(filepath.Dir(at), 0o755))
		var mode uint32
		switch kind, text, _ := strings.Cut(thing, " "); kind {
		case "dir":
			s.must(os.MkdirAll(at, 0o755))
		case "fifo":
			s.must(unix.Mkfifo(at, 0o600))
		case "->":
			s.must(os.Symlink(text, at))
		default:
			_, err := fmt.Sscanf(kind, "%o", &mode)
			s.must(err, os.WriteFile(at, []byte(text), 0o600), unix.Chmod(at, mode))
		}
	}
}

// list leaves out the directories that hold something.
func (s *stack) list(dir string) things {
	found := things{}
	s.must(filepath.Walk(dir, func(at string, info fs.FileInfo, err error) error {
		if err != nil || at == dir {
			return err
		}
		path := at[len(dir)+1:]
		delete(found, filepath.Dir(path))
		switch info.Mode().Type() {
		case fs.ModeDir:
			found[path] = "dir"
		case fs.ModeNamedPipe:
			found[path] = "fifo"
		case fs.ModeSymlink:
			target, _ := os.Readlink(at)
			found[path] = "-> " + target
		default:
			data, _ := os.ReadFile(at)
			found[path] = fmt.Sprintf("%o %s", info.Sys().(*syscall.Stat_t).Mode&0o7777, data)
		}
		return nil
	}))
	return found
}

func (s *stack) holds(dir string, want things) {
	s.Helper()
	if got := s.list(dir); !maps.Equal(got, want) {
		s.Errorf("%s holds\n%q, want\n%q", dir, got, want)
	}
}

func (s *stack) stat(path string) (st unix.Stat_t) {
	s.must(unix.Lstat(s.dir+"/"+path, &st))
	return st
}

func (s *stack) entries(commit things) (entries []repo.Entry) {
	for _, path := range slices.Sorted(maps.Keys(commit)) {
		kind, text, _ := strings.Cut(commit[path], " ")
		e := repo.Entry{Path: path, Mode: repo.ModeFile, ID: sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text))}
		switch kind {
		case "755":
			e.Mode = repo.ModeExec
		case "->":
			e.Mode, e.Target = repo.ModeSymlink, text
		}
		s.blobs[e.ID], entries = text, append(entries, e)
	}
	return entries
}

func (s *stack) plan(write things, remove ...string) syncplan.Plan {
	return syncplan.Plan{Dir: s.dir, Write: s.entries(write), Remove: remove, SaveAs: 1}
}

func (s *stack) carryOut(plan syncplan.Plan) {
	s.Helper()
	s.must(s.Prepare(plan))
	s.must(s.Sync(plan))
}

// refuses wants Prepare to refuse, and Sync to be safe even without it.
func (s *stack) refuses(plan syncplan.Plan, cause string) {
	s.Helper()
	if err := s.Prepare(plan); err == nil || !strings.Contains(err.Error(), cause) {
		s.Errorf("Prepare of %+v: got %v, want %q", plan, err, cause)
	}
	if s.Sync(plan) == nil {
		s.Errorf("Sync of %+v worked", plan)
	}
}

func (s *stack) presences(paths ...string) (all []syncplan.Presence) {
	s.Helper()
	found, err := s.Inspect(s.dir, paths)
	s.must(err)
	for _, f := range found {
		all = append(all, f.Presence)
	}
	return all
}

func TestAMissingDirectoryIsMadeBySyncAlone(t *testing.T) {
	for _, umask := range []int{0, 0o077} {
		s := newStack(t, nil)
		defer unix.Umask(unix.Umask(umask))
		s.dir += "/deep"
		commit := things{"a/b/conf": "644 x", "run": "755 y", "link": "-> /etc", "odd\n\xff": "644 "}
		s.must(s.Prepare(s.plan(commit)))
		if _, err := os.Lstat(filepath.Dir(s.dir)); err == nil || s.presences("run")[0] != syncplan.Absent {
			t.Error("Prepare changed the host")
		}
		s.must(s.Sync(s.plan(commit)))
		if s.holds(s.dir, commit); s.stat(".").Mode&0o7777 != 0o750 || s.stat("a").Mode&0o7777 != 0o755 {
			t.Errorf("the directories have the modes %o and %o", s.stat(".").Mode, s.stat("a").Mode)
		}
	}
}

func TestDirectoriesAndOtherFilesStayAndAFileIsReplacedNotRewritten(t *testing.T) {
	s := newStack(t, things{".env": "600 secret", "conf/app": "644 old", "conf/.pullgate-tmp": "600 of a crash", "logs/gone": "644 x"})
	s.must(os.Link(s.dir+"/conf/app", s.dir+"/hard-link"))
	before := s.stat("conf").Ino
	s.carryOut(s.plan(things{"conf/app": "644 new"}, "logs/gone", "never/was"))
	s.holds(s.dir, things{".env": "600 secret", "conf/app": "644 new", "hard-link": "644 old", "logs": "dir"})
	if s.stat("conf").Ino != before {
		t.Error("the directory is another one, so a bind mount of it is stale")
	}
}

func TestInspectNamesFilesAsGitDoes(t *testing.T) {
	s := newStack(t, things{"d/hello": "600 hello\n", "x": "700 hello\n", "link": "-> d", "fifo": "fifo"})
	hello, _ := repo.ParseSHA("ce013625030ba8dba906f756967f9e9ca394464a")
	found, err := s.Inspect(s.dir, []string{"x", "d/hello", "link", "d", "fifo", "link/hello", "x/below", "none/below"})
	want := []syncplan.Found{{Presence: syncplan.Present, Mode: repo.ModeExec, ID: hello}, {Presence: syncplan.Present, Mode: repo.ModeFile, ID: hello},
		{Presence: syncplan.Present, Mode: repo.ModeSymlink, ID: s.entries(things{"link": "-> d"})[0].ID},
		{Presence: syncplan.Directory}, {Presence: syncplan.Special}, {}, {}, {}}
	if err != nil || !slices.Equal(found, want) {
		t.Errorf("got %v, %v; want %v", found, err, want)
	}
}

func TestWhatCannotBeReadIsUncheckedNotAbsent(t *testing.T) {
	s := newStack(t, things{"closed/f": "644 x", "locked": "0 x", "open": "644 x"})
	s.must(os.Chmod(s.dir+"/closed", 0))
	defer func(dir string) { s.must(os.Chmod(dir, 0o700)) }(s.dir + "/closed")
	thread.Keep(t)
	if got := s.presences("closed/f", "locked", "open"); !slices.Equal(got, []syncplan.Presence{syncplan.Unchecked, syncplan.Unchecked, syncplan.Present}) {
		t.Errorf("got %v", got)
	}
	s.dir += "/closed/below"
	if got := s.presences("f"); got[0] != syncplan.Unchecked {
		t.Errorf("got %v", got)
	}
}

func TestAHugeSparseFileIsRefusedUnread(t *testing.T) {
	s := newStack(t, things{"f": "644 "})
	s.must(os.Truncate(s.dir+"/f", 1<<40))
	if _, err := s.Inspect(s.dir, []string{"f"}); err == nil || !strings.Contains(err.Error(), "8 GiB") {
		t.Errorf("got %v", err)
	}
}

func TestNoLinkIsFollowed(t *testing.T) {
	outside := newStack(t, things{"passwd": "644 root"})
	s := newStack(t, things{"dir": "-> " + outside.dir, "file": "-> " + outside.dir + "/passwd", "inner": "-> real", "real/f": "644 x",
		".pullgate-tmp": "-> " + outside.dir + "/passwd"})
	s.refuses(s.plan(things{"dir/passwd": "644 owned"}), "in the way")
	s.refuses(s.plan(things{"inner/f": "644 owned"}), "in the way")
	s.carryOut(s.plan(nil, "dir/passwd"))
	if s.Prepare(syncplan.Plan{Dir: s.dir, Save: []string{"dir/passwd"}, SaveAs: 2}) == nil {
		t.Error("saved a file through a link")
	}
	s.carryOut(s.plan(things{"dir/passwd": "644 ours", "file": "644 ours"}, "dir"))
	s.holds(s.dir, things{"dir/passwd": "644 ours", "file": "644 ours", "inner": "-> real", "real/f": "644 x"})

	s.make(things{"top": "-> " + outside.dir})
	for _, s.dir = range []string{s.dir + "/top", s.dir + "/top/"} {
		s.refuses(s.plan(things{"passwd": "644 owned"}), "is a symlink")
	}
	s.holds(outside.dir, things{"passwd": "644 root"})
}

func TestNoPathLeavesTheDirectory(t *testing.T) {
	s := newStack(t, things{"a": "dir", "../victim": "644 x"})
	for _, path := range []string{"../victim", "a/../../victim", filepath.Dir(s.dir) + "/victim", ".git/config", ""} {
		s.refuses(s.plan(things{path: "644 owned"}), "not a path")
		s.refuses(s.plan(nil, path), "not a path")
		if _, err := s.Inspect(s.dir, []string{path}); err == nil {
			t.Errorf("inspected %q", path)
		}
	}
	s.holds(filepath.Dir(s.dir), things{"stack/a": "dir", "victim": "644 x"})
}

func TestNothingIsChangedInADirectoryThatOthersCanWrite(t *testing.T) {
	test := func(t *testing.T, open func(dir string) error, cause string) {
		has := things{"data/.gitkeep": "644 ", "data/sub/f": "644 x", "conf": "644 old"}
		s := newStack(t, has)
		s.must(open(s.dir + "/data"))
		s.refuses(s.plan(things{"data/new": "644 x"}), cause)
		s.refuses(s.plan(things{"data/sub/f": "644 y"}), cause)
		s.refuses(s.plan(nil, "data/sub/f"), cause)
		s.refuses(s.plan(things{"data": "644 x"}), cause)
		s.holds(s.dir, has)

		found, err := s.Inspect(s.dir, []string{"conf", "data/new", "data/sub/f", "new/f"})
		if s.must(err); found[0].Theirs || !found[1].Theirs || !found[2].Theirs || found[3].Theirs {
			t.Errorf("got %+v", found)
		}

		// It is no obstacle to a commit that leaves it alone.
		if got := s.presences("data/.gitkeep", "data/sub/f"); got[0] != syncplan.Present || got[1] != syncplan.Present {
			t.Errorf("got %v", got)
		}
		has["conf"] = "644 new"
		s.carryOut(s.plan(things{"conf": "644 new"}))
		s.holds(s.dir, has)

		s.dir += "/data/sub"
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
	s := newStack(t, things{"a": "644 x", "b/c/ours": "644 x", "b/empty": "dir", "data/db": "600 x", "socket": "fifo"})
	s.refuses(s.plan(things{"data": "644 x"}), "data/db is not pullgate's")
	s.refuses(s.plan(things{"socket/f": "644 x"}), "in the way")
	for path, cause := range map[string]string{"socket": "in the way", "b/.pullgate-tmp": "rename it"} {
		if err := s.Prepare(s.plan(things{path: "644 x"})); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", path, err)
		}
	}
	s.carryOut(s.plan(things{"a/f": "644 y", "b": "755 y"}, "a", "b/c/ours"))
	s.holds(s.dir, things{"a/f": "644 y", "b": "755 y", "data/db": "600 x", "socket": "fifo"})
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	s := newStack(t, things{"conf": "644 old"})
	plan := s.plan(things{"conf": "644 new"})
	clear(s.blobs)
	if err := s.Sync(plan); !errors.Is(err, repo.ErrDamaged) {
		t.Errorf("got %v", err)
	}
	s.holds(s.dir, things{"conf": "644 old"})
}

func TestAFullOrReadOnlyDiskLosesNothing(t *testing.T) {
	s := newStack(t, things{".": "dir"})
	thread.Tmpfs(t, s.dir, "64k")
	s.make(things{"conf": "644 old"})
	plan := s.plan(things{"conf": "644 " + strings.Repeat("x", 100_000)})
	if err := s.Sync(plan); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
	s.holds(s.dir, things{"conf": "644 old"})
	s.must(unix.Mount("", s.dir, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	s.refuses(plan, "read-only")
	plan.Dir += "/missing/too"
	s.refuses(plan, "read-only")
}

func TestEditsComeBackWithTheirModeAndOwner(t *testing.T) {
	edits := things{"a.b": "600 by hand", "a/tool": "2755 by hand", "link": "-> /by/hand"}
	s := newStack(t, edits)
	if os.Geteuid() == 0 {
		s.must(os.Lchown(s.dir+"/a.b", stranger, stranger+1), os.Lchown(s.dir+"/link", stranger, stranger+1))
	}
	file, link := s.stat("a.b"), s.stat("link")
	plan := s.plan(things{"a.b": "644 new", "link": "644 new"}, "a/tool")
	plan.Save, plan.SaveAs = []string{"a.b", "a/tool", "link"}, 7
	found, err := s.Inspect(s.dir, plan.Save)
	s.must(err, s.Prepare(plan))
	s.holds(s.dir, edits)
	s.holds(s.Saves+"/00000000000000000007", edits)
	if mode := s.stat("../edited").Mode; mode&0o077 != 0 {
		t.Errorf("others can reach the copies: mode %o", mode)
	}
	s.must(s.Sync(plan))

	saved, err := s.Saved(7)
	if s.must(err); !slices.EqualFunc(saved, found, func(e repo.Entry, f syncplan.Found) bool { return e.ID == f.ID && e.Mode == f.Mode }) {
		t.Errorf("saved %v, but found %v", saved, found)
	}
	s.must(s.Prepare(syncplan.Plan{Dir: s.dir, Save: []string{"link"}, SaveAs: 8, Carry: []string{"a.b", "a/tool"}, CarryFrom: 7}))
	s.holds(s.Saves+"/00000000000000000008", things{"a.b": edits["a.b"], "a/tool": edits["a/tool"], "link": "644 new"})
	s.carryOut(syncplan.Plan{Dir: s.dir, Restore: plan.Save, RestoreFrom: 7})
	s.holds(s.dir, edits)
	if f, l := s.stat("a.b"), s.stat("link"); f.Uid != file.Uid || f.Gid != file.Gid || l.Uid != link.Uid {
		t.Errorf("the owners are now %d:%d and %d", f.Uid, f.Gid, l.Uid)
	}

	thread.Keep(t)
	if saved, err := s.Saved(7); err != nil || len(saved) != 3 {
		t.Errorf("without privileges: %v, %v", saved, err)
	}
}

func TestLostCopiesAreNotPassedOver(t *testing.T) {
	s := newStack(t, things{"conf": "644 x"})
	if _, err := s.Saved(7); err == nil || !strings.Contains(err.Error(), "mkdir") {
		t.Errorf("got %v", err)
	}
	s.refuses(syncplan.Plan{Dir: s.dir, Restore: []string{"conf"}, RestoreFrom: 7}, "saved copy of conf")
}

func TestPruneKeepsTheNewestAndWhatARollbackNeeds(t *testing.T) {
	s := newStack(t, nil)
	s.must(s.Prune(nil))
	want := things{"notes": "644 the owner's"}
	s.make(things{"../edited/notes": want["notes"]})
	for id := syncplan.SaveID(1); id <= 25; id++ {
		s.make(things{"../edited/" + id.String() + "/f": "644 x"})
		if id == 2 || id > 5 {
			want[id.String()+"/f"] = "644 x"
		}
	}
	s.must(s.Prune([]syncplan.SaveID{0, 2}))
	s.holds(s.Saves, want)
}

func TestAnyCommitFollowsAnyOther(t *testing.T) {
	s := newStack(t, things{".env": "600 stays"})
	paths := rapid.SampledFrom([]string{"a", "a.b", "a/a", "a/b", "a/a/a", "ab/a", "b", "b/a"})
	contents := rapid.SampledFrom([]string{"644 1", "644 2", "755 1", "-> a", "-> .."})
	was := things{}
	rapid.Check(t, func(rt *rapid.T) {
		commit := things(rapid.MapOfN(paths, contents, 0, 4).Draw(rt, "commit"))
		maps.DeleteFunc(commit, func(path, _ string) bool {
			return commit[filepath.Dir(path)] != "" || commit[filepath.Dir(filepath.Dir(path))] != ""
		})
		gone := slices.DeleteFunc(slices.Sorted(maps.Keys(was)), func(path string) bool { return commit[path] != "" })
		s.carryOut(s.plan(commit, gone...))
		got := s.list(s.dir)
		maps.DeleteFunc(got, func(path, thing string) bool { return thing == "dir" })
		was = maps.Clone(commit)
		if commit[".env"] = "600 stays"; !maps.Equal(got, commit) {
			rt.Fatalf("got %q, want %q", got, commit)
		}
	})
}

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
