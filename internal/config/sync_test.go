package config

import (
	"slices"
	"strings"
	"testing"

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
