package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/digest"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/pattern"
)

const twoPlaces = `host = "web1"
repo = {url = "/srv/repo", paths = ["hosts/{host}", "common"]}
[[sync]]
from = "hosts/{host}/nginx"
to = "/etc/nginx"
[[sync]]
from = "common/key"
to = "/etc/nginx/key"
owner = "root:www-data"
mode = "640"
dir_mode = "0750"
`

func TestEachEntryOfSyncIsAPlace(t *testing.T) {
	r := accept(t, twoPlaces, nil).Rules
	want := syncplan.Places{{To: "/etc/nginx", From: "hosts/web1/nginx"},
		{To: "/etc/nginx/key", From: "common/key", Owner: syncplan.Owner{Name: "root:www-data"}, Mode: 0o640, DirMode: 0o750}}
	if !slices.Equal(r.Sync, want) || !r.Scope.Equal(pattern.Scope("hosts/web1", "common")) {
		t.Errorf("got %+v in the scope %q", r.Sync, r.Scope)
	}
	if other := accept(t, strings.Replace(twoPlaces, `"640"`, `"600"`, 1), nil).Rules; other.Digest == r.Digest {
		t.Error("the second entry is not in the digest")
	}
}

func TestOneEntryIsTheSameHoweverItIsWritten(t *testing.T) {
	want := accept(t, "repo.url = '/r'\n[sync]\nto = '/srv/web'", nil).Rules
	for _, text := range []string{"[[sync]]\nto = '/srv/web'", "sync = [{to = '/srv/web'}]"} {
		if got := accept(t, "repo.url = '/r'\n"+text, nil).Rules; got.Digest != want.Digest || !got.Sync.Equal(want.Sync) {
			t.Errorf("%q gives %+v, or another digest", text, got.Sync)
		}
	}
}

func TestAWrongEntryIsNamedByItsNumber(t *testing.T) {
	for _, c := range []struct{ old, new, key, words string }{
		{`to = "/etc/nginx/key"`, ``, "sync[2].to", "is missing"},
		{`to = "/etc/nginx/key"`, `to = "/etc/nginx/"`, "sync[2].to", "earlier entry"},
		{`common/key`, `other/key`, "sync[2].from", "outside repo.paths"},
		{`owner =`, `ownr =`, "sync[2].ownr", "owner"},
		{`root:www-data`, `root:`, "sync[2].owner", "not an owner"},
		{`root:www-data`, `a:b:c`, "sync[2].owner", "not an owner"},
		{`"640"`, `640`, "sync[2].mode", "in quotes"},
		{`"640"`, `"4755"`, "sync[2].mode", "set-ID"},
		{`"640"`, `"rw-r-----"`, "sync[2].mode", "octal"},
		{`"640"`, `"0666"`, "sync[2].mode", "every user"},
		{`"0750"`, `"0640"`, "sync[2].dir_mode", "locks the owner out"},
		{`"web1"`, `"*"`, "host", "{host}"},
		{`"web1"`, `".."`, "host", "{host}"},
		{`"web1"`, `"a/b"`, "host", "{host}"},
	} {
		_, err := parse(strings.Replace(twoPlaces, c.old, c.new, 1), nil)
		refusal(t, err, c.key, c.words)
	}
	_, err := parse("repo.url = '/r'\n"+strings.Repeat("[[sync]]\nto = '/srv'\n", maxPlaces+1), nil)
	refusal(t, err, "sync", "more than 100")
}

func TestAPolicyHoldsForEveryEntryAndForWhatHostStandsFor(t *testing.T) {
	const bounds = "[instance.bounds]\n"
	for bound, key := range map[string]string{
		"sync.to = ['/etc/nginx']":                   "sync[2].to",
		"sync.from = ['hosts/**']":                   "sync[2].from",
		"sync.from = ['hosts/db/*', 'common/*']":     "sync.from",
		"sync.owner = ['']":                          "sync[2].owner",
		"sync.mode = ['', '0600']":                   "sync[2].mode",
		"repo.paths = ['hosts/db/**', 'common']":     "repo.paths",
		"sync.to = ['/etc/**']":                      "",
		"repo.paths = ['hosts/web1', 'common']":      "",
		"repo.paths = ['hosts/{host}', 'common']":    "host",
		"sync.from = ['hosts/{host}/*', 'common/*']": "host",

		"host = 'web*'\nrepo.paths = ['hosts/{host}', 'common']":    "",
		"host = 'web*'\nsync.from = ['hosts/{host}/*', 'common/*']": "",
	} {
		if _, err := parse(twoPlaces, policyOf(t, bounds+bound)); key != "" {
			refusal(t, err, key, "managed bound")
		} else if err != nil {
			t.Errorf("%s: %v", bound, err)
		}
	}
	accept(t, strings.TrimPrefix(twoPlaces, `host = "web1"`), policyOf(t, bounds+"repo.paths = ['hosts/{host}', 'common']"))
	_, err := parse("profile = 'p'\n"+twoPlaces, policyOf(t, "[instance.profiles.p]\nsync.mode = '0600'"))
	refusal(t, err, "sync[2].mode", "profile")
}

const withVars = `host = "web1"
repo = {url = "/srv/repo", paths = ["hosts/{host}", "common/vars.toml", "motd.tmpl"]}
[[sync]]
to = "/srv/all"
[[sync]]
from = "motd"
to = "/etc/motd"
vars = ["./common/vars.toml", "hosts/{host}/vars.toml"]
`

func TestVarsAreFilesInTheScope(t *testing.T) {
	want := syncplan.Places{{To: "/srv/all"}, {To: "/etc/motd", From: "motd",
		Vars: syncplan.Vars{Host: "web1", Files: syncplan.JoinPaths("common/vars.toml", "hosts/web1/vars.toml")}}}
	for _, from := range []string{`"motd"`, `"motd.tmpl"`} {
		if got := accept(t, strings.Replace(withVars, `"motd"`, from, 1), nil).Rules.Sync; !slices.Equal(got, want) {
			t.Errorf("from = %s gives %+v", from, got)
		}
	}
	if got := accept(t, "repo.url = '/r'\nsync = {to = '/srv', vars = []}", nil).Rules.Sync; !got[0].Vars.On() {
		t.Error("an empty list switches no templates on")
	}
	many := ""
	for i := range maxVars {
		many += fmt.Sprintf(`"hosts/web1/%d", `, i)
	}
	for file, words := range map[string]string{`"other.toml",`: "outside repo.paths", `"../x",`: "not a file",
		`"hosts/web1/*",`: "not a file", `".",`: "top of the repo", many: "more than 20"} {
		_, err := parse(strings.Replace(withVars, "vars = [", "vars = ["+file, 1), nil)
		refusal(t, err, "sync[2].vars", words)
	}
}

func TestVarsBringNothingPastABoundOnFrom(t *testing.T) {
	const from = "[instance.bounds]\nsync.from = ['', 'motd']\n"
	for _, policy := range []string{from, from + "sync.vars = ['common']"} {
		_, err := parse(withVars, policyOf(t, policy))
		refusal(t, err, "sync[2].vars", "managed bound")
	}
	if got := accept(t, withVars, policyOf(t, from+"sync.vars = ['common', 'hosts']")).Rules.Sync; got[0].Vars.On() {
		t.Error("a bound switches templates on")
	}
}

func TestTheOrderOfVarsIsInTheDigest(t *testing.T) {
	seen := map[digest.Sum]bool{}
	for _, vars := range []string{"", "vars = []", "vars = ['a', 'b']", "vars = ['b', 'a']"} {
		seen[accept(t, "repo.url = '/r'\n[sync]\nto = '/srv'\n"+vars, nil).Rules.Digest] = true
	}
	if len(seen) != 4 {
		t.Errorf("four configs have %d digests", len(seen))
	}
}

func TestAPolicyThatBoundsApplyRulesOutTheOtherWaysToRunAsRoot(t *testing.T) {
	const config = "repo.url = '/r'\n[[sync]]\nto = '/a'\n[[sync]]\nto = '/b'\n"
	const apply = "[instance.bounds]\ncommands.apply = [[]]\n"
	for _, leaf := range []string{"validate", "on_change"} {
		text := config + leaf + " = ['/bin/true']"
		_, err := parse(text, policyOf(t, apply))
		refusal(t, err, "sync[2]."+leaf, "managed bound")
		hooks := accept(t, text, policyOf(t, apply+"sync."+leaf+" = [[], ['/bin/true']]")).Rules.Recipe.Hooks
		if len(hooks) != 1 || hooks[0].To != "/b" || len(append(hooks.Validates(), hooks.OnChanges()...)) != 1 {
			t.Errorf("%s gives %+v", leaf, hooks)
		}
		_, err = parse(config+leaf+" = ['true']", nil)
		refusal(t, err, "sync[2]."+leaf, "absolute path")
	}
	_, err := parse("commands.trees = false\n"+config, policyOf(t, apply)) // a fixed script could take "" for its tree
	refusal(t, err, "commands.trees", "managed bound")
}
