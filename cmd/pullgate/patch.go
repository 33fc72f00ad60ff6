package main

import (
	"os"
	"strings"

	"golang.org/x/term"

	"pullgate/internal/plain"
)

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
