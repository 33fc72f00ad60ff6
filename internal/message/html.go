package message

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

var tag = regexp.MustCompile(`<[^>]*>`)

// Plain is the text without its markup, for a log or a terminal.
func Plain(h spool.HTML) string { return html.UnescapeString(tag.ReplaceAllString(string(h), "")) }

// size counts UTF-16 units of the escaped text, which is never less than what
// Telegram counts.
func size(h spool.HTML) (units int) {
	for _, r := range h {
		units += utf16.RuneLen(r)
	}
	return units
}

// maxLine is the most characters of one foreign line in a message.
const maxLine = 200

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// escape turns one line of any text into HTML of at most 200 characters.
func escape(s string) spool.HTML {
	return spool.HTML(escaper.Replace(plain.Clean(plain.Shorten(plain.SpellOut(s, plain.Dropped), maxLine))))
}

// Mono is escape inside <code>, where Telegram makes no link or command of it.
func Mono(s string) spool.HTML { return "<code>" + escape(s) + "</code>" }

// brief is Mono for text in a part of a message that is never cut: whatever
// its characters, it stays short once escaped.
func brief(s string) spool.HTML {
	for limit := maxLine; ; limit /= 2 {
		if h := Mono(plain.Shorten(s, limit)); size(h) < 2*maxLine {
			return h
		}
	}
}

func fullSHA(sha repo.SHA) spool.HTML  { return Mono(sha.String()) }
func shortSHA(sha repo.SHA) spool.HTML { return Mono(sha.Short()) }

// format is Sprintf for markup. Text from outside must come as HTML.
func format(markup string, args ...any) spool.HTML { return spool.HTML(fmt.Sprintf(markup, args...)) }

// Lines joins the parts that are not empty.
func Lines(parts ...spool.HTML) (text spool.HTML) {
	for _, part := range parts {
		if text != "" && part != "" {
			text += "\n"
		}
		text += part
	}
	return text
}

// textRows escapes a text line by line. Telegram would shrink a tab to a space.
func textRows(text string) (rows []spool.HTML) {
	for line := range strings.Lines(strings.TrimRight(text, " \t\r\n")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		rows = append(rows, escape(strings.ReplaceAll(line, "\t", "    ")))
	}
	return rows
}

func pre(rows []spool.HTML) spool.HTML {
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

func fitting(rows []spool.HTML) int {
	used := 0
	for i, row := range rows {
		used += size(row) + 1
		if used > maxQuote || i == maxQuoteRows {
			return i
		}
	}
	return len(rows)
}

// Quote shows the start of an error, with long lines wrapped rather than cut.
func Quote(text string) spool.HTML {
	var rows []spool.HTML
	for line := range strings.Lines(plain.Shorten(text, 2*maxQuote)) {
		for part := range slices.Chunk([]rune(strings.TrimSuffix(line, "\n")), maxLine) {
			rows = append(rows, escape(string(part)))
		}
	}
	if n := fitting(rows); n < len(rows) {
		rows = append(rows[:n], "…")
	}
	return pre(rows)
}

// quoteEnd shows the last lines of a command's output.
func quoteEnd(output []byte) spool.HTML {
	rows := textRows(string(output))
	slices.Reverse(rows)
	if n := fitting(rows); n < len(rows) {
		rows = append(rows[:n], "…")
	}
	slices.Reverse(rows)
	return pre(rows)
}

func clockTime(t time.Time) string { return t.Format("Jan 2 15:04 MST") }

// Relative says how far t is from now, in at most two units.
func Relative(t, now time.Time) string {
	const day = 24 * time.Hour
	d := now.Sub(t).Round(time.Second)
	var text string
	switch abs := d.Abs(); {
	case abs < time.Minute:
		text = span(abs)
	case abs < day:
		text = span(abs.Truncate(time.Minute))
	default:
		text = strings.Replace(fmt.Sprintf("%dd%dh", abs/day, abs%day/time.Hour), "d0h", "d", 1)
	}
	if d < 0 {
		return "in " + text
	}
	return text + " ago"
}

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
