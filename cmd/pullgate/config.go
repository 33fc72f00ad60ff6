package main

import (
	"flag"

	"pullgate/internal/config"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

func configCommand() subcommand {
	return subcommand{name: "config", args: "check FILE...", what: "check configs and drop-ins, away from the host",
		help: `It needs no root, and looks at no key, program or user that a config names.
The exit status is 2 if a config is refused.

NAME.toml is checked together with NAME.d/*.toml beside it. A later FILE that
sets no repo.url is one more drop-in of the config before it. With a
listener.toml among the files, the approvers are checked too.`,
		bind: func(flags *flag.FlagSet) action {
			var site config.Site
			flags.StringVar(&site.Hostname, "host", "", "check as on the host of this `NAME`, for {host}")
			policy := flags.String("policy", "", "hold them to the policy in `FILE`, whose signature is not checked")
			return func(c *console, args []string) (err error) {
				if args[0] != "check" {
					return usageError("usage: pullgate config check FILE...\n  more: pullgate help config")
				}
				if *policy != "" {
					if site.Policy, err = readPolicy(*policy); err != nil {
						return err
					}
				}
				return printChecked(c, site.CheckFiles(args[1:]))
			}
		}}
}

func readPolicy(path string) (*config.Policy, error) {
	data, err := safefs.ReadAny(path, config.MaxSize)
	if err != nil {
		return nil, &problem.Refusal{Problems: problem.All(err)}
	}
	return config.ParsePolicy(path, data)
}

func printChecked(c *console, all []config.Checked) error {
	var problems []*problem.Problem
	for _, one := range all {
		verdict, note := "ok", ""
		if one.Err != nil {
			verdict, problems = "refused", append(problems, problem.All(one.Err)...)
		} else if one.Alone {
			note = " (its own keys only: name its config before it to check the rest)"
		}
		c.printf("%-8s %s%s\n", verdict, plain.Clean(one.Paths[0]), note)
		for _, path := range one.Paths[1:] {
			c.printf("    with %s\n", plain.Clean(path))
		}
	}
	if problems != nil {
		return &problem.Refusal{Problems: problems}
	}
	return nil
}
