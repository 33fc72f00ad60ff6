// Package tools lets a test ask for a program, or for root. The plain test run
// needs only Go, so there a lack skips the test. Under the e2e tag, or when
// PULLGATE_TEST_STRICT is set as in CI, it fails the test.
package tools

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Need returns the path of a program.
func Need(t testing.TB, name string) string {
	t.Helper()
	for _, try := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(try); err == nil {
			return path
		}
	}
	lack(t, name)
	return ""
}

// NeedRoot returns only if the test runs as root.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		lack(t, "root")
	}
}

func lack(t testing.TB, what string) {
	t.Helper()
	if e2e || os.Getenv("PULLGATE_TEST_STRICT") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// Dir is t.TempDir, but passes pullgate's ownership checks whatever the umask,
// and other users can pass through it.
func Dir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if err := errors.Join(os.Chmod(dir, 0o755), os.Chmod(filepath.Dir(dir), 0o755)); err != nil {
		t.Fatal(err)
	}
	return dir
}
