package pattern

import (
	"regexp"
	"strings"
)

// syntax is the characters that do not stand for themselves.
type syntax string

const (
	starsOnly syntax = "*"
	gitignore syntax = `*?[\`
)

// wildcard matches one name, with a test for each byte and nil for a star.
type wildcard []func(byte) bool

// parse also returns the longest text that every matching name must contain.
func (s syntax) parse(part string) (w wildcard, longest string) {
	for run := ""; part != ""; {
		c, rest := part[0], part[1:]
		special := strings.IndexByte(string(s), c) >= 0
		if special && c == '\\' && rest != "" {
			c, rest, special = rest[0], rest[1:], false
		}
		var test func(byte) bool
		switch {
		case !special:
			test = func(b byte) bool { return b == c }
		case c == '?':
			test = func(byte) bool { return true }
		case c != '*':
			test, rest = bracket(part)
		}
		w, part, run = append(w, test), rest, run+string([]byte{c})
		if special {
			run = ""
		} else if len(run) > len(longest) {
			longest = run
		}
	}
	return w, longest
}

const bracketText = `\[([!^]?)(\]?(?:\[:\w*:\]|\\.|[^\]\\])*)\]`

var (
	globPart    = regexp.MustCompile(`(?:` + bracketText + `|\\[^/]|[^/])+`) // a / in brackets ends no part
	bracketForm = regexp.MustCompile(`^` + bracketText)
	bracketItem = regexp.MustCompile(`(\[:\w*:\])|\\?(.)(?:-\\?(.))?`)
)

// bracket reads a set such as [a-z], [!0-9] or [[:digit:]_] from the start of s.
// As in git, one that is malformed matches nothing.
func bracket(s string) (test func(byte) bool, rest string) {
	nothing := func(byte) bool { return false }
	form := bracketForm.FindStringSubmatch(s)
	if form == nil || form[2] == "" {
		return nothing, ""
	}
	var set [256]bool
	for _, item := range bracketItem.FindAllStringSubmatch(form[2], -1) {
		class, from, to := item[1], item[2], item[3]
		in := func(b byte) bool { // git goes by bytes, also within a wider character
			return strings.IndexByte(from, b) >= 0 || to != "" && b >= from[len(from)-1] && b <= to[0]
		}
		if class != "" {
			named, err := regexp.Compile("[" + class + "]")
			if err != nil {
				return nothing, ""
			}
			in = func(b byte) bool { return named.Match([]byte{b}) }
		}
		for b := range set {
			set[b] = set[b] || in(byte(b))
		}
	}
	negated := form[1] != ""
	return func(b byte) bool { return set[b] != negated }, s[len(form[0]):]
}

// match goes back only to the last star, so its time is at most the product of
// the two lengths.
func (w wildcard) match(name string) bool {
	star, retry := -1, 0
	for i, at := 0, 0; i < len(w) || at < len(name); {
		switch {
		case i < len(w) && w[i] == nil:
			star, retry, i = i, at+1, i+1
		case i < len(w) && at < len(name) && w[i](name[at]):
			i, at = i+1, at+1
		case star >= 0 && retry <= len(name):
			i, at, retry = star+1, retry, retry+1
		default:
			return false
		}
	}
	return true
}
