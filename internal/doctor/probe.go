package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"pullgate/internal/config"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/managed"
	"pullgate/internal/problem"
	"pullgate/internal/service"
	"pullgate/internal/tg"
)

// Probe is one of Examine's checks that use a secret and the network, with
// this process's own user, environment and credentials. None writes anything,
// and Telegram's does not poll, which would cut the listener off.
func Probe(ctx context.Context, dirs config.Dirs, name instance.Name, check Check) (Report, error) {
	d := newDoctor(ctx, dirs)
	ctx, cancel := context.WithTimeout(ctx, 2*host.ProbeTimeout)
	defer cancel()
	switch {
	case check == CheckFetch && name != "":
		d.Instances = append(d.Instances, name)
		d.note(name, check, d.probeFetch(ctx, name))
	case check == CheckFleet && name != "":
		d.Instances = append(d.Instances, name)
		d.note(name, check, d.probeFleet(ctx, name))
	case check == CheckTelegram:
		d.note("", check, probeTelegram(ctx, dirs))
	default:
		return Report{}, problem.Refuse("--probe", fmt.Sprintf("cannot be %.20q here", check), "use telegram, or fetch or fleet with a NAME")
	}
	return d.Report, nil
}

func (d *doctor) probeFetch(ctx context.Context, name instance.Name) error {
	cfg, err := host.Load(d.dirs, name)
	if err != nil {
		return err
	}
	server := host.Remote(cfg)
	server.Timeout = min(cfg.FetchTimeout, host.ProbeTimeout)
	err = host.ProbeRepo(ctx, cfg, server)
	if err == nil {
		err = d.filters(ctx, cfg, server)
	}
	return within(cfg.Path, problem.All(err))
}

func probeTelegram(ctx context.Context, dirs config.Dirs) error {
	cfg, err := managed.LoadListener(dirs.Listener())
	if err != nil {
		return err
	}
	token, err := tg.ReadToken(cfg.TokenFile)
	if err != nil {
		return within(cfg.Path, problem.All(err))
	}
	bot := tg.NewClient(cfg.APIURL, token)
	problems := bot.Check(ctx, cfg.ChatID, cfg.TopicID)
	if team := cfg.Team(); len(problems) == 0 && len(team) > 1 {
		problems = bot.CheckMembers(ctx, cfg.ChatID, team)
	}
	return within(cfg.Path, problems)
}

// within puts the config's path before each problem's key.
func within(path string, problems []*problem.Problem) error {
	for i, p := range problems {
		if p.Kind != problem.Clock {
			problems[i] = p.In(path)
		}
	}
	return &problem.Refusal{Problems: problems}
}

// probe runs Probe as the service would.
func (d *doctor) probe(name instance.Name, check Check, unit, credential string) {
	report, err := d.probeAs(name, check, unit, credential)
	d.Notes = append(d.Notes, report.Notes...)
	for _, f := range report.Problems {
		d.note(name, f.Check, &f.Problem)
	}
	d.note(name, check, err)
}

func (d *doctor) probeAs(name instance.Name, check Check, unit, credential string) (report Report, err error) {
	args := strings.Fields(fmt.Sprint("doctor --json --probe ", check, " ", name))
	var cmd *exec.Cmd
	switch {
	case d.installed:
		cmd, err = service.As(d.ctx, unit, credential, args...)
	case check == CheckTelegram && os.Geteuid() == 0 && d.listenerAs != "root":
		cmd, err = service.AsUser(d.ctx, d.listenerAs, os.Environ(), append(args, "--config-dir", d.dirs.Config)...)
	default:
		return Probe(d.ctx, d.dirs, name, check)
	}
	if err != nil {
		return report, err
	}
	out, err := service.Output(cmd) // a finding is an exit status too
	if json.Unmarshal(out, &report) != nil {
		return report, problem.New(unit, fmt.Sprintf("cannot be tried with its user and credentials: %v", err),
			"see that each credential's source exists: systemctl cat "+unit)
	}
	return report, nil
}
