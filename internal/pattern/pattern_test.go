package pattern_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"pullgate/internal/pattern"
	"pullgate/test/tools"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// slowMatch is the definition of a Pattern, with no care for time.
func slowMatch(pattern, parts []string) bool {
	switch {
	case len(pattern) == 0:
		return len(parts) == 0
	case pattern[0] == "**":
		return slowMatch(pattern[1:], parts) || len(parts) > 0 && slowMatch(pattern, parts[1:])
	case len(parts) == 0:
		return false
	}
	ok, _ := path.Match(strings.ReplaceAll(regexp.QuoteMeta(pattern[0]), `\*`, "*"), parts[0])
	return ok && slowMatch(pattern[1:], parts[1:])
}

func split(s string) []string { return strings.Split(s, "/") }

func joined(from ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(from), 1, 4), func(parts []string) string { return path.Join(parts...) })
}

var (
	patterns = joined("a", "b", "*", "**", "a*", "*b", "a*a", "*a*b*", "a[1]")
	paths    = joined("a", "b", "aa", "ab", "ba", "bab", "a[1]", "a1")
)

func TestPatternsMatchAsDefined(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var list pattern.List
		for _, p := range rapid.SliceOfN(patterns, 1, 4).Draw(t, "patterns") {
			list = append(list, pattern.Pattern(p))
		}
		m := list.Matcher()
		for range 30 {
			file := paths.Draw(t, "path")
			var want []int
			for i, p := range list {
				if slowMatch(split(string(p)), split(file)) {
					want = append(want, i)
				}
			}
			if got := slices.Sorted(slices.Values(m.Matching(file))); !slices.Equal(got, want) || m.Match(file) != (want != nil) {
				t.Fatalf("%s on %s: got %v, want %v", list, file, got, want)
			}
			for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
				if want != nil && !m.Below(dir) || want == nil && m.All(dir) {
					t.Fatalf("%s misjudges %s, which holds %s", list, dir, file)
				}
			}
		}
	})
}

func TestAnEntryThatNamesADirectoryTakesInAllOfIt(t *testing.T) {
	files := []string{"common", "common/a", "common/d/b", "x/common/a", "x/a.conf", "x/d.conf/a"}
	for entry, want := range map[string]string{
		"common": "common common/a common/d/b", "./common/d/": "common/d/b", "/common/a": "common/a", "*/common": "x/common/a",
		"common/*": "common/a", "common/*/": "common/d/b", "x/*.conf": "x/a.conf", "*": "common",
	} {
		m := pattern.Scope(entry).Matcher()
		got := slices.DeleteFunc(slices.Clone(files), func(f string) bool { return !m.Match(f) })
		if err := pattern.CheckEntry(entry); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s matches %s, %v; want %s", entry, got, err, want)
		}
	}
}

func TestAnEntryKeepsItsFilesAndStaysWithinItsBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bound := patterns.Draw(t, "bound")
		entry := rapid.SampledFrom([]string{"", bound, bound + "/", strings.TrimSuffix(bound, "**")}).Draw(t, "start") + patterns.Draw(t, "entry")
		if pattern.CheckEntry(entry) != nil {
			return
		}
		scope := pattern.Scope(entry)
		if again := pattern.Scope(scope...); !again.Equal(scope) {
			t.Fatalf("%s became %s", scope, again)
		}
		for range 30 {
			file := paths.Draw(t, "path")
			in := scope.Matcher().Match(file)
			if !in && slowMatch(split(entry), split(file)) {
				t.Fatalf("%s lost %s", entry, file)
			}
			if in && scope[0].Within(pattern.Scope(bound)) && !pattern.Scope(bound).Matcher().Match(file) {
				t.Fatalf("%s gets %s past the bound %s", entry, file, bound)
			}
		}
	})
}

func TestPatternsThatCouldMatchNothingAreRefused(t *testing.T) {
	for _, s := range []string{"", "/", ".", "./", "//a", "a//", "a//b", "a/../b", "../a", "!a", " a", strings.Repeat("a", 4096)} {
		if pattern.CheckEntry(s) == nil || pattern.Glob(s).Check() == nil {
			t.Errorf("%.20q passed", s)
		}
	}
	if pattern.CheckEntry("a**") == nil {
		t.Error("a** passed in a scope")
	}
}

// Each glob gets a directory with a .gitignore, so that git runs only once.
func TestGlobsMatchWhatGitIgnoresAndWhatTheyAlwaysDid(t *testing.T) {
	tools.Need(t, "git")
	r, top := rand.New(rand.NewPCG(1, 1)), t.TempDir()
	draw := func(most int, from ...string) string {
		parts := make([]string, 1+r.IntN(most))
		for i := range parts {
			parts[i] = from[r.IntN(len(from))]
		}
		return strings.Join(parts, "/")
	}
	globs, files := make([]string, 400), []string{"a/b/b/c"}
	for range 100 {
		files = append(files, draw(4, "a", "a", "b", "b", "c", "ab", "a1", "a[1]", ".env", "a.env", "A", "]", "-", "!", "*", "ü", `a\`))
	}
	var input strings.Builder
	for i := range globs {
		globs[i] = draw(1, "", "", "/") + draw(1+i%3, "a", "a", "b", "c", "*", "**", "***", "**b", "a*", "*.env", "?", "??", "a?", "a[1]", `a\[1]`,
			"[a-c]", "[!a]", "[^a-b]*", "[]a]", "[!]]", "[a-]", "[c-a]", `[\]-]`, "[[:upper:]b]", "a[[:digit:]]", "[[:nope:]a]", "[ü]?", "[a", "[^/]*",
			`\*`, `\!`, `a\\`) + draw(1, "", "", "/")
		dir := filepath.Join(top, fmt.Sprint(i))
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte(globs[i]+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			fmt.Fprintf(&input, "%d/%s\x00", i, file)
		}
	}
	git := exec.Command("sh", "-c", "git init -q && git check-ignore --no-index -z --stdin")
	git.Dir, git.Stdin = top, strings.NewReader(input.String())
	git.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null"}
	out, err := git.Output()
	if err != nil {
		t.Fatal(err)
	}
	ignored := map[string]bool{}
	for file := range strings.SplitSeq(string(out), "\x00") {
		ignored[file] = true
	}
	for i, glob := range globs {
		if err := pattern.Glob(glob).Check(); err != nil {
			t.Fatalf("%s: %v", glob, err)
		}
		m := pattern.Globs{pattern.Glob(glob)}.Matcher()
		for _, file := range files {
			want := ignored[fmt.Sprintf("%d/%s", i, file)] || slowMatch(split(glob), split(file))
			if dir := path.Dir(file); m.Match(file) != want || want && dir != "." && !m.Below(dir) {
				t.Fatalf("%s on %s: want %v", glob, file, want)
			}
		}
	}
}

func BenchmarkTwoThousandGlobsOnTenThousandFiles(b *testing.B) {
	var globs pattern.Globs
	for i := range 500 {
		for _, form := range []string{"hosts/h%d/keys", "*.ext%d", "*secret%d*", "**/app%d/*.env"} {
			globs = append(globs, pattern.Glob(fmt.Sprintf(form, i)))
		}
	}
	for b.Loop() {
		m := globs.Matcher()
		for i := range 10_000 {
			m.Match(fmt.Sprintf("hosts/h%d/app%d/site-%d.conf", i%700, i%30, i))
		}
	}
}
