package review

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"pullgate/internal/plain"
)

// oddLines counts the lines that mislead. A byte order mark at the start and CRLF on
// every line are ordinary.
func oddLines(text []byte) (odd map[string]int) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	crlf := bytes.IndexByte(text, '\r') >= 0 && bytes.Count(text, []byte("\r\n")) == bytes.Count(text, []byte("\n"))
	for i := 0; i < len(text); i++ {
		if c := text[i]; c >= ' ' && c <= '~' || c == '\n' || c == '\t' {
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if !plain.Misleading(r) || crlf && bytes.HasPrefix(text[i:], []byte("\r\n")) {
			i += size - 1
			continue
		}
		from := bytes.LastIndexByte(text[:i], '\n') + 1
		line, _, ended := bytes.Cut(text[from:], []byte("\n"))
		i = from + len(line)
		content := line
		if crlf && ended {
			content = line[:len(line)-1]
		}
		if !plain.Misleads(string(content)) {
			continue
		}
		if odd == nil {
			odd = map[string]int{}
		}
		odd[string(line)]++
	}
	return odd
}

// oddName reports a change that brings a path that misleads.
func oddName(c Change) bool {
	return c.New != nil && (c.Old == nil || c.Moved()) && strings.ContainsFunc(c.Path, plain.Misleading) &&
		(strings.ContainsFunc(c.Path, unicode.IsControl) || plain.Misleads(c.Path))
}
