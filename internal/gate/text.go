package gate

import (
	"html"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// HTML is text in Telegram's HTML, ready to send.
type HTML string

var tag = regexp.MustCompile(`<[^>]*>`)

// Plain is the text without its markup, for a log or a terminal.
func (h HTML) Plain() string { return html.UnescapeString(tag.ReplaceAllString(string(h), "")) }

// size counts UTF-16 units of the escaped text, which is never less than what
// Telegram counts.
func (h HTML) size() (units int) {
	for _, r := range h {
		units += utf16.RuneLen(r)
	}
	return units
}

// invisible reports characters that a reader cannot see, or that reorder what
// they see.
func invisible(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Clean makes foreign text harmless as one line of a message, a terminal or a
// log: control and invisible characters, and bytes that are not UTF-8, become
// "?".
func Clean(s string) string {
	return strings.Map(func(r rune) rune {
		if r == utf8.RuneError || unicode.IsControl(r) || invisible(r) {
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

// maxLine is the most characters of one foreign line in a message.
const maxLine = 200

// shorten cuts s to limit characters, in the middle, since both ends of a path
// say something.
func shorten(s string, limit int) string {
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	runes := []rune(s)
	return string(runes[:limit/2]) + "…" + string(runes[len(runes)-(limit-1)/2:])
}

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Escape turns one line of any text into HTML of at most 200 characters.
func Escape(s string) HTML { return HTML(escaper.Replace(Clean(shorten(s, maxLine)))) }

// Mono is Escape inside <code>, where Telegram makes no link or command of it.
func Mono(s string) HTML { return "<code>" + Escape(s) + "</code>" }
