package main

import (
	"pullgate/internal/gate/drive"
	"pullgate/internal/message"
)

func diffCommand() subcommand {
	return subcommand{name: "diff", args: "NAME", what: "show how the synced files differ from the applied commit",
		help: `It changes nothing and never waits for the lock. The patch has the repo's paths, so
"git apply" makes a commit of a hot-fix. What diff.hide names stays hidden here too.
On the lead of a fleet, it names each member's edited files.`,
		bind: noFlags(func(c *console, in opened, _ []string) error {
			if members, leads := drive.Members(in.World); leads {
				c.printf("%s", message.MembersDiff(members, in.Clock.Now()))
				return nil
			}
			found, err := drive.Diff(in.World)
			if err == nil {
				c.printf("%s", message.HostDiff(found))
				c.printPatch(found.Patch)
			}
			return err
		})}
}

func reapplyCommand() subcommand {
	return subcommand{name: "reapply", args: "NAME", what: "ask to apply the applied commit again", narrates: true,
		help: `That undoes what was changed by hand in the synced files, and runs apply and health.
This only asks, in auto mode too.`,
		bind: noFlags(func(c *console, in opened, _ []string) error {
			sha, err := drive.Reapply(in.World)
			if err == nil {
				c.printf("Asked whether to apply %s again.\nTo approve it here, run: pullgate approve %s %s\n", sha, in.Name, sha.Short())
			}
			return err
		})}
}
