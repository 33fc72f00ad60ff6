//go:build e2e

package hosttest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/admin/doctor"
	"pullgate/test/fakebot"
	"pullgate/test/testhost"
	"pullgate/test/testhost/site"
)

func findings(t *testing.T, s *site.Site) []doctor.Finding {
	t.Helper()
	out, status := s.Try("pullgate doctor --json 2>/dev/null")
	var report doctor.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	if clean := len(report.Problems) == 0; report.OK != clean || clean && status != 0 || !clean && status != 1 {
		t.Fatalf("exit status %d for %s", status, out)
	}
	return report.Problems
}

func TestE2EDoctorNamesEachFault(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	web := s.InitWith(t, "web", site.Files{"page": "one"}, "commands.check = [\"/bin/true\"]\ncommands.apply = [\"/bin/true\"]")
	web.Apply(t, web.Tip)
	s.Said(t, "applied")
	// With the timers out of the way, only doctor could change something.
	for _, timer := range []string{"pullgate-run@web.timer", "pullgate-apply@web.timer"} {
		s.Override(t, timer, "[Timer]\nOnActiveSec=\nOnActiveSec=1h\n")
		s.Run(t, "systemctl restart "+timer)
	}
	s.Until(t, "! systemctl list-units --state=active,activating,deactivating | grep 'pullgate-.*@web.service'")
	s.Run(t, "cp -a /etc/pullgate /root/good; cp -a /var/lib/pullgate/web/state.json /root")
	const restore = "cp -a /root/good/. /etc/pullgate"

	part(t, "a sound host is clean, unchanged and undisturbed", func(t *testing.T) {
		testhost.Eventually(t, "the listener to poll", s.Bot.Polling)
		look := func() string { return footprint(t, s) }
		before, calls := look(), len(s.Bot.Calls())
		equal(t, "problems", len(findings(t, s)), 0)
		equal(t, "the host", look(), before)
		for _, call := range s.Bot.Calls()[calls:] {
			if call.Err != nil || !strings.HasPrefix(call.Method, "get") && call.Method != "sendChatAction" { // which leaves no message
				t.Errorf("doctor caused %s: %v", call.Method, call.Err)
			}
		}
	})

	type fault struct {
		name  string
		plant string
		bot   func()
		check doctor.Check
		names string // in the place or the cause
		mend  string // empty: the fix that doctor gives
	}
	faults := []fault{
		{name: "config typo", plant: "sed -i s/commands.apply/commands.aply/ /etc/pullgate/web.toml", check: doctor.CheckConfig, names: "aply", mend: restore},
		{name: "readable deploy key", plant: "chmod 644 /etc/pullgate/web.key", check: doctor.CheckConfig, names: "web.key"},
		{name: "writable clone", plant: "chmod 777 /var/lib/pullgate/web/repo.git/objects", check: doctor.CheckOwnership, names: "repo.git/objects"},
		{name: "open inbox", plant: "chmod 777 /var/spool/pullgate/web/inbox", check: doctor.CheckOwnership, names: "inbox"},
		{name: "no check user", plant: "userdel pullgate-check", check: doctor.CheckUsers, names: "pullgate-check"},
		{name: "timer disabled", plant: "systemctl disable pullgate-run@web.timer", check: doctor.CheckUnits, names: "pullgate-run@web.timer"},
		{name: "path unit stopped", plant: "systemctl stop pullgate-apply@web.path", check: doctor.CheckUnits, names: "pullgate-apply@web.path"},
		{name: "instance not listed", plant: `sed -i 's/"web"/"wbe"/' /etc/pullgate/listener.toml`, check: doctor.CheckConfig, names: "lacks web", mend: restore},
		{name: "timer masked", plant: "systemctl mask pullgate-apply@web.timer", check: doctor.CheckUnits, names: "is masked"},
		{name: "changed host key", check: doctor.CheckFetch, names: "host key has changed", mend: restore,
			plant: pinAnotherKey},
		{name: "missing branch", plant: "sed -i s/trunk/gone/ /etc/pullgate/web.toml", check: doctor.CheckFetch, names: "gone", mend: restore},
		{name: "token the listener cannot read", plant: "chown root /etc/pullgate/bot-token", check: doctor.CheckOwnership, names: "bot-token"},
		{name: "revoked token", bot: s.Bot.Revoke, check: doctor.CheckTelegram, names: "token_file", mend: "true"},
		{name: "blocked chat", bot: func() { s.Bot.ShutChat(fakebot.Owner, fakebot.Forbidden("bot was blocked by the user")) },
			check: doctor.CheckTelegram, names: "chat_id", mend: "true"},
		{name: "full disk", check: doctor.CheckDisk, names: "/var/spool/pullgate/web", mend: "umount /var/spool/pullgate/web",
			plant: "mount -t tmpfs -o size=1m,mode=755 tmpfs /var/spool/pullgate/web"},
		{name: "clock set back", check: doctor.CheckClock, names: "behind", mend: "rm /var/lib/pullgate/web/poll.json",
			plant: `sed -i 's/"last_run":"2/"last_run":"3/' /var/lib/pullgate/web/poll.json`},
		{name: "damaged state", plant: "echo junk >/var/lib/pullgate/web/state.json", check: doctor.CheckState, names: "state.json",
			mend: "cp -a /root/state.json /var/lib/pullgate/web"},
		{name: "stuck outbox", check: doctor.CheckSpool, names: "outbox", mend: "rm /var/spool/pullgate/web/outbox/*; systemctl start pullgate-listen",
			plant: "systemctl stop pullgate-listen; touch -d '-1 hour' /var/spool/pullgate/web/outbox/00000000000000000001.json"},
	}
	named := func(t *testing.T, found []doctor.Finding, f fault) doctor.Finding {
		t.Helper()
		i := slices.IndexFunc(found, func(p doctor.Finding) bool { return p.Check == f.check && strings.Contains(p.Place+p.Cause, f.names) })
		if i < 0 {
			t.Fatalf("no %s problem names %q in %+v", f.check, f.names, found)
		}
		t.Log(found[i].Error())
		return found[i]
	}
	for _, f := range faults {
		part(t, f.name, func(t *testing.T) {
			if s.Run(t, f.plant); f.bot != nil {
				f.bot()
			}
			if found := named(t, findings(t, s), f); f.mend == "" {
				f.mend = found.Fix
			}
			s.Run(t, f.mend)
			s.Bot.Heal()
			if left := findings(t, s); len(left) > 0 {
				t.Fatalf("after %s: %+v", f.mend, left)
			}
		})
	}

	part(t, "a sandbox that cannot be had", func(t *testing.T) {
		fails(t, s, 1, "setpriv --bounding-set -sys_admin --inh-caps -sys_admin pullgate doctor", "[sandbox]")
	})

	part(t, "one pass lists them all", func(t *testing.T) {
		for _, f := range faults[:7] {
			s.Run(t, f.plant)
		}
		found := findings(t, s)
		for _, f := range faults[:7] {
			named(t, found, f)
		}
	})
}
