//go:build e2e

package hosttest

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pullgate/test/testhost/site"
	"pullgate/test/tools"
)

func TestE2EALeadAndAMemberUnderTheRealUnits(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	prod := s.Repo(t, "prod", site.Files{"page": "one"})
	dir := filepath.Join(s.Git.Dir, "board.git")
	equal(t, "making the board", exec.Command(tools.Need(t, "git"), "init", "-q", "--bare", dir).Run(), nil)

	// letIn puts the board key on the server, with the options that init has printed.
	letIn := func(t *testing.T, out string) {
		has(t, out, "with write access")
		authorize(t, s, regexp.MustCompile(`restrict,.*`).FindString(out)+" "+regexp.MustCompile(deployKey).FindString(out))
	}
	// printed is the command that one host has printed for the other.
	printed := func(out, name string) string {
		return strings.Replace(regexp.MustCompile(`(?m)^  pullgate (init|fleet) NAME .*`).FindString(out), "NAME", name, 1)
	}
	rounds := func(t *testing.T, until string) string {
		return s.Until(t, "systemctl start pullgate-run@prod pullgate-run@web || true; "+until)
	}

	var join string
	part(t, "init makes a lead", func(t *testing.T) {
		s.PlaceKey(t, "/etc/pullgate/prod.key")
		init := fmt.Sprintf("pullgate init prod %s --fleet prod --board %s --soak 1s --wave web1 --wait 0", prod.InitFlags(), s.Git.URL(dir))
		fails(t, s, 2, init+" --sync-to /srv/web", "a lead applies nothing")
		letIn(t, fails(t, s, 1, init))
		join = printed(s.Run(t, init), "web")
		fails(t, s, 1, "pullgate doctor", "lists no member")
	})

	part(t, "one command there and one on the lead make a member, with credentials", func(t *testing.T) {
		s.PlaceKey(t, "/etc/pullgate/web.key")
		join += " --host web1 --sync-to /srv/web --allow-rollback --wait 0"
		fails(t, s, 2, strings.Replace(join, "ssh-ed25519 ", "", 1), "--lead-key", "not one public key")
		fails(t, s, 1, join, "with write access", "pullgate fleet NAME add web1")
		s.Run(t, `cd /etc/pullgate; rm web.sign-key web.board-key; sed -i '/^signing_key/d; /^board_key/d; s|^# health = .*|health = ["/bin/true"]|' web.toml`)
		letIn(t, fails(t, s, 1, join))
		has(t, s.Run(t, printed(s.Run(t, join), "prod")), "Added web1 to wave 1")
	})

	part(t, "one tap rolls out", func(t *testing.T) {
		rounds(t, "pullgate status prod | grep 'web1 .* idle'")
		s.Bot.Tap(prod.Ask(t, prod.Tip), "Apply")
		rounds(t, "pullgate status prod | grep 'web1 .* soaked'")
		s.Said(t, "rolled out", "web1")
		equal(t, "the page", s.Run(t, "cat /srv/web/page"), "one")
		has(t, s.Run(t, "pullgate status --metrics"), `pullgate_fleet_member_info{name="prod",host="web1",sha="`+prod.Tip+`",state="soaked"} 1`)
		equal(t, "doctor", s.Run(t, "pullgate doctor"), "No problems found.")
	})

	part(t, "either side rotates its key", func(t *testing.T) {
		trust := printed(s.Run(t, "pullgate fleet prod rotate"), "web")
		rounds(t, `pullgate status web | grep "the lead's order"`)
		fails(t, s, 1, "pullgate doctor web", "the lead's order", "trust KEY")
		s.Run(t, trust)
		add := printed(s.Run(t, "pullgate fleet web rotate"), "prod")
		rounds(t, "pullgate status web | grep 'another key'")
		fails(t, s, 1, "pullgate doctor web", "a web1 with another key", "pullgate fleet web key")
		s.Run(t, add)
	})

	part(t, "the buttons stop a rollout and roll it back", func(t *testing.T) {
		s.Run(t, "sed -i 's/^soak = .*/soak = \"1h\"/' /etc/pullgate/prod.toml")
		s.Bot.Tap(prod.Ask(t, prod.Push(t, site.Files{"page": "two"})), "Apply")
		rounds(t, "pullgate status prod | grep 'web1 .* soaking'")
		s.Bot.Tap(s.Said(t, "rolling out", "soaking: web1"), "Stop")
		s.Bot.Tap(s.Said(t, "has stopped", "Tap Go on"), "Roll back")
		rounds(t, "pullgate status prod | grep 'web1 .* rolled_back'")
		s.Said(t, "the fleet is rolled back")
		equal(t, "the page", s.Run(t, "cat /srv/web/page"), "one")
	})

	part(t, "a member is removed, and leaves no key behind", func(t *testing.T) {
		s.Run(t, "pullgate fleet prod remove web1; pullgate remove web --purge")
		fails(t, s, 1, "pullgate fleet prod remove web1", "is not a member")
		equal(t, "what is left", s.Run(t, "find /etc/pullgate /etc/credstore -name '*web*'"), "")
	})

	part(t, "an invitation under a policy that demands credentials", func(t *testing.T) {
		s.Run(t, "pullgate remove prod --purge")
		invitedWithCredentials(t, s, prod)
	})
}
