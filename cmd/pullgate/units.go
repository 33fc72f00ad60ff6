package main

import (
	"errors"
	"flag"

	"pullgate/internal/gate/drive"
)

// The commands that the units of an instance start.

func runCommand() subcommand {
	return subcommand{name: "run", args: "NAME", what: "fetch the branch, and ask about its newest commit", narrates: true,
		help: `A timer starts this. It fetches, holds the newest commit to the rules, runs check
and summary, and asks. It never changes the host. Busy, paused, off and a refused
commit all exit 0.`,
		bind: noFlags(fetching(func(_ *console, in opened, _ []string) error {
			nudged, stays := in.host.TakeNudge()
			next, err := drive.RunPaced(in.World)
			switch {
			case !next.Busy:
				err = errors.Join(err, in.host.RunAt(next.At))
			case nudged: // which is owed until the instance is free
				err = errors.Join(err, in.host.RunAt(in.Clock.Now()))
			}
			return errors.Join(err, stays)
		}))}
}

func paceCommand() subcommand {
	return subcommand{name: "pace", args: "NAME", what: "start runs ahead of the timer, while a fleet rolls out",
		help: `A path unit starts this when a run has asked for the next. It only waits, and then
has systemd start that run.`,
		bind: noFlags(func(_ *console, in opened, _ []string) error { return in.host.Pace() })}
}

func applyCommand() subcommand {
	return subcommand{name: "apply", args: "NAME", what: "take the taps, and apply an approved commit", narrates: true,
		help: `A path unit starts this after a tap. It does at most one apply, with its health
check and rollback, and exits 1 if that failed. Told to stop, it lets the running
command end and leaves the next step to its next start.`,
		bind: func(flags *flag.FlagSet) action {
			wait := flags.Bool("wait", false, "stay through a keep-or-revert window, so that a revert starts on time")
			return onInstance(flags, func(_ *console, in opened, _ []string) error {
				if *wait {
					return drive.ApplyAndWait(in.World)
				}
				return drive.Apply(in.World)
			})
		}}
}

func requestsCommand() subcommand {
	return subcommand{name: "requests", args: "NAME", what: "serve the chat commands that the listener passed on", narrates: true,
		help: `A path unit starts this. It honours only what the instance lists in
listener.chat_commands, and works while paused and during an apply.`,
		bind: noFlags(func(_ *console, in opened, _ []string) error { return drive.Requests(in.World) })}
}
