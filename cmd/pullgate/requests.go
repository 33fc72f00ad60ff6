package main

import (
	"flag"

	"pullgate/internal/gate"
)

func requestsCommand() subcommand {
	return subcommand{name: "requests", args: "NAME", what: "serve the chat commands that the listener passed on",
		help: `A path unit starts this. It honours only what the instance lists in
listener.chat_commands, and works while paused and during an apply.`,
		bind: func(flags *flag.FlagSet) action {
			return onInstance(flags, func(_ *console, in opened, _ []string) error { return gate.Requests(in.World) })
		}}
}
