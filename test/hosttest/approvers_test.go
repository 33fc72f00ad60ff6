//go:build e2e

package hosttest

import (
	"fmt"
	"testing"

	"pullgate/test/fakebot"
	"pullgate/test/testhost/site"
)

// approversJoin needs a host whose listener asks in a group.
func approversJoin(t *testing.T, s *site.Site, web *site.Instance) {
	team := s.Repo(t, "team", site.Files{"page": "one"})
	s.PlaceKey(t, "/etc/pullgate/team.key")
	init := fmt.Sprintf("pullgate init team --sync-to /srv/team --repo %s --host-key %s --quorum 3 --approver dba=%d",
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
