package main

import (
	"strings"

	"pullgate/internal/gate/drive"
	"pullgate/internal/message"
	"pullgate/internal/plain"
)

func planCommand() subcommand {
	return subcommand{name: "plan", args: "NAME", what: "show the question and the full diff, and ask nothing", narrates: true,
		help: `It fetches and runs check and summary as "pullgate run" would, but asks and marks
nothing. As a run does, it withdraws a question or an approval that is older than
a change to the config. What diff.hide names stays hidden here too. Piped, the diff
is exact, and "git apply" takes it.`,
		bind: noFlags(checking(fetching(func(c *console, in opened, _ []string) error {
			preview, err := drive.Plan(in.World)
			if err != nil {
				return err
			}
			c.printf("%s\n", message.Plain(preview.Text))
			for _, note := range preview.Unmatched {
				c.printf("Note: %s\n", plain.CleanLines(note.Error()))
			}
			c.printPatch(preview.Diff)
			if len(preview.Omitted) > 0 {
				c.printf("\nLeft out of the diff:\n  %s\n", strings.Join(preview.Omitted, "\n  "))
			}
			return nil
		})))}
}
