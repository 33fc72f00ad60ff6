package main

import (
	"flag"

	"pullgate/internal/gate/drive"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// The four buttons, at the terminal.

func approveCommand() subcommand {
	return subcommand{name: "approve", args: "NAME SHA", what: "answer the open question with Apply",
		help: `SHA is at least 12 hex digits of the question's commit. The work is left to
"pullgate apply", which systemd starts, so a dropped login cannot cut it off.
Outside the hours, the approval waits for them.`,
		bind: func(flags *flag.FlagSet) action {
			now := flags.Bool("now", false, "pass the hours and a freeze, if schedule.allow_override is true")
			return onInstance(flags, func(c *console, in opened, args []string) error {
				button := spool.ActionApply
				if *now {
					button = spool.ActionApplyNow
				}
				sha, err := answer(in, button, args[0])
				if err != nil {
					return err
				}
				if s, err := drive.ReadStatus(in.World, drive.WithoutDrift); err == nil && s.Scheduled != nil {
					c.printf("%s\n", s.WaitingFor)
				} else {
					c.printf("Approved %s. systemd now starts: pullgate apply %s\n", sha, in.Name)
				}
				return nil
			})
		}}
}

func skipCommand() subcommand {
	return subcommand{name: "skip", args: "NAME SHA", what: "answer the open question with Skip",
		help: `SHA is at least 12 hex digits of the question's commit, which is then not asked
about again. A later commit that contains it says so. It also cancels an approval
that waits for the hours.`,
		bind: noFlags(func(c *console, in opened, args []string) error {
			sha, err := answer(in, spool.ActionSkip, args[0])
			if err == nil {
				c.printf("Skipped %s. To be asked again: pullgate ask-again %s\n", sha, in.Name)
			}
			return err
		})}
}

func answer(in opened, button spool.Action, arg string) (repo.SHA, error) {
	prefix, err := parseSHA(arg, repo.SafeDigits)
	if err != nil {
		return repo.SHA{}, err
	}
	return drive.Answer(in.World, button, prefix, caller())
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
		err := drive.AnswerWindow(in.World, button, caller())
		if err == nil {
			c.printf(done, in.Name)
		}
		return err
	})
}
