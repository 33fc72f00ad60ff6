//go:build e2e

package hosttest

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"pullgate/test/fakebot"
	"pullgate/test/gitea"
	"pullgate/test/testhost/site"
	"pullgate/test/tools"
)

// webRole is the drop-in of docs/fleet.md, but for keep_within and its health check. A broken page leaves
// damage that a rollback does not undo, and a mended one does.
const webRole = `on_failure = "rollback"
commands.health = ["/bin/sh", "-c", "case $(cat /srv/web/page) in broken) touch /srv/down;; mended) rm -f /srv/down;; esac; test ! -e /srv/down"]
fleet.allow_rollback = true
limits.keep_within = "5m"

[[sync]]
from = "site"
to = "/srv/web"
`

// TestE2EThreeBareHostsBecomeAFleetOverGitea follows docs/fleet.md.
func TestE2EThreeBareHostsBecomeAFleetOverGitea(t *testing.T) {
	t.Parallel()
	lead := site.New(t, node)
	members := map[string]*site.Site{"web1": lead.Neighbour(t), "web2": lead.Neighbour(t)}
	forge, work := gitea.Start(t, lead), lead.Repo(t, "prod", site.Files{"README": "ours"})
	repoURL, boardURL := forge.Repo(t, "config"), forge.Repo(t, "board")
	push := func(t *testing.T, page string) string {
		sha := work.Push(t, site.Files{"site/page": page})
		git := exec.Command(tools.Need(t, "git"), "-C", filepath.Join(lead.Git.Dir, "prod"), "push", "-q",
			forge.PushURL("config"), "trunk:main")
		equal(t, "git push", lead.InNetwork(git.Run), nil)
		return sha
	}
	// addKeys takes both from the output of one run.
	addKeys := func(t *testing.T, out string) {
		keys := regexp.MustCompile(deployKey).FindAllString(out, -1)
		equal(t, "the keys in "+out, len(keys), 2)
		forge.AddKey(t, "config", keys[0], keys[0], true)
		forge.AddKey(t, "board", keys[1], keys[1], false)
	}
	carry := func(t *testing.T, host string) {
		members[host].Write(t, "/root/"+host+".invite", lead.Run(t, "cat "+host+".invite"), 0o600)
	}
	// poll stands in for one turn of each timer, which would else never come.
	poll := func() {
		lead.Try("systemctl start pullgate-run@prod")
		for _, m := range members {
			m.Try("systemctl start pullgate-run@web")
		}
	}
	rollOut := func(t *testing.T, sha, until string) {
		lead.Bot.Tap(work.Ask(t, sha), "Apply")
		lead.Said(t, sha[:12], "Members done")
		poll() // which may join a run from before the tap, and so find no order yet
		poll() // the last one: from here on, the pace starts every run
		lead.Said(t, until, sha)
	}
	for _, s := range []*site.Site{lead, members["web1"], members["web2"]} {
		s.Override(t, "pullgate-run@.timer", "[Timer]\nOnActiveSec=\nOnActiveSec=1d\n")
	}
	first := push(t, "one")

	part(t, "the lead", func(t *testing.T) {
		init := fmt.Sprintf("pullgate init prod --repo %s --fleet prod --board %s --wave web1 --wave '*' --soak "+
			"1s --host-key %s "+
			"--bot-token-file /root/token --owner-id %d --api-url %s --chat-commands --wait 0",
			repoURL, boardURL, ssh.FingerprintSHA256(forge.HostKey), fakebot.Owner, lead.APIURL)
		addKeys(t, fails(t, lead, 1, init))
		has(t, lead.Run(t, init), "pullgate fleet prod invite", "--host-key "+ssh.FingerprintSHA256(forge.HostKey))
		has(t, string(forge.Call(t, http.MethodGet, "/repos/ops/board", nil)), `"default_branch":"main"`)
	})

	part(t, "two keys for all members, and one command on each", func(t *testing.T) {
		lead.Write(t, "/root/roles/web/role.toml", webRole, 0o644)
		invite := fromDocs(t, "docs/fleet.md", "pullgate fleet prod invite web1 --config roles/web/role.toml")
		addKeys(t, fails(t, lead, 1, invite+" --wait 0"))
		fails(t, lead, 1, "ls web1.invite || grep web1 /etc/pullgate/prod.members")
		for host, m := range members {
			has(t, lead.Run(t, strings.Replace(invite, "web1", host, 1)+" --wait 0"), "--join "+host+".invite")
			carry(t, host)
			before := footprint(t, m)
			fails(t, m, 2, "head -n 20 *.invite | pullgate init web --join /dev/stdin", "is cut short")
			equal(t, "the host", footprint(t, m), before)
			m.Run(t,
				strings.Replace(fromDocs(t, "docs/fleet.md", "pullgate init web --join web1.invite"), "web1", host, 1))
			m.Run(t, "test -f /etc/pullgate/web.d/role.toml")
		}
	})

	part(t, "one tap rolls out", func(t *testing.T) {
		poll()
		rollOut(t, first, "rolled out")
		for _, m := range members {
			equal(t, "the page", m.Run(t, "cat /srv/web/page"), "one")
			equal(t, "doctor", m.Run(t, "pullgate doctor"), "No problems found.")
		}
		equal(t, "doctor", lead.Run(t, "pullgate doctor"), "No problems found.")
		equal(t, "Gitea's errors", regexp.MustCompile(`.*\[E\].*(hook|Hook|receive-pack).*`).FindString(forge.Log()),
			"")
	})

	part(t, "a member breaks, and is mended from the lead alone", func(t *testing.T) {
		rollOut(t, push(t, "broken"), "has stopped")
		has(t, lead.Run(t, "pullgate status prod | grep '^ *web1 '"), "failed", "paused", "health")
		has(t, lead.Run(t, fromDocs(t, "docs/fleet.md", "pullgate fleet prod resume web1")), "lifts the pause")
		lead.Said(t, "web1 was resumed by root")
		lead.Bot.Say("/pause web2")
		lead.Said(t, "web2 was paused by")
		mended := push(t, "mended")
		rollOut(t, mended, "rolled out")
		equal(t, "web1", members["web1"].Run(t, "cat /srv/web/page"), "mended")
		equal(t, "web2", members["web2"].Run(t, "cat /srv/web/page"), "one")
		has(t, lead.Run(t, "pullgate status prod"), "last error", "left out")
		lead.Bot.Say("/history")
		lead.Said(t, "resumed web1 by root", "paused web2 by")

		lead.Bot.Say("/resume prod web2")
		lead.Until(t, "pullgate status prod | grep 'web2 .* ordered'")
		// With no timer and no pace, only the nudge after the apply can keep the change.
		members["web2"].Run(t, "systemctl mask --now pullgate-pace@web.path pullgate-pace@web.service")
		poll()
		members["web2"].Until(t, "grep mended /srv/web/page; pullgate history web | grep 'kept "+mended[:12]+"'")
		members["web2"].Run(t, "systemctl unmask pullgate-pace@web.path pullgate-pace@web.service")
	})

	part(t, "the lead names a member's edited files", func(t *testing.T) {
		members["web1"].Run(t, "echo hot-fix >/srv/web/page; rm /var/lib/pullgate/web/synced.looked")
		poll()
		has(t, lead.Until(t, "systemctl start pullgate-run@prod; pullgate diff prod | grep -A1 '^web1'"), "\n  page")
		members["web1"].Run(t, "printf mended >/srv/web/page; rm /var/lib/pullgate/web/synced.looked")
		poll()
	})

	part(t, "an idle fleet is left to its timers", func(t *testing.T) {
		for _, s := range []*site.Site{lead, members["web1"], members["web2"]} {
			s.Until(t, `test -z "$(systemctl list-units -q --state=active 'pullgate-pace@*.service')"`)
			fails(t, s, 2, "ls /var/lib/pullgate/*/next-run")
		}
	})

	part(t, "new invitations rotate every key of a member", func(t *testing.T) {
		web2, keys := members["web2"], "sha256sum /etc/pullgate/web.*key"
		before := web2.Run(t, keys)
		lead.Run(t, fromDocs(t, "docs/fleet.md", "rm /etc/pullgate/prod.members.*-key"))
		fails(t, lead, 1, "pullgate fleet prod invite web2", "--replace")
		addKeys(t, fails(t, lead, 1, "pullgate fleet prod invite web2 --replace --wait 0"))
		lead.Run(t, "pullgate fleet prod invite web2 --replace")
		fails(t, members["web1"], 2, "echo '"+lead.Run(t, "cat web2.invite")+"' | pullgate init web --join /dev/stdin",
			"is for web2")
		carry(t, "web2")
		lead.Run(t, "systemctl start pullgate-run@prod") // a member reports only once the order names its key
		web2.Run(t, "pullgate init web --join web2.invite")
		for line := range strings.Lines(web2.Run(t, keys)) {
			equal(t, "kept: "+line, strings.Contains(before, line), false)
		}
		lead.Run(t, "pullgate doctor") // which verifies the report that init's run has pushed
	})

	part(t, "nothing stays behind", func(t *testing.T) {
		for name, s := range map[string]*site.Site{"prod": lead, "web": members["web2"]} {
			equal(t, "what is left",
				s.Run(t, "pullgate remove "+name+" --purge >/dev/null; find /etc/pullgate -name '"+name+"*'"), "")
		}
	})
}

// withKeys runs a command that prints keys for the server, lets those in, and runs it again.
func withKeys(t testing.TB, s *site.Site, options, command string) {
	t.Helper()
	out, _ := s.Try(command + " --wait 0")
	for _, key := range regexp.MustCompile(deployKey).FindAllString(out, -1) {
		if err := s.Git.Authorize(options + key + "\n"); err != nil {
			t.Fatal(err)
		}
	}
	s.Run(t, command+" --wait 0")
}

// emptyBoard makes one on the site's server, and gives its URL.
func emptyBoard(t testing.TB, s *site.Site) string {
	t.Helper()
	dir := filepath.Join(s.Git.Dir, "empty.git")
	if err := exec.Command(tools.Need(t, "git"), "init", "-q", "--bare", "-b", "main", dir).Run(); err != nil {
		t.Fatal(err)
	}
	return s.Git.URL(dir)
}

// invitedWithCredentials needs a host with no instance.
func invitedWithCredentials(t *testing.T, s *site.Site, repo *site.Instance) {
	s.Write(t, "/etc/pullgate/managed/managed.toml", "version = 1\nrequire.credentials = ['systemd']\n", 0o644)
	withKeys(t, s, "", fmt.Sprintf("pullgate init prod --no-telegram --repo %s --host-key %s --fleet prod --board %s",
		repo.URL, s.Git.Fingerprint(), emptyBoard(t, s)))
	withKeys(t, s, "", "pullgate fleet prod invite web1")
	s.Run(t, "pullgate init web --join web1.invite --sync-to /srv/web; systemctl start pullgate-run@prod")
	s.Until(t, "pullgate status prod | grep 'web1 .* idle'")
	fails(t, s, 1, "grep -rl PRIVATE /etc/pullgate")
	s.Run(t, "pullgate remove web --purge; pullgate remove prod --purge")
	equal(t, "what is left", s.Run(t, "ls /etc/credstore"), "")
}
