// Package pattern matches the paths of a repo.
package pattern

import (
	"errors"
	"slices"
	"strings"
)

// Pattern matches paths of a repo, from its top. "*" matches within one part
// of a path and "**" any number of parts, none included. Every other character
// stands for itself.
type Pattern string

// Parse refuses the forms that could match no path.
func Parse(s string) (Pattern, error) {
	switch {
	case s == "":
		return "", errors.New("it is empty")
	case len(s) > maxPath:
		return "", errors.New("it is longer than any path")
	case s != strings.TrimSpace(s):
		return "", errors.New("it starts or ends with a space")
	case strings.HasPrefix(s, "/"), strings.HasPrefix(s, "./"):
		return "", errors.New("patterns start at the top of the repo, with no / or ./ in front")
	case strings.HasSuffix(s, "/"):
		return "", errors.New("it ends with /; a directory and all in it is DIR/**")
	case strings.HasPrefix(s, "!"):
		return "", errors.New("it starts with !, but patterns cannot exclude")
	}
	for part := range strings.SplitSeq(s, "/") {
		if part == "" || part == "." || part == ".." {
			return "", errors.New(`it has a part that is empty, "." or ".."`)
		}
		if part != "**" && strings.Contains(part, "**") {
			return "", errors.New("** must be a whole part, as in a/**/*.conf")
		}
	}
	return Pattern(s), nil
}

// Match reports whether p matches the whole path.
func (p Pattern) Match(path string) bool {
	whole, _ := p.follow(path)
	return whole
}

// follow runs the pattern over path, and reports whether it matches the path
// itself and whether it could match something below it. Tracking every
// position at once keeps the time linear in the path, whatever the pattern.
func (p Pattern) follow(path string) (whole, below bool) {
	parts := strings.Split(string(p), "/")
	at := make([]bool, len(parts)+1)
	at[0] = true
	skipStars := func() {
		for i, part := range parts {
			at[i+1] = at[i+1] || at[i] && part == "**"
		}
	}
	skipStars()
	for name := range strings.SplitSeq(path, "/") {
		at[len(parts)] = false
		for i, part := range slices.Backward(parts) {
			if at[i] && part != "**" {
				at[i], at[i+1] = false, at[i+1] || matchPart(part, name)
			}
		}
		skipStars()
	}
	return at[len(parts)], slices.Contains(at[:len(parts)], true)
}

func matchPart(part, name string) bool {
	first, rest, starred := strings.Cut(part, "*")
	if !starred {
		return part == name
	}
	name, ok := strings.CutPrefix(name, first)
	for ok {
		var piece string
		if piece, rest, starred = strings.Cut(rest, "*"); !starred {
			return strings.HasSuffix(name, piece)
		}
		_, name, ok = strings.Cut(name, piece)
	}
	return false
}

// List is patterns of which any one may match.
type List []Pattern

// Match reports whether a pattern matches path.
func (ps List) Match(path string) bool {
	return slices.ContainsFunc(ps, func(p Pattern) bool { return p.Match(path) })
}

// Below reports whether a pattern could match a path below dir.
func (ps List) Below(dir string) bool {
	return slices.ContainsFunc(ps, func(p Pattern) bool {
		_, below := p.follow(dir)
		return below
	})
}

// maxPath is the longest path of a tree.
const maxPath = 4095
