//go:build e2e

package fakegit_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pullgate/test/tools"
)

// bin holds pullgate, and the program that measures it.
var bin string

func TestMain(m *testing.M) {
	syscall.Umask(0o022)
	var err error
	if bin, err = os.MkdirTemp("", "pullgate-bin-"); err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(bin)
	build := exec.Command("go", "build", "-o", bin+"/", "pullgate/cmd/pullgate", "pullgate/test/bench/measure")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := errors.Join(os.Chmod(bin, 0o755), build.Run()); err != nil {
		log.Panic(err)
	}
	m.Run()
}

// host is an instance without Telegram, whose messages go to its log. Its apply
// command copies the tree to "seen".
type host struct {
	*testing.T
	dir     string
	ceiling int64 // of any process's memory
}

func overSSH(url, key, knownHosts string) string {
	return fmt.Sprintf("url = %q\ndeploy_key = %q\nknown_hosts = %q\n", url, key, knownHosts)
}

// newHost takes the lines under [repo], and any that are to follow under [commands].
func newHost(t *testing.T, repo, more string) host {
	h := host{t, tools.Dir(t), 128_000_000}
	config := fmt.Sprintf("[listener]\nenabled = false\n[repo]\n%s\n[commands]\napply = [\"/bin/cp\", \"-al\", \".\", \"%s/seen\"]\n%s\n", repo, h.dir, more)
	if err := os.WriteFile(h.dir+"/web.toml", []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	return h
}

// want runs pullgate, and checks its status, its words, its memory and the disk.
func (h host) want(status int, words string, args ...string) string {
	h.Helper()
	cmd := exec.Command(bin+"/measure", append([]string{h.dir + "/figures", bin + "/pullgate", args[0], "web",
		"--config-dir", h.dir, "--state-dir", h.dir + "/state", "--spool-dir", h.dir + "/spool"}, args[1:]...)...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), words) || len(out) > 8000 || strings.Contains(string(out), "\x1b") {
		h.Fatalf("%s: %v; want status %d and %q in:\n%.9000s", args[0], cmd.ProcessState, status, words, out)
	}
	figures, err := os.ReadFile(h.dir + "/figures")
	var ignored, peak int64
	if _, scanErr := fmt.Sscan(string(figures), &ignored, &ignored, &ignored, &peak); errors.Join(err, scanErr) != nil || peak > h.ceiling {
		h.Errorf("%s took %d MB: %v", args[0], peak/1e6, errors.Join(err, scanErr))
	} else if peak > 30e6 {
		h.Logf("%s took %d MB", args[0], peak/1e6)
	}
	_ = filepath.WalkDir(h.dir+"/state", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path)[0] == '.' {
			h.Errorf("left behind: %s", path)
		}
		return nil
	})
	return string(out)
}

func (h host) asked() bool {
	h.Helper()
	var status struct{ Question *struct{} }
	if err := json.Unmarshal([]byte(h.want(0, `"question"`, "status", "--json")), &status); err != nil {
		h.Fatal(err)
	}
	return status.Question != nil
}

// applies takes the tip from its question to the apply command.
func (h host) applies(tip string) {
	h.Helper()
	h.want(0, tip, "run")
	h.want(0, "", "approve", tip)
	h.want(0, "applied", "apply")
}

// sh runs a script in dir, with a git that has no settings but an author.
func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_PARAMETERS='user.name=Test Author' 'user.email=ops@example.com' 'core.compression=0' 'init.defaultBranch=main'"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}
