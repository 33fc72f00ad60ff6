package tg_test

import (
	"strings"
	"testing"

	"pullgate/internal/gate/quorum"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

func withTeam(r *rig) {
	r.set.Chat = fakebot.Group
	r.set.Approvers = []quorum.Person{{Name: "ops", ID: fakebot.Ops}, {Name: "dba", ID: fakebot.DBA}}
}

func (r *rig) tapAs(user int64, m fakebot.Message, label string) string {
	button, _ := m.Button(label)
	return r.answer(r.bot.TapAs(m.Chat.ID, fakebot.Tap{From: user, Message: m.ID, Data: button.Data}))
}

func TestATapCarriesTheIDOfTheApprover(t *testing.T) {
	r := newRig(t, withTeam)
	r.tapAs(fakebot.DBA, r.post(r.ask(1)), "Apply")
	r.wantApprovals(spool.ActionApply)
	r.check(r.approvals[0].User == fakebot.DBA, "the approval is by %s, want user %d", r.approvals[0].User, int64(fakebot.DBA))
}

func TestWhoeverMayNotApproveIsToldSoAndTheQuestionStaysOpen(t *testing.T) {
	r := newRig(t, withTeam)
	ask := r.ask(1)
	ask.Voters = []quorum.UserID{fakebot.Ops}
	m := r.post(ask)
	r.restart()
	for _, user := range []int64{fakebot.Stranger, fakebot.DBA, fakebot.Owner} {
		for _, label := range []string{"Apply", "Skip"} {
			got := r.tapAs(user, m, label)
			r.check(strings.Contains(got, "you may not approve"), "user %d is told %q, want that they may not approve", user, got)
		}
	}
	r.wantApprovals()
	r.tapAs(fakebot.Ops, m, "Skip")
	r.wantApprovals(spool.ActionSkip)
}

func TestAnApproverWhoWasTakenOffTheListCountsNoMore(t *testing.T) {
	r := newRig(t, withTeam)
	m := r.post(r.ask(1))
	r.set.Approvers = r.set.Approvers[:1]
	r.tapAs(fakebot.DBA, m, "Apply")
	r.wantApprovals()
}

func TestCheckMembersNamesWhoIsNotInTheGroup(t *testing.T) {
	team := quorum.NewTeam(fakebot.Owner, []quorum.Person{{Name: "ops", ID: fakebot.Ops}, {Name: "oncall", ID: fakebot.Stranger}})
	got := client(t, fakebot.New(nil).Start(t)).CheckMembers(t.Context(), fakebot.Group, team)
	if len(got) != 1 || !strings.Contains(got[0].Cause, "oncall (user 5000000666) is not in the group") {
		t.Errorf("got %v, want one problem, about oncall", got)
	}
}
