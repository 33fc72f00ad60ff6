package review

import (
	"bytes"
	"strings"

	"pullgate/internal/repo"
	"pullgate/internal/review/diff"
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
	// Withheld is an added file that may hold what a hidden one did.
	Withheld Omission = "withheld"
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
	store    repo.Reader
	secrets  *secrets
	steps    diff.Budget
	room     int  // for the patch; 0 if none is wanted
	counting bool // lines, even with no patch
	patch    bytes.Buffer
}

// look reads a change. Unless its lines are to be counted or shown, it reads
// no more than the search for invisible characters needs.
func (d *differ) look(c Change) (s FileStat, err error) {
	shown := d.room > 0
	switch kind := c.Kind(); {
	case kind == Restored:
		return s, nil
	case kind != TypeChanged && c.Old != nil && c.New != nil && c.Old.ID == c.New.ID:
		if c.Moved() && d.secrets.names(c) {
			s.Omitted = Hidden
		} else if shown {
			s.Omitted = d.add(c, diff.Edit{})
		}
		return s, nil
	case !d.counting && !shown && !d.secrets.names(c) && d.isPlain(c.New):
		return s, nil
	}
	var old, new []byte
	new, s.Omitted, err = readText(d.store, c.New)
	if err != nil {
		return s, err
	}
	odd := oddLines(new)
	if s.Omitted == "" && (d.counting || shown || len(odd) > 0) {
		old, s.Omitted, err = readText(d.store, c.Old)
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
	if d.secrets.names(c) {
		s.Omitted = Hidden
	}
	if s.Omitted != "" || !d.counting && !shown {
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
	switch {
	case !shown:
	case d.secrets.copies(c, old, new, edit):
		s.Omitted = Hidden
	case d.secrets.blind && c.Old == nil:
		s.Omitted = Withheld
	default:
		s.Omitted = d.add(c, edit)
	}
	return s, nil
}

// isPlain reports a file in which a look is known to find nothing.
func (d *differ) isPlain(e *repo.Entry) bool {
	memory, ok := d.store.(repo.Memory)
	return ok && e != nil && e.Regular() && e.Size <= maxDiffFileLines && memory.Plain(e.ID)
}

// add appends one file to the patch, or says why not.
func (d *differ) add(c Change, edit diff.Edit) Omission {
	patch, fits := diff.Patch(c.Old, c.New, edit, d.room-d.patch.Len())
	if !fits {
		return TooLarge
	}
	d.patch.Write(patch)
	return ""
}

// readText returns an entry's content as a diff sees it.
func readText(store repo.Reader, e *repo.Entry) ([]byte, Omission, error) {
	switch {
	case e == nil:
		return nil, "", nil
	case e.Mode == repo.ModeSubmodule:
		return []byte("Subproject commit " + e.ID.String() + "\n"), "", nil
	case e.Size > maxDiffFileBytes:
		return nil, TooLarge, nil
	}
	data, err := repo.ReadBlob(store, e)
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
