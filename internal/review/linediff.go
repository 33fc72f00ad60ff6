package review

import (
	"bytes"
	"fmt"
	"slices"
)

// maxEdits bounds the time and memory of one diff. Lines that only one side
// has do not count, so it takes a file that was shuffled to reach it.
const maxEdits = 1500

// lineDiff is a shortest edit from a to b. The lines keep their newlines.
type lineDiff struct {
	a, b           [][]byte
	removed, added []bool
}

// diffLines takes its work out of steps, and fails when they or maxEdits run
// out. Counting steps, not seconds, gives the same question on every host.
func diffLines(old, new []byte, steps *int) (*lineDiff, bool) {
	d := &lineDiff{a: splitLines(old), b: splitLines(new)}
	d.removed, d.added = slices.Repeat([]bool{true}, len(d.a)), slices.Repeat([]bool{true}, len(d.b))
	keep := func(x, y int) { d.removed[x], d.added[y] = false, false }

	// Most edits leave the start and the end of a file alone.
	from, aEnd, bEnd := 0, len(d.a), len(d.b)
	for ; from < min(aEnd, bEnd) && bytes.Equal(d.a[from], d.b[from]); from++ {
		keep(from, from)
	}
	for ; from < min(aEnd, bEnd) && bytes.Equal(d.a[aEnd-1], d.b[bEnd-1]); aEnd, bEnd = aEnd-1, bEnd-1 {
		keep(aEnd-1, bEnd-1)
	}
	if from == min(aEnd, bEnd) {
		return d, true
	}

	ids := make(map[string]int, aEnd-from)
	for i := from; i < aEnd; i++ {
		ids[string(d.a[i])] = i
	}
	var a, b, aAt, bAt []int
	shared := make([]bool, aEnd)
	for i := from; i < bEnd; i++ {
		if id, ok := ids[string(d.b[i])]; ok {
			b, bAt, shared[id] = append(b, id), append(bAt, i), true
		}
	}
	for i := from; i < aEnd; i++ {
		if id := ids[string(d.a[i])]; shared[id] {
			a, aAt = append(a, id), append(aAt, i)
		}
	}
	return d, commonLines(a, b, steps, func(x, y int) { keep(aAt[x], bAt[y]) })
}

func splitLines(text []byte) [][]byte {
	return slices.AppendSeq(make([][]byte, 0, bytes.Count(text, []byte("\n"))+1), bytes.Lines(text))
}

// commonLines calls keep for each pair of a longest common subsequence, by
// Myers' greedy algorithm. rounds[d][i] is the farthest x that d edits reach on
// diagonal k = 2i - d.
func commonLines(a, b []int, steps *int, keep func(x, y int)) bool {
	var rounds [][]int32
	// start is where round d enters diagonal i, and from which one before it.
	start := func(d, i int) (x, from int) {
		switch {
		case d == 0:
			return 0, 0
		case i == 0 || i < d && rounds[d-1][i-1] < rounds[d-1][i]:
			return int(rounds[d-1][i]), i
		}
		return int(rounds[d-1][i-1]) + 1, i - 1
	}
	for d := 0; d <= maxEdits && *steps > 0; d++ {
		rounds = append(rounds, make([]int32, d+1))
		for i := range d + 1 {
			x, _ := start(d, i)
			y := x - (2*i - d)
			for *steps--; x < len(a) && y < len(b) && a[x] == b[y]; *steps-- {
				x, y = x+1, y+1
			}
			rounds[d][i] = int32(x)
			if x < len(a) || y < len(b) {
				continue
			}
			for ; d >= 0; d-- {
				x, from := start(d, i)
				for ; x < int(rounds[d][i]); x++ {
					keep(x, x-(2*i-d))
				}
				i = from
			}
			return true
		}
	}
	return false
}

func count(flags []bool) (n int) {
	for _, set := range flags {
		if set {
			n++
		}
	}
	return n
}

const contextLines = 3

// hunks writes the diff in the unified format.
func (d *lineDiff) hunks(out *bytes.Buffer) {
	type row struct {
		sign byte
		x, y int // lines of a and of b before this row
	}
	rows := make([]row, 0, len(d.a)+count(d.added)+1)
	x, y := 0, 0
	for x < len(d.a) || y < len(d.b) {
		switch {
		case x < len(d.a) && d.removed[x]:
			rows, x = append(rows, row{'-', x, y}), x+1
		case y < len(d.b) && d.added[y]:
			rows, y = append(rows, row{'+', x, y}), y+1
		default:
			rows, x, y = append(rows, row{' ', x, y}), x+1, y+1
		}
	}
	n := len(rows)
	rows = append(rows, row{' ', x, y})
	span := func(from, to int) string { return fmt.Sprintf("%d,%d", from+min(to-from, 1), to-from) }

	for i := 0; i < n; i++ {
		if rows[i].sign == ' ' {
			continue
		}
		from, last := max(i-contextLines, 0), i
		for ; i < n && i-last <= 2*contextLines+1; i++ {
			if rows[i].sign != ' ' {
				last = i
			}
		}
		to := min(last+contextLines+1, n)
		fmt.Fprintf(out, "@@ -%s +%s @@\n", span(rows[from].x, rows[to].x), span(rows[from].y, rows[to].y))
		for _, r := range rows[from:to] {
			out.WriteByte(r.sign)
			if r.sign == '+' {
				out.Write(d.b[r.y])
			} else {
				out.Write(d.a[r.x])
			}
			if !bytes.HasSuffix(out.Bytes(), []byte("\n")) {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
		i = last
	}
}
