package setup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"pullgate/internal/digest"
	"pullgate/internal/host/service"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/systemd"
)

// unitSums, in sha256sum's format, tells the units that init wrote from those
// that were edited since.
const unitSums = service.LocalUnits + "/.pullgate.sha256"

const (
	needrestartFile = "/etc/needrestart/conf.d/pullgate.conf"
	noNamespaceFile = "/etc/systemd/system/" + systemd.Listener + ".d/no-user-namespace.conf"
	noNamespace     = "# Written by pullgate init, as user namespaces are off on this host.\n[Service]\nPrivateUsers=no\n"
)

// planProgram sees to it that the units start this very program, from a place
// that only root can change.
func (s *setUp) planProgram() error {
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	path := service.LocalProgram
	if len(service.Programs()) == 0 {
		s.add("install this program as "+path, func() error { return create(path, self, 0o755, safefs.Self()) })
	} else {
		path, err = s.installedAs(self)
	}
	if err != nil {
		return err
	}

	s.add("make the users pullgate, pullgate-check and pullgate-fetch, if missing", func() error {
		cmd := exec.CommandContext(s.ctx, "systemd-sysusers", "-")
		cmd.Stdin = strings.NewReader(systemd.Users)
		_, err := service.Output(cmd)
		return err
	})
	if path != service.PackagedProgram || !safefs.Exists("/usr/lib/systemd/system/"+systemd.Listener) {
		s.add("install the units in "+service.LocalUnits, func() error {
			kept, err := installUnits(service.LocalUnits, unitSums)
			for _, path := range kept {
				s.term.Say("  kept %s, which was edited", path)
			}
			return errors.Join(err, service.Control(s.ctx, "daemon-reload"))
		})
	}
	s.planForThisHost()
	return nil
}

// planForThisHost adds what the units need on Ubuntu, and on a hardened RHEL.
func (s *setUp) planForThisHost() {
	if !safefs.Exists(needrestartFile) { // also without needrestart, which an apply may install
		s.add("write "+needrestartFile+", so that an apply can run apt", func() error {
			return create(needrestartFile, []byte(systemd.Needrestart), 0o644, safefs.Self())
		})
	}
	if service.UserNamespacesOff(s.ctx) {
		s.add("write "+noNamespaceFile+", as user namespaces are off on this host", func() error {
			err := create(noNamespaceFile, []byte(noNamespace), 0o644, safefs.Self())
			return errors.Join(err, service.Control(s.ctx, "daemon-reload"))
		})
	}
}

// installedAs is the path of the program that the units start, which must be self.
func (s *setUp) installedAs(self []byte) (string, error) {
	path, err := service.Program()
	if err != nil {
		return "", err
	}
	if there, err := os.ReadFile(path); err == nil && bytes.Equal(there, self) {
		return path, nil
	}
	upgrade := "install the newer package"
	if path != service.PackagedProgram {
		upgrade = "run: install -m 755 " + safefs.Quote(os.Args[0]) + " " + path
	}
	return "", problem.New(path, "is installed, and is not this program",
		fmt.Sprintf("run %s init %s; to upgrade it first, %s", path, s.Name, upgrade))
}

// installUnits brings the units in dir to this version, but for edited ones.
func installUnits(dir, sumsPath string) (kept []string, err error) {
	units, _ := systemd.Units.ReadDir(".") // they are embedded
	ours, err := os.ReadFile(sumsPath)
	if ifThere(err) != nil {
		return nil, err
	}
	var sums []byte
	for _, unit := range units {
		path := filepath.Join(dir, unit.Name())
		sum := func(data []byte) []byte { return fmt.Appendf(nil, "%s  %s\n", digest.Of(data), unit.Name()) }
		text, _ := systemd.Units.ReadFile(unit.Name())
		sums = append(sums, sum(text)...)
		switch old, err := os.ReadFile(path); {
		case ifThere(err) != nil:
			return nil, err
		case bytes.Equal(old, text):
		case err == nil && !bytes.Contains(ours, sum(old)):
			kept = append(kept, path)
		default:
			if err := create(path, text, 0o644, safefs.Self()); err != nil {
				return nil, err
			}
		}
	}
	return kept, create(sumsPath, sums, 0o644, safefs.Self())
}

// needHost refuses a machine on which units cannot be installed or removed.
func needHost(command string) error {
	switch {
	case os.Geteuid() != 0:
		return problem.New(command, "needs root", "run it with sudo; to try pullgate without root: pullgate demo")
	case !service.HasSystemd():
		return problem.New(command, "needs systemd, which is not running here", "run it on the host itself, once that has booted")
	}
	return nil
}
