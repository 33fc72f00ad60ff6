package main

import (
	"flag"

	"pullgate/internal/gate"
)

func runCommand() subcommand {
	return subcommand{name: "run", args: "NAME", what: "fetch the branch, and ask about its tip",
		help: `A timer starts this. It fetches, holds the tip to the rules, runs check and
summary, and asks. It never changes the host. Busy, paused, off and a refused
commit all exit 0.`,
		bind: func(flags *flag.FlagSet) action {
			return onInstance(flags, fetching(func(_ *console, in opened, _ []string) error { return gate.Run(in.World) }))
		}}
}
