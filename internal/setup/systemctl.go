package setup

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"pullgate/internal/safefs"
)

// hasSystemd reports whether systemd is this host's running init.
func hasSystemd() bool { return exists("/run/systemd/system") }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// output runs cmd, and puts what it said into its error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(cmd.Args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}

func systemctl(ctx context.Context, args ...string) error {
	_, err := output(exec.CommandContext(ctx, "systemctl", args...))
	return err
}

// unitState is what systemd says of a unit.
type unitState struct{ load, file, active, user string }

func (u unitState) running() bool { return u.active == "active" || u.active == "activating" }

func showUnit(ctx context.Context, unit string) (u unitState, err error) {
	out, err := output(exec.CommandContext(ctx, "systemctl", "show", "--property=LoadState,UnitFileState,ActiveState,User", unit))
	fields := map[string]*string{"LoadState": &u.load, "UnitFileState": &u.file, "ActiveState": &u.active, "User": &u.user}
	for line := range strings.Lines(out) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), "="); fields[key] != nil {
			*fields[key] = value
		}
	}
	return u, err
}

// InUnit is pullgate with the user, environment and credentials of one of its
// services. Only systemd can give credentials, so a service that has any is
// imitated by a transient unit. Others are not, as that takes a D-Bus daemon.
func InUnit(ctx context.Context, unit string, args ...string) (*exec.Cmd, error) {
	program, err := installedProgram()
	if err != nil {
		return nil, err
	}
	text, err := output(exec.CommandContext(ctx, "systemctl", "cat", unit))
	if err != nil {
		return nil, err
	}
	username, settings := serviceSettings(unit, text)
	if len(settings) > 0 {
		run := []string{"--quiet", "--pipe", "--wait", "--collect"}
		if username != "" {
			run = append(run, "--uid="+username)
		}
		for _, s := range settings {
			run = append(run, "--property="+s)
		}
		return exec.CommandContext(ctx, "systemd-run", slices.Concat(run, []string{program}, args)...), nil
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = "/", []string{}
	if username != "" {
		owner, err := lookupUser(username)
		if err != nil {
			return nil, err
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(owner.UID), Gid: uint32(owner.GID)}}
	}
	return cmd, nil
}

// serviceSettings reads the output of "systemctl cat", since "systemctl show"
// does not print credentials.
func serviceSettings(unit, text string) (username string, settings []string) {
	_, instance, _ := strings.Cut(strings.TrimSuffix(unit, ".service"), "@")
	specifiers := strings.NewReplacer("%%", "%", "%i", instance)
	for line := range strings.Lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(text)) {
		key, value, _ := strings.Cut(line, "=")
		switch key, value = strings.TrimSpace(key), specifiers.Replace(strings.TrimSpace(value)); key {
		case "User":
			username = value
		case "Environment", "EnvironmentFile", "ImportCredential",
			"LoadCredential", "LoadCredentialEncrypted", "SetCredential", "SetCredentialEncrypted":
			settings = append(settings, key+"="+value)
		}
	}
	return username, settings
}

func lookupUser(name string) (owner safefs.Owner, err error) {
	u, err := user.Lookup(name)
	if err != nil {
		return owner, err
	}
	if owner.UID, err = strconv.Atoi(u.Uid); err == nil {
		owner.GID, err = strconv.Atoi(u.Gid)
	}
	return owner, err
}
