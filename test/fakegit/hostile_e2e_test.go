//go:build e2e

package fakegit_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pullgate/test/fakegit"
	"pullgate/test/sshd"
	"pullgate/test/tools"
)

// host is an instance without Telegram, whose messages go to its log.
type host struct {
	*testing.T
	bin, dir string
	ceiling  int64 // of any process's memory
}

func newHost(t *testing.T, bin, url, key, knownHosts, limits string) host {
	h := host{t, bin, tools.Dir(t), 128_000_000}
	config := fmt.Sprintf("[repo]\nurl = %q\ndeploy_key = %q\nknown_hosts = %q\n[commands]\napply = [\"/bin/sh\", \"-c\", \"git hash-object * >%s/seen\"]\n"+
		"[listener]\nenabled = false\n[limits]\n%s\n", url, key, knownHosts, h.dir, limits)
	if err := os.WriteFile(h.dir+"/web.toml", []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	return h
}

// want runs pullgate, and checks its status, its words, its memory and the disk.
func (h host) want(status int, words string, args ...string) string {
	h.Helper()
	cmd := exec.Command(h.bin+"/measure", append([]string{h.dir + "/figures", h.bin + "/pullgate", args[0], "web",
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
	return !strings.Contains(h.want(0, `"question"`, "status", "--json"), `"question": null`)
}

func TestE2ETheBinaryAgainstAnyServer(t *testing.T) {
	syscall.Umask(0o022)
	bin := tools.Dir(t)
	build := exec.Command("go", "build", "-o", bin+"/", "pullgate/cmd/pullgate", "pullgate/test/bench/measure")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	honest := fakegit.Honest()

	for _, attack := range fakegit.Attacks() {
		t.Run(attack.Name, func(t *testing.T) {
			t.Parallel()
			server := fakegit.New(t)
			h := newHost(t, bin, server.URL, server.Key, server.KnownHosts, fmt.Sprint("max_fetch_bytes = ", fakegit.MaxBytes))
			if server.Play(attack.Script()); attack.Error != "" {
				h.want(1, attack.Error, "run")
			} else {
				h.want(0, attack.Verdict, "run")
			}
			if asked := h.asked(); asked != (attack.Error+attack.Verdict == "") {
				t.Errorf("asked: %t", asked)
			}
			server.Play(honest)
			if h.want(0, honest.Tip.String(), "run"); !h.asked() {
				t.Error("the next good commit is not asked about")
			}
		})
	}

	for _, stage := range fakegit.Stalls() {
		t.Run("stall at "+string(stage), func(t *testing.T) {
			t.Parallel()
			server, script := fakegit.New(t), honest
			script.Stall = stage
			server.Play(script)
			h := newHost(t, bin, server.URL, server.Key, server.KnownHosts, `fetch_timeout = "1s"`)
			if h.want(1, "did not end within 1s", "run"); h.asked() {
				t.Error("asked")
			}
		})
	}

	t.Run("two versions of a 100 MB file as a delta", func(t *testing.T) {
		t.Parallel()
		server, repo := sshd.New(t, sshd.Options{}), tools.Dir(t)
		git := func(script string) string {
			cmd := exec.Command("/bin/sh", "-ec", script)
			cmd.Dir, cmd.Env = repo, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
				"GIT_CONFIG_PARAMETERS='user.name=Test Author' 'user.email=ops@example.com' 'core.compression=0'"}
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%s: %v: %s", script, err, out)
			}
			return string(out)
		}
		// The second version has its halves swapped, so the delta copies backwards.
		data := make([]byte, 100_000_000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		if err := errors.Join(os.WriteFile(repo+"/a", data, 0o644), os.WriteFile(repo+"/b", append(data[len(data)/2:], data[:len(data)/2]...), 0o644)); err != nil {
			t.Fatal(err)
		}
		tip := strings.TrimSpace(git("git init -q -b main; git add a b; git commit -qm Add; git repack -qad; git rev-parse HEAD"))
		git("test $(cat .git/objects/pack/*.pack | wc -c) -lt 110000000")

		h := newHost(t, bin, server.URL(repo), server.Key, server.KnownHosts, "")
		h.ceiling = 64_000_000
		h.want(0, tip, "run")
		h.want(0, "", "approve", tip)
		h.want(0, "applied", "apply")
		git("git rev-parse HEAD:a HEAD:b | cmp - " + h.dir + "/seen")
	})
}
