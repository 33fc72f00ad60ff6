//go:build e2e

package hosttest

import (
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"pullgate/test/sshd"
	"pullgate/test/testhost/site"
)

const shipsItself = `auto.paths = ["site/blocklist", "gate"]
[[sync]]
from = "gate"
to = "/etc/pullgate/web.d"
`

const shippedPlaces = `commands.health = ["/srv/site/probe"]
[[sync]]
from = "site"
to = "/srv/site"
[[sync]]
from = "pins"
to = "/etc/pullgate/web.known_hosts"
`

// TestE2EAHostTakesItsOwnFilesFromTheRepo starts no run by hand after a tap: the
// units must get to the end by themselves.
func TestE2EAHostTakesItsOwnFilesFromTheRepo(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	in := s.InitWith(t, "web", site.Files{"gate/README": "Drop-ins."}, shipsItself)
	in.Apply(t, in.Tip)
	pins := s.Run(t, "cat /etc/pullgate/web.known_hosts") + "\n"
	approve := func(t *testing.T, files site.Files) (sha string) {
		sha = in.Push(t, files)
		question := in.Ask(t, sha)
		if !strings.Contains(question.Text, "pullgate's own config") {
			t.Errorf("the question does not warn:\n%s", question.Text)
		}
		s.Bot.Tap(question, "Apply")
		return sha
	}
	wait := func(t *testing.T, sha, timeout string, want int) {
		t.Helper()
		if out, status := s.Try("pullgate wait web " + sha + " --timeout " + timeout); status != want {
			t.Fatalf("wait ends with %d, want %d: %s", status, want, out)
		}
	}

	part(t, "a new place is asked about at once", func(t *testing.T) {
		sha := approve(t, site.Files{"gate/site.toml": shippedPlaces, "site/probe": "#!/bin/sh\ntouch /run/probed\n", "pins": pins})
		second := s.Asked(t, sha, "The sync settings changed")
		wait(t, sha, "0", 1)
		if out, _ := s.Try("pullgate doctor web"); !strings.Contains(out, "web.d/site.toml: commands.health") {
			t.Errorf("doctor does not name the program that is yet to come:\n%s", out)
		}
		s.Bot.Tap(second, "Apply")
		wait(t, sha, "1m", 0)
		s.Run(t, "test -e /run/probed")
	})
	part(t, "a typo goes back", func(t *testing.T) {
		sha := approve(t, site.Files{"gate/more.toml": "mdoe = 'ask'\n"})
		s.Said(t, sha, "was rolled back", "more.toml: mdoe")
		wait(t, sha, "1m", 1)
	})
	part(t, "a wrong host key goes back", func(t *testing.T) {
		server, _, _ := strings.Cut(pins[strings.LastIndex(pins, "[127"):], " ")
		wrong := server + " " + string(ssh.MarshalAuthorizedKey(sshd.Public(sshd.NewKey("ed25519"))))
		sha := approve(t, site.Files{"gate/more.toml": "", "pins": wrong})
		s.Said(t, sha, "was rolled back", "cut off from new commits")
		equal(t, "the pins", s.Run(t, "cat /etc/pullgate/web.known_hosts")+"\n", pins)
	})
	part(t, "a right one is kept", func(t *testing.T) {
		wait(t, approve(t, site.Files{"pins": "# The git server.\n" + pins}), "1m", 0)
	})
	part(t, "the blocklist needs no tap, and no timer", func(t *testing.T) {
		sha := in.Push(t, site.Files{"site/blocklist": "192.0.2.1"})
		wait(t, sha, "1m", 0)
		equal(t, "the blocklist", s.Run(t, "cat /srv/site/blocklist"), "192.0.2.1")
		s.Said(t, sha, "Nobody was asked")
	})
}
