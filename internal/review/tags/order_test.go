package tags

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/semver"
)

func oneOf(dice *rand.Rand, choices ...string) string { return choices[dice.IntN(len(choices))] }

// sortedByGit gives the names as tags of a real repo, the highest first.
func sortedByGit(t *testing.T, names []string, options ...string) []string {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	dir := t.TempDir()
	git := func(input string, args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
		cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "HOME=" + dir}
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("git %v: %v", args, err)
		}
		return string(out)
	}
	git("", "init", "-q")
	id, refs := git("", "hash-object", "-w", "--stdin"), ""
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		refs += "create refs/tags/" + name + " " + id
	}
	git(refs, "update-ref", "--stdin")
	return strings.Fields(git("", append(options, "tag", "--sort=-version:refname")...))
}

func TestTheOrderIsGitsForNamesOfOneScheme(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 0))
	n := func() int { return 1 + dice.IntN([]int{2, 12, 3000}[dice.IntN(3)]) }
	date := func(form string) string {
		return fmt.Sprintf(form, 2026+dice.IntN(2), 1+dice.IntN(12), 1+dice.IntN(28))
	}
	more := func(joiner string) (s string) {
		for range dice.IntN(4) {
			s += fmt.Sprint(joiner, n())
		}
		return s
	}
	for pattern, name := range map[string]func() string{
		"v*":             func() string { return fmt.Sprint("v", n(), more("."), more(".")) },
		"cal/v*":         func() string { return date("cal/v%d.%02d.%02d") + more(".") },
		"release-*":      func() string { return date("release-%d-%02d-%02d") + more("-") },
		"*":              func() string { return date("%d%02d%02d") + fmt.Sprintf("-%04d", dice.IntN(2400)) },
		"curl-*":         func() string { return fmt.Sprint("curl-", n(), more("_")) },
		"ubuntu22.04/v*": func() string { return fmt.Sprintf("ubuntu22.04/v%d.%d", n(), dice.IntN(12)) },
		"v*-prod":        func() string { return fmt.Sprintf("v%d.%d.%d-prod", n(), dice.IntN(12), dice.IntN(12)) },
		"pre/v*": func() string {
			label := fmt.Sprint(oneOf(dice, "-alpha.", "-beta", "-rc."), n())
			return fmt.Sprintf("pre/v1.%d.%d", dice.IntN(3), dice.IntN(12)) + oneOf(dice, "", label, label)
		},
	} {
		t.Run(pattern, func(t *testing.T) {
			dice = rand.New(rand.NewPCG(1, 0))
			names, rule := make([]string, 300), Rule{pattern, pattern == "pre/v*"}
			for i := range names {
				names[i] = name()
			}
			var options []string
			if rule.Prereleases { // else git puts a pre-release above its release
				options = []string{"-c", "versionsort.suffix=-"}
			}
			want := sortedByGit(t, names, options...)
			shuffled := slices.Clone(want)
			dice.Shuffle(len(want), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
			if got := above(rule, strings.Join(shuffled, " "), ""); got != strings.Join(want, " ") {
				t.Errorf("got  %s\nwant %s", got, strings.Join(want, " "))
			}
		})
	}
}

// These are the rows of the table in docs/tags.md.
func TestWhereTheOrderIsNotGits(t *testing.T) {
	rule := Rule{"*", true}
	for _, c := range []struct {
		gitsHigher, other string
		equal             bool
	}{
		{"v1.0.0-rc.1", "v1.0.0", false}, {"v1.9", "v1.010", false}, {"v1.0.0", "2.0.0", false}, {"v1_1", "v1.2", false},
		{"v1.2", "v1.02", true}, {"v2.0.0", "v2", true}, {"v1.0.0+2", "v1.0.0+1", true},
	} {
		if got := sortedByGit(t, []string{c.gitsHigher, c.other}); got[0] != c.gitsHigher {
			t.Errorf("git's order is %v", got)
		}
		if rule.Higher(c.gitsHigher, c.other) || rule.Higher(c.other, c.gitsHigher) == c.equal {
			t.Errorf("%+v is in another order", c)
		}
	}
}

func TestSemanticVersionsKeepTheirOrder(t *testing.T) {
	dice, rule := rand.New(rand.NewPCG(1, 0)), Rule{"v*", true}
	name := func() string {
		s := fmt.Sprintf("v1.%s.%s", oneOf(dice, "0", "10"), oneOf(dice, "0", "9", "10"))
		for i := range dice.IntN(4) {
			s += []string{"-", ".", "."}[i] + oneOf(dice, "0", "2", "11", "alpha", "alpha-x", "beta", "RC", "rc")
		}
		return s + oneOf(dice, "", "", "+b.5")
	}
	for range 20_000 {
		a, b := name(), name()
		if want := semver.Compare(a, b) > 0; rule.Higher(a, b) != want || rule.WasHigher(a, b) != want {
			t.Fatalf("%s above %s: want %v", a, b, want)
		}
	}
}

func TestEveryExampleMatchesThePattern(t *testing.T) {
	for pattern, want := range map[string]string{
		"v*": "v1.0.0", "v*-prod": "v1.0.0-prod", "v2.*": "v2.1.0", "v*.*.*": "v1.1.1",
		"ubuntu22.04/v*": "ubuntu22.04/v1.0.0", "v1.0.0-rc*": "v1.0.0-rc1", "v1.2.3": "v1.2.3", "*/prod": "1.0.0/prod",
	} {
		if got := (Rule{Pattern: pattern}).Example(); got != want {
			t.Errorf("%s: got %s, want %s", pattern, got, want)
		}
	}
	dice := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		rule := Rule{Prereleases: dice.IntN(2) == 0}
		for range 1 + dice.IntN(6) {
			rule.Pattern += oneOf(dice, "v", "*", "*", "1", "22.04", ".", "-", "/", "prod", "-rc", "1.2.3", "+")
		}
		if CheckPattern(rule.Pattern) != nil {
			continue
		}
		example, advice := rule.Example(), rule.NoRelease(nil).Error()
		advised := strings.Contains(advice, "push a tag such as "+example+",")
		if !rule.Matches(example) || advised != rule.Takes()(example) {
			t.Fatalf("%+v: %s: %s", rule, example, advice)
		}
		if _, narrower, _ := strings.Cut(rule.TooMany().Error(), `"`); !rule.Matches(strings.TrimSuffix(narrower, `"`)) {
			t.Fatalf("%+v: %v", rule, rule.TooMany())
		}
	}
}

func TestEachIgnoredTagIsNewsOnceHoweverManyThereAre(t *testing.T) {
	rule := Rule{Pattern: "v*"}
	var listing Listing
	var matching []Tag
	for i := range 3 * MaxIgnored {
		name := fmt.Sprint("vnext", i)
		matching = append(matching, Tag{Name: name})
		for _, want := range [][]Ignored{{{name, NoVersion}}, nil} {
			var news []Ignored
			listing, news = listing.Next(rule, matching, "v1", "v1")
			if !slices.Equal(news, want) || listing.Ignored[0].Tag != name ||
				listing.Count != i+1 || len(listing.Ignored) > MaxIgnored {
				t.Fatalf("after %s: news %v, listing %+v", name, news, listing)
			}
		}
	}
}
