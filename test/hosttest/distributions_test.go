//go:build e2e

package hosttest

import (
	"runtime"
	"strings"
	"testing"

	"pullgate/test/testhost/site"
)

// The tests of this file give a Debian host one trait each of Ubuntu or RHEL.
var otherTools = []string{"needrestart", "rpm"}

func TestE2EAnApplyRunsAptUnderNeedrestart(t *testing.T) {
	t.Parallel()
	s := site.New(t, otherTools...)
	s.Download(t, next(t))
	s.Write(t, "/etc/needrestart/conf.d/ubuntu.conf", "$nrconf{restart} = 'a';\n", 0o644)
	// A new binary makes the running apply one that needrestart wants to restart.
	apt := s.Script(t, "upgrade", "apt-get install -y --reinstall /root/pullgate_"+nextVersion+"_*.deb >/root/apt.log 2>&1")
	web := s.Init(t, "web", site.Files{"page": "one"}, "--apply "+apt)
	const rule = "/etc/needrestart/conf.d/pullgate.conf"

	part(t, "the package's rule spares the apply", func(t *testing.T) {
		s.Run(t, "dpkg -S "+rule)
		web.Apply(t, web.Tip)
		has(t, s.Run(t, "sed -n '/deferred/,$p' apt.log"), "pullgate-apply@web.service")
	})

	part(t, "init writes the rule where no package has", func(t *testing.T) {
		s.Run(t, "mv "+rule+" packaged; pullgate init web; cmp packaged "+rule)
	})

	part(t, "without the rule, the apply waits for itself", func(t *testing.T) {
		s.Run(t, "rm "+rule)
		s.Bot.Tap(web.Ask(t, web.Push(t, site.Files{"page": "two"})), "Apply")
		s.Until(t, "systemctl list-jobs | grep 'pullgate-apply@web.service *restart *running'")
		s.Run(t, "pgrep -x apt-get")
	})
}

func TestE2EWhereUserNamespacesAreOff(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	web := s.Init(t, "web", site.Files{"page": "one"}, "--sync-to /srv/web --apply /bin/true")
	const private = "systemctl show -P PrivateUsers pullgate-listen"
	equal(t, "PrivateUsers on a host that has them", s.Run(t, private), "yes")
	s.NoUserNamespaces = true
	s.Reboot(t)
	// Only what the host's systemd starts is refused them.
	const inside = "systemd-run --quiet --wait --pipe "

	part(t, "doctor names the cause, and its fix works", func(t *testing.T) {
		s.Until(t, "journalctl -b -u pullgate-listen | grep 217/USER")
		out := fails(t, s, 1, inside+"pullgate doctor", "user namespaces are off")
		has(t, s.Run(t, inside+advice(t, out, "pullgate init web")), "no-user-namespace.conf")
		web.Apply(t, web.Push(t, site.Files{"page": "two"}))
		has(t, s.Run(t, inside+"pullgate doctor"), "No problems")
	})

	part(t, "a first init needs no help", func(t *testing.T) {
		s.Run(t, "pullgate remove web --purge")
		equal(t, "PrivateUsers after the removal", s.Run(t, private), "yes")
		s.PlaceKey(t, "/etc/pullgate/web.key")
		has(t, s.Run(t, inside+"pullgate init web --sync-to /srv/web "+web.InitFlags()), "The question is in your chat")
	})
}

// SELinux refuses D-Bus the caller's files and sshd's pipes. None runs here, so
// this looks at what systemd-run would send.
func TestE2EABorrowedUnitGetsNoneOfTheCallersStreams(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	web := s.InitWith(t, "web", site.Files{"page": "one"}, "commands.apply = [\"/bin/true\"]\ncommands.check = [\"/bin/true\"]")
	const streams = `echo "$(readlink /proc/$$/fd/0 /proc/$$/fd/1 /proc/$$/fd/2)" | tee `
	s.Script(t, "systemd-run", streams+`/root/sent >/dev/null; exec /usr/bin/systemd-run "$@"`)
	plan := s.Script(t, "plan", streams+"/root/own >/dev/null; exec pullgate plan web")

	for _, script := range []string{
		plan + " </etc/passwd >/tmp/out 2>/tmp/err; cat /tmp/out",
		plan + " >/tmp/out 2>&1; cat /tmp/out",
		"echo | " + plan + " | cat",
	} {
		has(t, s.Run(t, "rm -f sent; "+script), web.Tip)
		sent, own := strings.Fields(s.Run(t, "cat sent")), s.Run(t, "cat own")
		equal(t, script+": the input", sent[0], "/dev/null")
		for _, stream := range sent[1:] {
			equal(t, script+": "+stream+" is a new pipe", strings.HasPrefix(stream, "pipe:") && !strings.Contains(own, stream), true)
		}
	}
	equal(t, "the status after the reader left", s.Run(t, "{ "+plan+"; echo $? >status; } | true; cat status"), "0")

	term := s.Terminal(t, plan)
	term.Expect(web.Tip)
	equal(t, "exit status at a terminal", term.Wait(), 0)
}

func TestE2ETheRPMFromInstallToRemoval(t *testing.T) {
	t.Parallel()
	s := site.Bare(t, otherTools...)
	file := func(version string) string {
		return "pullgate_" + version + "_" + map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + ".rpm"
	}
	const rpm = "rpm --nodeps " // its database does not know Debian's systemd

	part(t, "it holds what the .deb holds", func(t *testing.T) {
		s.Run(t, "rpm --checksig "+file(site.Version))
		has(t, s.Run(t, "rpm -qp --requires "+file(site.Version)), "systemd")
		has(t, s.Run(t, rpm+"-i "+file(site.Version)), "pullgate init NAME")
		s.Run(t, rpm+"--verify pullgate; dpkg-deb --fsys-tarfile pullgate_*.deb | tar -C / --compare $(rpm -ql pullgate | sed s/^/./)")
		equal(t, "the files", s.Run(t, "rpm -ql pullgate | sort"),
			s.Run(t, "dpkg-deb --fsys-tarfile pullgate_*.deb | tar -t | grep -v /$ | cut -c2- | sort"))
	})

	web := s.Init(t, "web", site.Files{"page": "one"}, "--sync-to /srv/web")
	part(t, "an upgrade restarts the listener, and leaves the units on", func(t *testing.T) {
		s.Download(t, next(t))
		s.Run(t, rpm+"-U "+file(nextVersion))
		has(t, s.Run(t, listenerVersion), nextVersion)
		web.Apply(t, web.Tip)
		has(t, s.Run(t, "pullgate doctor"), "No problems")
	})

	part(t, "a removal stops the units and keeps the rest", func(t *testing.T) {
		s.Run(t, rpm+"-e pullgate; test ! -e /usr/bin/pullgate -a -s /etc/pullgate/web.toml -a -s /var/lib/pullgate/web/state.json")
		equal(t, "what is left", s.Run(t, "find /etc/systemd -name 'pullgate*'; "+
			"systemctl list-units --no-legend --state=active 'pullgate*.timer' 'pullgate*.path' pullgate-listen.service"), "")
	})
}
