package pattern_test

import (
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"pullgate/internal/pattern"
)

// slowMatch is the definition, with no care for time.
func slowMatch(glob, parts []string) bool {
	switch {
	case len(glob) == 0:
		return len(parts) == 0
	case glob[0] == "**":
		return slowMatch(glob[1:], parts) || len(parts) > 0 && slowMatch(glob, parts[1:])
	case len(parts) == 0:
		return false
	}
	ok, _ := path.Match(glob[0], parts[0])
	return ok && slowMatch(glob[1:], parts[1:])
}

func TestPatternsMatchAsDefined(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		glob := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "*", "**", "a*", "*b", "a*a", "*a*b*"}), 1, 5).Draw(t, "pattern")
		p := pattern.List{pattern.Pattern(strings.Join(glob, "/"))}
		for range 30 {
			parts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "aa", "ab", "ba", "bab"}), 1, 5).Draw(t, "path")
			want := slowMatch(glob, parts)
			if p.Match(strings.Join(parts, "/")) != want {
				t.Fatalf("%s on %s: want %v", p, parts, want)
			}
			for i := 1; want && i < len(parts); i++ {
				if !p.Below(strings.Join(parts[:i], "/")) {
					t.Fatalf("%s would not look into %s", p, parts[:i])
				}
			}
		}
	})
}

func TestPatternsThatCouldMatchNothingAreRefused(t *testing.T) {
	for _, s := range []string{"", "/a", "./a", "a/", "a//b", "a/../b", "!a", " a", "a**", strings.Repeat("a", 4096)} {
		if _, err := pattern.Parse(s); err == nil {
			t.Errorf("%.20q passed", s)
		}
	}
	for glob, path := range map[string]string{"policy/**": "policy", "a[1]?": "a[1]?", "*": ".hidden", "**/*.toml": "a.toml"} {
		if p, err := pattern.Parse(glob); err != nil || !p.Match(path) {
			t.Errorf("%q does not match %q: %v", glob, path, err)
		}
	}
}
