package tags

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func above(r Rule, names, floor string) string {
	var releases []Tag
	takes := r.Takes()
	for name := range strings.FieldsSeq(names) {
		if takes(name) {
			releases = append(releases, Tag{Name: name})
		}
	}
	var got []string
	for _, t := range r.Above(releases, floor) {
		got = append(got, t.Name)
	}
	return strings.Join(got, " ")
}

func TestReleasesComeInTheOrderOfTheirVersions(t *testing.T) {
	const candidates = "v1.0.0-rc.2 v1.0.0 v1.0.0-rc.10 v1.0.0-beta v0.9.0"
	for _, c := range []struct {
		rule               Rule
		names, floor, want string
	}{
		{Rule{"v*", false}, "v1.9.1 v1.10.0 v1.2.0 v999", "", "v999 v1.10.0 v1.9.1 v1.2.0"},
		{Rule{"v*", false}, "v1.9.1 v1.10.0 v1.2.0 v1.9.1+b", "v1.9.1", "v1.10.0"},
		{Rule{"v*", false}, "v2 v2.0.0 v2.0", "", "v2.0.0 v2.0 v2"},
		{Rule{"v*", false}, "very v v1.x v1. v1..2 v1.2- v1.2.3rc1 1.0.0 v1/2 v1.0.0\x1b v1.0.0+\u202e", "", ""},
		{Rule{"v*", false}, candidates, "", "v1.0.0 v0.9.0"},
		{Rule{"v*", true}, candidates, "v0.9.0", "v1.0.0 v1.0.0-rc.10 v1.0.0-rc.2 v1.0.0-beta"},
		{Rule{"v*", false}, candidates, "v1.0.0-rc.2", "v1.0.0"},
		{Rule{"v1.0.0-rc*", true}, candidates, "", "v1.0.0-rc.10 v1.0.0-rc.2"},
		{Rule{"v1.*", false}, "v1.2.0 v2.0.0 v10.0.0", "", "v1.2.0"},
		{Rule{"v1.*", false}, "v1.2.0", "v2.0.0", ""},
		{Rule{"v1*", false}, "v1.2.0 v2.0.0 v10.0.0", "", "v10.0.0 v1.2.0"},
		{Rule{"*", false}, "1.0.0 v1.1.0 latest web/v2.0.0", "", "v1.1.0 1.0.0"},
		{Rule{"web2/*", false}, "web2/v1.0.0 web2/1.1.0 web/v3.0.0", "v5.0.0", "web2/1.1.0 web2/v1.0.0"},
		{Rule{"v*", false}, "v2026.12.15 v2027.01.12 v2027.1.5", "v2026.12.15", "v2027.01.12 v2027.1.5"},
		{Rule{"v*", false}, "v1.2.3.1 v1.2.3.0 v01.02.03 v1.2.3.0.1 v1_2_4", "v1.2.3", "v1_2_4 v1.2.3.1 v1.2.3.0.1"},
		{Rule{"v*", false}, "v18446744073709551616 v18446744073709551615 v9", "v9",
			"v18446744073709551616 v18446744073709551615"},
		{Rule{"v*", true}, "v1.2-rc9 v1.2-rc10 v1.2 v1.2.0-1 v1.2.0.1-a", "",
			"v1.2.0.1-a v1.2 v1.2-rc10 v1.2-rc9 v1.2.0-1"},
		{Rule{"v*", false}, "v1.2.3-1 v2026.12.15-2 v2026-12-15-rc.1 v2026-12-15-3fa9c1", "", ""},
		{Rule{"r-*", false}, "r-2026-12-29 r-2027-01-02 r-2026-12-29-2 r-2026-12-29.1", "",
			"r-2027-01-02 r-2026-12-29-2 r-2026-12-29.1 r-2026-12-29"},
		{Rule{"r-*", true}, "r-2026-12-29 r-2026-12-29-rc1 r-2026-12-28", "",
			"r-2026-12-29 r-2026-12-29-rc1 r-2026-12-28"},
		{Rule{"*", false}, "20261229-0930 20261229-1530 20270101", "", "20270101 20261229-1530 20261229-0930"},
		{Rule{"ubuntu22.04/v*", false}, "ubuntu22.04/v1.9 ubuntu22.04/v1.10 ubuntu24.04/v2", "",
			"ubuntu22.04/v1.10 ubuntu22.04/v1.9"},
		{Rule{"php8.2-v*", false}, "php8.2-v1.9 php8.2-v1.10", "", "php8.2-v1.10 php8.2-v1.9"},
		{Rule{"v*-prod", false}, "v1.9-prod v1.10-prod v2-test v2-rc1-prod", "v1.9", "v1.10-prod"},
		{Rule{"v*-prod", true}, "v2.0.0-prod v2.0.0-rc.1-prod", "", "v2.0.0-prod v2.0.0-rc.1-prod"},
		{Rule{"v*.0", false}, "v1.1.0 v1.1.1 v1.0", "v1.0.5", "v1.1.0"},
		{Rule{"v1.2.3", false}, "v1.2.3 v1.2.4", "", "v1.2.3"},
	} {
		if err := CheckPattern(c.rule.Pattern); err != nil {
			t.Errorf("%q %v", c.rule.Pattern, err)
		}
		if got := above(c.rule, c.names, c.floor); got != c.want {
			t.Errorf("%+v above %q: got %q, want %q", c.rule, c.floor, got, c.want)
		}
	}
}

func TestAboveAgreesWithTheNumbers(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 0))
	name := func(n int) string { return fmt.Sprintf("v%d.%d.%d", n/144, n/12%12, n%12) }
	for range 200 {
		numbers, floor := dice.Perm(1728)[:20], dice.IntN(1728)
		var names, want []string
		for _, n := range numbers {
			names = append(names, name(n))
		}
		for _, n := range slices.Backward(slices.Sorted(slices.Values(numbers))) {
			if n > floor {
				want = append(want, name(n))
			}
		}
		if got := above(Rule{Pattern: "v*"}, strings.Join(names, " "), name(floor)); got != strings.Join(want, " ") {
			t.Fatalf("%v above %s: got %s", names, name(floor), got)
		}
	}
}

func TestAPatternThatCouldMatchNoReleaseIsRefused(t *testing.T) {
	for _, pattern := range []string{"latest", "refs/tags/v*", "*/v*", "v**", "v[0-9]*", "^v.*", ">=1.2", "v1 *", "-*", strings.Repeat("v", 300) + "*"} {
		if CheckPattern(pattern) == nil {
			t.Errorf("%q is accepted", pattern)
		}
	}
}
