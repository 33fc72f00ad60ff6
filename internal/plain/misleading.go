package plain

import (
	"fmt"
	"strings"
	"unicode"
)

// Dropped reports the combining marks that Telegram deletes from a message, so
// that a word with one reads as the word without it.
func Dropped(r rune) bool { return r == '\u030a' || r == '\u0333' || r == '\u033f' }

// Misleading reports the characters that a reader cannot see or takes for a
// space, and all that Telegram drops or changes.
func Misleading(r rune) bool {
	if r >= ' ' && r <= '~' {
		return false
	}
	return unicode.IsControl(r) || Invisible(r) || Dropped(r) || unicode.Is(unicode.Zs, r) || r == '\u2800'
}

// SpellOut writes the characters that odd reports as "<U+0333>".
func SpellOut(s string, odd func(rune) bool) string {
	var out strings.Builder
	for _, r := range s {
		if odd(r) {
			fmt.Fprintf(&out, "<%U>", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
