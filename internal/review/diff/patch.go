package diff

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	format "github.com/go-git/go-git/v5/plumbing/format/diff"

	"pullgate/internal/repo"
)

const contextLines = 3

// Patch writes one file's change as "git apply" reads it; old or new may be nil.
// It reports false if that takes more than room bytes.
func Patch(old, new *repo.Entry, e Edit, room int) ([]byte, bool) {
	if old != nil && new != nil && old.Mode != new.Mode && (!old.Regular() || !new.Regular()) {
		// git writes a change of type as a deletion and an addition.
		gone, ok := Patch(old, nil, Edit{Old: allChanged(e.Old)}, room)
		come, fits := Patch(nil, new, Edit{New: allChanged(e.New)}, room-len(gone))
		return append(gone, come...), ok && fits
	}
	var out bytes.Buffer
	writeHeader(&out, old, new, e)
	if out.Len()+changedBytes(e.Old)+changedBytes(e.New) > room {
		return nil, false // before the encoder, which is slow
	}
	_ = format.NewUnifiedEncoder(&out, contextLines).Encode(hunks(e)) // a buffer takes every write
	return out.Bytes(), out.Len() <= room
}

func allChanged(lines []Line) []Line {
	lines = slices.Clone(lines)
	for i := range lines {
		lines[i].Changed = true
	}
	return lines
}

func changedBytes(lines []Line) (n int) {
	for _, line := range lines {
		if line.Changed {
			n += 1 + len(line.Text)
		}
	}
	return n
}

// writeHeader stands in for go-git's, which quotes no name.
func writeHeader(out *bytes.Buffer, old, new *repo.Entry, e Edit) {
	from, to := quote("a/"+cmp.Or(old, new).Path), quote("b/"+cmp.Or(new, old).Path)
	fmt.Fprintf(out, "diff --git %s %s\n", from, to)
	switch {
	case old == nil:
		from = "/dev/null"
		fmt.Fprintf(out, "new file mode %o\n", new.Mode)
	case new == nil:
		to = "/dev/null"
		fmt.Fprintf(out, "deleted file mode %o\n", old.Mode)
	case old.Mode != new.Mode:
		fmt.Fprintf(out, "old mode %o\nnew mode %o\n", old.Mode, new.Mode)
	case !new.Regular(): // else it would pass for a file
		fmt.Fprintf(out, "index %s..%s %o\n", old.ID.Short(), new.ID.Short(), new.Mode)
	}
	if old != nil && new != nil && old.Path != new.Path {
		fmt.Fprintf(out, "rename from %s\nrename to %s\n", quote(old.Path), quote(new.Path))
	}
	if len(e.Old)+len(e.New) > 0 {
		fmt.Fprintf(out, "--- %s\n+++ %s\n", from, to)
	}
}

// quote writes a path as git reads it, in printable ASCII.
func quote(path string) string {
	var b strings.Builder
	for _, c := range []byte(path) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	if b.Len() == len(path) && !strings.Contains(path, " ") {
		return path
	}
	return `"` + b.String() + `"`
}

// hunks is an edit as go-git's encoder takes it: a patch of one nameless file.
type hunks Edit

func (h hunks) Message() string                 { return "" }
func (h hunks) FilePatches() []format.FilePatch { return []format.FilePatch{h} }
func (h hunks) IsBinary() bool                  { return false }
func (h hunks) Files() (from, to format.File)   { return nil, nil }

func (h hunks) Chunks() (chunks []format.Chunk) {
	add := func(op format.Operation, lines []Line) {
		if len(lines) > 0 {
			chunks = append(chunks, chunk{op, lines, len(chunks) > 0})
		}
	}
	changed := func(lines []Line) (n int) {
		for n < len(lines) && lines[n].Changed {
			n++
		}
		return n
	}
	for a, b := h.Old, h.New; len(a)+len(b) > 0; {
		removed, added, same := changed(a), changed(b), 0
		add(format.Delete, a[:removed])
		add(format.Add, b[:added])
		a, b = a[removed:], b[added:]
		for same < min(len(a), len(b)) && !a[same].Changed && !b[same].Changed {
			same++
		}
		add(format.Equal, a[:same])
		a, b = a[same:], b[same:]
	}
	return chunks
}

type chunk struct {
	op    format.Operation
	lines []Line
	later bool // a change comes before it
}

func (c chunk) Type() format.Operation { return c.op }

// Content blanks the lines beyond the context, one of which go-git would show
// as the title of a hunk.
func (c chunk) Content() string {
	var text strings.Builder
	for i, line := range c.lines {
		near := c.later && i < contextLines || i >= len(c.lines)-contextLines
		if c.op == format.Equal && !near {
			line.Text = "\n"
		}
		text.WriteString(line.Text)
	}
	return text.String()
}
