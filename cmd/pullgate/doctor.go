package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"

	"pullgate/internal/admin/doctor"
	"pullgate/internal/instance"
	"pullgate/internal/plain"
)

func doctorCommand() subcommand {
	return subcommand{
		name: "doctor", args: "[NAME]",
		what: "list every problem, each with its fix",
		help: `It checks configs, users, ownership, units, the sandbox, the clock, the disk, the
state, the spool, the fetch, the fleet, the token and the chat. It changes nothing,
does not disturb the listener, and exits with 1 on any problem.`,
		bind: func(flags *flag.FlagSet) action {
			dirs := dirFlags(flags)
			asJSON := flags.Bool("json", false, "print one JSON object")
			probe := flags.String("probe", "", "try only `CHECK`, fetch, fleet or telegram, as this user and in this environment")
			return func(c *console, args []string) (err error) {
				var name instance.Name
				if len(args) > 0 {
					name, err = nameArg(args[0])
					if err != nil {
						return err
					}
				}
				var report doctor.Report
				if *probe != "" {
					report, err = doctor.Probe(c.ctx, *dirs, name, doctor.Check(*probe))
				} else {
					report, err = doctor.Examine(c.ctx, *dirs, name)
				}
				if err != nil {
					return err
				}
				return printReport(c, report, *asJSON)
			}
		},
	}
}

func printReport(c *console, report doctor.Report, asJSON bool) (err error) {
	if asJSON {
		err = json.NewEncoder(c.stdout).Encode(report)
	} else {
		for _, f := range report.Problems {
			c.printf("[%s] %s\n", f.Check, plain.CleanLines(f.Error()))
		}
		for _, f := range report.Notes {
			c.printf("Note: [%s] %s\n", f.Check, plain.CleanLines(f.Error()))
		}
		if report.OK {
			c.printf("No problems found.\n")
		}
	}
	if !report.OK {
		err = errors.Join(err, fmt.Errorf("problems found: %d", len(report.Problems)))
	}
	return err
}
