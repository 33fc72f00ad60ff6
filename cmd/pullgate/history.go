package main

import (
	"encoding/json"
	"flag"
	"time"
)

func historyCommand() subcommand {
	return subcommand{name: "history", args: "NAME", what: "list every question, answer and result",
		help: `Oldest first. At least the last 4 MiB of events are kept.`,
		bind: func(flags *flag.FlagSet) action {
			asJSON := flags.Bool("json", false, "print one JSON object per line")
			return onInstance(flags, func(c *console, in opened, _ []string) error {
				events, damage := in.host.History()
				for _, e := range events {
					if !*asJSON {
						c.printf("%s  %s\n", e.Time.Local().Format(time.DateTime), e)
					} else if err := json.NewEncoder(c.stdout).Encode(e); err != nil {
						return err
					}
				}
				return damage
			})
		}}
}
