package tg_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"pullgate/internal/instance"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

var (
	vote = spool.Button{Label: "Apply", Action: spool.ActionApply, Stays: true}
	skip = spool.Button{Label: "Skip", Action: spool.ActionSkip}
	stop = spool.Button{Label: "Stop", Action: spool.ActionStop}
)

// offering is question 1 with a body, a prompt and buttons of root's choice.
func (r *rig) offering(kind spool.Kind, prompt string, buttons ...spool.Button) spool.Message {
	m := r.ask(1)
	m.Kind, m.Text, m.Buttons = kind, title+"\n<pre>site.conf</pre>\n"+spool.HTML(prompt), buttons
	return m
}

func (r *rig) wantEnd(id int64, end string) {
	r.t.Helper()
	m, _ := r.bot.Message(id)
	r.check(strings.HasSuffix(m.Text, "site.conf\n"+end) && !m.HasButtons(), "message %d does not end in %q, or has buttons", id, end)
}

func ended(kind spool.Kind, answered, ending spool.HTML) spool.Message {
	m := about(kind, 1, "the report")
	m.Answered, m.Ending = answered, ending
	return m
}

func TestAQuestionKeepsItsTextAndSaysWhoAnsweredAndHowItEnded(t *testing.T) {
	const tapped = "Apply tapped by Test Owner (@test_owner).\n"
	t.Run("in the chat", func(t *testing.T) {
		r := newRig(t)
		q := r.post(r.offering(spool.Ask, "Tap by noon."))
		r.tap(q, "Apply")
		r.send()
		r.wantEnd(q.ID, tapped+"Waiting for the host.")
		r.restart()
		r.put(ended(spool.Reply, "", "Applied."))
		r.send()
		r.wantEnd(q.ID, tapped+"Applied.")
		r.wantSaid(1, "the report")
	})
	t.Run("at the terminal", func(t *testing.T) {
		r := newRig(t)
		q := r.post(r.offering(spool.Ask, "Tap by noon."))
		r.put(ended(spool.Edit, "By root.", "Waiting."))
		r.put(ended(spool.Reply, "", "Failed."))
		r.send()
		r.wantEnd(q.ID, "By root.\nFailed.")
	})
	t.Run("before it was sent", func(t *testing.T) {
		r := newRig(t)
		r.put(r.offering(spool.Ask, "Tap by noon."))
		r.put(ended(spool.Edit, "", "Replaced."))
		r.send()
		r.wantEnd(r.bot.Messages()[0].ID, "Replaced.")
	})
	t.Run("with a last line that is inside a tag", func(t *testing.T) {
		r := newRig(t)
		r.tap(r.post(r.offering(spool.Ask, "<pre>a\nb</pre>")), "Apply")
		r.send()
		r.check(len(r.bot.Questions()) == 0, "buttons are left")
	})
}

func TestRootNamesTheButtons(t *testing.T) {
	buttons := []spool.Button{{Label: "Go on", Action: spool.ActionGoOn}, {Label: "Try again", Action: spool.ActionTryAgain},
		{Label: "Roll back", Action: spool.ActionRollBack}, {Label: "Apply now", Action: spool.ActionApplyNow}}
	for _, b := range buttons {
		r := newRig(t, overHTTP(t))
		ask := r.offering(spool.Ask, "Choose.", buttons...)
		ask.Link = "https://forge/refused"
		q := r.post(ask)
		r.answer(r.bot.TapAs(q.Chat.ID, fakebot.Tap{Message: q.ID, Data: "a:" + code(1).Reveal()}))
		r.tap(q, b.Label)
		r.wantApprovals(b.Action)
	}
	r := newRig(t)
	r.put(r.offering(spool.Ask, "Choose.", spool.Button{Label: "Wipe", Action: "wipe"}))
	r.send()
	r.wantSaid(1, "could not be sent", "unknown action")
}

func TestAButtonThatStaysTakesTapsAcrossUpdatesAndRestarts(t *testing.T) {
	r := newRig(t, overHTTP(t))
	q := r.post(r.offering(spool.Ask, "0 of 3", vote, skip))
	r.tap(q, "Apply")
	r.bot.Tap(q, "Apply") // on the version before the update
	r.post(r.offering(spool.Update, "1 of 3", vote, skip))
	r.poll()
	r.restart()
	r.put(about(spool.Reply, 1, "a remark"))
	updated := r.post(r.offering(spool.Update, "2 of 3", vote, skip))
	r.check(updated.ID == q.ID && strings.HasSuffix(updated.Text, "2 of 3"), "it was not updated in place")
	r.tap(updated, "Skip")
	r.wantApprovals(spool.ActionApply, spool.ActionApply, spool.ActionSkip)
}

func TestAnUpdatedMessageMustStillBeUnchanged(t *testing.T) {
	for name, spoil := range map[string]func(r *rig, first, now fakebot.Message){
		"rewritten":       func(r *rig, _, now fakebot.Message) { r.bot.Rewrite(now, "harmless") },
		"buttons swapped": func(r *rig, _, now fakebot.Message) { r.bot.SwapButtons(now) },
		"set back":        func(r *rig, first, _ fakebot.Message) { r.bot.Rewrite(first, first.Text) },
		"rewritten and put back": func(r *rig, _, now fakebot.Message) {
			r.bot.Rewrite(now, "harmless")
			r.bot.Rewrite(now, now.Text)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			first := r.post(r.offering(spool.Ask, "0 of 2", vote, skip))
			now := r.post(r.offering(spool.Update, "1 of 2", vote, skip))
			r.pass(time.Second)
			spoil(r, first, now)
			r.tap(now, "Apply")
			r.wantApprovals()
			r.send()
			r.check(r.question().Text == now.Text, "the fresh copy is not the latest version")
			r.tap(r.question(), "Apply")
			r.wantApprovals(spool.ActionApply)
		})
	}
}

func TestOnlyANewCodeReopensAQuestion(t *testing.T) {
	r := newRig(t)
	q := r.post(r.offering(spool.Ask, "wave 1", stop))
	r.tap(q, "Stop")
	r.put(r.offering(spool.Update, "wave 2", stop))
	r.send()
	r.check(len(r.bot.Questions()) == 0, "an update that crossed the tap brought the button back")

	waiting := r.offering(spool.Update, "It waits.", spool.Button{Label: "Cancel", Action: spool.ActionCancel})
	waiting.Code = code(2)
	reopened := r.post(waiting)
	r.tap(q, "Stop")
	r.tap(reopened, "Cancel")
	r.wantApprovals(spool.ActionStop, spool.ActionCancel)
	r.check(reopened.ID == q.ID && r.approvals[1].Code == code(2), "got message %d and another code", reopened.ID)
}

func TestUpdatesInARowAndOnesThatChangeNothingCostOneEdit(t *testing.T) {
	r := newRig(t)
	r.post(r.offering(spool.Ask, "0", stop))
	r.trace = nil
	for i := range 20 {
		r.put(r.offering(spool.Update, fmt.Sprint(i), stop))
	}
	r.send()
	r.post(r.offering(spool.Update, "19", stop))
	edits := slices.DeleteFunc(r.trace, func(call string) bool { return call != "editMessageText" })
	r.check(len(edits) == 1 && len(r.bot.Messages()) == 1 && strings.HasSuffix(r.question().Text, "19"), "%d edits", len(edits))
}

func TestATapDuringAnUpdateCounts(t *testing.T) {
	for _, when := range []string{"before the edit", "before its reply"} {
		r := newRig(t)
		q := r.post(r.offering(spool.Ask, "wave 1", stop))
		r.around = func(call string, do func() error) error {
			if call != "editMessageText" {
				return do()
			}
			r.around = nil
			if when == "before the edit" {
				r.tap(q, "Stop")
				return do()
			}
			defer r.tap(q, "Stop")
			return do()
		}
		r.put(r.offering(spool.Update, "wave 2", stop))
		r.send()
		r.settle()
		r.wantApprovals(spool.ActionStop)
		r.check(len(r.bot.Questions()) == 0, "%s: buttons are left", when)
	}
}

func TestNoCrashOrErrorStrandsAnUpdate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t)
		q := r.post(r.offering(spool.Ask, "wave 1", stop))
		if rapid.Bool().Draw(t, "deleted") {
			r.bot.Delete(q.ID)
		}
		update := r.offering(spool.Update, "wave 2", stop)
		update.Code = code(spool.QuestionID(rapid.IntRange(1, 2).Draw(t, "code")))
		r.put(update)
		r.failNthCall(rapid.IntRange(1, 25).Draw(t, "call"), rapid.IntRange(0, 3).Draw(t, "way"))
		r.restartOnCrash(r.settle)
		r.around = nil
		r.settle()
		r.check(strings.HasSuffix(r.question().Text, "wave 2"), "the update is lost")
		r.tap(r.question(), "Stop")
		r.wantApprovals(spool.ActionStop)
	})
}

func TestAListenerWithNoStateAsksOnceForTheOpenQuestions(t *testing.T) {
	r := newRig(t)
	old := r.post(r.offering(spool.Ask, "Tap."))
	r.state, r.resends = nil, nil
	r.restart()
	r.failing("resend", syscall.ENOSPC)
	r.send()
	r.restart()
	r.around = nil
	r.settle()
	r.restart()
	r.settle()
	r.check(slices.Equal(r.resends, []instance.Name{"web", "db"}), "it asked %q", r.resends)
	again := r.post(r.offering(spool.Update, "Tap."))
	r.check(strings.Contains(r.tap(old, "Apply"), "Another copy"), "the owner is not sent to the copy")
	r.tap(again, "Apply")
	r.wantApprovals(spool.ActionApply)
}

func TestATapOnAMessageThatTheStateLacksAsksForTheOpenQuestions(t *testing.T) {
	r := newRig(t)
	answered := r.post(r.ask(2))
	r.tap(answered, "Skip")
	backup := r.state
	later := r.post(r.ask(1))
	r.state, r.resends = backup, nil
	r.restart()
	r.tap(answered, "Skip")
	r.send()
	r.check(len(r.resends) == 0, "a second tap on a known question asked %q", r.resends)
	r.tap(later, "Apply")
	r.send()
	r.check(slices.Contains(r.resends, "web"), "it asked %q", r.resends)
}
