//go:build e2e

package hosttest

import (
	"fmt"
	"strings"
	"testing"

	"pullgate/test/fakebot"
	"pullgate/test/testhost/site"
)

// approversJoin needs a host whose listener asks in a group.
func approversJoin(t *testing.T, s *site.Site, web *site.Instance) {
	team := s.Repo(t, "team", site.Files{"page": "one"})
	s.PlaceKey(t, "/etc/pullgate/team.key")
	init := fmt.Sprintf("pullgate init team --sync-to /srv/team --sync-reader root --repo %s --host-key %s --quorum 3 --approver dba=%d",
		team.URL, s.Git.Fingerprint(), fakebot.DBA)
	before := footprint(t, s)
	fails(t, s, 2, init, "approval.quorum", "only 2 can approve")
	fails(t, s, 2, init+" --approver ops", "--approver ops=ID")
	fails(t, s, 2, init+" --approver ops=me", "oncall=123456789")
	equal(t, "the host", footprint(t, s), before)

	term := s.Terminal(t, init+" --diff stat --approver ops")
	openLink(s, term.Expect(pairLink), fakebot.Ops)
	term.Answer("Is that ops", "y")
	equal(t, "exit status", term.Wait(), 0)
	has(t, s.Run(t, "pullgate doctor"), "No problems")

	for i, user := range []int64{fakebot.Ops, fakebot.Owner, fakebot.DBA} {
		question := s.Bot.WaitQuestion(t, team.Tip, []string{"needs 3 approvals", "needs 2 more", "needs 1 more"}[i])
		apply, _ := question.Button("Apply")
		s.Bot.TapAs(question.Chat.ID, fakebot.Tap{From: user, Message: question.ID, Data: apply.Data})
	}
	team.Applied(t, team.Tip)

	s.Run(t, fmt.Sprint("pullgate init ", web.Name, " --approver oncall=", fakebot.Stranger))
	fails(t, s, 1, "pullgate doctor", "oncall (user 5000000666) is not in the group")
}

// groupsArePaired needs a host whose listener asks in the owner's private chat.
func groupsArePaired(t *testing.T, s *site.Site, web *site.Instance) {
	pair := func(init string, chat, topic int64) {
		t.Helper()
		term := s.Terminal(t, init)
		_, payload, _ := strings.Cut(strings.TrimSpace(term.Expect(`\?startgroup=\w+\s`)), "=")
		s.Bot.SayAs(fakebot.Said{Chat: chat, Topic: topic, Text: "/start@" + fakebot.Username + " " + payload})
		term.Answer("Is that the group", "y")
		equal(t, "exit status", term.Wait(), 0)
		question := web.Ask(t, web.Push(t, site.Files{"page": fmt.Sprint(chat)}))
		equal(t, "the chat and the topic", [2]int64{question.Chat.ID, question.Thread}, [2]int64{chat, topic})
	}
	fails(t, s, 2, "pullgate init web --approver ops=1", "--group")
	fails(t, s, 2, "pullgate init web --group", "--chat-id")
	pair("pullgate init web --group", fakebot.Forum, fakebot.Topic)

	s.Run(t, "pullgate remove quiet --purge; pullgate remove web --purge")
	s.PlaceKey(t, "/etc/pullgate/web.key")
	pair(fmt.Sprint("pullgate init web --sync-to /srv/web --sync-reader root --diff stat --group ", web.InitFlags(), " --approver dba=", fakebot.DBA), fakebot.Group, 0)
}
