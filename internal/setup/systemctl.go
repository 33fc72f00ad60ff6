package setup

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"

	"pullgate/internal/config"
	"pullgate/internal/managed"
)

// hasSystemd reports whether systemd is this host's running init.
func hasSystemd() bool { return exists("/run/systemd/system") }

// output runs cmd, and puts what it said into its error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(cmd.Args[:min(len(cmd.Args), 3)], " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}

func systemctl(ctx context.Context, args ...string) error {
	_, err := output(exec.CommandContext(ctx, "systemctl", args...))
	return err
}

// unitState is what systemd says of a unit.
type unitState struct{ load, file, active, user, environment string }

func showUnit(ctx context.Context, unit string) (u unitState, err error) {
	out, err := output(exec.CommandContext(ctx, "systemctl", "show", "--property=LoadState,UnitFileState,ActiveState,User,Environment", unit))
	fields := map[string]*string{"LoadState": &u.load, "UnitFileState": &u.file, "ActiveState": &u.active,
		"User": &u.user, "Environment": &u.environment}
	for line := range strings.Lines(out) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), "="); fields[key] != nil {
			*fields[key] = value
		}
	}
	return u, err
}

// asService is pullgate with the user, the environment and, if one is named,
// the credential of a service. Only for a credential does that take a transient
// unit, and so a D-Bus daemon.
func asService(ctx context.Context, unit, credential string, args ...string) (cmd *exec.Cmd, err error) {
	if credential != "" {
		cmd, err = managed.Transient(ctx, unit, credential, args)
		if cmd != nil || err != nil && credential != config.HTTPSToken { // a repo may need no token
			return cmd, err
		}
	}
	u, err := showUnit(ctx, unit)
	if err != nil {
		return nil, err
	}
	cmd = exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.Dir, cmd.Env = "/", append([]string{}, strings.Fields(u.environment)...)
	if u.user != "" {
		owner, err := lookupUser(u.user)
		if err != nil {
			return nil, err
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(owner.UID), Gid: uint32(owner.GID)}}
	}
	return cmd, nil
}
