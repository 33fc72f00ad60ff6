package service

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"pullgate/internal/config"
	"pullgate/internal/problem"
	"pullgate/systemd"
)

// WithCredentials is for a terminal command that is about to fetch. If the
// secret for that can come only from systemd, it returns pullgate with args as
// a transient unit that has the credentials of the instance's run unit. The
// caller connects its streams, runs it, and takes its exit status for its own.
//
// It returns nil when this process should go on by itself: it needs no
// credential, has them already, or can get none.
func WithCredentials(ctx context.Context, cfg *config.Instance, args []string) (*exec.Cmd, error) {
	needed := cmp.Or(cfg.FleetCredential(), cfg.Credential())
	if needed == "" || !atTerminal(cfg) {
		return nil, nil
	}
	return Transient(ctx, systemd.Run(string(cfg.Name)), needed, args)
}

// atTerminal reports root's command on an installed instance, outside any unit.
func atTerminal(cfg *config.Instance) bool {
	inUnit := os.Getppid() == 1 && os.Getenv("INVOCATION_ID") != "" || os.Getenv("CREDENTIALS_DIRECTORY") != ""
	// A trial config of the same name must not send the real secret to its own server.
	installed := cfg.Path == config.DefaultDirs().ConfigOf(cfg.Name)
	return installed && !inUnit && os.Geteuid() == 0 && HasSystemd()
}

// Sandboxed is WithCredentials for a command that runs check and summary. The
// transient unit also has the run unit's sandbox, with its drop-ins.
func Sandboxed(ctx context.Context, cfg *config.Instance, args []string) (*exec.Cmd, error) {
	if !atTerminal(cfg) {
		return nil, nil
	}
	unit := systemd.Run(string(cfg.Name))
	svc, err := askSystemd(ctx, unit)
	if err != nil {
		return nil, err
	}
	shipped, _ := systemd.Units.ReadFile(systemd.Run("")) // it is embedded
	var keys []string
	for line := range strings.Lines(string(shipped[bytes.Index(shipped, []byte("NoNewPrivileges=")):])) {
		if key, _, ok := strings.Cut(line, "="); ok && line[0] != '#' {
			keys = append(keys, key)
		}
	}
	sandbox, err := Output(exec.CommandContext(ctx, "systemctl", "show", "--property="+strings.Join(keys, ","), unit))
	if err != nil {
		return nil, err
	}
	properties, _ := svc.credentials("")
	return svc.start(ctx, slices.Concat(properties, strings.Split(strings.TrimSpace(string(sandbox)), "\n"), []string{"WorkingDirectory=/"}), args)
}

// Transient is pullgate with args as a transient unit that has the user, the
// environment and the credentials of a service. It is nil if the service has
// no credential of the needed name.
func Transient(ctx context.Context, unit, needed string, args []string) (*exec.Cmd, error) {
	svc, err := askSystemd(ctx, unit)
	if err != nil && needed == config.HTTPSToken { // the repo may need none
		return nil, nil
	} else if err != nil {
		return nil, problem.New(unit, "its credentials cannot be asked for: "+err.Error(),
			"install and start dbus, which a transient unit needs")
	}
	properties, supplied := svc.credentials(needed)
	if !supplied {
		return nil, nil
	}
	return svc.start(ctx, properties, args)
}

func (svc settings) start(ctx context.Context, properties, args []string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// Given both --pty and --pipe, it takes the one that suits the streams.
	line := []string{"--quiet", "--collect", "--wait", "--pty", "--pipe", "--service-type=exec"}
	if svc.User.Data != "" {
		line = append(line, "--uid="+svc.User.Data)
	} else if !slices.Contains(properties, "WorkingDirectory=/") { // a sandbox may hide ours
		line = append(line, "--same-dir")
	}
	for _, p := range properties {
		line = append(line, "--property="+p)
	}
	for _, variable := range svc.Environment.Data { // a proxy, say
		line = append(line, "--setenv="+variable)
	}
	for _, file := range svc.EnvironmentFiles.Data {
		line = append(line, "--property=EnvironmentFile=-"+file.name)
	}
	line = append(line, "--", self)
	for _, arg := range args {
		line = append(line, strings.ReplaceAll(arg, "$", "$$")) // systemd expands variables
	}
	return exec.CommandContext(ctx, "systemd-run", line...), nil
}

// settings has a unit's settings as systemd resolved them, drop-ins and
// specifiers included. An older systemd lacks some.
type settings struct {
	User                                    struct{ Data string }
	LoadCredential, LoadCredentialEncrypted struct{ Data []named[string] }
	SetCredential, SetCredentialEncrypted   struct{ Data []named[[]byte] }
	ImportCredential, Environment           struct{ Data []string }
	EnvironmentFiles                        struct{ Data []named[bool] }
}

// named is a pair as busctl prints it.
type named[T any] struct {
	name  string
	value T
}

func (n *named[T]) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]any{&n.name, &n.value})
}

// askSystemd uses the bus because systemctl show cannot print these settings.
func askSystemd(ctx context.Context, unit string) (settings, error) {
	object := "/org/freedesktop/systemd1/unit/" + strings.NewReplacer("-", "_2d", "@", "_40", ".", "_2e").Replace(unit)
	out, err := Output(exec.CommandContext(ctx, "busctl", "--json=short", "call", "org.freedesktop.systemd1", object,
		"org.freedesktop.DBus.Properties", "GetAll", "s", "org.freedesktop.systemd1.Service"))
	if err != nil {
		return settings{}, err
	}
	var reply struct{ Data [1]settings }
	err = json.Unmarshal(out, &reply)
	return reply.Data[0], err
}

// credentials restates them as properties for systemd-run, and reports whether the
// needed one can be among them.
func (svc settings) credentials(needed string) (all []string, supplied bool) {
	add := func(setting, name, value string) {
		matched, _ := path.Match(name, needed) // only ImportCredential has patterns
		all, supplied = append(all, setting+"="+name+value), supplied || matched
	}
	for _, c := range svc.LoadCredential.Data {
		add("LoadCredential", c.name, ":"+c.value)
	}
	for _, c := range svc.LoadCredentialEncrypted.Data {
		add("LoadCredentialEncrypted", c.name, ":"+c.value)
	}
	// A command line is public, but so is this value: anyone may ask the bus for it.
	for _, c := range svc.SetCredential.Data {
		var escaped strings.Builder
		for _, b := range c.value {
			fmt.Fprintf(&escaped, `\x%02x`, b)
		}
		add("SetCredential", c.name, ":"+escaped.String())
	}
	for _, c := range svc.SetCredentialEncrypted.Data {
		add("SetCredentialEncrypted", c.name, ":"+base64.StdEncoding.EncodeToString(c.value))
	}
	for _, pattern := range svc.ImportCredential.Data {
		add("ImportCredential", pattern, "")
	}
	return all, supplied
}
