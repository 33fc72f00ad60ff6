package safefs_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pullgate/internal/safefs"
	"pullgate/test/tools"
)

const stranger = 54321

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// scratch makes dir/sub/file, which passes every check, and enters its parent.
func scratch(t *testing.T) {
	t.Chdir(tools.Dir(t))
	must(t, os.MkdirAll("dir/sub", 0o700), os.WriteFile("dir/sub/file", []byte("text"), 0o700))
}

// names expects an error about a path that ends so, with a fix.
func names(t *testing.T, err error, path, cause string) {
	t.Helper()
	e, ok := errors.AsType[*safefs.Error](err)
	if !ok || !strings.HasSuffix(e.Path, path) || !strings.Contains(e.Cause, cause) || e.Fix == "" {
		t.Fatalf("want %s: %s; got %v", path, cause, err)
	}
}

func checks() map[string]func() error {
	return map[string]func() error{
		"file":    func() error { return safefs.CheckFile("dir/sub/file") },
		"program": func() error { return safefs.CheckProgram("dir/sub/file") },
		"tree":    func() error { return safefs.CheckTree("dir/sub") },
		"read":    func() error { _, err := safefs.ReadFile("dir/sub/file", 4); return err },
		"secret":  func() error { _, err := safefs.ReadSecret("dir/sub/file", 4); return err },
	}
}

func TestWhatGroupOrOthersCanWriteIsRefusedAtAnyLevel(t *testing.T) {
	scratch(t)
	for _, check := range checks() {
		must(t, check())
		for _, path := range []string{"dir", "dir/sub", "dir/sub/file"} {
			for _, mode := range []fs.FileMode{0o720, 0o702} {
				must(t, os.Chmod(path, mode))
				names(t, check(), path, "can be written")
				must(t, os.Chmod(path, 0o700))
			}
		}
	}
}

func TestWhatAnotherUserOwnsIsRefusedAtAnyLevel(t *testing.T) {
	tools.NeedRoot(t)
	scratch(t)
	for _, check := range checks() {
		for _, path := range []string{"dir", "dir/sub", "dir/sub/file"} {
			must(t, os.Chown(path, stranger, -1))
			names(t, check(), path, "another user")
			must(t, os.Chown(path, 0, -1))
		}
	}
	must(t, os.Symlink("dir", "link"), os.Lchown("link", stranger, -1))
	names(t, safefs.CheckFile("link/sub/file"), "link", "another user")
	must(t, os.Chmod("dir", 0o777|fs.ModeSticky), os.Chown("dir", stranger, -1))
	names(t, safefs.CheckDir("dir/sub"), "dir", "another user")
}

func TestAStickyDirectoryPassesOnlyAbove(t *testing.T) {
	scratch(t)
	must(t, os.Chmod("dir", 0o777|fs.ModeSticky), safefs.CheckDir("dir/sub"))
	names(t, safefs.CheckDir("dir"), "dir", "can be written")
}

func TestOnlyAProgramMayBeASymlinkAndEveryHopIsChecked(t *testing.T) {
	scratch(t)
	must(t, os.Mkdir("hop", 0o700), os.Symlink("../dir/sub/file", "hop/second"), os.Symlink("hop/second", "first"))
	must(t, safefs.CheckProgram("first"))
	names(t, safefs.CheckFile("first"), "first", "is a symlink")
	must(t, os.Chmod("hop", 0o777))
	names(t, safefs.CheckProgram("first"), "hop", "can be written")

	must(t, os.Symlink("loop", "loop"))
	if err := safefs.CheckProgram("loop"); !errors.Is(err, syscall.ELOOP) {
		t.Fatalf("a loop gave %v", err)
	}
	must(t, os.Chmod("dir/sub/file", 0o600))
	names(t, safefs.CheckProgram("dir/sub/file"), "file", "not executable")
}

func TestDotDotIsResolvedAsTheKernelDoes(t *testing.T) {
	scratch(t)
	must(t, os.Symlink("dir/sub", "link"), os.WriteFile("f", nil, 0o600), os.WriteFile("dir/f", nil, 0o600), os.Chmod("dir/f", 0o666))
	names(t, safefs.CheckFile("link/../f"), "f", "can be written")
}

func TestATreeHoldsOnlyFilesAndDirectories(t *testing.T) {
	scratch(t)
	must(t, os.Symlink("file", "dir/sub/odd"))
	names(t, safefs.CheckTree("dir"), "odd", "is a symlink")
	must(t, os.Remove("dir/sub/odd"), syscall.Mkfifo("dir/sub/odd", 0o600))
	names(t, safefs.CheckTree("dir"), "odd", "is not a regular file")
	_, err := safefs.ReadFile("dir/sub/odd", 1)
	names(t, err, "odd", "is not a regular file")
}

func TestReadsHaveALimitAndSecretsAMode(t *testing.T) {
	scratch(t)
	_, err := safefs.ReadFile("dir/sub/file", 3)
	names(t, err, "file", "limit of 3 bytes")
	_, err = safefs.ReadFile("dir/none/file", 3)
	if names(t, err, "dir/none/file", "does not exist"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal("a missing file cannot be told from other errors")
	}
	for _, mode := range []fs.FileMode{0o640, 0o604} {
		must(t, os.Chmod("dir/sub/file", mode))
		_, err = safefs.ReadSecret("dir/sub/file", 4)
		names(t, err, "file", "holds a secret")
	}
}

func TestACredentialPassesAsEitherSystemdPresentsIt(t *testing.T) {
	tools.NeedRoot(t)
	scratch(t)
	for _, c := range []struct {
		mode fs.FileMode
		gid  int
		ok   bool
	}{{0o400, 0, true}, {0o440, 0, true}, {0o440, stranger, false}, {0o444, 0, false}} {
		must(t, os.Chmod("dir/sub/file", c.mode), os.Chown("dir/sub/file", 0, c.gid))
		if _, err := safefs.ReadCredential("dir/sub/file", 4); (err == nil) != c.ok {
			t.Errorf("mode %o, group %d: %v", c.mode, c.gid, err)
		}
	}
}

func TestAQuotedPathIsOneWordToTheShell(t *testing.T) {
	sh := tools.Need(t, "sh")
	for _, s := range []string{"", filepath.Join("a", "b.c"), "a b", "it's", "a$(echo x)a", "a;b", "a*a", "a\nb", `a\a`} {
		out, err := exec.Command(sh, "-c", "printf '[%s]' "+safefs.Quote(s)).Output()
		if err != nil || string(out) != "["+s+"]" {
			t.Errorf("%q came out as %q: %v", s, out, err)
		}
	}
}
