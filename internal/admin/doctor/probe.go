package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"pullgate/internal/config"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/host"
	"pullgate/internal/host/service"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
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
		d.addProblems(name, check, d.probeFetch(ctx, name))
	case check == CheckFleet && name != "":
		d.Instances = append(d.Instances, name)
		d.addProblems(name, check, d.probeFleet(ctx, name))
	case check == CheckTelegram:
		d.addProblems("", check, probeTelegram(ctx, dirs))
	default:
		return Report{}, problem.Refuse("--probe", fmt.Sprintf("cannot be %.20q here", check), "use telegram, or fetch or fleet with a NAME")
	}
	return d.Report, nil
}

// inConfig puts the config's path before each problem's key.
func inConfig(path string, problems []*problem.Problem) error {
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
		d.addProblems(name, f.Check, &f.Problem)
	}
	d.addProblems(name, check, err)
}

func (d *doctor) probeAs(name instance.Name, check Check, unit, credential string) (report Report, err error) {
	args := strings.Fields(fmt.Sprint("doctor --json --probe ", check, " ", name))
	var cmd *exec.Cmd
	switch {
	case d.installed:
		cmd, err = service.As(d.ctx, unit, credential, args...)
	case check == CheckTelegram && os.Geteuid() == 0 && d.listenerAs != "root":
		cmd, err = service.AsUser(d.ctx, d.listenerAs, trialEnv(), append(args, "--config-dir", d.dirs.Config)...)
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

// trialEnv keeps the secrets of root's shell from the listener's user, who can
// read the environment of the probe.
func trialEnv() []string {
	return append(remote.NetworkEnv(), "CREDENTIALS_DIRECTORY="+os.Getenv("CREDENTIALS_DIRECTORY"))
}
