//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"pullgate/test/fakebot"
)

// applyAs taps Apply, and returns what that person is shown.
func (s *site) applyAs(user int64, question fakebot.Message) string {
	s.Helper()
	button, _ := question.Button("Apply")
	return s.bot.WaitAnswer(s.T, s.bot.TapAs(question.Chat.ID, fakebot.Tap{From: user, Message: question.ID, Data: button.Data})).Text
}

func TestE2ETwoPeopleApproveAndTheHistoryKeepsTheirNames(t *testing.T) {
	t.Parallel()
	r, s := newRepo(t), newSite(t)
	listener := s.dir + "/etc/listener.toml"
	inGroup := strings.Replace(read(listener), fmt.Sprint("chat_id = ", fakebot.Owner), fmt.Sprint("chat_id = ", fakebot.Group), 1)
	approvers := func(lines string, ids ...any) {
		write(t, listener, inGroup+"[approvers]\n"+fmt.Sprintf(lines, ids...), 0o644)
	}
	s.configure(fmt.Sprintf("[repo]\nurl = %q\n[approval]\nquorum = 2\n[commands]\n%s", r.bare, recording))
	sha := r.push(t, "echo 1 >a")
	s.wantText(s.exits(2, "run"), "approval.quorum", "only 1 can approve")

	approvers("ops = %d\ndba = %d\n", fakebot.Ops, fakebot.DBA)
	s.listen()
	s.do("run")
	s.wantText(s.applyAs(fakebot.Stranger, s.question(sha)), "you may not approve")
	s.applyAs(fakebot.DBA, s.question(sha))
	s.applyAs(fakebot.DBA, s.question(sha))
	s.do("apply")
	s.bot.WaitQuestion(t, "Approved by dba", "1 more approval")
	s.wantText(s.do("status"), "1 more approval", "approved by dba")
	s.wantText(s.do("status", "--json"), `"quorum"`, `"approved_by"`)

	// The vote of somebody who was taken off the list is gone.
	approvers("ops = %d\n", fakebot.Ops)
	s.do("run")
	s.applyAs(fakebot.Ops, s.question(sha))
	s.do("apply")
	s.wantApplies()
	s.applyAs(fakebot.Owner, s.bot.WaitQuestion(t, "Approved by ops"))
	s.do("apply")
	s.wantApplies(sha)
	s.wantTold("approved by ops, owner")

	approvers("oncall = %d\n", fakebot.Ops)
	s.wantText(s.do("history"), "by user 5000000044 (dba) via telegram (1 of 2)", "(2 of 2: ops, owner)")
	s.wantText(s.do("history", "--json"), `"by":"user 5000000043","name":"ops"`)
}
