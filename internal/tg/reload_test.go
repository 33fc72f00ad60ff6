package tg_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"pullgate/internal/problem"
	"pullgate/internal/spool"
	"pullgate/internal/tg"
	"pullgate/test/fakebot"
	"pullgate/test/fakebot/direct"
)

func policyRefusal() error {
	return &problem.Refusal{Policy: true, Problems: []*problem.Problem{{Place: "managed.toml", Cause: "<b>owner_id is not allowed", Fix: "mend it"}}}
}

func TestUnderARefusalNoTapCountsButMessagesGoToTheLastGoodChat(t *testing.T) {
	r := newRig(t, withCommands)
	q, good := r.post(r.ask(1)), r.set
	r.refusal, r.set.Chat, r.set.Owner = policyRefusal(), fakebot.Stranger, fakebot.Stranger
	r.put(notice("from root"))
	r.bot.Say("/resume web")
	r.check(strings.HasPrefix(r.tap(q, "Apply"), "Not counted"), "the answer hides the refusal")
	r.settle()
	r.wantApprovals()
	r.wantRequests()
	told := r.wantSaid(1, "host1", "takes no taps", "managed policy", "owner_id is not allowed")[0]
	r.check(len(told.Parsed().AutoLinks()) == 0, "the cause became a link")
	r.wantSaid(1, "ignored the resume command")
	r.check(r.wantSaid(1, "from root")[0].Chat.ID == fakebot.Owner, "it went to the refused chat")

	r.refusal, r.set = nil, good
	r.settle()
	r.wantApprovals()
	r.wantSaid(1, "recovered")
	r.tap(q, "Apply")
	r.wantApprovals(spool.ActionApply)
}

func TestATapIsJudgedByThePolicyOfItsMoment(t *testing.T) {
	r := newRig(t)
	q := r.post(r.ask(1))
	r.during("getUpdates", func() {
		r.refusal = policyRefusal()
		r.bot.Tap(q, "Apply")
	})
	r.poll()
	r.wantApprovals()
	r.check(len(r.bot.Pending()) == 1, "there was no tap to judge")
}

func TestARefusalIsToldDailyAndItsEndEvenAfterARestart(t *testing.T) {
	r := newRig(t)
	r.refusal = errors.New(strings.Repeat("a long & bad config\n", 1000))
	r.settle()
	r.pass(24 * time.Hour)
	r.settle()
	r.wantSaid(2, "its config is refused")
	_, err := tg.Open(r.world())
	r.check(errors.Is(err, r.refusal), "the listener started with no good config: %v", err)
	r.refusal = nil
	r.restart()
	r.settle()
	r.wantSaid(1, "recovered")
}

func TestAnOpenQuestionFollowsToANewChat(t *testing.T) {
	r := newRig(t, func(r *rig) { r.set.Chat = fakebot.Group })
	r.tap(r.post(r.ask(2)), "Skip")
	old := r.post(r.ask(1))
	r.bot.Upgrade()
	r.set.Chat = fakebot.Forum
	r.put(about(spool.Edit, 2, "an edit"))
	r.settle()
	r.check(r.wantSaid(1, "an edit")[0].Chat.ID == fakebot.Forum, "the edit stayed in the old chat")
	r.tap(old, "Apply")
	r.wantApprovals(spool.ActionSkip)
	r.tap(r.question(), "Apply")
	r.wantApprovals(spool.ActionSkip, spool.ActionApply)
}

func TestAQuestionInFlightToTheOldChatIsSentAgain(t *testing.T) {
	r := newRig(t)
	r.during("sendMessage", func() {
		r.set.Chat = fakebot.Group
		r.poll()
	})
	r.post(r.ask(1))
	r.settle()
	r.check(r.question().Chat.ID == fakebot.Group, "the new chat has no question")
	r.tap(r.question(), "Apply")
	r.wantApprovals(spool.ActionApply)
}

type otherBot struct{ direct.Bot }

func (otherBot) ID() int64 { return fakebot.BotID + 1 }

func TestANewBotInheritsNeitherTheOffsetNorMessageIDs(t *testing.T) {
	r := newRig(t)
	r.post(r.ask(1))
	r.tap(r.post(r.ask(2)), "Skip")
	r.bot = fakebot.New(r.now) // with the very same IDs
	r.set.Bot = otherBot{direct.Bot{Fake: r.bot}}
	r.send()
	r.tap(r.question(), "Apply")
	r.wantApprovals(spool.ActionSkip, spool.ActionApply)
	r.check(r.approvals[1].Code == code(1) && len(r.bot.Messages()) == 1, "wrong question")
}
