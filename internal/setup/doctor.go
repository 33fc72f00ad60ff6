package setup

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"pullgate/internal/config"
	"pullgate/internal/gate"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/managed"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/sandbox"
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
)

// Finding is a problem, with the check that found it.
type Finding struct {
	Instance *instance.Name `json:"instance"` // nil for the host and the listener
	Check    Check          `json:"check"`
	problem.Problem
}

// Report is what Doctor found. Its JSON is an interface.
type Report struct {
	OK        bool            `json:"ok"`
	Instances []instance.Name `json:"instances"`
	Problems  []Finding       `json:"problems"`
}

type doctor struct {
	Report
	ctx  context.Context
	dirs config.Dirs
	// installed is false for a trial in other directories, which has no units.
	installed bool
}

func newDoctor(ctx context.Context, dirs config.Dirs) *doctor {
	return &doctor{Report: Report{OK: true, Instances: []instance.Name{}, Problems: []Finding{}},
		ctx: ctx, dirs: dirs, installed: dirs == config.DefaultDirs()}
}

// Doctor examines one instance, or all if only is empty, and what they need of
// the host and the listener.
func Doctor(ctx context.Context, dirs config.Dirs, only instance.Name) (Report, error) {
	d := newDoctor(ctx, dirs)
	if d.installed && os.Geteuid() != 0 {
		return Report{}, &problem.Problem{Place: "doctor", Cause: "needs root to read the state and the keys", Fix: "run it with sudo"}
	}
	all, err := config.Instances(dirs)
	if d.note("", CheckConfig, err) && len(all) == 0 && only == "" {
		d.problem("", CheckConfig, dirs.Config, "holds no instance", "pullgate init NAME")
	}
	if only == "" {
		d.Instances = append(d.Instances, all...)
	} else {
		d.Instances = append(d.Instances, only)
	}
	if d.installed {
		d.program()
	}
	_, err = managed.Load(dirs)
	d.note("", CheckConfig, err)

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
	d.note(name, check, &problem.Problem{Place: place, Cause: cause, Fix: fix})
}

// note lists each problem of err once, and reports whether there was none.
func (d *doctor) note(name instance.Name, check Check, err error) bool {
	for _, p := range problemsIn(err) {
		f := Finding{Check: check, Problem: *p}
		if name != "" {
			f.Instance, f.Fix = &name, strings.ReplaceAll(f.Fix, "pullgate init NAME", "pullgate init "+string(name))
		}
		switch keyOf(p) { // start-up and Telegram find these along with their own
		case "commands.check_user", "listener.user":
			f.Check = CheckUsers
		case "clock":
			f.Check = CheckClock
		case "repo.known_hosts", "repo.deploy_key":
			if strings.HasSuffix(f.Cause, "does not exist") {
				f.Fix = "correct the path, or make the file with: pullgate init " + string(name)
			}
		}
		if !slices.ContainsFunc(d.Problems, func(old Finding) bool { return old.Problem == f.Problem }) {
			d.OK, d.Problems = false, append(d.Problems, f)
		}
	}
	return err == nil
}

// instance returns as much of the config as could be read.
func (d *doctor) instance(name instance.Name) *config.Instance {
	_, err := host.Load(d.dirs, name)
	accepted := d.note(name, CheckConfig, err)
	if !exists(d.dirs.ConfigOf(name)) {
		return nil
	}
	cfg, _ := managed.LoadInstance(d.dirs, name, false) // host.Load has named its problems
	d.ownership(name, cfg)
	d.disk(d.dirs.StateOf(name))
	d.disk(d.dirs.SpoolOf(name))
	if d.installed {
		d.units(name, systemd.Triggers(string(name)), systemd.Run(string(name)), systemd.Apply(string(name)), systemd.Requests(string(name)))
	}
	if cfg != nil && os.Geteuid() == 0 && (cfg.Rules.Check != nil || cfg.Rules.Summary != nil) {
		if err := sandbox.Probe(d.ctx); err != nil {
			d.problem(name, CheckSandbox, "check and summary", "cannot have namespaces of their own: "+err.Error(),
				"let this host make PID, mount, IPC and network namespaces; see: sysctl user")
		}
	}
	fetches := accepted && d.probe(name, CheckFetch, systemd.Run(string(name)), cfg.Credential())
	d.state(name, fetches)
	return cfg
}

// stuckAfter is how long a file may lie in the spool.
const stuckAfter = 2 * time.Minute

// state names a fault of the runs only if no other check has explained it.
func (d *doctor) state(name instance.Name, fetches bool) {
	h := openQuietly(d.ctx, d.dirs, name)
	defer h.Close()
	w, now := h.World(), time.Now()
	explained := !fetches || slices.ContainsFunc(d.Problems, func(f Finding) bool { return f.Instance != nil && *f.Instance == name })

	s, err := gate.ReadStatus(w, false)
	d.note(name, CheckState, err)
	paused, _ := w.Store.Paused() // ReadStatus has read it too
	busy, _ := w.Store.Locked()
	switch {
	case paused == gate.PausedByFailure:
		d.problem(name, CheckState, string(name), "is paused after a failure", fmt.Sprintf("check the host, then run: pullgate status %s --resume", name))
	case s.Fault != nil && !explained:
		cause, _, _ := strings.Cut(s.Fault.Cause, "\n")
		d.problem(name, CheckState, "the last run", "failed: "+cause,
			fmt.Sprintf("systemctl start pullgate-run@%s || journalctl -e -u pullgate-run@%[1]s", name))
	}
	if s.LastRun != nil && s.LastRun.After(now.Add(time.Minute)) {
		d.problem(name, CheckClock, "the clock", "is behind the last run, at "+s.LastRun.Format(time.RFC3339), "timedatectl set-ntp true")
	}

	stuck := func(box, unit string, since time.Time) {
		if age := now.Sub(since); age > stuckAfter {
			d.problem(name, CheckSpool, d.dirs.SpoolOf(name)+"/"+box, "has a file that nothing has taken since "+since.UTC().Format(time.RFC3339),
				fmt.Sprintf("systemctl restart %s; journalctl -e -u %[1]s", unit))
		}
	}
	if s.OutboxSince != nil {
		stuck("outbox", systemd.Listener, *s.OutboxSince)
	}
	if busy { // the others wait for the lock
		return
	}
	if files, err := w.Spool.Inbox(); d.note(name, CheckSpool, err) && len(files) > 0 {
		stuck("inbox", systemd.Apply(string(name)), files[0].Since)
	}
	if files, err := w.Spool.Requests(); d.note(name, CheckSpool, err) && len(files) > 0 {
		stuck("requests", systemd.Requests(string(name)), files[0].Since)
	}
}

// listener checks it for the instances that use it, of all that the host has.
func (d *doctor) listener(chatting []*config.Instance, all []instance.Name) {
	user := ""
	if d.installed {
		d.units("", []string{systemd.Listener})
		u, _ := showUnit(d.ctx, systemd.Listener) // units has named a failure
		user = u.user
	}
	cfg, err := managed.LoadListener(d.dirs.Listener())
	if !d.note("", CheckConfig, err) {
		return
	}
	for _, in := range chatting {
		if !slices.Contains(cfg.Instances, in.Name) {
			d.problem(in.Name, CheckConfig, cfg.Path+": instances", fmt.Sprintf("lacks %s, so its messages go nowhere", in.Name), "pullgate init "+string(in.Name))
		}
		if user != "" && in.ListenerUser != user {
			d.problem(in.Name, CheckUsers, in.Path+": listener.user", fmt.Sprintf("is %s, but the listener runs as %s", in.ListenerUser, user),
				"set it to that, or change User= with: systemctl edit "+systemd.Listener)
		}
	}
	for _, name := range cfg.Instances {
		if !slices.Contains(all, name) {
			d.problem("", CheckConfig, cfg.Path+": instances", fmt.Sprintf("names %s, which has no config", name), "take the name out, or run: pullgate init "+string(name))
		}
	}
	if cfg.SpoolDir != d.dirs.Spool {
		d.problem("", CheckConfig, cfg.Path+": spool_dir", "is not "+d.dirs.Spool+", which the instances use", "set it to that")
	}
	if user != "" && !d.listenerUser(user, cfg.TokenFile) {
		return
	}
	credential := ""
	if cfg.TokenFile == "" {
		credential = config.BotToken
	}
	d.probe("", CheckTelegram, systemd.Listener, credential)
}

// listenerUser reports whether the user exists and owns the token's file. The
// probe could say only that it may not read it.
func (d *doctor) listenerUser(user, tokenFile string) bool {
	owner, err := lookupUser(user)
	if err != nil {
		d.problem("", CheckUsers, systemd.Listener, "runs as "+user+", who does not exist", "useradd --system --user-group "+safefs.Quote(user))
		return false
	}
	if info, err := os.Lstat(tokenFile); err == nil && info.Mode().IsRegular() && ownerOf(info).UID != owner.UID {
		d.problem("", CheckOwnership, tokenFile, "does not belong to "+user+", as whom the listener runs",
			fmt.Sprintf("chown %s: %s", safefs.Quote(user), safefs.Quote(tokenFile)))
		return false
	}
	return true
}
