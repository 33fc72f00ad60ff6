package main

import (
	"pullgate/internal/gate/drive"
	"pullgate/internal/repo"
)

func rollbackCommand() subcommand {
	return subcommand{name: "rollback", args: "NAME [SHA]", what: "ask to go back to a commit that was applied before", narrates: true,
		help: `SHA is 7 or more digits of one of the last 10 commits applied here; the default
is the previous one. This only asks, in auto mode too. Afterwards a new commit must
still descend from the newest one that was applied.`,
		bind: noFlags(func(c *console, in opened, args []string) (err error) {
			var prefix repo.Prefix
			if len(args) > 0 {
				prefix, err = parseSHA(args[0], repo.GitDigits)
				if err != nil {
					return err
				}
			}
			sha, err := drive.Rollback(in.World, prefix)
			if err == nil {
				c.printf("Asked whether to go back to %s.\nTo approve it here, run: pullgate approve %s %s\n", sha, in.Name, sha.Short())
			}
			return err
		})}
}
