package main

import (
	"pullgate/internal/gate/drive"
	"pullgate/internal/repo"
)

func adoptCommand() subcommand {
	return subcommand{name: "adopt", args: "NAME SHA", what: "record that the host is already at a commit",
		help: `Before the first apply, this makes the first question a diff, with something to
roll back to. It is also the way on after the state was lost. It fetches, and
runs nothing.`,
		bind: noFlags(fetching(func(c *console, in opened, args []string) error {
			prefix, err := parseSHA(args[0], repo.SafeDigits)
			if err != nil {
				return err
			}
			sha, err := drive.Adopt(in.World, caller(), func() (repo.SHA, error) { return in.host.Resolve(prefix) })
			if err == nil {
				c.printf("Adopted %s as the applied commit of %s.\n", sha, in.Name)
			}
			return err
		}))}
}
