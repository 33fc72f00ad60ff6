// Package plain keeps text from a repo or a server text, in a message, a
// terminal or a log.
package plain

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Invisible reports characters that a reader cannot see, or that reorder what
// they see.
func Invisible(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Clean makes foreign text harmless as one line of a message, a terminal or a
// log: control and invisible characters, and bytes that are not UTF-8, become
// "?".
func Clean(s string) string {
	return strings.Map(func(r rune) rune {
		if r == utf8.RuneError || unicode.IsControl(r) || Invisible(r) {
			return '?'
		}
		return r
	}, s)
}

// CleanLines is Clean for text whose line breaks and tabs may stay.
func CleanLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j, cell := range cells {
			cells[j] = Clean(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}

// Shorten cuts s to limit characters, in the middle, since both ends of a path
// say something.
func Shorten(s string, limit int) string {
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	runes := []rune(s)
	return string(runes[:limit/2]) + "…" + string(runes[len(runes)-(limit-1)/2:])
}

func FirstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}
