package main

import (
	"flag"
	"os"
	"strings"

	"golang.org/x/term"

	"pullgate/internal/gate"
	"pullgate/internal/message"
	"pullgate/internal/plain"
)

func planCommand() subcommand {
	return subcommand{name: "plan", args: "NAME", what: "show the question and the full diff, and ask nothing",
		help: `It fetches and runs check and summary as "pullgate run" would, but asks and marks
nothing. What diff.hide names stays hidden here too. Piped, the diff is exact,
and "git apply" takes it.`,
		bind: func(flags *flag.FlagSet) action {
			return onInstance(flags, checking(fetching(func(c *console, in opened, _ []string) error {
				preview, err := gate.Plan(in.World)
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
			})))
		}}
}

// printPatch is exact, unless a person reads it.
func (c *console) printPatch(patch []byte) {
	if len(patch) > 0 && term.IsTerminal(int(c.stdout.Fd())) {
		c.printf("\n%s", forTerminal(patch))
	} else if len(patch) > 0 {
		c.printf("\n%s", patch)
	}
}

// forTerminal makes a patch harmless, and shows each character that would not be seen.
func forTerminal(patch []byte) string {
	clean := plain.SpellOut(strings.ReplaceAll(string(patch), "\r\n", "^M\n"), func(r rune) bool {
		return r != '\n' && r != '\t' && plain.Misleading(r)
	})
	if os.Getenv("NO_COLOR") != "" {
		return clean
	}
	const bold, red, green, cyan = "1", "31", "32", "36"
	var out strings.Builder
	inHead := false // where "---" and "+++" are no removed or added lines
	for line := range strings.Lines(clean) {
		style := map[byte]string{'-': red, '+': green, '@': cyan}[line[0]]
		inHead = line[0] == 'd' || inHead && line[0] != '@'
		if inHead {
			style = bold
		}
		if style != "" {
			line = "\x1b[" + style + "m" + strings.TrimSuffix(line, "\n") + "\x1b[m\n"
		}
		out.WriteString(line)
	}
	return out.String()
}
