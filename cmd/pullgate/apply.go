package main

import (
	"flag"

	"pullgate/internal/gate"
)

func applyCommand() subcommand {
	return subcommand{name: "apply", args: "NAME", what: "take the taps, and apply an approved commit",
		help: `A path unit starts this after a tap. It does at most one apply, with its health
check and rollback, and exits 1 if that failed. Told to stop, it lets the running
command end and leaves the next step to its next start.`,
		bind: func(flags *flag.FlagSet) action {
			wait := flags.Bool("wait", false, "stay through a keep-or-revert window, so that a revert starts on time")
			return onInstance(flags, func(_ *console, in opened, _ []string) error {
				if *wait {
					return gate.ApplyAndWait(in.World)
				}
				return gate.Apply(in.World)
			})
		}}
}
