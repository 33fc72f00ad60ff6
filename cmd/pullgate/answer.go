package main

import (
	"pullgate/internal/gate"
	"pullgate/internal/spool"
)

// The four buttons, at the terminal.

func approveCommand() subcommand {
	return subcommand{name: "approve", args: "NAME SHA", what: "answer the open question with Apply",
		help: `SHA is at least 12 hex digits of the question's commit. The work is left to
"pullgate apply", which systemd starts, so a dropped login cannot cut it off.`,
		bind: answer(spool.ActionApply, "Approved %s. systemd now starts: pullgate apply %s\n")}
}

func skipCommand() subcommand {
	return subcommand{name: "skip", args: "NAME SHA", what: "answer the open question with Skip",
		help: `SHA is at least 12 hex digits of the question's commit, which is then not asked
about again. A later commit that contains it says so.`,
		bind: answer(spool.ActionSkip, "Skipped %s. To be asked again: pullgate status %s --ask-again\n")}
}

func answer(button spool.Action, done string) binder {
	return noFlags(func(c *console, in opened, args []string) error {
		prefix, err := parseSHA(args[0])
		if err != nil {
			return err
		}
		sha, err := gate.Answer(in.World, button, prefix, caller())
		if err == nil {
			c.printf(done, sha, in.Name)
		}
		return err
	})
}

func keepCommand() subcommand {
	return subcommand{name: "keep", args: "NAME", what: "keep the commit that was just applied",
		help: `With limits.keep_within set, an apply is reverted unless it is kept in time.`,
		bind: answerWindow(spool.ActionKeep, "Kept. The commit stays applied on %s.\n")}
}

func revertCommand() subcommand {
	return subcommand{name: "revert", args: "NAME", what: "revert the commit that waits to be kept",
		help: `This is the Revert button of limits.keep_within. For a commit that was kept, or
had no such window, use "pullgate rollback".`,
		bind: answerWindow(spool.ActionRevert, "Reverting. systemd now starts: pullgate apply %s\n")}
}

func answerWindow(button spool.Action, done string) binder {
	return noFlags(func(c *console, in opened, _ []string) error {
		err := gate.AnswerWindow(in.World, button, caller())
		if err == nil {
			c.printf(done, in.Name)
		}
		return err
	})
}
