package main

import (
	"pullgate/internal/gate/drive"
)

func pauseCommand() subcommand {
	return subcommand{name: "pause", args: "NAME", what: "stop fetching and applying",
		help: `It never waits for the lock. An apply that has begun goes on.`,
		bind: noFlags(func(c *console, in opened, _ []string) error {
			err := drive.PauseNow(in.World, atTerminal())
			if err == nil {
				c.printf("Paused %s. To go on, run: pullgate resume %[1]s\n", in.Name)
			}
			return err
		})}
}

func resumeCommand() subcommand {
	return subcommand{name: "resume", args: "NAME", what: "lift a pause",
		help: `It lifts any pause, and ends the wait after a fault. With no pause to lift, it
gives up a rollback that cannot go on.`,
		bind: noFlags(func(c *console, in opened, _ []string) error {
			if err := drive.Resume(in.World, caller()); err != nil {
				return err
			}
			c.printf("Resumed %s. If there is something to apply, a question follows.\n", in.Name)
			return in.Store.Nudge()
		})}
}

func askAgainCommand() subcommand {
	return subcommand{name: "ask-again", args: "NAME", what: "be asked about the newest commit once more",
		help: `It clears a skip, a refusal or a failure of that commit, and passes the daily
limit of questions once. The commit is judged and checked afresh.`,
		bind: noFlags(func(c *console, in opened, _ []string) error {
			if err := drive.AskAgain(in.World, atTerminal()); err != nil {
				return err
			}
			c.printf("%s looks at the newest commit again. If there is something to apply, a question follows.\n", in.Name)
			return in.Store.Nudge()
		})}
}
