//go:build e2e

package hosttest

import (
	"fmt"
	"testing"

	"pullgate/internal/gate/status"
	"pullgate/test/fakebot"
	"pullgate/test/testhost/site"
)

func TestE2EStopsAndReboots(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	s.Script(t, "slow-apply", slowApply)
	config := roomy + fmt.Sprintf("commands.health = [%q]\n", s.Script(t, "health", `echo "health $PULLGATE_SHA" >>/srv/log`))
	web := s.InitWith(t, "web", site.Files{"page": "one"}, config)
	web.Apply(t, web.Tip)

	const stopping = "test $(systemctl show -P ActiveState pullgate-apply@web) = deactivating"
	endedWell := func(t *testing.T, sha, page string) {
		t.Helper()
		s.Said(t, "applied", sha)
		web.Applied(t, sha)
		equal(t, "the applied file", s.Run(t, "cat /srv/page"), page)
		equal(t, "the commands", s.Run(t, "grep "+sha+" /srv/log"), "apply "+sha+"\nhealth "+sha)
		equal(t, "paused", web.Status(t).Paused, false)
	}

	part(t, "a stop lets the command end", func(t *testing.T) {
		sha := startSlowApply(t, s, web, "stop")
		s.Run(t, "systemctl stop --no-block pullgate-apply@web")
		s.Until(t, stopping)
		s.Run(t, "touch /srv/go")
		endedWell(t, sha, "stop")
	})

	part(t, "a reboot lets the command end, and health follows it", func(t *testing.T) {
		sha := startSlowApply(t, s, web, "reboot")
		s.Try("systemctl reboot")
		s.Until(t, stopping)
		s.Try("touch /srv/go") // the shutdown may be quicker than its exit
		s.WaitOff(t)
		s.PowerOn(t)
		endedWell(t, sha, "reboot")
		has(t, s.Run(t, "journalctl -b -u pullgate-apply@web"), "applied")
	})

	part(t, "an approval that waits outlives a reboot", func(t *testing.T) {
		s.Run(t, `pullgate freeze web --until "$(date -d '3 days' +%F)"`)
		sha := web.Push(t, site.Files{"slow": "", "page": "waited"})
		web.Ask(t, sha)
		has(t, s.Run(t, "pullgate approve web "+sha), "will be applied on")
		s.Reboot(t)
		has(t, s.Run(t, "pullgate status web"), "will be applied on")
		s.Run(t, "pullgate thaw web")
		endedWell(t, sha, "waited")
	})

	part(t, "after a reboot everything runs again", func(t *testing.T) {
		has(t, s.Run(t, "pullgate doctor"), "No problems")
		sha := web.Push(t, site.Files{"slow": "", "page": "after"})
		s.Bot.Tap(s.Asked(t, sha), "Apply") // by the timer as it is shipped
		endedWell(t, sha, "after")
	})

	for _, cut := range []struct {
		name string
		do   func(*testing.T)
	}{
		{"a hard kill", func(t *testing.T) { s.Run(t, "systemctl kill --kill-whom=main --signal=KILL pullgate-apply@web") }},
		{"a power cut", func(t *testing.T) { s.PowerOff(t); s.PowerOn(t) }},
	} {
		part(t, cut.name+" pauses and reports", func(t *testing.T) {
			sha := startSlowApply(t, s, web, cut.name)
			cut.do(t)
			s.Said(t, "cut off", sha)
			equal(t, "paused", web.Status(t).Paused, true)
			equal(t, "the commands", s.Run(t, "grep "+sha+" /srv/log"), "apply "+sha)
			fails(t, s, 1, "pgrep -x slow-apply")
			fails(t, s, 1, "pullgate doctor", "paused after a failure")
			s.Until(t, "pullgate resume web")
		})
	}
}

func TestE2EKeepOrRevertOutlivesAReboot(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	s.Script(t, "slow-apply", slowApply)
	web := s.InitWith(t, "web", site.Files{"page": "one"}, roomy+`limits.keep_within = "10m"`)
	web.Apply(t, web.Tip)

	part(t, "Keep counts after it", func(t *testing.T) {
		web.Apply(t, web.Push(t, site.Files{"page": "kept"}))
		question := s.Asked(t, web.Tip, "Keep")
		web.Until(t, "the listener to note the question", func(s status.Status) bool { return s.Outbox == 0 })
		fails(t, s, 1, "pullgate remove web", "Keep")
		s.Reboot(t) // also shows that the window holds up neither the shutdown nor the boot
		s.Bot.Tap(question, "Keep")
		s.Said(t, "kept", web.Tip)
	})

	part(t, "Revert goes back at once", func(t *testing.T) {
		kept := web.Tip
		web.Apply(t, web.Push(t, site.Files{"page": "regretted"}))
		s.Bot.Tap(s.Asked(t, web.Tip, "Keep it?"), "Revert")
		s.Said(t, "reverted", web.Tip)
		web.Applied(t, kept)
		equal(t, "the applied file", s.Run(t, "cat /srv/page"), "kept")
	})

	part(t, "the deadline holds with no network and a broken config", func(t *testing.T) {
		kept := web.Status(t).Applied.String()
		web.Configure(t, roomy+`limits.keep_within = "4s"`)
		// As when the commit has cut the host off.
		s.Write(t, "/etc/systemd/system/no-network.service",
			"[Unit]\nBefore=network-online.target\nWants=network-online.target\nDefaultDependencies=no\n[Service]\nType=oneshot\nExecStart=sleep 1000\n", 0o644)
		s.Override(t, "pullgate-listen.service", "[Unit]\nWants=no-network.service\n")
		// With the units stopped, nothing reverts before the power cut, however late that comes.
		web.Ask(t, web.Push(t, site.Files{"page": "lock-out"}))
		s.Run(t, "systemctl stop 'pullgate-*.timer' 'pullgate-*@web.service'; systemctl stop 'pullgate-*.path' 'pullgate-*@web.service'")
		equal(t, "the applied file", s.Run(t, "{ pullgate approve web "+web.Tip+"; pullgate apply web; } >/dev/null 2>&1; cat /srv/page"), "lock-out")
		s.Bot.Fail(fakebot.Fault{Err: fakebot.Reset(), Times: -1})
		web.Configure(t, "broken")
		s.PowerOff(t)
		s.Start(t)
		s.Until(t, "grep -x kept /srv/page")
		web.Applied(t, kept)
		equal(t, "the network", s.Run(t, "systemctl show -P ActiveState network-online.target"), "inactive")

		s.Bot.Heal()
		s.Run(t, "rm -r /etc/systemd/system/pullgate-listen.service.d; systemctl daemon-reload; systemctl restart pullgate-listen")
		s.Said(t, "No Keep came in time", web.Tip)
	})
}
