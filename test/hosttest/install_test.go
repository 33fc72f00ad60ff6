//go:build e2e

package hosttest

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"pullgate/test/fakebot"
	"pullgate/test/testhost"
	"pullgate/test/testhost/site"
)

// The README's two ways to install.
const (
	byPackage = "apt install ./pullgate_VERSION_amd64.deb\npullgate init web\n"
	byArchive = "tar -xzf pullgate_VERSION_linux_amd64.tar.gz\n./pullgate_VERSION_linux_amd64/pullgate init web\n"
)

// fromReadme gives the two commands of a block that the README must have.
func fromReadme(t *testing.T, block string) (install, init string) {
	t.Helper()
	block = versioned(fromDocs(t, "README.md", block), site.Version)
	install, init, _ = strings.Cut(strings.TrimSpace(block), "\n")
	return install, init
}

const (
	nextVersion     = "1.0.1"
	listenerVersion = "/proc/$(systemctl show -P MainPID pullgate-listen)/exe version"
)

var buildNext = sync.OnceValues(func() (site.Dist, error) { return site.Build(nextVersion) })

// next is the packages to upgrade to.
func next(t *testing.T) site.Dist {
	t.Helper()
	dist, err := buildNext()
	if err != nil {
		t.Fatal(err)
	}
	return dist
}

func versioned(command, version string) string {
	return strings.NewReplacer("VERSION", version, "amd64", runtime.GOARCH).Replace(command)
}

// footprint changes whenever something is set up.
func footprint(t *testing.T, s *site.Site) string {
	return s.Run(t, `find /etc /usr/local /var/lib/pullgate* /var/spool -printf '%p %m %U %s %T@\n' 2>/dev/null | sort`)
}

const (
	deployKey = `ssh-ed25519 \S+ pullgate-\S+`
	pairLink  = `https://t\.me/` + fakebot.Username + `\?start=\w+\s`
)

func openLink(s *site.Site, link string, user int64) {
	_, payload, _ := strings.Cut(strings.TrimSpace(link), "=")
	s.Bot.SayAs(fakebot.Said{From: user, Text: "/start " + payload})
}

func authorize(t *testing.T, s *site.Site, key string) {
	t.Helper()
	if err := s.Git.Authorize(key); err != nil {
		t.Fatal(err)
	}
}

// timerAsksAndTapApplies starts no unit by hand.
func timerAsksAndTapApplies(t *testing.T, s *site.Site, web *site.Instance) {
	s.Bot.Tap(s.Asked(t, web.Tip), "Apply")
	web.Applied(t, web.Tip)
	equal(t, "the synced file", s.Run(t, "cat /srv/web/page"), "one")

	s.Hurry(t, "pullgate-run@web.timer")
	sha := web.Push(t, site.Files{"page": "two"})
	question := s.Asked(t, sha)
	equal(t, "the synced file before the tap", s.Run(t, "cat /srv/web/page"), "one")
	s.Bot.Tap(question, "Apply")
	s.Said(t, "applied", sha)
	equal(t, "the synced file", s.Run(t, "cat /srv/web/page"), "two")
	s.Run(t, "rm -r /etc/systemd/system/pullgate-run@web.timer.d; systemctl daemon-reload; systemctl restart pullgate-run@web.timer")
}

func TestE2EPackageFromInstallToRemoval(t *testing.T) {
	t.Parallel()
	s := site.Bare(t, node)
	web := s.Repo(t, "web", site.Files{"page": "one"})
	install, init := fromReadme(t, byPackage)
	init += " --api-url " + s.APIURL
	var db *site.Instance

	part(t, "the package installs on a host with no git and no ssh", func(t *testing.T) {
		s.Run(t, "sha256sum --check SHA256SUMS")
		has(t, s.Run(t, install), "pullgate init NAME")
		fails(t, s, 1, "which git ssh ssh-keygen")
		has(t, s.Run(t, "pullgate version"), site.Version)
		has(t, s.Run(t, "zcat /usr/share/man/man8/pullgate.8.gz"), ".TH PULLGATE 8")
	})

	answerUpToHostKey := func(term *testhost.Terminal) {
		term.Answer("Repo URL", "example.com/web")
		term.Answer("neither a URL(?s:.*)Repo URL", " "+web.URL+" ")
		term.Answer("Directory", "")
		term.Answer("Command", "make install")
		term.Answer("not an absolute path(?s:.*)Directory", "/srv/web")
		term.Answer("Command", "")
		term.Answer("Who must read /srv/web", "wwww-data")
		term.Answer("not a user(?s:.*)Who must read", "www-data")
		term.Answer("Telegram then sees file contents", "Y")
		has(t, term.Expect(`SHA256:\S+`), s.Git.Fingerprint())
	}
	part(t, "a host key that is not confirmed changes nothing", func(t *testing.T) {
		before := footprint(t, s)
		term := s.Terminal(t, init)
		answerUpToHostKey(term)
		term.Answer("publishes", "")
		equal(t, "exit status", term.Wait(), 1)
		equal(t, "the host", footprint(t, s), before)
	})

	part(t, "init at a terminal carries on after Ctrl-C", func(t *testing.T) {
		term := s.Terminal(t, init)
		answerUpToHostKey(term)
		term.Answer("publishes", "y")
		key := term.Expect(deployKey)
		term.Type("\x03")
		equal(t, "exit status", term.Wait(), 1)

		term = s.Terminal(t, init)
		equal(t, "the deploy key", term.Expect(deployKey), key)
		authorize(t, s, key)
		term.Expect("Bot token")
		equal(t, "echo at the question for the token", term.Echoes(), false)
		term.Type("\x03")
		equal(t, "exit status", term.Wait(), 1)
		equal(t, "echo after Ctrl-C", term.Echoes(), true)

		term = s.Terminal(t, init)
		term.Answer("Bot token", "7000000001:mistyped")
		term.Answer("Bot token", fakebot.Token)
		openLink(s, term.Expect(pairLink), fakebot.Stranger)
		term.Answer(fmt.Sprint(fakebot.Stranger, "(?s:.*)Is that you"), "n")
		openLink(s, term.Expect(pairLink), fakebot.Owner)
		term.Answer(fmt.Sprint(fakebot.Owner, "(?s:.*)Is that you"), "yes")
		term.Expect("The question is in your chat")
		equal(t, "exit status", term.Wait(), 0)
		equal(t, "questions in the chat", len(s.Bot.Questions()), 1)
		equal(t, "the token on the screen", strings.Contains(term.Screen(), fakebot.Token[11:]), false)

		has(t, s.Run(t, "cat /etc/pullgate/*.toml"), `branch = "trunk"`, "\nshow = \"patch\"", fmt.Sprint("owner_id = ", fakebot.Owner))
		equal(t, "the secrets", s.Run(t, "stat -c '%U %a' /etc/pullgate/web.key /etc/pullgate/bot-token"), "root 600\npullgate 600")
	})

	part(t, "the timer asks and the path unit applies", func(t *testing.T) { timerAsksAndTapApplies(t, s, web) })

	part(t, "a second instance joins the listener, and edits stay", func(t *testing.T) {
		s.Run(t, `echo '# mine' | tee -a /etc/pullgate/web.toml /etc/pullgate/listener.toml`)
		db = s.Repo(t, "db", site.Files{"schema": "one"})
		s.PlaceKey(t, "/etc/pullgate/db.key")
		s.Run(t, fmt.Sprintf("pullgate init db --repo %s --host-key %s --apply '/bin/cp schema /srv/schema' --every 30m --api-url %s", db.URL, s.Git.Fingerprint(), s.APIURL))
		has(t, s.Run(t, "systemctl show -P TimersMonotonic pullgate-run@db.timer"), "OnUnitInactiveUSec=30min", "OnActiveUSec=10s")
		s.Bot.Tap(s.Asked(t, db.Tip), "Apply")
		db.Applied(t, db.Tip)
		equal(t, "the applied file", s.Run(t, "cat /srv/schema"), "one")
		has(t, s.Run(t, "cat /etc/pullgate/listener.toml"), `instances = ["web", "db"]`, "# mine")

		before := s.Run(t, "sha256sum /etc/pullgate/*")
		has(t, s.Run(t, init+" --sync-to /srv/other"), "--sync-to differs", "up to date")
		has(t, s.Run(t, init+" --host-key SHA256:other"), "--host-key differs", "web.known_hosts")
		equal(t, "a word on the key that is pinned", strings.Contains(s.Run(t, init+" --host-key "+s.Git.Fingerprint()), "differs"), false)
		equal(t, "the configs", s.Run(t, "sha256sum /etc/pullgate/*"), before)
	})

	part(t, "an upgrade keeps config and state, and restarts the listener", func(t *testing.T) {
		question := web.Ask(t, web.Push(t, site.Files{"page": "three"}))
		before := s.Run(t, "sha256sum /etc/pullgate/*")
		s.Download(t, next(t))
		s.Run(t, versioned(fromDocs(t, "docs/install.md", "apt install ./pullgate_VERSION_amd64.deb"), nextVersion))
		has(t, s.Run(t, listenerVersion), nextVersion)
		equal(t, "the configs", s.Run(t, "sha256sum /etc/pullgate/*"), before)
		s.Bot.Tap(question, "Apply")
		web.Applied(t, web.Tip)

		const pid = "systemctl show -P MainPID pullgate-listen"
		running := s.Run(t, pid)
		s.Run(t, `f=/usr/sbin/policy-rc.d; printf '#!/bin/sh\nexit 101\n' >$f; chmod +x $f; /var/lib/dpkg/info/pullgate.postinst configure; rm $f`)
		equal(t, "the listener's process under policy-rc.d", s.Run(t, pid), running)
	})

	part(t, "remove closes the question and keeps the state", func(t *testing.T) {
		applied := db.Tip
		db.Ask(t, db.Push(t, site.Files{"schema": "two"}))
		s.Run(t, "pullgate remove db")
		equal(t, "questions in the chat", len(s.Bot.Questions()), 0)
		equal(t, "what is left", s.Run(t, "find /etc -name '*@db.*' -o -name 'db.*'; systemctl list-units --no-legend '*@db.*'"), "")
		has(t, s.Run(t, "pullgate doctor"), "No problems")

		s.Run(t, strings.ReplaceAll(fromDocs(t, "docs/install.md", "cp /var/lib/pullgate/web/removed/* /etc/pullgate/ && pullgate init web"), "web", "db"))
		s.Asked(t, db.Tip)
		db.Applied(t, applied)

		s.Run(t, "pullgate remove db --purge")
		equal(t, "what is left", s.Run(t, "find /etc /var/lib/pullgate /var/spool -name 'db*' -path '*pullgate*'"), "")
		fails(t, s, 2, "pullgate remove db", "is no instance")
		web.Apply(t, web.Push(t, site.Files{"page": "four"}))
	})

	part(t, "removing the package stops the units and keeps the rest", func(t *testing.T) {
		s.Run(t, "dpkg --purge pullgate")
		equal(t, "what is left", s.Run(t, "find /etc/systemd -name 'pullgate*'; systemctl list-units --no-legend --state=active 'pullgate*.timer' 'pullgate*.path' pullgate-listen.service"), "")
		s.Run(t, install+"\n"+init)
		web.Applied(t, web.Tip)

		s.Run(t, "mv /etc/pullgate/bot-token /srv/token; sed -i s,/etc/pullgate/bot-token,/srv/token, /etc/pullgate/listener.toml")
		has(t, s.Run(t, "pullgate remove web --purge"), "The bot token stays in /srv/token")
		equal(t, "what is left", s.Run(t, "find /etc/pullgate /var/lib/pullgate* /var/spool/pullgate -mindepth 1; pgrep -a -u pullgate || true"), "")
		equal(t, "what was applied", s.Run(t, "cat /srv/web/page"), "four")
	})
}

func TestE2EBareBinaryUnattended(t *testing.T) {
	t.Parallel()
	s := site.Bare(t, node)
	web := s.Repo(t, "web", site.Files{"page": "one"})
	unpack, init := fromReadme(t, byArchive)
	s.Run(t, unpack)
	whole := init + " " + web.InitFlags() + " --sync-to /srv/web"

	part(t, "wrong or missing answers change nothing", func(t *testing.T) {
		before := footprint(t, s)
		has(t, s.Run(t, whole+" --dry-run"), "would install this program", "would make the deploy key", `to = "/srv/web"`)
		fails(t, s, 2, init+" --no-telegram", "--repo", "--apply")
		fails(t, s, 2, init+" --sync-to /srv/web --repo "+web.URL+" --api-url "+s.APIURL, "--bot-token-file", "--owner-id")
		fails(t, s, 2, whole+" --host-key ''", s.Git.Fingerprint())
		fails(t, s, 1, whole+" --host-key SHA256:other", s.Git.Fingerprint())
		fails(t, s, 2, whole+" --apply /no/such/program", "/no")
		fails(t, s, 2, whole+" --apply '/bin/true && /bin/false'", "no shell reads it")
		fails(t, s, 2, whole+" --branch 'a b'", "not a plain branch name")
		fails(t, s, 2, whole+" --repo example.com/web", "neither a URL")
		fails(t, s, 2, whole+" --repo /var/tmp/web.git", "units cannot see")
		fails(t, s, 2, whole+" --repo file:///tmp/web.git", "units cannot see")
		fails(t, s, 2, whole+" --diff all", "diff.show")
		fails(t, s, 2, whole+" --bot-token-file /etc/passwd", "not a bot token")
		equal(t, "the host", footprint(t, s), before)
	})

	part(t, "init installs itself and waits for the key", func(t *testing.T) {
		out := fails(t, s, 1, whole+" --wait 0", "run the same command again")
		authorize(t, s, advice(t, out, "restrict,.*")+" "+advice(t, out, deployKey))
		fails(t, s, 1, whole+" --owner-id 12345", "chat_id")
		has(t, s.Run(t, whole), "The question is in your chat")
		s.Run(t, "rm -r /root/pullgate_*_linux_"+runtime.GOARCH)
		has(t, s.Run(t, "/usr/local/bin/pullgate doctor"), "No problems")
	})

	part(t, "the timer asks and the path unit applies", func(t *testing.T) { timerAsksAndTapApplies(t, s, web) })

	part(t, "an instance without Telegram is approved at the terminal", func(t *testing.T) {
		quiet, sent := s.Repo(t, "quiet", site.Files{"page": "one"}), len(s.Bot.Messages())
		s.PlaceKey(t, "/etc/pullgate/quiet.key")
		has(t, s.Run(t, fmt.Sprintf("pullgate init quiet --no-telegram --sync-to /srv/quiet --repo %s --host-key %s", quiet.URL, s.Git.Fingerprint())),
			"pullgate approve quiet "+quiet.Tip[:12])
		s.Run(t, "pullgate approve quiet "+quiet.Tip[:12])
		quiet.Applied(t, quiet.Tip)
		equal(t, "messages", len(s.Bot.Messages()), sent)
		has(t, s.Run(t, "pullgate doctor quiet"), "No problems")
	})

	part(t, "an https repo, and a wrong token that is put right", func(t *testing.T) {
		repo := s.Repo(t, "forge", site.Files{"page": "one"})
		init := "pullgate init forge --sync-to /srv/forge --https-token-file forge-token --repo " + repo.ServeHTTPS(t, "t0ken-of-the-test")
		fails(t, s, 2, init+" --https-token-file /dev/null", "is empty")
		fails(t, s, 1, "echo an0ther-t0ken >forge-token; "+init, "repo.token_file")
		s.Run(t, "printf 't0ken-of-the-test\\r\\n' >forge-token; "+init)
		repo.Apply(t, repo.Tip)
		equal(t, "the token's file", s.Run(t, "stat -c '%U %a' /etc/pullgate/forge.token"), "root 600")
		s.Run(t, "pullgate remove forge --purge; test ! -e /etc/pullgate/forge.token")
	})

	part(t, "an upgrade from the archive", func(t *testing.T) {
		s.Download(t, next(t))
		s.Run(t, "mkdir next; mv pullgate_"+nextVersion+"_* next; cd next; tar -xzf *.tar.gz")
		fails(t, s, 1, "next/*/pullgate init web", "is not this program", "install -m 755 next/")
		upgrade := fromDocs(t, "docs/install.md", "install -m 755 ./pullgate_VERSION_linux_amd64/pullgate /usr/local/bin/ && pullgate init web")
		s.Run(t, "cd next; "+versioned(upgrade, nextVersion))
		has(t, s.Run(t, listenerVersion), nextVersion)
	})

	part(t, "a package that the bare binary hides is noticed", func(t *testing.T) {
		s.Run(t, "dpkg -i pullgate_*.deb")
		fails(t, s, 1, "pullgate doctor", "hides /usr/bin/pullgate")
		s.Run(t, findings(t, s)[0].Fix)
		has(t, s.Run(t, "pullgate doctor"), "No problems")
		web.Apply(t, web.Push(t, site.Files{"page": "three"}))
	})

	part(t, "a group is paired through a link", func(t *testing.T) { groupsArePaired(t, s, web) })

	part(t, "a fresh start, in a group's topic", func(t *testing.T) {
		s.Run(t, "pullgate remove web --purge")
		s.PlaceKey(t, "/etc/pullgate/web.key")
		s.Run(t, fmt.Sprint("pullgate init web --sync-to /srv/web ", web.InitFlags(), " --chat-id ", fakebot.Forum, " --topic-id ", fakebot.Topic))
		question := s.Asked(t, web.Tip)
		equal(t, "the chat and the topic", [2]int64{question.Chat.ID, question.Thread}, [2]int64{fakebot.Forum, fakebot.Topic})
	})

	part(t, "more approvers join", func(t *testing.T) { approversJoin(t, s, web) })
}

func TestE2EInitUnderAPolicyUsesCredentials(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	s.Write(t, "/etc/pullgate/managed/managed.toml", fmt.Sprintf(`version = 1
[require]
credentials = ["systemd"]
[instance.bounds]
diff.show = ["stat", "names"]
[instance.profiles.prod]
sync.to = "/srv/web"
[listener.bounds]
owner_id = [%d]
`, fakebot.Owner), 0o644)
	web := s.Repo(t, "web", site.Files{"page": "one"})
	init := "pullgate init web --profile prod " + web.InitFlags()

	part(t, "what the policy forbids is refused before any change", func(t *testing.T) {
		before := footprint(t, s)
		fails(t, s, 2, init+" --diff patch", "managed bound")
		fails(t, s, 2, init+fmt.Sprint(" --owner-id ", fakebot.Stranger), "managed bound")
		equal(t, "the host", footprint(t, s), before)
	})

	part(t, "secrets reach the units only as credentials", func(t *testing.T) {
		term := s.Terminal(t, init+" --owner-id 0") // the policy leaves nothing to ask
		authorize(t, s, term.Expect(deployKey))
		equal(t, "exit status", term.Wait(), 0)
		equal(t, "the config directory", s.Run(t, "ls /etc/pullgate | xargs"), "listener.toml managed web.known_hosts web.toml")
		web.Apply(t, web.Tip)
		has(t, s.Run(t, "pullgate doctor"), "No problems")
		sha := web.Push(t, site.Files{"page": "two"})
		has(t, s.Run(t, "pullgate plan web"), sha)
	})

	part(t, "a credential that the admin supplies is left alone", func(t *testing.T) {
		db := s.Repo(t, "db", site.Files{"page": "one"})
		s.PlaceKey(t, "/root/vault-key")
		s.Override(t, "pullgate-run@db.service", "[Service]\nLoadCredential=deploy-key:/root/vault-key\n")
		s.Run(t, "pullgate init db --sync-to /srv/db --branch trunk "+db.InitFlags())
		s.Asked(t, db.Tip)
		s.Run(t, "rm /root/vault-key")
		fails(t, s, 1, "pullgate doctor db", "pullgate-run@db.service", "credential")
		s.Run(t, "pullgate remove db --purge; pullgate remove web --purge")
		equal(t, "what is left", s.Run(t, "find /etc/credstore /etc/systemd/system/pullgate* -type f"), "/etc/systemd/system/pullgate-run@db.service.d/test.conf")
	})
}
