package review

import (
	"slices"
	"strings"
	"unicode"

	"pullgate/internal/repo"
)

// BringsBack lists the paths at which the changes would repeat a part of an
// undone change. It goes by content, so a copy under another SHA counts, and a
// commit that reverts or replaces the change does not.
func BringsBack(store repo.Reader, changes, undone []Change) (paths []string, err error) {
	added := map[repo.SHA]bool{} // whole files, which may come back under any name
	for _, u := range undone {
		if u.Old == nil && u.New.Size > 0 {
			added[u.New.ID] = true
		}
	}
	for _, c := range changes {
		again := c.Old == nil && c.New != nil && added[c.New.ID]
		if i, found := slices.BinarySearchFunc(undone, c.Path, Change.compare); found && !again {
			again, err = repeats(store, c, undone[i])
			if err != nil {
				return nil, err
			}
		}
		if again {
			paths = append(paths, c.Path)
		}
	}
	return paths, nil
}

// repeats compares two changes of one path. A fix takes out the same lines as
// the mistake did, so a missing line counts only where the file had shrunk.
func repeats(store repo.Reader, c, undone Change) (bool, error) {
	switch {
	case sameEntry(c.Old, c.New):
		return false, nil
	case sameEntry(c.New, undone.New):
		return true, nil
	case c.New == nil || undone.New == nil:
		return false, nil
	case c.Old != nil && undone.Old != nil && c.New.Mode != c.Old.Mode && c.New.Mode == undone.New.Mode && undone.Old.Mode != undone.New.Mode:
		return true, nil
	}
	then, growth, err := gained(store, undone)
	if err != nil {
		return false, err
	}
	now, _, err := gained(store, c)
	for line, n := range then {
		if n > 0 && now[line] > 0 || growth < 0 && n < 0 && now[line] < 0 {
			return true, err
		}
	}
	return false, err
}

// gained counts how much more often each line stands in the new file than in
// the old. Lines without a letter or digit say nothing. Nor does a binary file.
func gained(store repo.Reader, c Change) (lines map[string]int, growth int, err error) {
	lines = map[string]int{}
	for sign, e := range map[int]*repo.Entry{-1: c.Old, +1: c.New} {
		text, _, err := readText(store, e)
		if err != nil {
			return nil, 0, err
		}
		for line := range strings.Lines(string(text)) {
			if strings.ContainsFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
				lines[strings.TrimSpace(line)] += sign
				growth += sign
			}
		}
	}
	return lines, growth, nil
}
