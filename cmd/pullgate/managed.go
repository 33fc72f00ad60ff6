package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"strings"
	"text/tabwriter"

	"pullgate/internal/config"
	"pullgate/internal/config/managed"
	"pullgate/internal/digest"
	"pullgate/internal/instance"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

func managedCommand() subcommand {
	return subcommand{
		name: "managed",
		args: "show|check|stamp|forget [NAME|FILE]",
		what: "show, try or stamp the policy that bounds this host's configs",
		help: `show [NAME]   prints the policy, and each effective value with its source.
              NAME is an instance or "listener"; without it, all of them.
check [FILE]  tries a candidate policy, or the installed one, against this
              host's configs. It changes nothing.
stamp [FILE]  verifies a policy's signature and writes FILE.verified, which
              stands for that check on hosts without cosign.
forget        accepts that the policy is gone, or that its serial went down.`,
		bind: func(flags *flag.FlagSet) action {
			dirs := dirFlags(flags)
			asJSON := flags.Bool("json", false, "show: print one JSON object")
			return func(c *console, args []string) error {
				verb, arg := args[0], strings.Join(args[1:], "")
				switch {
				case verb == "show":
					return showPolicy(c, *dirs, arg, *asJSON)
				case *asJSON: // only for show
				case verb == "check":
					return checkPolicy(c, *dirs, arg)
				case verb == "stamp":
					return stampPolicy(c, *dirs, arg)
				case verb == "forget" && arg == "":
					return forgetPolicy(c, *dirs)
				}
				return usageError("usage: pullgate managed show [NAME] [--json] | check [FILE] | stamp [FILE] | forget\n  more: pullgate help managed")
			}
		},
	}
}

// policyReport is the output of "managed show --json". Without a policy all
// but Configs is null.
type policyReport struct {
	Path         *string            `json:"path"`
	Organisation *string            `json:"organisation"`
	Fingerprint  *digest.Sum        `json:"fingerprint"`
	Serial       *int64             `json:"serial"`
	Signature    *managed.Signature `json:"signature"`
	Require      *policyRequires    `json:"require"`
	Configs      []configReport     `json:"configs"`
}

type policyRequires struct {
	Signature      bool     `json:"signature"`
	ConfinedChecks bool     `json:"confined_checks"`
	Credentials    []string `json:"credentials"`
}

// configReport has either settings or problems.
type configReport struct {
	Name     string             `json:"name"`
	Path     string             `json:"path"`
	Settings []config.Setting   `json:"settings"`
	Problems []*problem.Problem `json:"problems"`
}

// configsUnder reads the named config, or all. It returns their problems as
// one refusal.
func configsUnder(p *managed.Policy, dirs config.Dirs, only string) ([]configReport, error) {
	names, err := configNames(dirs, only)
	if err != nil {
		return nil, err
	}
	reports, all := []configReport{}, new(problem.Refusal)
	for _, name := range names {
		report := configReport{Name: string(name), Path: dirs.ConfigOf(name), Settings: []config.Setting{}, Problems: []*problem.Problem{}}
		var cfg interface{ Settings() []config.Setting }
		if name == listenerName {
			cfg, err = config.ReadListener(report.Path, p.Content())
		} else {
			cfg, err = config.ReadInstance(dirs, name, p.Content())
		}
		if err != nil {
			report.Problems, all.Problems = problem.All(err), append(all.Problems, problem.All(err)...)
		} else {
			report.Settings = cfg.Settings()
		}
		reports = append(reports, report)
	}
	if all.Problems != nil {
		return reports, all
	}
	return reports, nil
}

const listenerName = "listener"

func configNames(dirs config.Dirs, only string) ([]instance.Name, error) {
	if only == "" {
		names, err := config.Instances(dirs)
		if safefs.Exists(dirs.Listener()) {
			names = append(names, listenerName)
		}
		return names, err
	}
	if _, err := instance.ParseName(only); err != nil && only != listenerName {
		return nil, usageError(err.Error())
	}
	return []instance.Name{instance.Name(only)}, nil
}

func showPolicy(c *console, dirs config.Dirs, name string, asJSON bool) error {
	p, err := managed.Load(dirs)
	if err != nil {
		return err
	}
	configs, refusal := configsUnder(p, dirs, name)
	if configs == nil {
		return refusal
	}
	if asJSON {
		report := policyReport{Configs: configs}
		if p != nil {
			report = policyReport{Path: &p.Path, Fingerprint: &p.Digest, Serial: &p.Serial, Signature: &p.Signature,
				Require: &policyRequires{p.RequireSignature, p.ConfinedChecks, p.Credentials}, Configs: configs}
		}
		if p != nil && p.Organisation != "" {
			report.Organisation = &p.Organisation
		}
		return cmp.Or(json.NewEncoder(c.stdout).Encode(report), refusal)
	}
	printPolicy(c, p)
	for _, cfg := range configs {
		if len(cfg.Problems) > 0 {
			c.printf("\n%s: refused\n", plain.Clean(cfg.Path))
			continue
		}
		c.printf("\n%s\n", plain.Clean(cfg.Path))
		table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
		for _, s := range cfg.Settings {
			line := string(s.Value)
			if s.Bound != "" {
				line += "  # the policy allows " + s.Bound
			}
			fmt.Fprintf(table, "  %s\t%s\t%s\n", s.Key, s.Origin, plain.Clean(line))
		}
		if err := table.Flush(); err != nil {
			return err
		}
	}
	return refusal
}

func printPolicy(c *console, p *managed.Policy) {
	if p == nil {
		c.printf("This host has no managed policy.\n")
		return
	}
	signature := map[managed.Signature]string{
		managed.Unsigned: "unsigned",
		managed.ByKey:    "signed, verified with a public key",
		managed.Keyless:  "signed, verified by cosign (keyless)",
		managed.ByStamp:  "signed, verified elsewhere (stamp)",
	}[p.Signature]
	c.printf("policy        %s\norganisation  %s\nfingerprint   %s\nserial        %d\nsignature     %s\nsecrets from  %s\n",
		plain.Clean(p.Path), cmp.Or(p.Organisation, "not given"), p.Digest, p.Serial, signature, strings.Join(p.Credentials, ", "))
	if p.ConfinedChecks {
		c.printf("checks        only in the full sandbox\n")
	}
}

func checkPolicy(c *console, dirs config.Dirs, file string) (err error) {
	var p *managed.Policy
	var needsSignature bool
	if file == "" {
		p, err = managed.Load(dirs)
	} else {
		p, needsSignature, err = managed.Candidate(dirs, file)
	}
	if err != nil {
		return err
	}
	printPolicy(c, p)
	if needsSignature {
		c.printf("\nSign it before you ship it: installed without a signature, it would be refused.\n")
	}
	configs, err := configsUnder(p, dirs, "")
	c.printf("\n")
	for _, cfg := range configs {
		verdict := "ok"
		if len(cfg.Problems) > 0 {
			verdict = "refused"
		}
		c.printf("%-8s %s\n", verdict, plain.Clean(cfg.Path))
	}
	if err == nil && len(configs) == 0 {
		c.printf("There are no configs in %s to try.\n", plain.Clean(dirs.Config))
	}
	closed := p.CheckReadable(dirs)
	if file == "" {
		return errors.Join(err, closed)
	} else if closed != nil {
		c.printf("\nInstall the files with mode 0644, in a directory with 0755: with the modes that they have here, the listener could not read them.\n")
	}
	return err
}

func stampPolicy(c *console, dirs config.Dirs, file string) error {
	stamp, err := managed.Stamp(dirs, file)
	if err == nil {
		c.printf("The signature is good. Wrote %s; ship it with the other files, all unchanged.\n", plain.Clean(stamp))
	}
	return err
}

func forgetPolicy(c *console, dirs config.Dirs) error {
	removed, err := managed.Forget(dirs)
	for _, path := range removed {
		c.printf("removed %s\n", plain.Clean(path))
	}
	if err == nil && removed == nil {
		c.printf("No instance remembers a policy.\n")
	} else if err == nil {
		c.printf("The next run takes the policy as it is now, or none.\n")
	}
	return err
}
