package safefs_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/internal/safefs"
	"pullgate/test/tools"
)

func openScratch(t *testing.T) *safefs.Dir {
	scratch(t)
	d, err := safefs.OpenDir("dir")
	must(t, err)
	t.Cleanup(func() { d.Close() })
	return d
}

func holds(t *testing.T, path, want string, mode fs.FileMode) {
	t.Helper()
	data, err := os.ReadFile(path)
	info, statErr := os.Lstat(path)
	if must(t, err, statErr); string(data) != want || info.Mode() != mode {
		t.Fatalf("%s holds %q with mode %v", path, data, info.Mode())
	}
}

func TestADirectoryThatAnotherUserWritesCannotMisleadARead(t *testing.T) {
	d := openScratch(t)
	must(t, os.Symlink("sub/file", "dir/link"), syscall.Mkfifo("dir/fifo", 0o600), os.WriteFile("dir/good", []byte("12"), 0o600))
	for _, name := range []string{"link", "fifo", "sub"} {
		_, err := d.Read(name, 10, -1)
		names(t, err, name, "regular file")
	}
	_, err := d.Read("good", 1, -1)
	names(t, err, "good", "limit")
	_, err = d.Read("good", 2, stranger)
	names(t, err, "good", "is owned by")
	if data, err := d.Read("good", 2, os.Geteuid()); err != nil || string(data) != "12" {
		t.Fatalf("got %q, %v", data, err)
	}
	must(t, os.Symlink("dir", "link"))
	if _, err := safefs.MakeDir("link", 0o770, safefs.Self()); err == nil {
		t.Fatal("a symlink passed for a directory")
	}
}

func TestAWriteReplacesALinkAndNotItsTarget(t *testing.T) {
	d := openScratch(t)
	must(t, os.Symlink("sub/file", "dir/name"), d.Write("name", []byte("new"), 0o666, safefs.Self()))
	holds(t, "dir/name", "new", 0o666)
	holds(t, "dir/sub/file", "text", 0o700)
}

func TestAFailedWriteKeepsTheOldContentAndLeavesNothing(t *testing.T) {
	d := openScratch(t)
	must(t, d.Write("name", []byte("old"), 0o600, safefs.Self()))

	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	cut := d.Write("name", make([]byte, 2<<20), 0o600, safefs.Self())
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	blocked := d.Write("sub", nil, 0o600, safefs.Self())

	if entries, _ := os.ReadDir("dir"); !errors.Is(cut, syscall.EFBIG) || blocked == nil || len(entries) != 2 {
		t.Fatalf("errors: %v, %v; entries: %v", cut, blocked, entries)
	}
	holds(t, "dir/name", "old", 0o600)
}

func TestRemoveClearsEveryNameThatWouldTriggerAUnit(t *testing.T) {
	d := openScratch(t)
	must(t, os.Mkdir("dir/empty", 0o700), os.WriteFile("kept", nil, 0o600), os.Symlink("../kept", "dir/link"))
	must(t, d.Remove("empty"), d.Remove("sub"), d.Remove("link"), d.Remove("never there"))
	if left, err := d.Names(); err != nil || len(left) > 0 {
		t.Fatalf("left: %v, %v", left, err)
	}
	holds(t, "kept", "", 0o600)
}

func TestSweepTakesOnlyOldTemporaryFiles(t *testing.T) {
	d := openScratch(t)
	old := time.Now().Add(-time.Hour)
	for _, name := range []string{"dir/.tmp-new", "dir/.tmp-old", "dir/old"} {
		must(t, os.WriteFile(name, nil, 0o600))
	}
	must(t, os.Chtimes("dir/.tmp-old", old, old), os.Chtimes("dir/old", old, old), d.Sweep(old.Add(time.Minute)))
	if left, _ := fs.Glob(os.DirFS("dir"), "*"); !slices.Equal(left, []string{".tmp-new", "old", "sub"}) {
		t.Fatalf("left: %v", left)
	}
}

func TestEnsureDirSetsModesWhateverTheUmaskAndRepairsNothing(t *testing.T) {
	scratch(t)
	defer syscall.Umask(syscall.Umask(0o077))
	must(t, safefs.EnsureDir("a/b", 0o711))
	for path, want := range map[string]fs.FileMode{"a": 0o755, "a/b": 0o711} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Fatalf("%s: %v, %v", path, info, err)
		}
	}
	must(t, os.Chmod("a/b", 0o777))
	names(t, safefs.EnsureDir("a/b", 0o711), "a/b", "can be written")
}

func TestALockExcludesOthersAndNoCommandInheritsIt(t *testing.T) {
	scratch(t)
	lock, err := safefs.Acquire(t.Context(), "lock", 0)
	must(t, err)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	_, err = safefs.Acquire(stopped, "lock", time.Hour)
	if held, _ := safefs.Held("lock"); !held || !errors.Is(err, safefs.ErrLocked) {
		t.Fatalf("held: %v; a second taker got %v", held, err)
	}

	daemon := exec.CommandContext(t.Context(), tools.Need(t, "sleep"), "600")
	must(t, daemon.Start(), lock.Close())
	t.Cleanup(func() { _ = daemon.Wait() })
	lock, err = safefs.Acquire(t.Context(), "lock", 30*time.Second)
	must(t, err)
	must(t, lock.Close())
}

func TestALeaseMakesAFileJunkAndStopsNoReader(t *testing.T) {
	d := openScratch(t)
	holder, err := os.Create("dir/leased")
	must(t, err)
	defer holder.Close()
	_, err = unix.FcntlInt(holder.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	must(t, err)
	_, err = d.Read("leased", 10, -1)
	names(t, err, "leased", "readable")
}

func TestHiddenNamesCrowdOutNoOther(t *testing.T) {
	d := openScratch(t)
	want := []string{"sub"}
	for i := range 20_000 {
		name := fmt.Sprint(".", i)
		if i%1000 == 0 {
			name = fmt.Sprintf("tap%05d", i)
			want = append(want, name)
		}
		must(t, os.Link("dir/sub/file", "dir/"+name))
	}
	if got, err := d.Names(); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v", got, err)
	}
}
