// Package pattern matches the paths of a repo. A List is a scope, anchored at
// the top; Globs read as the lines of a .gitignore do.
package pattern

import (
	"errors"
	"slices"
	"strings"
)

// Pattern matches whole paths, from the top of a repo. "*" matches within one
// part of a path and "**" any number of parts, none included. Every other
// character stands for itself.
//
// The state stores each release's scope in this form, so its meaning must never
// change: a rollback or an open question would get files that nobody was shown.
type Pattern string

// List is a scope: the paths that any of its patterns matches. Empty, it is the
// whole repo.
type List []Pattern

// CheckEntry refuses an entry of repo.paths that could match no path.
func CheckEntry(entry string) error {
	if err := Glob(entry).Check(); err != nil {
		return err
	}
	for part := range strings.SplitSeq(entry, "/") {
		if part != "**" && strings.Contains(part, "**") {
			return errors.New("** must be a whole part, as in a/**/*.conf")
		}
	}
	return nil
}

// Scope reads the entries of repo.paths. One that names a directory takes in
// all below it; one with a wildcard in its last part stands as it is.
func Scope[S ~string](entries ...S) (scope List) {
	for _, entry := range entries {
		text, _, dir := trim(string(entry))
		wild := strings.Contains(text[strings.LastIndex(text, "/")+1:], "*")
		if !wild {
			text += "/**"
		} else if dir {
			text += "/*/**"
		}
		scope = append(scope, Pattern(text))
	}
	return scope
}

// Equal reports the same patterns, in any order.
func (l List) Equal(other List) bool {
	set := func(l List) List { return slices.Compact(slices.Sorted(slices.Values(l))) }
	return slices.Equal(set(l), set(other))
}

// Within reports whether bound matches all that p does. It goes by the text, and
// so may say no where the answer is yes, but never the reverse.
func (p Pattern) Within(bound List) bool {
	return slices.ContainsFunc(bound, func(b Pattern) bool {
		dir, deep := strings.CutSuffix(string(b), "**")
		return b == p || deep && strings.HasPrefix(string(p), dir)
	})
}

// Matcher compiles the scope.
func (l List) Matcher() *Matcher {
	if len(l) == 0 {
		l = List{"**"}
	}
	m := new(Matcher)
	for i, p := range l {
		m.top.add(strings.Split(string(p), "/"), starsOnly, i)
	}
	return m
}
