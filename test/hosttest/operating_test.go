//go:build e2e

package hosttest

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pullgate/test/fakebot"
	"pullgate/test/testhost"
	"pullgate/test/testhost/site"
)

// pinAnotherKey leaves the host as it is when the server's key has changed.
const pinAnotherKey = "sed -i 's/ AAAA.*/ AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB/' /etc/pullgate/web.known_hosts"

const byHand = `install -d -m 755 /var/lib/pullgate /var/spool/pullgate /var/spool/pullgate/web
install -d -m 711 /var/lib/pullgate/web
systemctl enable --now pullgate-listen pullgate-run@web.timer pullgate-run@web.path \
  pullgate-apply@web.timer pullgate-apply@web.path pullgate-requests@web.path
pullgate doctor`

// advice is the command that a message gives, up to what ends it there.
func advice(t *testing.T, message, pattern string) string {
	t.Helper()
	command := regexp.MustCompile(pattern).FindString(message)
	if command == "" {
		t.Fatalf("no command like %q in:\n%s", pattern, message)
	}
	return command
}

// TestE2ETheManualsAdviceWorks types what the docs and the messages say.
func TestE2ETheManualsAdviceWorks(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	s.Script(t, "slow-apply", slowApply+"\n[ ! -e then ] || sh then")
	web := s.Repo(t, "web", site.Files{"page": "one"})

	part(t, "set-up by hand", func(t *testing.T) {
		web.Configure(t, roomy+fmt.Sprintf("commands.health = [%q]", s.Script(t, "health", `echo "health $PULLGATE_SHA" >>/srv/log`)))
		s.PlaceKey(t, "/etc/pullgate/web.key")
		s.Copy(t, s.Git.KnownHosts, "/etc/pullgate/web.known_hosts", 0o644)
		s.Write(t, "/etc/pullgate/listener.toml", fmt.Sprintf(
			"token_file = \"/etc/pullgate/bot-token\"\nowner_id = %d\nchat_id = %[1]d\ninstances = [\"web\"]\napi_url = %q\n", fakebot.Owner, s.APIURL), 0o644)
		s.Run(t, "install -o pullgate -m 600 token /etc/pullgate/bot-token")
		s.Run(t, fromDocs(t, "docs/install.md", byHand))
		web.Apply(t, web.Tip)
	})

	part(t, "a failed apply, a rollback and another try", func(t *testing.T) {
		good := web.Tip
		bad := web.Push(t, site.Files{"page": "two", "then": "test -e /srv/mended"})
		s.Bot.Tap(web.Ask(t, bad), "Apply")
		report := s.Said(t, bad, "was not rolled back").Text
		testhost.Eventually(t, "the failure in the journal, as an error", func() bool {
			return strings.Contains(s.Run(t, "journalctl -t pullgate -p err -o cat"), "failed "+bad[:12])
		})
		if trouble := s.Run(t, "journalctl -t pullgate -p warning -o cat"); strings.Contains(trouble, "level=INFO") {
			t.Errorf("the journal has steps among the warnings:\n%s", trouble)
		}
		s.Run(t, advice(t, report, "pullgate rollback web"))
		s.Bot.Tap(s.Asked(t, "Rollback", good), "Apply")
		report = s.Said(t, "rolled back", good).Text
		equal(t, "the applied file", s.Run(t, "cat /srv/page"), "one")

		s.Run(t, "touch /srv/mended; "+advice(t, report, "pullgate ask-again web"))
		web.Apply(t, bad)
	})

	part(t, "a rollback to a commit that is named", func(t *testing.T) {
		target := web.Tip
		web.Apply(t, web.Push(t, site.Files{"page": "three", "then": ""}))
		web.Apply(t, web.Push(t, site.Files{"page": "four"}))
		s.Run(t, advice(t, s.Run(t, "pullgate rollback web "+target[:12]), `pullgate approve web \w+`))
		web.Applied(t, target)
		equal(t, "the applied file", s.Run(t, "cat /srv/page"), "two")
	})

	part(t, "a changed host key", func(t *testing.T) {
		s.Run(t, pinAnotherKey)
		s.Until(t, "systemctl start pullgate-run@web || true; pullgate status | grep -F "+s.Git.Fingerprint())
		fails(t, s, 1, "pullgate init web --host-key "+s.Git.Fingerprint(), "has changed")
		s.Run(t, fromDocs(t, "docs/operating.md", "rm /etc/pullgate/web.known_hosts"))
		term := s.Terminal(t, advice(t, findings(t, s)[0].Fix, "pullgate init web"))
		term.Answer(regexp.QuoteMeta(s.Git.Fingerprint())+"(?s:.*)publishes", "y")
		equal(t, "exit status", term.Wait(), 0)
		web.Apply(t, web.Push(t, site.Files{"page": "five"}))

		// Another server's line, saved with no last newline, stays.
		other := s.Run(t, `sed 's/^[^ ]*/git.example.com/' /etc/pullgate/web.known_hosts`)
		s.Write(t, "/etc/pullgate/web.known_hosts", other, 0o644)
		s.Run(t, advice(t, findings(t, s)[0].Fix, "pullgate init web")+" --host-key "+s.Git.Fingerprint())
		has(t, s.Run(t, "cat /etc/pullgate/web.known_hosts"), other+"\n[127.0.0.1]:")
	})

	for _, reboot := range []struct {
		name, command string
		putsOff       bool // health, until after the boot
	}{
		{"a reboot by apply", "systemctl reboot && sleep 5", true},
		{"a reboot after the report", "systemd-run flock /var/lib/pullgate/$PULLGATE_INSTANCE/lock systemctl reboot", false},
	} {
		part(t, reboot.name, func(t *testing.T) {
			sha := web.Push(t, site.Files{"then": fromDocs(t, "docs/operating.md", reboot.command)})
			s.Bot.Tap(web.Ask(t, sha), "Apply")
			s.WaitOff(t)
			s.PowerOn(t)
			s.Said(t, "applied", sha)
			web.Applied(t, sha)
			equal(t, "the commands", s.Run(t, "grep "+sha+" /srv/log"), "apply "+sha+"\nhealth "+sha)
			s.Until(t, "journalctl -u pullgate-apply@web | grep 'applied "+sha+"'")
			_, status := s.Try("journalctl -b -u pullgate-apply@web | grep 'applied " + sha + "'")
			equal(t, "health ran after the boot", status == 0, reboot.putsOff)
		})
	}

	part(t, "a commit upgrades pullgate", func(t *testing.T) {
		s.Download(t, next(t))
		web.Apply(t, web.Push(t, site.Files{"then": "dpkg -i /root/pullgate_" + nextVersion + "_*.deb"}))
		s.Said(t, "applied", web.Tip)
		has(t, s.Run(t, listenerVersion), nextVersion)
	})

	part(t, "a lost state", func(t *testing.T) {
		s.Run(t, "flock /var/lib/pullgate/web/lock mv /var/lib/pullgate/web/state.json /root")
		s.Until(t, "! systemctl start pullgate-run@web")
		s.Run(t, advice(t, s.Said(t, "the state is gone").Text, `pullgate adopt web \w+`))
		web.Applied(t, web.Tip)
		web.Apply(t, web.Push(t, site.Files{"page": "six", "then": ""}))
	})
}
