package testhost

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pullgate/internal/safefs"
)

// A root has these on top of Debian's essential packages and apt: no git, no ssh.
const basePackages = "systemd,systemd-sysv,dbus,procps,passwd"

// LockCache waits for its turn at a name in the user's cache, so that test
// binaries which run side by side do not build the same thing twice.
func LockCache(name string) (path string, lock *safefs.Lock, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", nil, err
	}
	path = filepath.Join(cache, "pullgate", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", nil, err
	}
	lock, err = safefs.Acquire(context.Background(), path+".lock", 15*time.Minute)
	return path, lock, err
}

// buildRoot returns a Debian root with the extra packages. It is built once,
// from this machine's own Debian sources, and kept in the user's cache.
func buildRoot(extra []string) (string, error) {
	sources, suite, err := debianSources()
	if err != nil {
		return "", err
	}
	args := []string{"--mode=root", "--variant=apt",
		"--include=" + strings.Join(append([]string{basePackages}, slices.Sorted(slices.Values(extra))...), ","),
		"--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/locale/*", "--dpkgopt=path-exclude=/usr/share/doc/*",
		suite}
	sum := sha256.Sum256([]byte(strings.Join(args, " ")))
	root, lock, err := LockCache(fmt.Sprintf("root-%s-%x", suite, sum[:6]))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(root); err == nil {
		return root, nil
	}

	// The mounts of the build live in a namespace that ends with it, so what an
	// interrupted build left is plain files.
	partial := root + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	build := exec.Command("unshare", slices.Concat([]string{"--mount", "mmdebstrap"}, args, []string{partial, "-"})...)
	build.Stdin = strings.NewReader(sources)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("mmdebstrap: %w\n%s", err, out)
	}
	return root, os.Rename(partial, root)
}

// debianSources gives apt's Debian sources, and the release that they are for:
// this machine's, or the one that PULLGATE_TEST_DEBIAN names, such as trixie.
func debianSources() (sources, suite string, err error) {
	out, err := exec.Command("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) $(COMPONENT)",
		"Created-By: Packages", "Origin: Debian").Output()
	if err != nil || len(bytes.TrimSpace(out)) == 0 {
		return "", "", errors.Join(err, errors.New("apt knows no Debian source; run apt-get update, on Debian"))
	}
	lines := slices.Compact(slices.Sorted(strings.Lines(string(out))))
	own, _, _ := strings.Cut(strings.Fields(lines[0])[2], "-")
	suite = cmp.Or(os.Getenv("PULLGATE_TEST_DEBIAN"), own)
	return strings.ReplaceAll(strings.Join(lines, ""), " "+own, " "+suite), suite, nil
}
