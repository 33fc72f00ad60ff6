package gate

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"time"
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

// brief is Mono for text in a part of a message that is never cut: whatever
// its characters, it stays short once escaped.
func brief(s string) HTML {
	for limit := maxLine; ; limit /= 2 {
		if h := Mono(shorten(s, limit)); h.size() < 2*maxLine {
			return h
		}
	}
}

func mono(sha SHA) HTML { return Mono(sha.String()) }

// format is Sprintf for markup. Text from outside must come as HTML.
func format(markup string, args ...any) HTML { return HTML(fmt.Sprintf(markup, args...)) }

// lines joins the parts that are not empty.
func lines(parts ...HTML) (text HTML) {
	for _, part := range parts {
		if text != "" && part != "" {
			text += "\n"
		}
		text += part
	}
	return text
}

// textRows escapes a text line by line. Telegram would shrink a tab to a space.
func textRows(text string) (rows []HTML) {
	for line := range strings.Lines(strings.TrimRight(text, " \t\r\n")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		rows = append(rows, Escape(strings.ReplaceAll(line, "\t", "    ")))
	}
	return rows
}

func pre(rows []HTML) HTML {
	if len(rows) == 0 {
		return ""
	}
	text := "<pre>" + rows[0]
	for _, row := range rows[1:] {
		text += "\n" + row
	}
	return text + "</pre>"
}

// The most that a notice quotes of an error or of a command's output.
const (
	maxQuote     = 1100
	maxQuoteRows = 20
)

func fitting(rows []HTML) int {
	size := 0
	for i, row := range rows {
		if size += row.size() + 1; size > maxQuote || i == maxQuoteRows {
			return i
		}
	}
	return len(rows)
}

// quote shows the start of an error, with long lines wrapped rather than cut.
func quote(text string) HTML {
	var rows []HTML
	for line := range strings.Lines(shorten(text, 2*maxQuote)) {
		for part := range slices.Chunk([]rune(strings.TrimSuffix(line, "\n")), maxLine) {
			rows = append(rows, Escape(string(part)))
		}
	}
	if n := fitting(rows); n < len(rows) {
		rows = append(rows[:n], "…")
	}
	return pre(rows)
}

// quoteEnd shows the last lines of a command's output.
func quoteEnd(output []byte) HTML {
	rows := textRows(string(output))
	slices.Reverse(rows)
	if n := fitting(rows); n < len(rows) {
		rows = append(rows[:n], "…")
	}
	slices.Reverse(rows)
	return pre(rows)
}

func firstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}

func clockTime(t time.Time) string { return t.Format("Jan 2 15:04 MST") }

// span writes a duration as a config would.
func span(d time.Duration) string {
	if d >= time.Second {
		d = d.Round(time.Second)
	}
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}
