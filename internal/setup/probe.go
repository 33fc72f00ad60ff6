package setup

import (
	"context"
	"encoding/json"
	"fmt"

	"pullgate/internal/config"
	"pullgate/internal/gitstore"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/managed"
	"pullgate/internal/problem"
	"pullgate/internal/tg"
)

// Probe is one of Doctor's two checks that use a secret and the network, with
// this process's own user, environment and credentials. Neither writes anything,
// and Telegram's does not poll, which would cut the listener off.
func Probe(ctx context.Context, dirs config.Dirs, name instance.Name, check Check) (Report, error) {
	d := newDoctor(ctx, dirs)
	ctx, cancel := context.WithTimeout(ctx, 2*probeTimeout)
	defer cancel()
	switch {
	case check == CheckFetch && name != "":
		d.Instances = append(d.Instances, name)
		d.note(name, check, probeFetch(ctx, dirs, name))
	case check == CheckTelegram:
		d.note("", check, probeTelegram(ctx, dirs))
	default:
		return Report{}, refuse("--probe", fmt.Sprintf("cannot be %.20q here", check), "use telegram, or fetch with a NAME")
	}
	return d.Report, nil
}

func probeFetch(ctx context.Context, dirs config.Dirs, name instance.Name) error {
	cfg, err := host.Load(dirs, name)
	if err != nil {
		return err
	}
	remote := host.Remote(cfg)
	remote.Timeout = min(cfg.FetchTimeout, probeTimeout)
	_, err = gitstore.Probe(ctx, remote)
	return within(cfg.Path, problemsIn(err))
}

func probeTelegram(ctx context.Context, dirs config.Dirs) error {
	cfg, err := managed.LoadListener(dirs.Listener())
	if err != nil {
		return err
	}
	token, err := tg.ReadToken(cfg.TokenFile)
	if err != nil {
		return within(cfg.Path, problemsIn(err))
	}
	return within(cfg.Path, tg.NewClient(cfg.APIURL, token).Check(ctx, cfg.ChatID, cfg.TopicID))
}

// within puts the config's path before each problem's key.
func within(path string, problems []*problem.Problem) error {
	if len(problems) == 0 {
		return nil
	}
	for _, p := range problems {
		if p.Place != "clock" {
			p.Place = path + ": " + p.Place
		}
	}
	return &problem.Refusal{Problems: problems}
}

// probe runs Probe as the service would, and reports whether it passed.
func (d *doctor) probe(name instance.Name, check Check, unit, credential string) bool {
	report, err := d.probeAs(name, check, unit, credential)
	for _, f := range report.Problems {
		d.note(name, f.Check, &f.Problem)
	}
	return d.note(name, check, err) && report.OK
}

func (d *doctor) probeAs(name instance.Name, check Check, unit, credential string) (report Report, err error) {
	if !d.installed {
		return Probe(d.ctx, d.dirs, name, check)
	}
	args := []string{"doctor", "--json", "--probe", string(check)}
	if name != "" {
		args = append(args, string(name))
	}
	cmd, err := asService(d.ctx, unit, credential, args...)
	if err != nil {
		return report, err
	}
	out, err := output(cmd) // a finding is an exit status too
	if json.Unmarshal([]byte(out), &report) != nil {
		return report, &problem.Problem{Place: unit, Cause: fmt.Sprintf("cannot be tried with its user and credentials: %v", err),
			Fix: "see that each credential's source exists: systemctl cat " + unit}
	}
	return report, nil
}
