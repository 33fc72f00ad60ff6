package review

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"pullgate/internal/plain"
)

// oddLines counts the lines that hold a misleading character. A byte order mark,
// tabs, CRLF on every line and the selector that colours an emoji are ordinary.
func oddLines(text []byte) (odd map[string]int) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	crlf := bytes.IndexByte(text, '\r') >= 0 && bytes.Count(text, []byte("\r\n")) == bytes.Count(text, []byte("\n"))
	for i := 0; i < len(text); i++ {
		if c := text[i]; c >= ' ' && c <= '~' || c == '\n' || c == '\t' {
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		emoji := r == '\ufe0f' && i > 0 && text[i-1] >= utf8.RuneSelf
		if !plain.Misleading(r) || emoji || crlf && bytes.HasPrefix(text[i:], []byte("\r\n")) {
			i += size - 1
			continue
		}
		from := bytes.LastIndexByte(text[:i], '\n') + 1
		line, _, _ := bytes.Cut(text[from:], []byte("\n"))
		if odd == nil {
			odd = map[string]int{}
		}
		odd[string(line)]++
		i = from + len(line)
	}
	return odd
}

// oddName reports a change that brings a path with such a character.
func oddName(c Change) bool {
	return c.New != nil && (c.Old == nil || c.Moved()) && strings.ContainsFunc(c.Path, plain.Misleading)
}
