//go:build e2e

package hosttest

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"pullgate/test/testhost/site"
)

const (
	firstRelease        = "19387ac"
	firstReleaseVersion = "0.9.0"
)

func buildFirstRelease(t *testing.T) site.Dist {
	t.Helper()
	source := t.TempDir()
	unpack := exec.Command("bash", "-o", "pipefail", "-c", `git -C "$0" archive "$1" | tar -xC "$2"`, site.Source("."), firstRelease, source)
	if out, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	dist, err := site.BuildFrom(source, firstReleaseVersion)
	if err != nil {
		t.Fatal(err)
	}
	return dist
}

// It needs the project's git history and a build of its own, so test/long.sh runs it.
func TestUpgradeFromTheFirstRelease(t *testing.T) {
	s := site.Bare(t, node)
	s.Download(t, buildFirstRelease(t))
	s.Run(t, versioned("dpkg -i pullgate_VERSION_amd64.deb", firstReleaseVersion))
	record := s.Script(t, "record", `echo "$PULLGATE_SHA" >>/srv/applied`)
	web := s.Init(t, "web", site.Files{"page": "one"}, "--sync-to /srv/web --apply "+record)
	web.Apply(t, web.Tip)
	first := web.Tip
	second := web.Push(t, site.Files{"page": "two"})
	web.Apply(t, second)
	third := web.Push(t, site.Files{"page": "three", "new": "file"})
	question := web.Ask(t, third)

	// This instance's tap is taken by the old listener, and applied by the new program.
	db := s.Init(t, "db", site.Files{"schema": "one"}, "--sync-to /srv/db")
	s.Run(t, "systemctl stop pullgate-apply@db.path pullgate-apply@db.timer")
	s.Bot.Tap(db.Ask(t, db.Tip), "Apply")
	s.Run(t, "timeout 60 sh -c 'until ls /var/spool/pullgate/db/inbox/*.json; do sleep 0.1; done'")

	has(t, s.Run(t, listenerVersion), firstReleaseVersion)
	configs, status, history := s.Run(t, "sha256sum /etc/pullgate/*"), s.Run(t, "pullgate status --json web"), s.Run(t, "cat /var/lib/pullgate/web/history.jsonl")
	s.Run(t, versioned(fromDocs(t, "docs/install.md", "apt install ./pullgate_VERSION_amd64.deb"), site.Version))
	has(t, s.Run(t, listenerVersion), site.Version)
	equal(t, "the configs", s.Run(t, "sha256sum /etc/pullgate/*"), configs)

	part(t, "status keeps every field", func(t *testing.T) {
		var before, after map[string]json.RawMessage
		equal(t, "error", json.Unmarshal([]byte(status), &before), nil)
		equal(t, "error", json.Unmarshal([]byte(s.Run(t, "pullgate status --json web")), &after), nil)
		for key := range before {
			equal(t, "has "+key, after[key] != nil, true)
		}
		equal(t, "applied", string(after["applied"]), string(before["applied"]))
	})

	part(t, "a tap that waited is applied", func(t *testing.T) {
		s.Run(t, "systemctl start pullgate-apply@db.path pullgate-apply@db.timer")
		db.Applied(t, db.Tip)
		equal(t, "the synced file", s.Run(t, "cat /srv/db/schema"), "one")
	})

	part(t, "the open question outlives a run, and its button works", func(t *testing.T) {
		s.Run(t, "systemctl start pullgate-run@web")
		equal(t, "the question's message", web.Ask(t, third).ID, question.ID)
		s.Bot.Tap(question, "Apply")
		web.Applied(t, third)
		s.Said(t, "applied", third)
		equal(t, "the synced files", s.Run(t, "cat /srv/web/page /srv/web/new"), "threefile")
		has(t, s.Run(t, "cat /var/lib/pullgate/web/history.jsonl"), history)
		has(t, s.Run(t, "pullgate doctor"), "No problems")
	})

	part(t, "the old store serves a rollback, and takes a new commit", func(t *testing.T) {
		s.Run(t, "pullgate rollback web "+first)
		s.Bot.Tap(s.Asked(t, "Rollback", first), "Apply")
		web.Applied(t, first)
		equal(t, "the synced files", s.Run(t, "cat /srv/web/*"), "one")
		fourth := web.Push(t, site.Files{"page": "four"})
		web.Apply(t, fourth)
		equal(t, "what was applied", s.Run(t, "xargs </srv/applied"), strings.Join([]string{first, second, third, first, fourth}, " "))
	})
}
