package review

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"pullgate/internal/diff"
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
	steps   diff.Budget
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
			s.Omitted = d.add(c, diff.Edit{})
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
	edit, ok := diff.Lines(string(old), string(new), &d.steps)
	if !ok {
		s.Omitted = TooLarge
		return s, nil
	}
	s.Counted, s.Added, s.Removed = true, diff.Count(edit.New), diff.Count(edit.Old)
	for _, line := range edit.New { // a line that only moved is an added one too
		s.invisible = s.invisible || line.Changed && odd[strings.TrimSuffix(line.Text, "\n")] > 0
	}
	if shown {
		s.Omitted = d.add(c, edit)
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
func (d *differ) add(c Change, edit diff.Edit) Omission {
	patch, fits := diff.Patch(c.Old, c.New, edit, d.room-d.patch.Len())
	switch {
	case !fits:
		return TooLarge
	case d.secrets.quotedIn(patch):
		return Hidden
	}
	d.patch.Write(patch)
	return ""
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
