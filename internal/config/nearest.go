package config

import (
	"slices"
	"strings"
)

// nearest is the known name that was probably meant, if there is one: the same
// but for case and a slip or two, or the same key in another section.
func nearest(name string, known []string) string {
	name = strings.ToLower(strings.ReplaceAll(name, `"`, ""))
	best, least := "", min(3, len(name)/3+1)
	for _, k := range known {
		if len(name) > len(k)+2 {
			continue
		}
		if d := distance(name, k); d < least {
			best, least = k, d
		}
	}
	_, leaf := SplitKey(name)
	if i := slices.IndexFunc(known, func(k string) bool { _, l := SplitKey(k); return l == leaf }); best == "" && i >= 0 {
		return known[i]
	}
	return best
}

// distance counts the edits from a to b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
