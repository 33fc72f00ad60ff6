package config

import (
	"errors"
	goflag "flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pullgate/internal/problem"
	"pullgate/test/tools"
)

func TestMain(m *testing.M) {
	if err := errors.Join(goflag.Set("rapid.seed", "1"), goflag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

const (
	minimal         = "repo.url = '/srv/repo'\ncommands.apply = ['/bin/true']\n"
	minimalListener = "owner_id = 1\nchat_id = 1\ninstances = ['web']\n"
)

func parse(text string, policy *Policy) (*Instance, error) {
	return ParseInstance("web", "web.toml", []byte(text), policy)
}

func accept(t testing.TB, text string, policy *Policy) *Instance {
	t.Helper()
	c, err := parse(text, policy)
	must(t, err)
	return c
}

func policyOf(t testing.TB, text string) *Policy {
	t.Helper()
	p, err := ParsePolicy("managed.toml", []byte("version = 1\n"+text))
	must(t, err)
	return p
}

// put writes a gate file and returns its path.
func put(t testing.TB, dir, name, text string) string {
	t.Helper()
	if dir == "" {
		dir = tools.Dir(t)
	}
	path := filepath.Join(dir, name)
	must(t, errors.Join(os.WriteFile(path, []byte(text), 0o644), os.Chmod(path, 0o644)))
	return path
}

// refusal holds err to exactly one problem, at the place and with the words.
func refusal(t testing.TB, err error, place string, words ...string) (byPolicy bool) {
	t.Helper()
	r, ok := errors.AsType[*problem.Refusal](err)
	if !ok || len(r.Problems) != 1 || !strings.HasSuffix(r.Problems[0].Place, place) || r.Problems[0].Fix == "" {
		t.Errorf("want one problem at %q, got: %v", place, err)
		return false
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("no %q in: %v", word, err)
		}
	}
	return r.Policy
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
