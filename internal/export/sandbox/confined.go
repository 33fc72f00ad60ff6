package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/internal/command"
)

// grace is how long an init may take to end its descendants before it is killed.
const grace = 5 * time.Second

// order is what the init is to do. It goes down a pipe that then stays open:
// when that closes, by pullgate's will or its death, the init ends everything.
type order struct {
	Argv, Env []string // without Argv, only the sandbox is tried
	Dir       string
	As        *syscall.Credential

	Namespaces, Network bool
	Trees               string
	Hide                []string
}

// report is the init's answer. An exit status could not tell the init's
// failure from the command's.
type report struct {
	Refused string // why there can be no namespaces; nothing ran
	Error   string // why else nothing ran
	Status  syscall.WaitStatus
}

// errInitKilled is an init that a signal ended, such as the OOM killer's.
var errInitKilled = errors.New("its sandbox was killed")

// Probe reports why check and summary could not have their namespaces here.
func Probe(ctx context.Context) error {
	rep, err := order{Namespaces: true}.carryOut(ctx, nil)
	if why := rep.Refused + rep.Error; why != "" {
		return errors.New(why)
	}
	return err
}

func (r Runner) confined(ctx context.Context, c command.Spec, out *output) command.Result {
	as, err := credential(r.User)
	if err != nil {
		return notStarted(err)
	}
	o := order{Argv: c.Argv, Env: c.Env, Dir: c.Dir, As: as, Namespaces: true, Network: r.Network,
		Trees: r.Trees, Hide: append([]string{r.StateRoot, os.Getenv("CREDENTIALS_DIRECTORY")}, r.Hide...)}
	if !r.Network { // the sockets of local services are a way out, and only the run unit forbids them
		o.Hide = append(o.Hide, "/run")
	}
	limited, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()

	rep, err := o.carryOut(limited, out.w)
	if rep.Refused != "" {
		if r.Required {
			return notStarted(fmt.Errorf("the managed policy requires the full sandbox (confined_checks), but %s", rep.Refused))
		}
		if r.Log != nil {
			r.Log(fmt.Sprintf("%s runs without namespaces, since %s: it can reach the network, and see its user's other processes and trees", c.Role, rep.Refused))
		}
		o.Namespaces = false
		rep, err = o.carryOut(limited, out.w)
	}
	switch {
	case err == nil && rep.Error != "":
		return notStarted(errors.New(rep.Error))
	case err == nil:
		return ended(rep.Status)
	case ctx.Err() != nil:
		return command.Result{Outcome: command.Interrupted, Detail: "ended because pullgate was told to stop"}
	case limited.Err() != nil:
		return timedOut(c.Timeout)
	case errors.Is(err, errInitKilled):
		return command.Result{Outcome: command.Killed, Detail: err.Error()}
	}
	return notStarted(err)
}

// carryOut starts an init and returns its report once it is gone.
func (o order) carryOut(ctx context.Context, out *os.File) (rep report, err error) {
	if o.Namespaces && os.Geteuid() != 0 {
		return report{Refused: "pullgate does not run as root"}, nil
	}
	theirs, lifeline, err := os.Pipe()
	if err != nil {
		return rep, err
	}
	defer lifeline.Close()
	answer, answerTo, err := os.Pipe()
	if err != nil {
		return rep, errors.Join(err, theirs.Close())
	}
	defer answer.Close()

	// /proc/self/exe is this very program, also after an upgrade replaced its file.
	cmd := exec.CommandContext(ctx, "/proc/self/exe", initArg)
	cmd.Args[0], cmd.Env = "pullgate", []string{}
	cmd.ExtraFiles = []*os.File{theirs, answerTo}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: o.cloneFlags()}
	cmd.Cancel, cmd.WaitDelay = lifeline.Close, grace
	if out != nil {
		cmd.Stdout, cmd.Stderr = out, out
	}
	err = cmd.Start()
	theirs.Close()
	answerTo.Close()
	if errno, _ := errors.AsType[syscall.Errno](err); o.Namespaces && refusal(errno) {
		return report{Refused: "the kernel refuses namespaces (" + errno.Error() + ")"}, nil
	} else if err != nil {
		return rep, err
	}

	_ = json.NewEncoder(lifeline).Encode(o) // an init that misses its order gives no report
	err = cmd.Wait()
	switch {
	case json.NewDecoder(answer).Decode(&rep) == nil:
		return rep, nil
	case cmd.ProcessState != nil && !cmd.ProcessState.Exited():
		return report{}, errInitKilled
	}
	return report{}, errors.Join(errors.New("its sandbox ended without a report"), err)
}

func (o order) cloneFlags() uintptr {
	const always = unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWIPC
	switch {
	case !o.Namespaces:
		return 0
	case o.Network:
		return always
	}
	return always | unix.CLONE_NEWNET
}

// refusal tells a host that allows no namespaces from one that is short of
// memory or processes just now, which must not weaken the sandbox.
func refusal(errno syscall.Errno) bool {
	return slices.Contains([]syscall.Errno{unix.EPERM, unix.EACCES, unix.EINVAL, unix.ENOSYS, unix.ENOSPC}, errno)
}
