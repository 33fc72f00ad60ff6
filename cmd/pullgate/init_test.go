package main

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestTheInstallPageAndTheManPageAreComplete(t *testing.T) {
	listed := func(path, pattern string) (names []string) {
		text, err := os.ReadFile("../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			names = append(names, string(match[1]))
		}
		return slices.Sorted(slices.Values(names))
	}

	var flags, verbs []string
	set, _ := initCommand().flags()
	set.VisitAll(func(f *flag.Flag) { flags = append(flags, f.Name) })
	if got := listed("docs/install.md", "(?m)^\\| `--([a-z-]+)"); !slices.Equal(got, flags) {
		t.Errorf("docs/install.md lists the flags %q, and init has %q", got, flags)
	}
	for _, c := range commands() {
		verbs = append(verbs, c.name)
	}
	slices.Sort(verbs)
	if got := listed("packaging/pullgate.8", `\.TP\n\.B[IR]? ([a-z-]+)`); !slices.Equal(got, verbs) {
		t.Errorf("the man page lists the commands %q, and pullgate has %q", got, verbs)
	}
}
