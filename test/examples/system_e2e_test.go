//go:build e2e

package examples

import (
	"testing"

	"pullgate/test/testhost/site"
)

const systemConfig = `on_failure = "rollback"
commands.report_output = true

[[sync]]
from = "sudoers"
to = "/etc/sudoers.d"
mode = "0440"
validate = ["/usr/sbin/visudo", "-c"]

[[sync]]
from = "sshd"
to = "/etc/ssh/sshd_config.d"
validate = ["/usr/sbin/sshd", "-t"]
on_change = ["/usr/bin/systemctl", "reload", "ssh"]

[[sync]]
from = "units"
to = "/etc/systemd/system"
on_change = ["/usr/bin/systemctl", "daemon-reload"]

[[sync]]
from = "units/greeter.service.d"
to = "/etc/systemd/system/greeter.service.d"
on_change = ["/usr/bin/systemctl", "restart", "greeter"]
`

func greeting(word string) string { return "[Service]\nEnvironment=GREETING=" + word + "\n" }

func systemFiles() site.Files {
	return site.Files{"sudoers/ops": "nobody ALL=(root) NOPASSWD: /usr/bin/true\n", "sshd/ops.conf": "VersionAddendum one\n",
		"units/greeter.service": "[Service]\nExecStart=sleep infinity\n", "units/greeter.service.d/word.conf": greeting("one")}
}

// testSystem has the files with which a mistake locks the owner out.
func testSystem(t *testing.T, e example) {
	const (
		banner  = "bash -c 'head -n 1 </dev/tcp/127.0.0.1/22'"
		sudo    = "setpriv --reuid nobody sudo -n "
		greeter = "systemctl show -p MainPID --value greeter"
		greets  = `grep -qz GREETING=two /proc/$(` + greeter + `)/environ`
	)
	e.Apply(t, e.Tip)
	e.s.Until(t, banner+" | grep -w one")
	e.s.Run(t, sudo+"true; ! "+sudo+"id")
	pid := e.s.Run(t, greeter)

	t.Run("a bad sudoers file never appears, nor what came with it", func(t *testing.T) {
		e.neverAppears(t, "/etc/sudoers.d /etc/ssh/sshd_config.d",
			site.Files{"sudoers/more": "nobody ALL=(root NOPASSWD: /usr/bin/id\n", "sshd/ops.conf": "VersionAddendum two\n"},
			"/etc/sudoers.d/more:1", "syntax error")
	})
	t.Run("a bad sshd drop-in never appears, nor what passed before it", func(t *testing.T) {
		e.neverAppears(t, "/etc/sudoers.d /etc/ssh/sshd_config.d",
			site.Files{"sudoers/more": "nobody ALL=(root) NOPASSWD: /usr/bin/id\n", "sshd/more.conf": "PermitRootLogn no\n"},
			"/etc/ssh/sshd_config.d/more.conf", "PermitRootLogn")
	})
	t.Run("good ones are live after one tap", func(t *testing.T) {
		e.Apply(t, e.Push(t, site.Files{"sshd/more.conf": "PermitRootLogin no\n"}))
		e.s.Until(t, banner+" | grep -w two")
		e.prints(t, sudo+"id -u 2>/dev/null", "0")
		e.prints(t, greeter, pid)
	})
	t.Run("a unit's drop-in reloads systemd and restarts its service", func(t *testing.T) {
		question := e.Ask(t, e.Push(t, site.Files{"units/greeter.service.d/word.conf": greeting("two")}))
		contains(t, question.Text, "systemctl daemon-reload", "systemctl restart greeter")
		e.s.Bot.Tap(question, "Apply")
		e.Applied(t, e.Tip)
		e.s.Until(t, greets)
		e.prints(t, "systemctl show -p NeedDaemonReload --value greeter", "no")
	})
	t.Run("a host that cannot rehearse says so in place of the question", func(t *testing.T) {
		const unit = "pullgate-run@system.service"
		e.s.Override(t, unit, "[Service]\nRestrictNamespaces=yes\n")
		sha := e.Push(t, site.Files{"sshd/more.conf": ""})
		e.s.Until(t, "systemctl start "+unit+" || true; pullgate status system | grep 'cannot rehearse'")
		e.s.Said(t, "cannot rehearse", "mount namespace")
		doctor, _ := e.s.Try("pullgate doctor system")
		contains(t, doctor, "cannot rehearse")
		if q := e.Status(t).Question; q != nil {
			t.Errorf("it asks about %s", q.SHA)
		}
		e.s.Override(t, unit, "")
		e.Apply(t, sha)
	})
}

// neverAppears approves a commit that validate must stop. Even a file that came
// and went would move the time of its directory.
func (e example) neverAppears(t *testing.T, dirs string, files site.Files, words ...string) {
	t.Helper()
	times := "find " + dirs + ` -printf '%p %i %C@\n'`
	good, before := e.Status(t).Applied.String(), e.s.Run(t, times)
	report := e.s.Said(t, e.approve(t, files), "the apply failed").Text
	contains(t, report, append(words, "validate", "Nothing on the host was changed")...)
	e.prints(t, times, before)
	e.Applied(t, good)
}
