// Package doctor finds what is wrong with a host's instances, and names the fix
// for each problem. It changes nothing.
package doctor

import (
	"context"
	"os"
	"slices"
	"strings"

	"pullgate/internal/config"
	"pullgate/internal/config/managed"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/systemd"
)

// Check is one kind of thing that can be wrong.
type Check string

const (
	CheckConfig    Check = "config"
	CheckUsers     Check = "users"
	CheckOwnership Check = "ownership"
	CheckUnits     Check = "units"
	CheckSandbox   Check = "sandbox"
	CheckClock     Check = "clock"
	CheckDisk      Check = "disk"
	CheckState     Check = "state"
	CheckSpool     Check = "spool"
	CheckFetch     Check = "fetch"
	CheckTelegram  Check = "telegram"
	CheckFleet     Check = "fleet" // the board, the keys and the list of members
	CheckSync      Check = "sync"
	CheckSchedule  Check = "schedule"
)

// Finding is a problem, with the check that found it.
type Finding struct {
	Instance *instance.Name `json:"instance"` // nil for the host and the listener
	Check    Check          `json:"check"`
	problem.Problem
}

// Report is what Examine found. Its JSON is an interface.
type Report struct {
	OK        bool            `json:"ok"`
	Instances []instance.Name `json:"instances"`
	Problems  []Finding       `json:"problems"`
	// Notes are worth knowing, but may be as the owner wants them.
	Notes []Finding `json:"notes,omitempty"`
}

type doctor struct {
	Report
	ctx  context.Context
	dirs config.Dirs
	// installed is false for a trial in other directories, which has no units.
	installed bool
	// listenerAs is the listener's user, as whom alone the token can be tried.
	listenerAs string
}

func newDoctor(ctx context.Context, dirs config.Dirs) *doctor {
	return &doctor{Report: Report{OK: true, Instances: []instance.Name{}, Problems: []Finding{}},
		ctx: ctx, dirs: dirs, installed: dirs == config.DefaultDirs()}
}

// Examine looks at one instance, or all if only is empty, and what they need of
// the host and the listener.
func Examine(ctx context.Context, dirs config.Dirs, only instance.Name) (Report, error) {
	d := newDoctor(ctx, dirs)
	if d.installed && os.Geteuid() != 0 {
		return Report{}, problem.New("doctor", "needs root to read the state and the keys", "run it with sudo")
	}
	all, err := config.Instances(dirs)
	d.addProblems("", CheckConfig, err)
	if err == nil && len(all) == 0 && only == "" {
		d.problem("", CheckConfig, dirs.Config, "holds no instance", "pullgate init NAME")
	}
	d.Instances = append(d.Instances, all...)
	if only != "" {
		d.Instances = []instance.Name{only}
	}
	if d.installed {
		d.program()
	}
	policy, err := managed.Load(dirs)
	d.addProblems("", CheckConfig, err)
	d.addProblems("", CheckOwnership, policy.CheckReadable(dirs))

	var chatting []*config.Instance
	for _, name := range d.Instances {
		if cfg := d.instance(name); cfg != nil && cfg.Rules.Chat {
			chatting = append(chatting, cfg)
		}
	}
	if chatting != nil {
		d.listener(chatting, all)
	}
	return d.Report, ctx.Err()
}

func (d *doctor) problem(name instance.Name, check Check, place, cause, fix string) {
	d.addProblems(name, check, problem.New(place, cause, fix))
}

// advise adds a note, which leaves the report OK.
func (d *doctor) advise(name instance.Name, check Check, place, cause, fix string) {
	f := Finding{Check: check, Problem: problem.Problem{Place: place, Cause: cause, Fix: fix}}
	if name != "" {
		f.Instance = &name
	}
	d.Notes = append(d.Notes, f)
}

// addProblems lists each problem of err once.
func (d *doctor) addProblems(name instance.Name, check Check, err error) {
	for _, p := range problem.All(err) {
		f := Finding{Check: check, Problem: *p}
		if name != "" {
			f.Instance, f.Fix = &name, strings.ReplaceAll(f.Fix, "pullgate init NAME", "pullgate init "+string(name))
		}
		switch key := p.Subject(); { // start-up and Telegram find these along with their own
		case key == "commands.check_user", key == "listener.user":
			f.Check = CheckUsers
		case p.Kind == problem.Clock:
			f.Check = CheckClock
		case p.Kind == problem.Missing && (key == "repo.known_hosts" || key == "repo.deploy_key"):
			f.Fix = "correct the path, or make the file with: pullgate init " + string(name)
		}
		if !slices.ContainsFunc(d.Problems, func(old Finding) bool { return old.Error() == f.Error() }) {
			d.OK, d.Problems = false, append(d.Problems, f)
		}
	}
}

// instance returns as much of the config as could be read.
func (d *doctor) instance(name instance.Name) *config.Instance {
	cfg, err := host.Load(d.dirs, name)
	d.addProblems(name, CheckConfig, err)
	if !safefs.Exists(d.dirs.ConfigOf(name)) {
		return nil
	}
	d.directories(name)
	if d.installed {
		d.units(name, systemd.Triggers(string(name)), systemd.Run(string(name)), systemd.Apply(string(name)), systemd.Requests(string(name)))
	}
	if cfg != nil {
		d.spoolBoxes(cfg)
		d.sandbox(cfg)
		d.fetchUser(cfg)
	}
	if err == nil { // the checks of the config's sections, a line each
		d.places(cfg)
		d.probe(name, CheckFetch, systemd.Run(string(name)), cfg.Credential())
		d.fleet(cfg)
	}
	status := d.state(name)
	if err == nil {
		d.schedule(cfg, status)
		d.patterns(cfg)
	}
	return cfg
}
