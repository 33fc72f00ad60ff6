// Package service talks to systemd about pullgate's units, and starts pullgate
// as one of them would. No run or apply that systemd started depends on it.
package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// Where pullgate is installed, by package and by "pullgate init".
const (
	PackagedProgram = "/usr/bin/pullgate"
	// LocalUnits leaves /etc/systemd/system to the owner's overrides and masks.
	LocalUnits   = "/usr/local/lib/systemd/system"
	LocalProgram = "/usr/local/bin/pullgate"
)

// Programs lists the copies of pullgate that systemd can find, the one that it
// takes first.
func Programs() (found []string) {
	for _, path := range []string{"/usr/local/sbin/pullgate", LocalProgram, "/usr/sbin/pullgate", PackagedProgram} {
		if safefs.Exists(path) {
			found = append(found, path)
		}
	}
	return found
}

// Program is the pullgate that the units start.
func Program() (string, error) {
	found := Programs()
	if len(found) == 0 {
		return "", problem.New(LocalProgram, "is missing, so the units have no program to start", "pullgate init NAME")
	}
	return found[0], safefs.CheckProgram(found[0])
}

// HasSystemd reports whether systemd is this host's running init.
func HasSystemd() bool { return safefs.Exists("/run/systemd/system") }

// Output runs cmd, and puts what it said into its error.
func Output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %s", strings.Join(cmd.Args[:min(len(cmd.Args), 3)], " "), err, bytes.TrimSpace(exit.Stderr))
	}
	return out, err
}

// Control runs systemctl. The verb may have options.
func Control(ctx context.Context, verb string, units ...string) error {
	_, err := Output(exec.CommandContext(ctx, "systemctl", append(strings.Fields(verb), units...)...))
	return err
}

// State is what systemd says of a unit.
type State struct {
	Load, File, Active, User, Environment string
	PrivateUsers                          bool
}

// Installed reports whether systemd knows the unit.
func (s State) Installed() bool { return s.Load != "not-found" }

// Show needs no D-Bus daemon.
func Show(ctx context.Context, unit string) (State, error) {
	const properties = "--property=LoadState,UnitFileState,ActiveState,User,Environment,PrivateUsers"
	out, err := Output(exec.CommandContext(ctx, "systemctl", "show", properties, unit))
	said := map[string]string{}
	for line := range strings.Lines(string(out)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		said[key] = value
	}
	return State{
		Load: said["LoadState"], File: said["UnitFileState"], Active: said["ActiveState"],
		User: said["User"], Environment: said["Environment"], PrivateUsers: said["PrivateUsers"] == "yes",
	}, err
}

// As is pullgate with the user, the environment and, if one is named, the
// credential of a service. Only for a credential does that take a transient
// unit, and so a D-Bus daemon.
func As(ctx context.Context, unit, credential string, args ...string) (*exec.Cmd, error) {
	if credential != "" {
		if cmd, err := Transient(ctx, unit, credential, args); cmd != nil || err != nil {
			return cmd, err
		}
	}
	u, err := Show(ctx, unit)
	if err != nil {
		return nil, err
	}
	return AsUser(ctx, u.User, variables(u.Environment), args...)
}

// AsUser is pullgate as that user, if one is named, and with just that environment.
func AsUser(ctx context.Context, user string, env []string, args ...string) (*exec.Cmd, error) {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.Args[0], cmd.Dir, cmd.Env = "pullgate", "/", append([]string{}, env...)
	if user == "" {
		return cmd, nil
	}
	owner, err := safefs.LookupUser(user)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner.Credential()}
	return cmd, err
}

// variables splits a list as systemctl prints it: a word that needs it stands
// in double quotes, with the escapes of C and two of the shell's.
func variables(list string) []string {
	words := regexp.MustCompile(`"(?:\\.|[^"\\])*"|\S+`).FindAllString(list, -1)
	for i, word := range words {
		if text, err := strconv.Unquote(strings.NewReplacer(`\\`, `\\`, `\$`, `$`, "\\`", "`").Replace(word)); err == nil {
			words[i] = text
		}
	}
	return words
}
