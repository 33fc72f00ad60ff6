package main

import (
	"flag"

	"pullgate/internal/admin/prompt"
	"pullgate/internal/admin/setup"
)

func removeCommand() subcommand {
	return subcommand{
		name: "remove", args: "NAME",
		what: "undo an instance, and keep its state",
		help: `It disables the units, closes the open question, takes the instance off the
listener, and moves its config and keys into its state directory. What the
instance applied stays. It refuses while an apply has not ended.`,
		bind: func(flags *flag.FlagSet) action {
			purge := flags.Bool("purge", false, "delete the state, history, config and keys; with the last instance, the bot token too")
			return func(c *console, args []string) error {
				name, err := nameArg(args[0])
				if err != nil {
					return err
				}
				return setup.Remove(c.ctx, prompt.New(c.stdin, c.stdout), name, *purge)
			}
		},
	}
}
