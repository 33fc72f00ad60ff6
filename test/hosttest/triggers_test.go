//go:build e2e

package hosttest

import (
	"fmt"
	"strings"
	"testing"

	"pullgate/internal/gate/status"
	"pullgate/test/testhost"
	"pullgate/test/testhost/site"
)

// slowApply stands still in a commit that has the file "slow", until /srv/go exists.
const slowApply = `
echo "apply $PULLGATE_SHA" >>/srv/log
if [ -e slow ]; then until [ -e /srv/go ]; do sleep .1; done; rm /srv/go; fi
cp page /srv/page`

const roomy = `
limits.questions_per_day = 100
commands.apply = ["/usr/local/bin/slow-apply"]
`

// startSlowApply returns once the command runs.
func startSlowApply(t *testing.T, s *site.Site, in *site.Instance, page string) (sha string) {
	t.Helper()
	sha = in.Push(t, site.Files{"slow": "yes", "page": page})
	s.Bot.Tap(in.Ask(t, sha), "Apply")
	s.Until(t, "grep 'apply "+sha+"' /srv/log")
	return sha
}

func TestE2ETapsKeepWorking(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	s.Script(t, "slow-apply", slowApply)
	web := s.InitWith(t, "web", site.Files{"page": "one"}, roomy)
	// Only the path unit is left to start an apply, and no run may revive it.
	s.Run(t, "systemctl stop pullgate-apply@web.timer pullgate-run@web.timer")
	const invocation = "systemctl is-active pullgate-apply@web.path; systemctl show -P InvocationID pullgate-apply@web.path"
	first := s.Run(t, invocation)
	stillWorks := func(t *testing.T) {
		t.Helper()
		web.Apply(t, web.Push(t, site.Files{"page": t.Name()}))
		equal(t, "the applied file", s.Run(t, "cat /srv/page"), t.Name())
		equal(t, "the path unit", s.Run(t, invocation), first)
	}

	part(t, "ten quick taps", func(t *testing.T) {
		for i := range 10 {
			sha := web.Push(t, site.Files{"page": fmt.Sprint(i)})
			s.Bot.Tap(web.Ask(t, sha), "Skip")
			s.Said(t, "You will be asked about the next commit", sha)
		}
		stillWorks(t)
	})

	part(t, "inbox entries that are no taps", func(t *testing.T) {
		s.Run(t, "cd /var/spool/pullgate/web/inbox; mkdir -p .new/below; mv .new 0; mkfifo 1.json; echo junk >2.json")
		stillWorks(t)
	})

	part(t, "an inbox entry that cannot be removed", func(t *testing.T) {
		s.Run(t, "cd /var/spool/pullgate/web/inbox; mkdir -p .new/in; cd ..; mount -o bind,ro inbox inbox; mkdir /root/inbox; mount --bind . /root/inbox; mv /root/inbox/inbox/.new /root/inbox/inbox/0")
		s.Until(t, "test $(journalctl -u pullgate-apply@web | grep -c 'Failed with result') -gt 5") // systemd's usual limit
		s.Run(t, "umount -l /root/inbox /var/spool/pullgate/web/inbox")
		stillWorks(t)
	})

	part(t, "a config typo", func(t *testing.T) {
		question := web.Ask(t, web.Push(t, site.Files{"page": "typo"}))
		web.Configure(t, roomy+"mdoe = 1")
		s.Bot.Tap(question, "Apply")
		s.Said(t, "the config is refused", web.Tip)
		web.Configure(t, roomy)
		s.Run(t, "systemctl start pullgate-run@web")
		web.Applied(t, web.Tip)
		stillWorks(t)
	})

	part(t, "a timer finds the tap whose trigger was missed", func(t *testing.T) {
		question := web.Ask(t, web.Push(t, site.Files{"page": "missed"}))
		s.Run(t, "systemctl stop pullgate-apply@web.path pullgate-apply@web.service")
		s.Bot.Tap(question, "Apply")
		s.Until(t, "ls /var/spool/pullgate/web/inbox/*.json")
		s.Run(t, "systemctl start pullgate-apply@web.timer")
		web.Applied(t, web.Tip)
	})

	part(t, "a run brings the path unit back", func(t *testing.T) {
		fails(t, s, 3, "systemctl is-active pullgate-apply@web.path")
		s.Run(t, "systemctl start pullgate-run@web; systemctl is-active pullgate-apply@web.path")
	})
}

func TestE2EChatCommands(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	s.Script(t, "slow-apply", slowApply)
	web := s.InitWith(t, "web", site.Files{"page": "one"}, roomy+`listener.chat_commands = ["status", "fetch", "pause", "resume", "rollback"]`)
	s.Run(t, "systemctl stop pullgate-run@web.timer")
	first := web.Tip
	web.Apply(t, first)
	say := func(t *testing.T, command, answer string) {
		t.Helper()
		before := len(s.Bot.Messages())
		s.Bot.Say(command)
		testhost.Eventually(t, "the answer to "+command+": "+answer, func() bool {
			return strings.Contains(fmt.Sprint(s.Bot.Messages()[before:]), answer)
		})
	}

	part(t, "fetch starts a run", func(t *testing.T) {
		s.Until(t, "test $(systemctl show -P SubState pullgate-apply@web) = dead")
		sha := web.Push(t, site.Files{"page": "two"})
		say(t, "/fetch", "fetching now")
		s.Asked(t, sha)
	})

	part(t, "a nudge that comes during a run starts one more run", func(t *testing.T) {
		s.Override(t, "pullgate-run@web.service", "[Service]\nExecStartPost=timeout 60 sh -c "+
			"'echo >>/var/lib/pullgate/web/runs; until test -e /srv/end; do sleep .1; done'\n")
		const idle = "test $(systemctl show -P SubState pullgate-run@web) = dead"
		s.Until(t, idle)
		s.Run(t, "systemctl start --no-block pullgate-run@web")
		s.Until(t, "test -e /var/lib/pullgate/web/runs")
		sha := web.Push(t, site.Files{"page": "two and a half"})
		say(t, "/fetch", "fetching now")
		s.Run(t, "touch /srv/end")
		s.Asked(t, sha)
		s.Until(t, idle)
		equal(t, "the runs", s.Run(t, "test ! -e /var/lib/pullgate/web/fetch-now; wc -l </var/lib/pullgate/web/runs"),
			"2")
		s.Override(t, "pullgate-run@web.service", "")
	})

	part(t, "while paused", func(t *testing.T) {
		say(t, "/pause", "Nothing is fetched or applied")
		equal(t, "paused", web.Status(t).Paused, true)
		say(t, "/status", "Paused. To go on")
		say(t, "/resume", "resumed")
		equal(t, "paused", web.Status(t).Paused, false)
	})

	part(t, "during an apply", func(t *testing.T) {
		sha := startSlowApply(t, s, web, "three")
		say(t, "/status", "The apply of "+sha[:12])
		fails(t, s, 1, "pullgate remove web", "an apply has not ended")
		s.Run(t, "touch /srv/go")
		web.Applied(t, sha)
	})

	part(t, "rollback asks, and one that is not listed is refused", func(t *testing.T) {
		say(t, "/ask_again", "not allowed here")
		s.Bot.Say("/rollback")
		web.Until(t, "the rollback's question", func(s status.Status) bool { return s.Question != nil })
		s.Bot.Tap(s.Asked(t, first), "Apply")
		web.Applied(t, first)
		equal(t, "the applied file", s.Run(t, "cat /srv/page"), "one")
	})
}
