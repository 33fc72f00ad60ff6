package sandbox_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/internal/command"
	"pullgate/internal/export/sandbox"
	"pullgate/internal/problem"
	"pullgate/test/thread"
	"pullgate/test/tools"
)

func TestMain(m *testing.M) {
	if status, handled := sandbox.Main(os.Args[1:]); handled {
		syscall.Exit(status) // os.Exit waits a second under the race detector
	}
	if len(os.Args) == 3 && os.Args[1] == "as-pullgate" {
		runner().Run(context.Background(), sh(command.Check, os.Args[2]))
		return
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func runner() sandbox.Runner {
	if os.Geteuid() == 0 {
		return sandbox.Runner{User: "nobody"}
	}
	return sandbox.Runner{}
}

func sh(role command.Role, script string) command.Spec {
	return command.Spec{Role: role, Argv: []string{"/bin/sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: "/", Timeout: time.Minute}
}

func want(t *testing.T, res command.Result, outcome command.Outcome, detail string) {
	t.Helper()
	if res.Outcome != outcome || !strings.Contains(res.Detail, detail) {
		t.Errorf("got outcome %d, %q; want %d, %q; output: %.300s", res.Outcome, res.Detail, outcome, detail, res.Output)
	}
}

func wantOutput(t *testing.T, res command.Result, output string) {
	t.Helper()
	if want(t, res, command.Passed, ""); string(res.Output) != output {
		t.Errorf("output is %.300q, want %.300q", res.Output, output)
	}
}

// likeTheRunUnit leaves the least that the full sandbox needs.
func likeTheRunUnit(t *testing.T) {
	tools.NeedRoot(t)
	if err := sandbox.Probe(t.Context()); err != nil {
		tools.Need(t, "namespaces, but "+err.Error())
	}
	thread.Keep(t, unix.CAP_CHOWN, unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_SYS_ADMIN)
}

// withoutNamespaces is an ordinary user, or root in a container.
func withoutNamespaces(t *testing.T) {
	thread.Keep(t, unix.CAP_CHOWN, unix.CAP_SETUID, unix.CAP_SETGID)
}

func confined(t *testing.T, test func(*testing.T, command.Role)) {
	t.Run("namespaces", func(t *testing.T) { likeTheRunUnit(t); test(t, command.Check) })
	t.Run("subreaper", func(t *testing.T) { withoutNamespaces(t); test(t, command.Check) })
}

func everyWay(t *testing.T, test func(*testing.T, command.Role)) {
	confined(t, test)
	t.Run("apply", func(t *testing.T) { test(t, command.Apply) })
}

// fifo lets a test meet a command's processes, in any namespace: it reads what
// they write, and its end means that they are all gone.
type fifo struct {
	path string
	r, w *os.File
}

func newFIFO(t *testing.T) *fifo {
	f := &fifo{path: tools.Dir(t) + "/fifo"}
	must(t, errors.Join(unix.Mkfifo(f.path, 0o600), os.Chmod(f.path, 0o666)))
	var err error
	f.r, err = os.OpenFile(f.path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	must(t, err)
	f.w, err = os.OpenFile(f.path, os.O_WRONLY, 0)
	must(t, errors.Join(err, f.r.SetReadDeadline(time.Now().Add(30*time.Second))))
	t.Cleanup(func() { f.r.Close(); f.w.Close() })
	return f
}

func (f *fifo) awaitLine(t *testing.T) {
	if _, err := f.r.Read(make([]byte, 1)); err != nil {
		t.Error("the command did not report:", err)
	}
}

func (f *fifo) awaitEnd(t *testing.T) {
	t.Helper()
	f.w.Close()
	if _, err := io.Copy(io.Discard, f.r); err != nil {
		t.Error("a process lives on:", err)
	}
}

// daemon leaves its session and its parent, and ignores the polite signals.
func (f *fifo) daemon() string {
	return fmt.Sprintf(`exec 9>%s; x=$(setsid sh -c 'trap "" TERM HUP; sh -c "sleep 60 & sleep 60" >/dev/null &'); echo >&9; `, f.path)
}

func TestTheOutcomeIsTheCommandsOwn(t *testing.T) {
	everyWay(t, func(t *testing.T, role command.Role) {
		run := func(script string) command.Result { return runner().Run(t.Context(), sh(role, script)) }
		wantOutput(t, run("echo out; echo err >/dev/stderr; cat"), "out\nerr\n")
		want(t, run("exit 3"), command.Failed, "exit status 3")
		want(t, run("exit 127"), command.Failed, "exit status 127")
		want(t, run("exit 137"), command.Failed, "exit status 137")
		want(t, run("kill -KILL $$"), command.Killed, "signal 9")
		want(t, run("kill -TERM $$"), command.Killed, "signal 15")
		want(t, run(`x=$(sh -c 'exit 7' &); exit 0`), command.Passed, "")
	})
}

func TestACommandGetsItsEnvironmentAndNothingElse(t *testing.T) {
	t.Setenv("SECRET", "of pullgate")
	everyWay(t, func(t *testing.T, role command.Role) {
		c := sh(role, "")
		c.Argv, c.Env = []string{"/usr/bin/env"}, []string{"A=b c", "EMPTY="}
		wantOutput(t, runner().Run(t.Context(), c), "A=b c\nEMPTY=\n")
		c.Env = nil
		wantOutput(t, runner().Run(t.Context(), c), "")
		c = sh(role, "pwd")
		c.Dir = tools.Dir(t)
		wantOutput(t, runner().Run(t.Context(), c), c.Dir+"\n")
	})
}

func TestACheckInheritsNoDescriptorUmaskOrWayToPrivilege(t *testing.T) {
	leaked, err := unix.Open("/", unix.O_RDONLY, 0)
	must(t, err)
	defer unix.Close(leaked)
	defer unix.Umask(unix.Umask(0o077))
	confined(t, func(t *testing.T, role command.Role) {
		wantOutput(t, runner().Run(t.Context(), sh(role, "ls /proc/$$/fd; umask; grep -E '^(NoNewPrivs|CapEff)' /proc/self/status")),
			"0\n1\n2\n0022\nCapEff:\t0000000000000000\nNoNewPrivs:\t1\n")
	})
}

func TestAProgramThatCannotStartIsAFaultThatSaysWhy(t *testing.T) {
	dir := tools.Dir(t)
	program := func(name, text string, perm os.FileMode) string {
		must(t, errors.Join(os.WriteFile(dir+"/"+name, []byte(text), 0o600), os.Chmod(dir+"/"+name, perm)))
		return dir + "/" + name
	}
	cases := map[string]string{
		"sh":                                       "absolute path",
		dir + "/gone":                              "does not exist",
		program("shared", "#!/bin/sh\n", 0o775):    "can be written by group",
		program("plain", "#!/bin/sh\n", 0o644):     "not executable",
		program("crlf", "#!/bin/sh\r\n", 0o755):    "CRLF",
		program("bom", "\ufeff#!/bin/sh\n", 0o755): "first bytes",
	}
	everyWay(t, func(t *testing.T, role command.Role) {
		for path, cause := range cases {
			c := sh(role, "")
			c.Argv = []string{path}
			want(t, runner().Run(t.Context(), c), command.NotStarted, cause)
		}
	})
}

func TestOutputIsBounded(t *testing.T) {
	const script = "echo first; head -c 300000 /dev/zero; echo last"
	zeros := string(make([]byte, command.MaxOutput))
	wantOutput(t, runner().Run(t.Context(), sh(command.Summary, script)), "first\n"+zeros[6:])
	for _, role := range []command.Role{command.Check, command.Apply, command.Health} {
		wantOutput(t, runner().Run(t.Context(), sh(role, script)), zeros[5:]+"last\n")
	}
}

func TestOnlyApprovedOutputIsLoggedAndItStaysText(t *testing.T) {
	var log bytes.Buffer
	r := runner()
	r.Output = &log
	r.Run(t.Context(), sh(command.Check, "echo unapproved"))
	r.Run(t.Context(), sh(command.Apply, `printf 'a\tb\r\n<0>\033[2Jx\rlevel=INFO\nend'`))
	if want := "apply: a\tb\napply: <0>?[2Jx?level=INFO\napply: end\n"; log.String() != want {
		t.Errorf("logged %q, want %q", log.String(), want)
	}

	log.Reset()
	r.Run(t.Context(), sh(command.Health, `yes € | head -n 5000 | tr -d '\n'`))
	if text := log.String(); strings.Count(text, "€") != 5000 || strings.Count(text, "\n") != 4 {
		t.Errorf("an endless line became %d lines with %d characters", strings.Count(text, "\n"), strings.Count(text, "€"))
	}
}

type slowLog struct{ bytes.Buffer }

func (l *slowLog) Write(p []byte) (int, error) {
	time.Sleep(200 * time.Microsecond)
	return l.Buffer.Write(p)
}

func TestASlowLogLosesNoLine(t *testing.T) {
	var log slowLog
	res := sandbox.Runner{Output: &log}.Run(t.Context(), sh(command.Apply, "seq -f %028g 2000"))
	if n := strings.Count(log.String(), "\n"); n != 2000 || !bytes.HasSuffix(res.Output, []byte("2000\n")) {
		t.Errorf("%d of 2000 lines were logged", n)
	}
}

func TestADaemonOfApplyNeitherHoldsItUpNorDiesOfItsOutput(t *testing.T) {
	next, done := newFIFO(t), newFIFO(t)
	script := fmt.Sprintf("exec 8<%s; (read x <&8; seq 100000 && echo >%s) & echo started", next.path, done.path)
	wantOutput(t, runner().Run(t.Context(), sh(command.Apply, script)), "started\n")
	next.w.Close()
	done.awaitLine(t)
}

func TestTheTimeoutKillsTheWholeGroup(t *testing.T) {
	everyWay(t, func(t *testing.T, role command.Role) {
		f := newFIFO(t)
		c := sh(role, "trap '' TERM; exec 9>"+f.path+"; sleep 60 & sleep 60")
		c.Timeout = 300 * time.Millisecond
		want(t, runner().Run(t.Context(), c), command.TimedOut, "timed out after 300ms")
		f.awaitEnd(t)
	})
}

func TestNothingThatACheckStartsOutlivesIt(t *testing.T) {
	confined(t, func(t *testing.T, role command.Role) {
		f := newFIFO(t)
		want(t, runner().Run(t.Context(), sh(role, f.daemon())), command.Passed, "")
		f.awaitLine(t)
		f.awaitEnd(t)
	})
}

func TestAStopEndsACheck(t *testing.T) {
	confined(t, func(t *testing.T, role command.Role) {
		f := newFIFO(t)
		ctx, stop := context.WithCancel(t.Context())
		go func() { f.awaitLine(t); stop() }()
		want(t, runner().Run(ctx, sh(role, f.daemon()+"sleep 60")), command.Interrupted, "told to stop")
		f.awaitEnd(t)
		want(t, runner().Run(ctx, sh(role, "true")), command.Interrupted, "told to stop")
	})
}

func TestACheckDiesWithPullgate(t *testing.T) {
	confined(t, func(t *testing.T, _ command.Role) {
		f := newFIFO(t)
		cmd := exec.Command("/proc/self/exe", "as-pullgate", f.daemon()+"sleep 60")
		must(t, cmd.Start())
		f.awaitLine(t)
		must(t, cmd.Process.Kill())
		_ = cmd.Wait()
		f.awaitEnd(t)
	})
}

func TestAStopLetsAnApplyFinish(t *testing.T) {
	started, next := newFIFO(t), newFIFO(t)
	ctx, stop := context.WithCancel(t.Context())
	go func() { started.awaitLine(t); stop(); next.w.Close() }()
	script := fmt.Sprintf("exec <%s; echo >%s; read x; sleep 0.1; echo finished", next.path, started.path)
	wantOutput(t, runner().Run(ctx, sh(command.Apply, script)), "finished\n")
}

func TestACheckRunsAsItsUserWithNoOtherGroup(t *testing.T) {
	tools.NeedRoot(t)
	confined(t, func(t *testing.T, _ command.Role) {
		for _, role := range []command.Role{command.Check, command.Summary} {
			wantOutput(t, runner().Run(t.Context(), sh(role, `id -un; id -run; test "$(id -G)" = "$(id -g nobody)"`)), "nobody\nnobody\n")
			for _, name := range []string{"root", "", "no-such-user"} {
				want(t, sandbox.Runner{User: name}.Run(t.Context(), sh(role, "true")), command.NotStarted, "check_user")
			}
		}
	})
}

func TestACheckSeesOnlyItsOwnTrees(t *testing.T) {
	likeTheRunUnit(t)
	dir := tools.Dir(t)
	defer unix.Umask(unix.Umask(0)) // so that only the sandbox can be in the way
	for _, path := range []string{"state/web/trees/new/ours", "state/web/state.json", "state/db/trees/new/theirs", "credentials/token", "key"} {
		must(t, errors.Join(os.MkdirAll(filepath.Dir(dir+"/"+path), 0o777), os.WriteFile(dir+"/"+path, []byte(path+"\n"), 0o666)))
	}
	t.Setenv("CREDENTIALS_DIRECTORY", dir+"/credentials")
	r := runner()
	r.StateRoot, r.Trees, r.Hide = dir+"/state", dir+"/state/web/trees", []string{dir + "/key", dir + "/absent"}
	c := sh(command.Check, "find "+dir+" -type f -exec cat {} +; cat "+dir+"/key; ls ../.. ../../..; ! touch ours x ../../x 2>/dev/null && ls")
	c.Dir = r.Trees + "/new"
	wantOutput(t, r.Run(t.Context(), c), "state/web/trees/new/ours\n../..:\ntrees\n\n../../..:\nweb\nours\n")
	if data, _ := os.ReadFile(dir + "/state/db/trees/new/theirs"); len(data) == 0 {
		t.Error("the sandbox's mounts reached the host")
	}
}

func TestTwoChecksOfOneUserDoNotSeeEachOther(t *testing.T) {
	likeTheRunUnit(t)
	f := newFIFO(t)
	ctx, stop := context.WithCancel(t.Context())
	other := make(chan command.Result)
	go func() { other <- runner().Run(ctx, sh(command.Check, "echo >"+f.path+"; sleep 60")) }()
	f.awaitLine(t)
	res := runner().Run(t.Context(), sh(command.Check, `set -- /proc/[0-9]*; echo $#; ! ls /proc/1/root/ 2>/dev/null`))
	wantOutput(t, res, "2\n") // the init and the shell
	stop()
	want(t, <-other, command.Interrupted, "")

	for _, kind := range []string{"pid", "mnt", "ipc", "net"} {
		ours, err := os.Readlink("/proc/thread-self/ns/" + kind)
		if res := runner().Run(t.Context(), sh(command.Summary, "readlink /proc/self/ns/"+kind)); err != nil ||
			!bytes.HasPrefix(res.Output, []byte(kind)) || string(res.Output) == ours+"\n" {
			t.Errorf("the summary is in %s, pullgate in %s: %v", res.Output, ours, err)
		}
	}
}

func TestACheckHasTheNetworkOnlyIfGivenIt(t *testing.T) {
	likeTheRunUnit(t)
	server, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer server.Close()
	c := sh(command.Check, "exec 3<>/dev/tcp/"+strings.Replace(server.Addr().String(), ":", "/", 1))
	c.Argv[0] = tools.Need(t, "bash")
	r := runner()
	want(t, r.Run(t.Context(), c), command.Failed, "")
	r.Network = true
	want(t, r.Run(t.Context(), c), command.Passed, "")
}

func TestACheckWithoutTheNetworkFindsNoLocalService(t *testing.T) {
	likeTheRunUnit(t)
	c, r := sh(command.Check, "ls -A /run; stat -f -c %b /run"), runner()
	wantOutput(t, r.Run(t.Context(), c), fmt.Sprintln(64<<10/os.Getpagesize())) // the size of a cover
}

func TestAMissingSandboxIsLoggedOrRefused(t *testing.T) {
	var logged []string
	r := runner()
	r.Log = func(line string) { logged = append(logged, line) }
	t.Run("full", func(t *testing.T) {
		likeTheRunUnit(t)
		r := r
		r.Required = true
		if wantOutput(t, r.Run(t.Context(), sh(command.Check, "echo ran")), "ran\n"); logged != nil {
			t.Errorf("logged %q", logged)
		}
	})
	withoutNamespaces(t)
	if sandbox.Probe(t.Context()) == nil {
		t.Error("the probe missed it")
	}
	wantOutput(t, r.Run(t.Context(), sh(command.Check, "echo ran")), "ran\n")
	if len(logged) != 1 || !strings.Contains(logged[0], "check runs without namespaces") {
		t.Errorf("logged %q", logged)
	}
	r.Required = true
	res := r.Run(t.Context(), sh(command.Summary, "echo ran"))
	if want(t, res, command.NotStarted, "confined_checks"); len(res.Output) > 0 {
		t.Errorf("it ran: %s", res.Output)
	}
}

func TestTheInitTakesNoOrderFromItsCommandLine(t *testing.T) {
	if _, handled := sandbox.Main([]string{"sandbox-init", "/bin/true"}); handled {
		t.Error("an init with arguments was taken")
	}
	cmd := exec.Command("/proc/self/exe", "sandbox-init")
	cmd.Stdin = strings.NewReader(`{"Argv": ["/bin/echo", "ran"]}`)
	if out, err := cmd.CombinedOutput(); err == nil || len(out) > 0 {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestCheckUserIsNeitherRootNorTheListener(t *testing.T) {
	cases := [][3]string{{"root", "", "not the running user"}, {"no-such-user", "", "not the running user"}, {"", "", ""}}
	if os.Geteuid() == 0 {
		cases = [][3]string{{"nobody", "daemon", ""}, {"nobody", "", ""}, {"root", "daemon", "is root"},
			{"nobody", "nobody", "listener's"}, {"no-such-user", "", "useradd"}}
		// Debian gives these two users one group.
		if a, _ := sandbox.Group("sync"); a == 65534 {
			cases = append(cases, [3]string{"nobody", "sync", "shares its group"})
		}
	}
	for _, c := range cases {
		err := sandbox.CheckUser(c[0], c[1])
		if p, _ := errors.AsType[*problem.Problem](err); (err == nil) != (c[2] == "") || err != nil && !strings.Contains(p.Error(), c[2]) {
			t.Errorf("%q beside %q: %v", c[0], c[1], err)
		}
	}
}
