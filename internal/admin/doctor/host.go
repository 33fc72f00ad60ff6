package doctor

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"pullgate/internal/config"
	"pullgate/internal/export/sandbox"
	"pullgate/internal/host/service"
	"pullgate/internal/instance"
	"pullgate/systemd"
)

func (d *doctor) program() {
	if !service.HasSystemd() {
		d.problem("", CheckUnits, "systemd", "is not running, so nothing starts pullgate", "run pullgate on a host that boots with systemd")
		d.installed = false
		return
	}
	_, err := service.Program()
	d.addProblems("", CheckUnits, err)
	if found := service.Programs(); len(found) > 1 && target(found[0]) != target(found[len(found)-1]) {
		d.problem("", CheckUnits, found[0], "hides "+found[len(found)-1]+", so an upgrade of that has no effect",
			fmt.Sprintf("rm -f %s %s/pullgate-* && systemctl daemon-reload && systemctl try-restart %s", found[0], service.LocalUnits, systemd.Listener))
	}
}

// target sees through a directory that is a link to another.
func target(path string) string {
	path, _ = filepath.EvalSymlinks(path)
	return path
}

// units wants the triggers enabled and running, and the services there to start.
func (d *doctor) units(name instance.Name, triggers []string, services ...string) {
	for _, unit := range append(services, triggers...) {
		u, err := service.Show(d.ctx, unit)
		say := func(cause, fix string) { d.problem(name, CheckUnits, unit, cause, fix) }
		switch {
		case err != nil:
			d.addProblems(name, CheckUnits, err)
		case !u.Installed():
			say("is not installed", "pullgate init "+string(cmp.Or(name, d.Instances[0])))
		case u.Load == "masked" && slices.Contains(services, unit):
			say("is masked", "systemctl unmask "+unit)
		case u.Load == "masked":
			say("is masked", fmt.Sprintf("systemctl unmask %s && systemctl enable --now %[1]s", unit))
		case u.Load != "loaded":
			say("cannot be loaded: "+u.Load, "systemd-analyze verify "+unit)
		case slices.Contains(services, unit):
		case u.File != "enabled":
			say("is not enabled, so it will not run after a reboot", "systemctl enable --now "+unit)
		case u.Active != "active":
			say("is not running", fmt.Sprintf("systemctl restart %s; journalctl -e -u %[1]s", unit))
		}
	}
}

func (d *doctor) sandbox(cfg *config.Instance) {
	if os.Geteuid() != 0 || cfg.Rules.Check == nil && cfg.Rules.Summary == nil {
		return
	}
	if err := sandbox.Probe(d.ctx); err != nil {
		d.problem(cfg.Name, CheckSandbox, "check and summary", "cannot have namespaces of their own: "+err.Error(),
			"let this host make PID, mount, IPC and network namespaces; see: sysctl user")
	}
}
