//go:build e2e

package hosttest

import (
	"flag"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"pullgate/test/testhost/site"
)

// TestMain runs more hosts than there are cores, since a host mostly waits.
// A -parallel on the command line is parsed later, and wins.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.NumCPU())); err != nil {
		panic(err)
	}
	m.Run()
}

// Every host has Node.js, which one test needs, so that one root serves all.
const node = "nodejs"

// fromDocs gives back commands that a page must have, word for word.
func fromDocs(t *testing.T, page, commands string) string {
	t.Helper()
	text, err := os.ReadFile(site.Source(page))
	if err != nil || !strings.Contains(string(text), commands) {
		t.Errorf("%s lacks these commands (%v):\n%s", page, err, commands)
	}
	return commands
}

// part runs a subtest that the following ones build on.
func part(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	if !t.Run(name, test) {
		t.FailNow()
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func fails(t *testing.T, s *site.Site, status int, script string, parts ...string) string {
	t.Helper()
	out, got := s.Try(script)
	if got != status {
		t.Fatalf("%s\nexit status %d, want %d:\n%s", script, got, status, out)
	}
	has(t, out, parts...)
	return out
}
