package export_test

import (
	"crypto/sha1"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"pullgate/internal/command"
	"pullgate/internal/export"
	"pullgate/internal/repo"
	"pullgate/test/thread"
	"pullgate/test/tools"
)

type blobs map[repo.SHA]string

func (b blobs) file(path, data string) repo.Entry {
	id := repo.SHA(sha1.Sum([]byte(data)))
	b[id] = data
	return repo.Entry{Path: path, Mode: repo.ModeFile, ID: id, Size: int64(len(data))}
}

func (b blobs) open(id repo.SHA) (io.ReadCloser, error) {
	if data, ok := b[id]; ok {
		return io.NopCloser(strings.NewReader(data)), nil
	}
	return nil, repo.ErrDamaged
}

func link(path, target string) repo.Entry {
	return repo.Entry{Path: path, Mode: repo.ModeSymlink, Target: target}
}

func tree(entries ...repo.Entry) *repo.Tree { return repo.NewTree(repo.SHA{1}, entries) }

func setUp(t *testing.T) (export.Trees, blobs) {
	b := blobs{}
	trees := export.Trees{Dir: tools.Dir(t) + "/trees", Group: -1, Blob: b.open}
	t.Cleanup(func() { must(t, trees.Clear()) })
	return trees, b
}

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// list gives the mode and content of all below dir.
func list(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	must(t, filepath.Walk(dir, func(at string, info fs.FileInfo, err error) error {
		if err != nil || at == dir {
			return err
		}
		text, _ := os.Readlink(at)
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(at)
			must(t, err)
			text = string(data)
		}
		found[at[len(dir)+1:]] = strings.TrimSpace(info.Mode().String() + " " + text)
		return nil
	}))
	return found
}

func wantList(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if got := list(t, dir); !maps.Equal(got, want) {
		t.Errorf("%s holds\n%q, want\n%q", dir, got, want)
	}
}

func TestTreesAreExactAndReadOnlyWhateverTheUmask(t *testing.T) {
	trees, b := setUp(t)
	script := b.file("bin/run", "#!/bin/sh")
	script.Mode = repo.ModeExec
	for _, umask := range []int{0, 0o077} {
		defer unix.Umask(unix.Umask(umask))
		ws, err := trees.Export(tree(b.file(".gitattributes", "* export-ignore"), script, b.file("line\nbreak\xff", "a\r\nb"),
			link("out", "/etc/passwd"), repo.Entry{Path: "vendor/lib", Mode: repo.ModeSubmodule}),
			tree(b.file("was", "")), []string{"bin/run", "line\nbreak\xff"})
		must(t, err)
		at := trees.Dir
		if ws != (command.Workspace{Tree: at + "/new", OldTree: at + "/old", Empty: at + "/empty", ChangedFiles: at + "/changed-files"}) {
			t.Errorf("workspace is %v", ws)
		}
		wantList(t, trees.Dir, map[string]string{
			"new": "drwxr-x---", "new/.gitattributes": "-r--r--r-- * export-ignore", "new/bin": "dr-xr-xr-x", "new/bin/run": "-r-xr-xr-x #!/bin/sh",
			"new/line\nbreak\xff": "-r--r--r-- a\r\nb", "new/out": "Lrwxrwxrwx /etc/passwd",
			"empty": "drwx------", "old": "drwxr-x---", "old/was": "-r--r--r--", "changed-files": "-r--r----- bin/run\x00line\nbreak\xff\x00",
		})
	}
}

func TestASharedFileIsReadOnceAndEachTreeGetsItsOwn(t *testing.T) {
	trees, b := setUp(t)
	var reads atomic.Int32
	trees.Blob = func(id repo.SHA) (io.ReadCloser, error) {
		reads.Add(1)
		return b.open(id)
	}
	script := b.file("mode", "m")
	script.Mode = repo.ModeExec
	ws, err := trees.Export(tree(b.file("a", "new"), link("l", "x"), script, b.file("same", "s"), b.file("z", "added")),
		tree(b.file("a", "old"), b.file("gone", "g"), link("l", "x"), b.file("mode", "m"), b.file("same", "s")), nil)
	must(t, err)
	if reads.Load() != 7 {
		t.Errorf("%d reads for eight files, of which two are the same", reads.Load())
	}
	must(t, errors.Join(os.Chmod(ws.Tree+"/same", 0o600), os.WriteFile(ws.Tree+"/same", []byte("edited"), 0)))
	wantList(t, ws.Tree, map[string]string{"a": "-r--r--r-- new", "l": "Lrwxrwxrwx x", "mode": "-r-xr-xr-x m",
		"same": "-rw------- edited", "z": "-r--r--r-- added"})
	wantList(t, ws.OldTree, map[string]string{"a": "-r--r--r-- old", "gone": "-r--r--r-- g", "l": "Lrwxrwxrwx x",
		"mode": "-r--r--r-- m", "same": "-r--r--r-- s"})
}

func TestOnlyTheGivenGroupCanEnter(t *testing.T) {
	tools.NeedRoot(t)
	trees, b := setUp(t)
	trees.Group = 4242
	ws, err := trees.Export(tree(b.file("a", "1")), tree(), nil)
	must(t, err)
	for _, path := range []string{ws.Tree, ws.OldTree, ws.ChangedFiles} {
		var st unix.Stat_t
		if must(t, unix.Stat(path, &st)); st.Uid != 0 || st.Gid != 4242 || st.Mode&0o027 != 0 {
			t.Errorf("%s is %d:%d, mode %o", path, st.Uid, st.Gid, st.Mode)
		}
	}
}

func TestBadEntriesWriteNothingAnywhere(t *testing.T) {
	trees, b := setUp(t)
	outside := tools.Dir(t)
	cases := [][]repo.Entry{
		{link("a", outside), b.file("a/x", "x")},
		{b.file("a/x", "x"), link("a", outside)},
		{link("a", outside+"/x"), b.file("a", "x")},
		{link("a", outside), link("a/b/c", "x")},
		{b.file("a", "x"), b.file("a/x", "x")},
		{b.file("a", "x"), b.file("a", "y")},
		{link("a", "")},
		{{Path: "a", Mode: 0o020000}},
	}
	for _, path := range []string{"", ".", "..", "../x", "a/../../x", outside + "/x", "a//b", "a/", "./a", ".git/config", "a/.GiT", "a\x00b"} {
		cases = append(cases, []repo.Entry{b.file(path, "x")})
	}
	for _, entries := range cases {
		if _, err := trees.Export(tree(entries...), nil, nil); err == nil {
			t.Errorf("exported %+v", entries)
		}
		wantList(t, trees.Dir, nil)
		wantList(t, outside, nil)
	}
	if _, err := trees.Export(tree(), nil, []string{"one\x00two"}); err == nil {
		t.Error("a changed path with a NUL became two")
	}
}

func TestATreeHasItsNameOnlyWhenWholeAndAWrongBlobLeavesNone(t *testing.T) {
	trees, b := setUp(t)
	bad := b.file("z", "bad")
	trees.Blob = func(id repo.SHA) (io.ReadCloser, error) {
		if _, err := os.Lstat(trees.Dir + "/new"); err == nil {
			t.Error("a half-written tree has its final name")
		}
		if id == bad.ID {
			return io.NopCloser(io.MultiReader(strings.NewReader("bad"), iotest.ErrReader(repo.ErrDamaged))), nil
		}
		return b.open(id)
	}
	if _, err := trees.Export(tree(b.file("a/b", "good"), bad), nil, nil); !errors.Is(err, repo.ErrDamaged) {
		t.Errorf("got %v", err)
	}
	wantList(t, trees.Dir, nil)
}

func TestAFullDiskIsAnErrorAndIsFreedAgain(t *testing.T) {
	trees, b := setUp(t)
	thread.Tmpfs(t, filepath.Dir(trees.Dir), "64k")
	if _, err := trees.Export(tree(b.file("big", strings.Repeat("x", 100_000))), nil, nil); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
	wantList(t, trees.Dir, nil)
}

func TestALargeFileIsStreamed(t *testing.T) {
	trees, b := setUp(t)
	big := b.file("big", strings.Repeat("x", 16<<20))
	trees.Blob = func(id repo.SHA) (io.ReadCloser, error) {
		r, err := b.open(id)
		return struct{ io.ReadCloser }{r}, err
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := trees.Export(tree(big), nil, nil)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 2<<20 {
		t.Errorf("allocated %d bytes: %v", used, err)
	}
}

func TestTheLongestAndDeepestPathsComeAndGo(t *testing.T) {
	trees, b := setUp(t)
	_, err := trees.Export(tree(b.file(strings.Repeat("fifteen-letters/", 255)+"fifteen-letters", "x")), nil, nil)
	must(t, err)
	must(t, trees.Clear())
	wantList(t, trees.Dir, nil)
}

func TestClearTouchesNothingThroughALink(t *testing.T) {
	trees, b := setUp(t)
	outside := tools.Dir(t)
	must(t, errors.Join(os.Mkdir(outside+"/d", 0o700), os.WriteFile(outside+"/d/f", []byte("kept"), 0o400), os.Chmod(outside+"/d", 0o500)))
	defer func() { must(t, os.Chmod(outside+"/d", 0o700)) }()
	_, err := trees.Export(tree(link("d/dir", outside+"/d"), link("file", outside+"/d/f"), b.file("x", "x")), nil, nil)
	must(t, errors.Join(err, os.Symlink(outside+"/d", trees.Dir+"/old"), trees.Clear()))
	wantList(t, trees.Dir, nil)
	wantList(t, outside, map[string]string{"d": "dr-x------", "d/f": "-r-------- kept"})

	must(t, os.Symlink(outside, trees.Dir+"/swapped"))
	if err := (export.Trees{Dir: trees.Dir + "/swapped"}).Clear(); err == nil || len(list(t, outside)) != 2 {
		t.Errorf("cleared a link to a directory: %v", err)
	}
}

const clearVariable = "PULLGATE_TEST_CLEAR"

// clearInChild gives every goroutine of Clear the world of the test's thread.
func clearInChild(trees export.Trees) error {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = []string{clearVariable + "=" + trees.Dir}, os.Stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return syscall.Errno(exit.ExitCode())
	}
	return err
}

func TestClearNeedsNoPrivilegeWhateverACommandDid(t *testing.T) {
	trees, b := setUp(t)
	ws, err := trees.Export(tree(b.file("a/b/c", "x"), b.file("theirs/f", "x")), nil, nil)
	must(t, errors.Join(err, unix.Mkfifo(ws.Tree+"/fifo", 0o600), os.Chmod(ws.Tree+"/a/b", 0), os.Chmod(ws.Tree+"/a", 0)))
	if os.Geteuid() == 0 {
		must(t, os.Chown(ws.Tree+"/theirs", 4242, 4242))
	}
	thread.Keep(t, unix.CAP_CHOWN)
	must(t, clearInChild(trees))
	wantList(t, trees.Dir, nil)
}

func TestClearLeavesWhatACommandMountedInATree(t *testing.T) {
	trees, b := setUp(t)
	ws, err := trees.Export(tree(b.file("data/.gitkeep", "")), nil, nil)
	must(t, err)
	thread.Tmpfs(t, ws.Tree+"/data", "64k")
	must(t, os.WriteFile(ws.Tree+"/data/db", []byte("precious"), 0o600))
	if err := clearInChild(trees); !errors.Is(err, syscall.EBUSY) {
		t.Errorf("got %v", err)
	}
	wantList(t, ws.Tree+"/data", map[string]string{"db": "-rw------- precious"})
}

func TestAnyTreeIsWrittenAsListed(t *testing.T) {
	trees, b := setUp(t)
	dirs := rapid.SampledFrom([]string{"", "a/", "a.b/", "a/b/", "a/b/c/", "-/"})
	rapid.Check(t, func(rt *rapid.T) {
		var entries []repo.Entry
		want := map[string]string{}
		for i := range rapid.SampledFrom([]int{0, 1, 2, 3, 5, 8, 13, 21, 64, 65}).Draw(rt, "files") {
			e := b.file(fmt.Sprint(dirs.Draw(rt, "dir"), i), fmt.Sprint("text ", i))
			want[e.Path] = "-r--r--r-- " + b[e.ID]
			if rapid.Bool().Draw(rt, "link") {
				e, want[e.Path] = link(e.Path, "../a"), "Lrwxrwxrwx ../a"
			}
			for dir := filepath.Dir(e.Path); dir != "."; dir = filepath.Dir(dir) {
				want[dir] = "dr-xr-xr-x"
			}
			entries = append(entries, e)
		}
		ws, err := trees.Export(tree(entries...), nil, nil)
		if must(rt, err); !maps.Equal(list(t, ws.Tree), want) {
			rt.Fatalf("got %q, want %q", list(t, ws.Tree), want)
		}
	})
}

func TestMain(m *testing.M) {
	if dir := os.Getenv(clearVariable); dir != "" {
		err := export.Trees{Dir: dir}.Clear()
		errno, ok := errors.AsType[syscall.Errno](err)
		if err != nil && !ok {
			panic(err)
		}
		syscall.Exit(int(errno))
	}
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestWithoutATreeOnlyTheListsAreWritten(t *testing.T) {
	trees, b := setUp(t)
	ws, err := trees.Export(tree(b.file("a", "")), nil, nil)
	must(t, errors.Join(err, os.WriteFile(ws.Empty+"/left", nil, 0o600)))
	ws, err = trees.Export(nil, nil, []string{"a"})
	must(t, err)
	ws, err = trees.List(ws, []string{"a", "b"}, []string{"/etc/a"})
	if must(t, err); ws.Tree != "" || ws.OldTree != "" {
		t.Errorf("workspace is %v", ws)
	}
	wantList(t, trees.Dir, map[string]string{
		"empty": "drwx------", "changed-files": "-r--r----- a\x00b\x00", "synced-files": "-r--r----- /etc/a\x00"})
}
