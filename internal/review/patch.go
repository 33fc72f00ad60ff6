package review

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
)

// The limits of a diff.
const (
	maxDiffFileBytes = 2 << 20
	maxDiffFileLines = 100_000
	maxDiffSteps     = 200_000_000 // for all files of one question
	MaxChatPatch     = 1 << 20     // in the chat
	MaxPlanPatch     = 16 << 20    // at the terminal
)

// Omission is why the lines of a file are not shown.
type Omission string

const (
	Binary   Omission = "binary"
	Hidden   Omission = "hidden"
	TooLarge Omission = "too large"
	// AsApplied is a file that differs only from a commit whose apply failed.
	AsApplied Omission = "as in the applied commit"
)

// FileStat is what a look into one changed file found.
type FileStat struct {
	Omitted        Omission
	Counted        bool
	Added, Removed int
	invisible      bool
}

// differ looks into changed files, and collects their patch.
type differ struct {
	store   repo.Reader
	secrets *secrets
	steps   int
	room    int // for the patch; 0 if none is wanted
	patch   bytes.Buffer
}

// look reads a change. Unless its lines are to be counted or shown, it reads
// no more than the search for invisible characters needs.
func (d *differ) look(c Change, counted bool) (s FileStat, err error) {
	if sameEntry(c.Old, c.New) {
		return s, nil
	}
	shown := d.room > 0
	if c.Old != nil && c.New != nil && c.Old.ID == c.New.ID && c.Kind() == ModeChanged {
		if shown {
			s.Omitted = d.add(c, nil, nil, &lineDiff{})
		}
		return s, nil
	}
	var old, new []byte
	new, s.Omitted, err = d.text(c.New)
	if err != nil {
		return s, err
	}
	odd := oddLines(new)
	if s.Omitted == "" && (counted || shown || len(odd) > 0) {
		old, s.Omitted, err = d.text(c.Old)
		if err != nil {
			return s, err
		}
	}
	if len(odd) > 0 {
		before := oddLines(old)
		for line, n := range odd {
			s.invisible = s.invisible || n > before[line]
		}
	}
	if d.secrets.hides(c) {
		s.Omitted = Hidden
	}
	if s.Omitted != "" || !counted && !shown {
		return s, nil
	}
	lines, ok := diffLines(old, new, &d.steps)
	if !ok {
		s.Omitted = TooLarge
		return s, nil
	}
	s.Counted, s.Added, s.Removed = true, count(lines.added), count(lines.removed)
	for i, line := range lines.b { // a line that only moved is an added one too
		s.invisible = s.invisible || lines.added[i] && odd[string(bytes.TrimSuffix(line, []byte("\n")))] > 0
	}
	if shown {
		s.Omitted = d.add(c, old, new, lines)
	}
	return s, nil
}

// text returns an entry's content as a diff sees it.
func (d *differ) text(e *repo.Entry) ([]byte, Omission, error) {
	switch {
	case e == nil:
		return nil, "", nil
	case e.Mode == repo.ModeSubmodule:
		return []byte("Subproject commit " + e.ID.String() + "\n"), "", nil
	case e.Size > maxDiffFileBytes:
		return nil, TooLarge, nil
	}
	data, err := repo.ReadBlob(d.store, e)
	switch {
	case err != nil:
		return nil, "", err
	case bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0: // git's own test
		return nil, Binary, nil
	case bytes.Count(data, []byte("\n")) > maxDiffFileLines:
		return data, TooLarge, nil // still to be searched
	}
	return data, "", nil
}

// add appends one file to the patch, or says why not.
func (d *differ) add(c Change, old, new []byte, lines *lineDiff) Omission {
	var out bytes.Buffer
	if c.Kind() == TypeChanged { // git writes a deletion and an addition
		gone, _ := diffLines(old, nil, &d.steps)
		come, _ := diffLines(nil, new, &d.steps)
		writeFile(&out, Change{c.Path, c.Old, nil}, gone)
		writeFile(&out, Change{c.Path, nil, c.New}, come)
	} else {
		writeFile(&out, c, lines)
	}
	switch {
	case d.secrets.quotedIn(out.Bytes()):
		return Hidden
	case d.patch.Len()+out.Len() > d.room:
		return TooLarge
	}
	d.patch.Write(out.Bytes())
	return ""
}

// writeFile writes one file in the format that "git apply" reads.
func writeFile(out *bytes.Buffer, c Change, lines *lineDiff) {
	from, to := quotePath("a/"+c.Path), quotePath("b/"+c.Path)
	fmt.Fprintf(out, "diff --git %s %s\n", from, to)
	switch {
	case c.Old == nil:
		from = "/dev/null"
		fmt.Fprintf(out, "new file mode %o\n", c.New.Mode)
	case c.New == nil:
		to = "/dev/null"
		fmt.Fprintf(out, "deleted file mode %o\n", c.Old.Mode)
	case c.Old.Mode != c.New.Mode:
		fmt.Fprintf(out, "old mode %o\nnew mode %o\n", c.Old.Mode, c.New.Mode)
	case c.New.Mode == repo.ModeSymlink || c.New.Mode == repo.ModeSubmodule: // else it would pass for a file
		fmt.Fprintf(out, "index %s..%s %o\n", c.Old.ID.Short(), c.New.ID.Short(), c.New.Mode)
	}
	if len(lines.a)+len(lines.b) > 0 {
		fmt.Fprintf(out, "--- %s\n+++ %s\n", from, to)
		lines.hunks(out)
	}
}

// quotePath writes a path as git reads it, in printable ASCII.
func quotePath(p string) string {
	var b strings.Builder
	for _, c := range []byte(p) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	if b.Len() == len(p) && !strings.Contains(p, " ") {
		return p
	}
	return `"` + b.String() + `"`
}

var bom = []byte("\ufeff")

// oddLines counts the lines that hold a character which a reader cannot see, or
// takes for a space. A byte order mark, CRLF on every line and the selector that
// colours an emoji are ordinary.
func oddLines(text []byte) (odd map[string]int) {
	text = bytes.TrimPrefix(text, bom)
	crlf := bytes.IndexByte(text, '\r') >= 0 && bytes.Count(text, []byte("\r\n")) == bytes.Count(text, []byte("\n"))
	for i := 0; i < len(text); i++ {
		if c := text[i]; c >= ' ' && c <= '~' || c == '\n' || c == '\t' || c == '\f' {
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		emoji := r == '\ufe0f' && i > 0 && text[i-1] >= utf8.RuneSelf
		blank := unicode.Is(unicode.Zs, r) || r == '\u2800'
		if !plain.Invisible(r) && !unicode.IsControl(r) && !blank || emoji || crlf && bytes.HasPrefix(text[i:], []byte("\r\n")) {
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
