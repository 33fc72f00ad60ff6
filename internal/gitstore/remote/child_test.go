package remote

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"pullgate/test/fakegit"
	"pullgate/test/tools"
)

func fakeRemote(server *fakegit.Server) Remote {
	return Remote{URL: server.URL, Branch: "main", DeployKey: Secret{Path: server.Key}, KnownHosts: server.KnownHosts}
}

func TestTheChildHasNoPrivilegeAndNoEnvironment(t *testing.T) {
	tools.NeedRoot(t)
	t.Setenv("SOME_SECRET", "hunter2")
	r := fakeRemote(fakegit.New(t))
	c := must(r.Dial(t.Context()))
	proc, as := fmt.Sprint("/proc/", c.transport.(*child).process.Pid), r.User()
	status := strings.Join(strings.Fields(string(must(os.ReadFile(proc+"/status")))), " ")
	for _, want := range []string{fmt.Sprintf("Uid: %d %[1]d %[1]d %[1]d Gid: %d %[2]d %[2]d %[2]d", as.UID, as.GID),
		"Groups: NStgid", "CapPrm: 0000000000000000"} {
		if as.UID == 0 || !strings.Contains(status, want) {
			t.Errorf("the child's status lacks %q: %s", want, status)
		}
	}
	if owner := must(os.Stat(proc + "/mem")).Sys().(*syscall.Stat_t).Uid; owner != 0 {
		t.Errorf("the user %d can read the child's memory", owner)
	}
	if env, _ := os.ReadFile(proc + "/environ"); strings.Contains(string(env), "hunter2") {
		t.Error("the child got the environment")
	}
	check(t, c.Close(nil))
	if _, err := os.Stat(proc); err == nil {
		t.Error("the child outlives the connection")
	}
}

func TestTheChildInheritsNoDescriptor(t *testing.T) {
	r := fakeRemote(fakegit.New(t))
	var ends [2]int // open across exec, as what a shell or flock hands down
	check(t, syscall.Pipe2(ends[:], syscall.O_NONBLOCK))
	defer syscall.Close(ends[0])
	c := must(r.Dial(t.Context()))
	check(t, syscall.Close(ends[1]))
	if _, err := syscall.Read(ends[0], make([]byte, 1)); err != nil {
		t.Errorf("the pipe still has a writer: %v", err)
	}
	check(t, c.Close(nil))
}

func TestTheChildIsNeverTheListener(t *testing.T) {
	tools.NeedRoot(t)
	usual := Remote{}.User()
	if other := (Remote{Listener: usual.Name}).User(); other.UID == usual.UID || other.GID == usual.GID || other.UID == 0 {
		t.Errorf("with the listener as %+v, the child is %+v", usual, other)
	}
}

func TestAChildThatDoesNotLeaveIsKilled(t *testing.T) {
	t.Parallel()
	c := must(fakeRemote(fakegit.New(t)).Dial(t.Context()))
	process := c.transport.(*child).process
	check(t, process.Signal(syscall.SIGSTOP))
	check(t, c.Close(nil))
	if err := process.Kill(); !errors.Is(err, os.ErrProcessDone) {
		t.Errorf("the child was still there: %v", err)
	}
}

func TestAChildThatDiesIsAnErrorAndNotAnEnd(t *testing.T) {
	err := talk(t.Context(), fakeRemote(fakegit.New(t)), func(c *Conn) error {
		check(t, c.transport.(*child).process.Kill())
		_, err := Tip(c, "main")
		return err
	})
	wantError(t, err, "ended without a word")
}

func TestSilenceEndsAConnectionAtAnyStage(t *testing.T) {
	t.Parallel()
	for _, stage := range []fakegit.Stage{fakegit.AtHandshake, fakegit.AtLogin, fakegit.AtExec, fakegit.AtGreeting} {
		server := fakegit.New(t)
		server.Play(fakegit.Script{Stall: stage})
		r := fakeRemote(server)
		r.silence = 200 * time.Millisecond
		_, err := probe(t.Context(), r)
		wantError(t, err, "sent nothing for 200ms")
		if !errors.Is(err, ErrUnreachable) {
			t.Errorf("at the %s, not ErrUnreachable: %v", stage, err)
		}
	}
}
