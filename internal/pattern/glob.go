package pattern

import (
	"errors"
	"strings"
)

// Glob matches what it would in a .gitignore at the top of the repo, and also
// what it would as a Pattern, which is all that it once did.
type Glob string

// Globs match what any one of them does.
type Globs []Glob

// maxPath is the longest path of a tree.
const maxPath = 4095

// Check refuses the forms that could match no path, and "!", with which a host
// could cancel an entry of its policy.
func (g Glob) Check() error {
	s := string(g)
	switch {
	case s == "":
		return errors.New("it is empty")
	case len(s) > maxPath:
		return errors.New("it is longer than any path")
	case s != strings.TrimSpace(s):
		return errors.New("it starts or ends with a space")
	case strings.HasPrefix(s, "!"):
		return errors.New("it starts with !, but patterns cannot exclude")
	}
	text, _, _ := trim(s)
	for part := range strings.SplitSeq(text, "/") {
		if part == "" || part == "." || part == ".." {
			return errors.New(`it has a part that is empty, "." or ".."`)
		}
	}
	return nil
}

// trim takes off a "/" or "./" in front, and a "/" at the end.
func trim(s string) (text string, top, dir bool) {
	text, top = strings.CutPrefix(s, "./")
	if !top {
		text, top = strings.CutPrefix(s, "/")
	}
	text, dir = strings.CutSuffix(text, "/")
	return text, top, dir
}

// Matcher compiles the globs.
func (gs Globs) Matcher() *Matcher {
	m := new(Matcher)
	for i, g := range gs {
		m.top.add(strings.Split(string(g), "/"), starsOnly, i)

		text, top, dir := trim(string(g))
		parts, from := globPart.FindAllString(text, -1), &m.top
		if !top && !strings.Contains(text, "/") {
			from = &m.anywhere
		}
		for j, part := range parts {
			if len(part) > 1 && strings.Trim(part, "*") == "" {
				parts[j] = "**"
			}
		}
		if last := len(parts) - 1; parts[last] == "**" { // what is inside, and not the directory itself
			parts[last] = "*"
		}
		if dir {
			parts = append(parts, "*")
		}
		from.add(append(parts, "**"), gitignore, i)
	}
	return m
}
