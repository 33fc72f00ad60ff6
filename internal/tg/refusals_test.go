package tg_test

import (
	"slices"
	"testing"
	"time"

	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

func (r *rig) calls(method string) int {
	return len(slices.DeleteFunc(r.bot.Calls(), func(c fakebot.Call) bool { return c.Method != method }))
}

func (r *rig) wantCalls(method string, want int) {
	r.t.Helper()
	r.check(r.calls(method) == want, "%d calls of %s, want %d", r.calls(method), method, want)
}

func (r *rig) askWithDiff() spool.Message {
	ask := r.ask(1)
	ask.Attachment = &spool.Attachment{Name: "a.diff", Data: []byte("+")}
	return ask
}

func TestAFloodWaitOnTheMenuHoldsOnlyTheMenu(t *testing.T) {
	r := newRig(t, withCommands, overHTTP(t))
	r.bot.Fail(fakebot.Fault{Method: "setMyCommands", Err: fakebot.TooManyRequests(490)})
	r.send()
	r.post(r.ask(1))
	r.pass(489 * time.Second)
	r.send()
	r.wantCalls("setMyCommands", 1)
	r.pass(time.Second)
	r.send()
	r.check(len(r.bot.Menu(fakebot.Owner)) > 0, "the menu was not tried again")
}

func TestAnUnchangedMenuIsNotSetAgain(t *testing.T) {
	r := newRig(t, withCommands)
	r.send()
	r.restart()
	r.settle()
	r.wantCalls("setMyCommands", 1)
	r.set.Chat = fakebot.Group
	r.send()
	r.wantCalls("setMyCommands", 2)
}

func TestADiffThatTheBotMayNotSendIsGivenUpAtOnce(t *testing.T) {
	for _, why := range []string{"not enough rights to send documents to the chat", "CHAT_SEND_DOCS_FORBIDDEN"} {
		r := newRig(t, overHTTP(t))
		r.bot.Fail(fakebot.Fault{Method: "sendDocument", Err: fakebot.BadRequest(why), Times: -1})
		r.put(r.askWithDiff())
		r.put(notice("the next"))
		r.send()
		r.wantCalls("sendDocument", 1)
		r.wantSaid(1, "the diff could not be sent", why)
		r.wantSaid(1, "the next")
	}
}

func TestAFloodWaitOnAnUploadIsWaitedOut(t *testing.T) {
	for _, refusal := range []*fakebot.Error{fakebot.UploadFlood(90), fakebot.BadRequest("FLOOD_PREMIUM_WAIT_90")} {
		r := newRig(t, overHTTP(t))
		r.bot.Fail(fakebot.Fault{Method: "sendDocument", Err: refusal, Times: 7})
		r.post(r.askWithDiff())
		r.putFor("db", notice("others go on"))
		r.pass(89 * time.Second)
		r.send()
		r.wantCalls("sendDocument", 1)
		r.wantSaid(1, "others go on")
		for range 7 {
			r.pass(90 * time.Second)
			r.send()
		}
		r.wantCalls("sendDocument", 8)
		r.wantSaid(0, "could not be sent")
		r.wantWaiting(0)
	}
}

func TestADiffThatWaitsNeverHoldsUpTheKeepQuestion(t *testing.T) {
	r := newRig(t)
	r.bot.Fail(fakebot.Fault{Method: "sendDocument", Err: fakebot.UploadFlood(490), Times: -1})
	r.tap(r.post(r.askWithDiff()), "Apply")
	window := r.ask(2)
	window.Window = true
	r.tap(r.post(window), "Keep")
	r.wantApprovals(spool.ActionApply, spool.ActionKeep)
}

func TestAChatThatTheBotCannotWriteToKeepsTheQuestion(t *testing.T) {
	for _, why := range []string{"have no write access to the chat", "CHAT_SEND_PLAIN_FORBIDDEN"} {
		r := newRig(t, overHTTP(t))
		r.bot.ShutChat(fakebot.Owner, fakebot.BadRequest(why))
		r.put(r.ask(1))
		r.send()
		r.check(r.logged("ERROR web: sending failed") == 1 && r.logged("let the bot send") == 1, "%s: the log has no fix", why)
		r.bot.Heal()
		r.pass(time.Minute)
		r.send()
		r.tap(r.question(), "Apply")
		r.wantApprovals(spool.ActionApply)
		r.check(r.logged("INFO web: sending works again") == 1, "the end is not logged")
	}
}

func TestTopicOneIsGeneral(t *testing.T) {
	r := newRig(t, withCommands, func(r *rig) { r.set.Chat, r.set.Topic = fakebot.Forum, 1 })
	r.check(r.post(r.ask(1)).Thread == 0, "the question is in a topic")
	r.bot.SayAs(fakebot.Said{Chat: fakebot.Forum, Text: "/status web"})
	r.poll()
	r.wantRequests("web status")
}
