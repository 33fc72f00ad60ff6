// Package tags says which of a repo's tags are releases, and in what order. It
// is pure. The order is that of semantic versions, and owes nothing to dates or
// to ancestry.
package tags

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"pullgate/internal/problem"
	"pullgate/internal/repo"
)

// MaxListed bounds the releases of one repo, which are all held in memory.
const MaxListed = 100_000

// Tag is a release's ref. The zero value means none.
type Tag struct {
	Name string `json:"name"` // without refs/tags/
	// ID is what the ref points to: a tag object, or for a lightweight tag the commit.
	ID repo.SHA `json:"id"`
}

// Annotation is what an annotated tag says. Its texts are raw.
type Annotation struct {
	Tagger, Message string
}

// Rule is which tags count. The zero value follows none.
type Rule struct {
	Pattern     string // a name, in which * stands for anything but a slash
	Prereleases bool
}

// On reports whether tags are followed at all.
func (r Rule) On() bool { return r.Pattern != "" }

// ErrNoRelease is a repo in which the rule takes no tag.
var ErrNoRelease = errors.New("the repo has no release")

// NoRelease is ErrNoRelease with what to do about it.
func (r Rule) NoRelease() error {
	fix := "push a tag such as " + r.Prefix() + "1.0.0, or correct tags under [repo]"
	if !r.Prereleases {
		fix += "; one such as " + r.Prefix() + "1.0.0-rc.1 needs prereleases = true"
	}
	return &problem.Problem{Place: "repo.tags", Cause: "the repo has no usable tag that matches " + r.Pattern + " and ends in a version", Fix: fix, Err: ErrNoRelease}
}

const maxName = 255

// A pattern and a version hold nothing that could do harm in a message or a command.
var (
	nameForm     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+@/-]*$`)
	versionStart = regexp.MustCompile(`[0-9]*\*|[0-9]+(\.|$)`)
)

// CheckPattern says what is wrong with a pattern.
func CheckPattern(pattern string) error {
	switch {
	case len(pattern) > maxName || !nameForm.MatchString(strings.ReplaceAll(pattern, "*", "x")) || strings.Contains(pattern, "**"):
		return errors.New("is not a tag's name of letters, digits and . _ + @ / -, with * for any part of it")
	case strings.HasPrefix(pattern, "refs/"):
		return errors.New("starts with refs/, which is no part of a tag's name")
	case !versionStart.MatchString(pattern) || strings.Contains(strings.TrimPrefix(pattern, Rule{Pattern: pattern}.Prefix()), "/"):
		return errors.New("does not end in a version, or in a * that stands for one")
	}
	return nil
}

// Prefix is what stands before the version in each name: the pattern up to its
// first * or number.
func (r Rule) Prefix() string {
	if at := versionStart.FindStringIndex(r.Pattern); at != nil {
		return r.Pattern[:at[0]]
	}
	return r.Pattern
}

// versions gives the function that reads a name's version; that is empty if it has none.
func (r Rule) versions() func(name string) string {
	prefix := r.Prefix()
	return func(name string) string {
		rest, ok := strings.CutPrefix(name, prefix)
		if !ok {
			return ""
		}
		return semver.Canonical("v" + strings.TrimPrefix(rest, "v"))
	}
}

// Takes gives the function that tells a release from any other tag.
func (r Rule) Takes() func(name string) bool {
	version := r.versions()
	return func(name string) bool {
		matches, _ := path.Match(r.Pattern, name) // CheckPattern lets no bad one through
		v := version(name)
		return matches && len(name) <= maxName && v != "" && (r.Prereleases || semver.Prerelease(v) == "")
	}
}

// Higher reports whether name has a higher version than other. Any version is
// higher than a name that has none.
func (r Rule) Higher(name, other string) bool {
	version := r.versions()
	return semver.Compare(version(name), version(other)) > 0
}

// Above lists the releases that are Higher than floor, the highest first. Of
// equal versions the longer name wins, since "v2" is often moved along.
func (r Rule) Above(releases []Tag, floor string) []Tag {
	version := r.versions()
	lowest, versionOf := version(floor), map[string]string{}
	var above []Tag
	for _, t := range releases {
		if v := version(t.Name); semver.Compare(v, lowest) > 0 {
			above, versionOf[t.Name] = append(above, t), v
		}
	}
	slices.SortFunc(above, func(a, b Tag) int {
		return cmp.Or(semver.Compare(versionOf[b.Name], versionOf[a.Name]), len(b.Name)-len(a.Name), strings.Compare(b.Name, a.Name))
	})
	return above
}
