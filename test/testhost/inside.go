package testhost

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Patience is how long anything may take before a test gives up on it. Only a
// test that fails waits it out, so it is ample for a busy machine.
const Patience = 90 * time.Second

// Command is a shell script to be run as root in the host, in /root, under "sh -e".
func (h *Host) Command(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter", "--target", strconv.Itoa(h.pid1),
		"--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup", "--root", "--wd",
		"env", "-i", "-C", "/root", "HOME=/root", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
		"sh", "-ec", "umask 022\n"+script)
	cmd.WaitDelay = time.Second
	return cmd
}

// Try runs a script, and gives both its streams, trimmed, and its exit status.
func (h *Host) Try(script string) (output string, status int) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	out, err := h.Command(ctx, script).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else if err != nil {
		return err.Error(), -1
	}
	return strings.TrimSpace(string(out)), status
}

// Run is Try for a script that must succeed.
func (h *Host) Run(t testing.TB, script string) string {
	t.Helper()
	out, status := h.Try(script)
	if status != 0 {
		t.Fatalf("%s\nexit status %d:\n%s", script, status, out)
	}
	return out
}

// Until runs a script again and again until it succeeds.
func (h *Host) Until(t testing.TB, script string) (output string) {
	t.Helper()
	Eventually(t, script, func() bool {
		var status int
		output, status = h.Try(script)
		return status == 0
	})
	return output
}

// Write makes a file of root's in the host, and the directories above it.
func (h *Host) Write(t testing.TB, path, content string, perm fs.FileMode) {
	t.Helper()
	cmd := h.Command(context.Background(), `install -D -m `+strconv.FormatUint(uint64(perm), 8)+` /dev/stdin '`+path+`'`)
	cmd.Stdin = strings.NewReader(content)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("writing %s: %v\n%s", path, err, out)
	}
}

// Copy is Write for a file of this machine.
func (h *Host) Copy(t testing.TB, from, to string, perm fs.FileMode) {
	t.Helper()
	data, err := os.ReadFile(from)
	must(t, err)
	h.Write(t, to, string(data), perm)
}

// Journal is the last lines that the host has logged.
func (h *Host) Journal(lines int) string {
	out, _ := h.Try("journalctl --no-pager --no-hostname -o short-precise -n " + strconv.Itoa(lines))
	return out
}

// Eventually returns once done holds, for what gives no sign that one could wait for.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; !done(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for: %s", what)
		}
		time.Sleep(pause)
	}
}
