package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"time"

	"pullgate/internal/gate/history"
)

func historyCommand() subcommand {
	return subcommand{name: "history", args: "NAME", what: "list every question, answer and result",
		help: `Oldest first. At least the last 4 MiB of events are kept. To follow them, a
script keeps the "n" of the last one that it handled, and passes that to --after.`,
		bind: func(flags *flag.FlagSet) action {
			asJSON := flags.Bool("json", false, "print one JSON object per line")
			after := flags.Uint64("after", 0, "list only the events after number `N`")
			return onInstance(flags, func(c *console, in opened, _ []string) error {
				events, damage := in.host.History()
				if err := checkAfter(c, events, *after); err != nil {
					return cmp.Or(damage, err)
				}
				for _, e := range events {
					if e.N <= *after {
						continue
					}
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

// checkAfter lets no script miss events unawares.
func checkAfter(c *console, events []history.Event, after uint64) error {
	switch {
	case after == 0:
	case len(events) == 0 || events[len(events)-1].N < after:
		return fmt.Errorf("the history has not reached event %d, so that number is from another instance, "+
			"or from before a purge\n  fix: start again with --after 0", after)
	case events[0].N > after+1:
		c.log.Warn(fmt.Sprintf("events %d to %d are no longer kept", after+1, events[0].N-1))
	}
	return nil
}
