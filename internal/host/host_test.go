package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"pullgate/internal/config"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/turn"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/tools"
)

// What host shares with the simulator's fakes is tested by one suite in
// test/sim. Here is what only the real disk has.

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

type rig struct {
	*Host
	w    turn.World
	root string
}

// newRig makes the instance "web". Its config takes more lines at its top.
func newRig(t *testing.T, more string) rig {
	root := tools.Dir(t)
	h := Open(t.Context(), config.Dirs{Config: root, State: root + "/state", Spool: root + "/spool"}, "web")
	t.Cleanup(func() { h.Close() })
	me, err := user.Current()
	must(t, err)
	if !strings.Contains(more, "listener.") {
		more += fmt.Sprintf("\nlistener.user = %q", me.Username)
	}
	text := more + "\nrepo.url = '$ROOT/repo.git'\ncommands.apply = ['/bin/sh', '-c', 'true']\n"
	must(t, os.WriteFile(root+"/web.toml", []byte(strings.ReplaceAll(text, "$ROOT", root)), 0o600))
	return rig{h, h.World(), root}
}

// enter takes the lock and reads the config, as every driver does.
func (r rig) enter(t *testing.T) rig {
	t.Helper()
	unlock, err := r.w.Store.Lock(0)
	must(t, err)
	defer unlock()
	_, err = r.w.Config()
	must(t, err)
	return r
}

func access(t *testing.T, path string) string {
	info, err := os.Lstat(path)
	must(t, err)
	st := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d %o", st.Uid, st.Gid, info.Mode().Perm())
}

func TestTheSpoolGetsAndKeepsItsOwnersAndModes(t *testing.T) {
	tools.NeedRoot(t)
	daemon, err := user.Lookup("daemon")
	must(t, err)
	r := newRig(t, "listener.user = 'daemon'").enter(t)
	must(t, os.Chmod(r.inSpool(inboxDir), 0o777), os.Chown(r.inSpool(outboxDir), 1234, 1234))
	must(t, r.enter(t).w.Spool.Put(1, spool.Message{Kind: spool.Notice, Text: "x"}), r.w.Store.Save([]byte("{}")))
	listener := daemon.Uid + ":" + daemon.Gid
	for path, want := range map[string]string{
		"state/web": "0:0 711", "state/web/state.json": "0:0 600", "spool/web": "0:0 755",
		"spool/web/inbox": listener + " 700", "spool/web/requests": listener + " 700",
		"spool/web/outbox": "0:" + daemon.Gid + " 770", "spool/web/outbox/" + spool.Seq(1).File(): "0:" + daemon.Gid + " 640",
	} {
		if got := access(t, filepath.Join(r.root, path)); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}

	// A file that the listener does not own, such as a hard link to root's, is no tap.
	must(t, os.Link(r.w.Store.Path(), r.inSpool("inbox/1.json")))
	if inbox, err := r.w.Spool.Inbox(); err != nil || len(inbox) != 1 || inbox[0].Data != nil {
		t.Fatalf("the inbox gave %v, %v", inbox, err)
	}
}

func TestRootFollowsNoLinkInTheSpool(t *testing.T) {
	r := newRig(t, "").enter(t)
	victim := r.root + "/victim"
	must(t, os.Mkdir(victim, 0o700), os.Remove(r.inSpool(outboxDir)), os.Symlink(victim, r.inSpool(outboxDir)))
	before := access(t, victim)
	putErr := r.w.Spool.Put(1, spool.Message{Kind: spool.Notice, Text: "x"})
	runErr := drive.Run(r.w)
	if left, _ := os.ReadDir(victim); putErr == nil || runErr == nil || len(left) > 0 || access(t, victim) != before {
		t.Fatalf("put: %v; run: %v; the target holds %v, and is %s", putErr, runErr, left, access(t, victim))
	}
}

func TestADirectoryThatOthersCanWriteStopsTheInstance(t *testing.T) {
	for _, dir := range []string{"state", "state/web", "spool", "spool/web"} {
		r := newRig(t, "").enter(t)
		must(t, os.Chmod(filepath.Join(r.root, dir), 0o777))
		for _, driver := range []func(turn.World) error{drive.Run, drive.Apply} {
			if err := driver(r.w); err == nil || !strings.Contains(err.Error(), dir+" can be written") {
				t.Errorf("%s: %v", dir, err)
			}
		}
	}
}

func TestOneRefusalNamesEveryKeyAndLeavesNothing(t *testing.T) {
	r := newRig(t, `mode = "now"
repo.branch = "a..b"
listener.user = "no-such-user"
commands.check = ["/bin/sh"]
commands.check_user = "no-such-user-either"
signatures.allowed_signers = "$ROOT/signers"`)
	must(t, os.WriteFile(r.root+"/signers", []byte("# keys\nops@example.com ssh-ed25519 !\n"), 0o600))
	err := drive.Run(r.w)
	if _, refused := errors.AsType[*problem.Refusal](err); !refused {
		t.Fatalf("run gave %v", err)
	}
	for _, part := range []string{"web.toml", "mode", "repo.branch", "listener.user", "commands.check_user", "signers, line 2"} {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q is missing from: %v", part, err)
		}
	}
	if left, _ := os.ReadDir(r.root); len(left) != 2 {
		t.Errorf("left behind: %v", left)
	}
}

func TestOnlyACheckNeedsItsUser(t *testing.T) {
	r := newRig(t, "commands.check_user = 'no-such-user'\nlistener.enabled = false\nlistener.user = 'no-such-user-either'").enter(t)
	if _, err := os.Lstat(r.inSpool(outboxDir)); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("an instance without Telegram has an outbox: %v", err)
	}
}

func TestAnythingNamedPausedIsAPauseThatTheChatCannotLift(t *testing.T) {
	for _, pause := range []func(string) error{
		func(path string) error { return os.WriteFile(path, nil, 0o600) },
		func(path string) error { return os.WriteFile(path, []byte("back on Monday\r\n"), 0o600) },
		func(path string) error { return os.Symlink("nowhere", path) },
		func(path string) error { return os.Mkdir(path, 0o700) },
	} {
		r := newRig(t, "").enter(t)
		must(t, pause(r.inState(pauseFile)), r.w.Store.Pause(gate.PausedByChat), r.w.Store.Unpause(gate.PausedByChat))
		by, err := r.w.Store.Paused()
		must(t, err, r.w.Store.Unpause(""))
		if after, _ := r.w.Store.Paused(); by != gate.PausedByHand || after != "" {
			t.Errorf("paused by %q, and after a resume by %q", by, after)
		}
	}
}

func TestWhatACrashLeftIsSweptAfterAMinute(t *testing.T) {
	r, old := newRig(t, "").enter(t), time.Now().Add(-2*time.Minute)
	for _, dir := range []string{r.inState(""), r.inSpool(""), r.inSpool(inboxDir), r.inSpool(outboxDir), r.inSpool(requestsDir)} {
		must(t, os.WriteFile(dir+"/.tmp-old", nil, 0o600), os.Chtimes(dir+"/.tmp-old", old, old), os.WriteFile(dir+"/.tmp-new", nil, 0o600))
		r.enter(t)
		if left, _ := filepath.Glob(dir + "/.tmp-*"); len(left) != 1 || left[0] != dir+"/.tmp-new" {
			t.Errorf("left: %v", left)
		}
	}
}

func TestACheckIsNotTheListenerEvenWithoutTelegram(t *testing.T) {
	tools.NeedRoot(t)
	r := newRig(t, "commands.check = ['/bin/sh']\ncommands.check_user = 'nobody'\nlistener.enabled = false\nlistener.user = 'nobody'")
	if _, err := r.w.Config(); err == nil || !strings.Contains(err.Error(), "is the listener's user") {
		t.Fatalf("got %v", err)
	}
}

func TestAFetchErrorNamesTheConfigAndJunkItsFlaw(t *testing.T) {
	r := newRig(t, "").enter(t)
	if _, err := r.w.Repo.Fetch(repo.Pins{}); err == nil || !strings.HasPrefix(err.Error(), r.root+"/web.toml: repo.url: ") {
		t.Errorf("got %v", err)
	}
	must(t, os.Mkdir(r.inSpool("inbox/1.json"), 0o700))
	if files, err := r.w.Spool.Inbox(); err != nil || len(files) != 1 || files[0].Flaw != "it is not a regular file" {
		t.Errorf("got %+v, %v", files, err)
	}
}

func TestOneMistakeIsOneProblem(t *testing.T) {
	r := newRig(t, "")
	must(t, os.WriteFile(r.root+"/web.toml", []byte("repo.url = 'https://git.example.com/r'\nsync.to = '/srv/x'\nlistener.enabled = false"), 0o600))
	_, err := r.w.Config()
	if refusal, ok := errors.AsType[*problem.Refusal](err); !ok || len(refusal.Problems) != 1 {
		t.Errorf("got %v", err)
	}
}
