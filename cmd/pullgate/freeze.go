package main

import (
	"flag"

	"pullgate/internal/gate/drive"
)

func freezeCommand() subcommand {
	return subcommand{name: "freeze", args: "NAME", what: "let no apply start until a date",
		help: `It does what a span in schedule.deny does: commits are still fetched and asked
about, and an approval waits for the end. A rollback or a revert never waits.`,
		bind: func(flags *flag.FlagSet) action {
			until := flags.String("until", "", "the last frozen day, as 2028-01-02; or a `DATE` with a time, as \"2028-01-02 15:00\"")
			reason := flags.String("reason", "", "show `TEXT` in the chat, the status and the history")
			return onInstance(flags, func(c *console, in opened, _ []string) error {
				if *until == "" {
					return usageError("freeze: --until is missing\n  fix: give the last frozen day, such as: --until 2028-01-02")
				}
				if err := drive.Freeze(in.World, *until, *reason, caller()); err != nil {
					return err
				}
				return printStatus(c, in)
			})
		}}
}

func thawCommand() subcommand {
	return subcommand{name: "thaw", args: "NAME", what: "lift a freeze",
		help: `An approval that waited for its end moves up to the next open hours.`,
		bind: noFlags(func(c *console, in opened, _ []string) error {
			if err := drive.Thaw(in.World, caller()); err != nil {
				return err
			}
			return printStatus(c, in)
		})}
}
