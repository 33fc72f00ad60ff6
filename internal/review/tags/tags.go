// Package tags says which of a repo's tags are releases, and in what order. It
// is pure. The order is that of the numbers in their names, and owes nothing to
// when they were made or to ancestry.
package tags

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
)

// MaxListed bounds the tags that match, which are all held in memory.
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

// NoRelease is ErrNoRelease with what to do about it, given the tags that match.
func (r Rule) NoRelease(matching []Tag) error {
	cause := "the repo has no usable tag that matches " + r.Pattern
	if i := slices.IndexFunc(matching, func(t Tag) bool { return r.Flaw(t.Name) != "" }); i >= 0 {
		name := matching[i].Name
		cause += ": " + shown(name) + " " + r.Flaw(name).Words()
	}
	fix := "correct tags under [repo]"
	switch example := r.Example(); r.Flaw(example) {
	case "":
		fix = "push a tag such as " + example + ", or " + fix
	case Prerelease:
		fix = "set prereleases = true, since the pattern asks for pre-releases such as " + example + "; or " + fix
	}
	return &problem.Problem{Place: "repo.tags", Cause: cause, Fix: fix, Err: ErrNoRelease}
}

// TooMany refuses more than MaxListed.
func (r Rule) TooMany() error {
	return problem.New("repo.tags", fmt.Sprintf("matches more than the limit of %d tags", MaxListed),
		fmt.Sprintf("narrow it, as in %q", strings.Replace(r.Pattern, "*", "2.*", 1)))
}

// MaxName is the length of the longest name that can count.
const MaxName = 255

// shown makes any name harmless.
func shown(name string) string { return plain.Clean(plain.Shorten(name, 80)) }

var (
	// A pattern and a version hold nothing that could do harm in a message or a command.
	nameForm = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+@/-]*$`)
	// versionHead is the part of a version that stands before the first *: "2." or "1.0.0-rc".
	versionHead = regexp.MustCompile(`([0-9]+(\.[0-9]+){2,}[-+][^/]*|[0-9][0-9.]*)?$`)
)

// CheckPattern says what is wrong with a pattern.
func CheckPattern(pattern string) error {
	switch _, middle, _ := (Rule{Pattern: pattern}).parts(); {
	case len(pattern) > MaxName || !nameForm.MatchString(strings.ReplaceAll(pattern, "*", "x")) ||
		strings.Contains(pattern, "**"):
		return errors.New("is not a tag's name of letters, digits and . _ + @ / -, with * for any part of it")
	case strings.HasPrefix(pattern, "refs/"):
		return errors.New("starts with refs/, which is no part of a tag's name")
	case middle == "":
		return errors.New("has no version, and no * that stands for one")
	case strings.Contains(middle, "/"):
		return errors.New("has a slash between two *, but the first * must stand for the version")
	}
	return nil
}

// parts cuts the pattern around the version, which reaches from the first * to the
// last, and takes in the numbers that adjoin them.
func (r Rule) parts() (prefix, middle, suffix string) {
	head, _, starred := strings.Cut(r.Pattern, "*")
	from, to := versionHead.FindStringIndex(head)[0], len(r.Pattern)
	if starred {
		tail := r.Pattern[strings.LastIndex(r.Pattern, "*")+1:]
		to = len(strings.TrimRight(r.Pattern[:to-len(strings.TrimLeft(tail, "0123456789."))], "."))
	}
	return r.Pattern[:from], r.Pattern[from:to], r.Pattern[to:]
}

// Prefix is what stands before the version in each name.
func (r Rule) Prefix() string {
	prefix, _, _ := r.parts()
	return prefix
}

// Example is a name that matches, and counts if the pattern lets any.
func (r Rule) Example() (name string) {
	_, middle, _ := r.parts()
	numbers := middle[:len(middle)-len(strings.TrimLeft(middle, "0123456789.*"))]
	fill := "1" + strings.Repeat(".0", max(0, 2-strings.Count(numbers, ".")))
	for _, first := range []string{fill, fill + "-"} {
		name = strings.ReplaceAll(strings.Replace(r.Pattern, "*", first, 1), "*", "1")
		if r.Flaw(name) != NoVersion {
			break
		}
	}
	return name
}

// versions gives the function that reads a name's version, also of one that does not match.
func (r Rule) versions() func(name string) (v version, prerelease bool) {
	prefix, _, suffix := r.parts()
	return func(name string) (version, bool) {
		rest, ok := strings.CutPrefix(name, prefix)
		if !ok || len(name) > MaxName {
			return "", false
		}
		if bare, cut := strings.CutSuffix(rest, suffix); cut && suffix != "" {
			rest = strings.TrimRight(bare, "._+-")
		}
		return parse(rest)
	}
}

// Matches reports a name that fits the pattern, whether or not it counts.
func (r Rule) Matches(name string) bool {
	matches, _ := path.Match(r.Pattern, name) // CheckPattern lets no bad one through
	return matches
}

// Flaw says why a name that matches is no release, if so.
func (r Rule) Flaw(name string) Flaw { return r.flaw(r.versions()(name)) }

func (r Rule) flaw(v version, prerelease bool) Flaw {
	switch {
	case v == "":
		return NoVersion
	case prerelease && !r.Prereleases:
		return Prerelease
	}
	return ""
}

// Takes gives the function that tells a release from any other tag.
func (r Rule) Takes() func(name string) bool {
	read := r.versions()
	return func(name string) bool { return r.Matches(name) && r.flaw(read(name)) == "" }
}

// Releases are those of the matching tags that count.
func (r Rule) Releases(matching []Tag) []Tag {
	read := r.versions()
	return slices.DeleteFunc(slices.Clone(matching), func(t Tag) bool { return r.flaw(read(t.Name)) != "" })
}

// Higher reports whether name has a higher version than other. Any version is
// higher than a name that has none.
func (r Rule) Higher(name, other string) bool {
	read := r.versions()
	a, _ := read(name)
	b, _ := read(other)
	return a > b
}

// Above lists the releases that are Higher than floor, the highest first. Of
// equal versions the longer name wins, since "v2" is often moved along.
func (r Rule) Above(releases []Tag, floor string) []Tag {
	read, versionOf := r.versions(), map[string]version{}
	lowest, _ := read(floor)
	var above []Tag
	for _, t := range releases {
		if v, _ := read(t.Name); v > lowest {
			above, versionOf[t.Name] = append(above, t), v
		}
	}
	slices.SortFunc(above, func(a, b Tag) int {
		return cmp.Or(cmp.Compare(versionOf[b.Name], versionOf[a.Name]), len(b.Name)-len(a.Name),
			strings.Compare(b.Name, a.Name))
	})
	return above
}
