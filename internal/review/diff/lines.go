package diff

import (
	"slices"
	"strings"

	godiff "github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// Edit is a shortest way from one text to another.
type Edit struct{ Old, New []Line }

// Line keeps its newline. Changed means removed in Old, and added in New.
type Line struct {
	Text    string
	Changed bool
}

// Lines compares two texts. It reports false if they are too large for what is
// left of the budget.
func Lines(old, new string, budget *Budget) (Edit, bool) {
	e := Edit{split(old), split(new)}
	a, b := keepEnds(e.Old, e.New)
	x, y := alsoIn(a, b), alsoIn(b, a)
	if !budget.affords(x, y) {
		return Edit{}, false
	}
	// No timeout: with one, go-git takes shortcuts that overcount.
	for _, chunk := range godiff.DoWithTimeout(join(x), join(y), 0) {
		for range strings.Lines(chunk.Text) {
			switch chunk.Type {
			case diffmatchpatch.DiffDelete:
				x = x[1:]
			case diffmatchpatch.DiffInsert:
				y = y[1:]
			default:
				x[0].Changed, y[0].Changed = false, false
				x, y = x[1:], y[1:]
			}
		}
	}
	return e, true
}

// Count is how many of the lines changed.
func Count(lines []Line) (n int) {
	for _, line := range lines {
		if line.Changed {
			n++
		}
	}
	return n
}

func split(text string) []Line {
	lines := make([]Line, 0, strings.Count(text, "\n")+1)
	for line := range strings.Lines(text) {
		lines = append(lines, Line{Text: line, Changed: true})
	}
	return lines
}

func join(lines []*Line) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.Text)
	}
	return text.String()
}

// keepEnds returns what lies between the start and the end that a and b share.
func keepEnds(a, b []Line) (_, _ []Line) {
	for len(a) > 0 && len(b) > 0 && a[0].Text == b[0].Text {
		a[0].Changed, b[0].Changed = false, false
		a, b = a[1:], b[1:]
	}
	for i, j := len(a)-1, len(b)-1; min(i, j) >= 0 && a[i].Text == b[j].Text; i, j = i-1, j-1 {
		a[i].Changed, b[j].Changed = false, false
		a, b = a[:i], b[:j]
	}
	return a, b
}

// alsoIn picks the lines that the other side has too. The rest have changed
// for certain, so a file that was written anew costs nothing to compare.
func alsoIn(lines, other []Line) (shared []*Line) {
	if len(lines) == 0 {
		return nil
	}
	has := make(map[string]bool, len(other))
	for _, line := range other {
		has[line.Text] = true
	}
	for i := range lines {
		if has[lines[i].Text] {
			shared = append(shared, &lines[i])
		}
	}
	return shared
}

// Budget is how many comparisons of two lines are left, for any number of files.
type Budget int

// maxEdits bounds one file. Only lines that both sides have count, so it takes
// a file that was shuffled to reach it.
const maxEdits = 1500

// affords measures how many edits apart a and b are, and pays for that. The
// work of go-git grows with the same number, and only a clock could stop it.
func (left *Budget) affords(a, b []*Line) bool {
	most := min(len(a)+len(b), maxEdits)
	// By diagonal, the farthest line of a that the edits so far reach.
	reach, middle := slices.Repeat([]int{-1}, 2*most+3), most+1
	for edits := 0; edits <= most; edits++ {
		for k := -edits; k <= edits; k += 2 {
			x := max(reach[middle+k-1]+1, reach[middle+k+1])
			for x < len(a) && x-k < len(b) && a[x].Text == b[x-k].Text {
				x++
				*left--
			}
			if x >= len(a) && x-k >= len(b) {
				return true
			}
			reach[middle+k] = x
			*left--
		}
		if *left <= 0 {
			break
		}
	}
	return false
}
