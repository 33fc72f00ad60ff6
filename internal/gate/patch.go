package gate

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
	maxPatchBytes    = 1 << 20     // in the chat
	maxPlanBytes     = 16 << 20    // at the terminal
)

// omission is why the lines of a file are not shown.
type omission string

const (
	omitBinary   omission = "binary"
	omitHidden   omission = "hidden"
	omitTooLarge omission = "too large"
)

// fileStat is what a look into one changed file found.
type fileStat struct {
	omitted        omission
	counted        bool
	added, removed int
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
func (d *differ) look(c change, counted bool) (s fileStat, err error) {
	if sameEntry(c.old, c.new) {
		return s, nil
	}
	shown := d.room > 0
	if c.old != nil && c.new != nil && c.old.ID == c.new.ID && c.kind() == "mode" {
		if shown {
			s.omitted = d.add(c, nil, nil, &lineDiff{})
		}
		return s, nil
	}
	var old, new []byte
	if new, s.omitted, err = d.text(c.new); err != nil {
		return s, err
	}
	odd := oddLines(new)
	if s.omitted == "" && (counted || shown || len(odd) > 0) {
		if old, s.omitted, err = d.text(c.old); err != nil {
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
		s.omitted = omitHidden
	}
	if s.omitted != "" || !counted && !shown {
		return s, nil
	}
	lines, ok := diffLines(old, new, &d.steps)
	if !ok {
		s.omitted = omitTooLarge
		return s, nil
	}
	s.counted, s.added, s.removed = true, count(lines.added), count(lines.removed)
	for i, line := range lines.b { // a line that only moved is an added one too
		s.invisible = s.invisible || lines.added[i] && odd[string(bytes.TrimSuffix(line, []byte("\n")))] > 0
	}
	if shown {
		s.omitted = d.add(c, old, new, lines)
	}
	return s, nil
}

// text returns an entry's content as a diff sees it.
func (d *differ) text(e *repo.Entry) ([]byte, omission, error) {
	switch {
	case e == nil:
		return nil, "", nil
	case e.Mode == repo.ModeSubmodule:
		return []byte("Subproject commit " + e.ID.String() + "\n"), "", nil
	case e.Size > maxDiffFileBytes:
		return nil, omitTooLarge, nil
	}
	data, err := repo.ReadBlob(d.store, e)
	switch {
	case err != nil:
		return nil, "", err
	case bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0: // git's own test
		return nil, omitBinary, nil
	case bytes.Count(data, []byte("\n")) > maxDiffFileLines:
		return data, omitTooLarge, nil // still to be searched
	}
	return data, "", nil
}

// add appends one file to the patch, or says why not.
func (d *differ) add(c change, old, new []byte, lines *lineDiff) omission {
	var out bytes.Buffer
	if c.kind() == "type" { // git writes a deletion and an addition
		gone, _ := diffLines(old, nil, &d.steps)
		come, _ := diffLines(nil, new, &d.steps)
		writeFile(&out, change{c.path, c.old, nil}, gone)
		writeFile(&out, change{c.path, nil, c.new}, come)
	} else {
		writeFile(&out, c, lines)
	}
	switch {
	case d.secrets.quotedIn(out.Bytes()):
		return omitHidden
	case d.patch.Len()+out.Len() > d.room:
		return omitTooLarge
	}
	d.patch.Write(out.Bytes())
	return ""
}

// writeFile writes one file in the format that "git apply" reads.
func writeFile(out *bytes.Buffer, c change, lines *lineDiff) {
	from, to := quotePath("a/"+c.path), quotePath("b/"+c.path)
	fmt.Fprintf(out, "diff --git %s %s\n", from, to)
	switch {
	case c.old == nil:
		from = "/dev/null"
		fmt.Fprintf(out, "new file mode %o\n", c.new.Mode)
	case c.new == nil:
		to = "/dev/null"
		fmt.Fprintf(out, "deleted file mode %o\n", c.old.Mode)
	case c.old.Mode != c.new.Mode:
		fmt.Fprintf(out, "old mode %o\nnew mode %o\n", c.old.Mode, c.new.Mode)
	case c.new.Mode == repo.ModeSymlink || c.new.Mode == repo.ModeSubmodule: // else it would pass for a file
		fmt.Fprintf(out, "index %s..%s %o\n", c.old.ID.Short(), c.new.ID.Short(), c.new.Mode)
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
