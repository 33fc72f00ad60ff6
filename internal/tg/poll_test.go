package tg_test

import (
	"slices"
	"testing"
	"time"

	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

func TestAnUpdateIsConfirmedByTheNextPoll(t *testing.T) {
	r := newRig(t)
	r.tap(r.post(r.ask(1)), "Apply")
	r.check(len(r.bot.Pending()) == 1, "confirmed too soon")
	r.poll()
	r.check(len(r.bot.Pending()) == 0, "not confirmed")
}

func TestUpdateIDsMayStartLowerAfterAQuietWeek(t *testing.T) {
	r := newRig(t)
	r.tap(r.post(r.ask(1)), "Skip")
	first := r.bot.Pending()[0].ID
	r.settle()
	r.pass(8 * 24 * time.Hour)
	r.restart()
	r.tap(r.post(r.ask(2)), "Apply")
	r.check(r.bot.Pending()[0].ID < first, "the fake did not start lower")
	r.wantApprovals(spool.ActionSkip, spool.ActionApply)
	r.poll()
	r.check(len(r.bot.Pending()) == 0, "the lower ID was not confirmed")
}

func TestEveryPollNamesItsKindsAgain(t *testing.T) {
	r := newRig(t)
	q := r.post(r.ask(1))
	r.poll()
	_, _ = r.bot.Call("getUpdates", fakebot.Params{Allowed: []string{"message"}})
	r.poll()
	r.bot.Say("/status")
	r.check(len(r.bot.Pending()) == 0, "messages are asked for without chat_commands")
	r.tap(q, "Apply")
	r.wantApprovals(spool.ActionApply)
}

func TestPollingBacksOffToThirtySecondsAtMost(t *testing.T) {
	for _, err := range []*fakebot.Error{fakebot.BadGateway(), fakebot.Reset(), fakebot.Unauthorized(), fakebot.OtherPoller()} {
		r := newRig(t, overHTTP(t))
		q := r.post(r.ask(1))
		r.bot.Fail(fakebot.Fault{Method: "getUpdates", Err: err, Times: 70})
		var waits []time.Duration
		for range 70 {
			waits = append(waits, r.poll()/time.Second)
		}
		r.check(slices.Equal(waits[:6], []time.Duration{1, 2, 4, 8, 16, 30}) && slices.Min(waits[6:]) == 30 && slices.Max(waits) == 30, "%v: waits %d", err, waits)
		r.tap(q, "Apply")
		r.wantApprovals(spool.ActionApply)

		r.bot.Fail(fakebot.Fault{Err: err})
		r.bot.Fail(fakebot.Fault{Err: fakebot.TooManyRequests(9)})
		r.bot.Fail(fakebot.Fault{Err: fakebot.TooManyRequests(600)})
		waits = []time.Duration{r.poll() / time.Second, r.poll() / time.Second, r.poll() / time.Second}
		r.check(slices.Equal(waits, []time.Duration{1, 9, 30}), "after a success, waits %d", waits)
	}
}

func TestAServerThatDoesNotWaitCannotMakePollingSpin(t *testing.T) {
	r := newRig(t)
	r.check(r.poll() > 0, "no pause after an empty poll that took no time")
	r.during("getUpdates", func() { r.pass(25 * time.Second) })
	r.check(r.poll() == 0, "a pause after a full wait")
}

func TestButtonsOutliveATapThatTelegramDropped(t *testing.T) {
	r := newRig(t)
	q := r.post(r.ask(1))
	r.bot.Tap(q, "Skip")
	r.pass(fakebot.TapLife)
	r.restart()
	r.tap(q, "Apply")
	r.wantApprovals(spool.ActionApply)
}

func TestASecondPollerIsReportedWhenItRepeatsAndThenDaily(t *testing.T) {
	r := newRig(t, overHTTP(t))
	r.bot.Fail(fakebot.Fault{Method: "getUpdates", Err: fakebot.OtherPoller(), Times: -1})
	told := []string{"host1", "second poller", "another host on the same bot", "stolen token"}
	r.poll()
	r.send()
	r.wantSaid(0, told...)
	r.settle()
	r.restart()
	r.settle()
	r.wantSaid(1, told...)
	r.pass(24 * time.Hour)
	r.settle()
	r.wantSaid(2, told...)
}

func TestAWebhookIsRemovedAndReported(t *testing.T) {
	for _, running := range []bool{false, true} {
		r := newRig(t, overHTTP(t))
		first, second := r.post(r.ask(1)), r.post(r.ask(2))
		if running {
			r.tap(first, "Skip")
			r.send()
			r.wantSaid(0, "webhook")
		}
		r.approvals = nil
		r.bot.SetWebhook("https://hook.example.com/")
		r.bot.Fail(fakebot.Fault{Method: "getUpdates", Err: fakebot.Restarting(), Times: -1, Match: func(fakebot.Params) bool {
			return !running // else the real client would wait
		}})
		r.poll()
		if running {
			running = false
			r.poll()
		}
		r.bot.Heal()
		r.tap(second, "Apply")
		r.wantApprovals(spool.ActionApply)
		r.send()
		r.wantSaid(1, "host1", "a webhook was set", "stolen token")
	}
}
