package tg_test

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pullgate/internal/instance"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

const closed = "This question is closed."

func TestEachButtonWritesItsActionAndTheCodeOnly(t *testing.T) {
	for label, want := range map[string]struct {
		window bool
		action spool.Action
		says   string
	}{
		"Apply":  {false, spool.ActionApply, "Apply tapped. Waiting for the host."},
		"Skip":   {false, spool.ActionSkip, "Skip tapped."},
		"Keep":   {true, spool.ActionKeep, "Keep tapped."},
		"Revert": {true, spool.ActionRevert, "Revert tapped."},
	} {
		t.Run(label, func(t *testing.T) {
			r := newRig(t, overHTTP(t))
			r.post(r.ask(2))
			ask := r.ask(1)
			ask.Window = want.window
			r.putFor("db", ask)
			r.send()
			q := r.question()
			button, _ := q.Button(label)
			r.check(button.Data == strings.ToLower(label[:1])+":"+code(1).Reveal() && !q.Preview, "the button carries %q", button.Data)
			r.check(strings.HasPrefix(r.tap(q, label), want.says), "the tap was not answered")
			r.wantApprovals(want.action)
			r.check(r.approvals[0].name == "db" && r.approvals[0].Code == code(1), "it went to %s", r.approvals[0].name)
			r.send()
			r.check(!r.wantSaid(1, "host1", "web", sha, label+" tapped by Test Owner (@test_owner).\nWaiting for the host.")[0].HasButtons(), "the buttons stayed")
		})
	}
}

func TestOnlyTheOwnersTapOnTheQuestionItselfCounts(t *testing.T) {
	apply := "a:" + code(1).Reveal()
	for name, forge := range map[string]func(r *rig, tap *fakebot.Tap, chat *int64){
		"another member":  func(_ *rig, tap *fakebot.Tap, _ *int64) { tap.From = fakebot.Stranger },
		"another chat":    func(_ *rig, _ *fakebot.Tap, chat *int64) { *chat = fakebot.Owner },
		"a bot":           func(_ *rig, tap *fakebot.Tap, _ *int64) { tap.Alter = func(q *fakebot.Query) { q.From.IsBot = true } },
		"no message":      func(_ *rig, tap *fakebot.Tap, _ *int64) { tap.Alter = func(q *fakebot.Query) { q.Message = nil } },
		"no data":         func(_ *rig, tap *fakebot.Tap, _ *int64) { tap.Data = "" },
		"an unknown code": func(_ *rig, tap *fakebot.Tap, _ *int64) { tap.Data = "a:" + code(9).Reveal() },
		"a longer code":   func(_ *rig, tap *fakebot.Tap, _ *int64) { tap.Data += "A" },
		"no such button":  func(_ *rig, tap *fakebot.Tap, _ *int64) { tap.Data = "k" + apply[1:] },
		"another question's code": func(r *rig, tap *fakebot.Tap, _ *int64) {
			r.post(r.ask(2))
			tap.Data = "a:" + code(2).Reveal()
		},
		"a look-alike with the real buttons": func(r *rig, tap *fakebot.Tap, _ *int64) {
			q := r.question()
			_, _ = r.bot.Call("sendMessage", fakebot.Params{ChatID: q.Chat.ID, Text: q.Source, ParseMode: "HTML", Keyboard: q.Keyboard})
			tap.Message = r.question().ID
		},
		"too late":                func(r *rig, _ *fakebot.Tap, _ *int64) { r.pass(time.Hour - time.Second) },
		"an instance that is out": func(r *rig, _ *fakebot.Tap, _ *int64) { r.set.Instances = []instance.Name{"db"} },
		"a former owner":          func(r *rig, _ *fakebot.Tap, _ *int64) { r.set.Owner = fakebot.Stranger },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(r *rig) { r.set.Chat = fakebot.Group })
			q, set, start := r.post(r.ask(1)), r.set, r.now()
			tap, chat := fakebot.Tap{Message: q.ID, Data: apply}, q.Chat.ID
			forge(r, &tap, &chat)
			before := len(r.bot.Messages())
			got := r.answer(r.bot.TapAs(chat, tap))
			r.send()
			want := closed
			if slices.Contains([]string{"a former owner", "another member", "a bot"}, name) {
				want = "Not counted: you may not approve"
			}
			r.check(strings.HasPrefix(got, want), "the answer is %q, want %q", got, want)
			r.wantApprovals()
			r.check(len(r.bot.Messages()) == before, "the tap caused a message")

			r.set = set
			r.pass(start.Add(time.Minute).Sub(r.now()))
			r.tap(q, "Apply")
			r.wantApprovals(spool.ActionApply)
		})
	}
}

func TestACodeWorksOnce(t *testing.T) {
	r := newRig(t)
	q := r.post(r.ask(1))
	r.bot.Tap(q, "Skip")
	r.check(r.tap(q, "Apply") == closed, "the second tap was not refused")
	r.restart()
	r.check(r.tap(q, "Apply") == closed, "the tap after a restart was not refused")
	r.wantApprovals(spool.ActionSkip)
	r.check(!strings.Contains(string(r.state), code(1).Reveal()), "the state still holds the code")
}

func TestATapThatCannotBeVerifiedIsExplainedAndAFreshCopyFollows(t *testing.T) {
	rebutton := func(change func(rows [][]fakebot.Button)) func(*rig, fakebot.Message, *fakebot.Tap) {
		return func(_ *rig, _ fakebot.Message, tap *fakebot.Tap) {
			// With no edit_date, which Telegram is not known to set for buttons.
			tap.Alter = func(q *fakebot.Query) { change(q.Message.Keyboard.Rows) }
		}
	}
	for name, c := range map[string]struct {
		spoil func(*rig, fakebot.Message, *fakebot.Tap)
		why   string
	}{
		"rewritten": {func(r *rig, q fakebot.Message, _ *fakebot.Tap) { r.bot.Rewrite(q, "A harmless commit") }, "were edited"},
		"rewritten with no date": {func(_ *rig, _ fakebot.Message, tap *fakebot.Tap) {
			tap.Alter = func(q *fakebot.Query) { q.Message.Text += "!" }
		}, "were edited"},
		"rewritten and put back": {func(r *rig, q fakebot.Message, _ *fakebot.Tap) {
			r.bot.Rewrite(q, "A harmless commit")
			r.bot.Rewrite(q, q.Text)
		}, "marked as edited"},
		"buttons swapped":  {func(r *rig, q fakebot.Message, _ *fakebot.Tap) { r.bot.SwapButtons(q) }, "were edited"},
		"a label changed":  {rebutton(func(k [][]fakebot.Button) { k[0][0].Text = "Skip" }), "were edited"},
		"its data changed": {rebutton(func(k [][]fakebot.Button) { k[0][1].Data = k[0][0].Data }), "were edited"},
		"the link changed": {rebutton(func(k [][]fakebot.Button) { k[1][0].URL += "x" }), "were edited"},
		"reacted to":       {func(r *rig, q fakebot.Message, _ *fakebot.Tap) { r.bot.React(q.ID) }, "reaction"},
		"inaccessible":     {func(_ *rig, _ fakebot.Message, tap *fakebot.Tap) { tap.Inaccessible = true }, "could not show"},
		"deleted":          {func(r *rig, q fakebot.Message, _ *fakebot.Tap) { r.bot.Delete(q.ID) }, "could not show"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, overHTTP(t))
			ask := r.ask(1)
			ask.Link = "https://git.example.com/compare"
			q := r.post(ask)
			tap := fakebot.Tap{Message: q.ID, Data: "a:" + code(1).Reveal()}
			c.spoil(r, q, &tap)
			got := r.answer(r.bot.TapAs(q.Chat.ID, tap))
			r.check(strings.Contains(got, c.why), "the answer is %q", got)
			r.wantApprovals()

			r.restart()
			r.send()
			r.wantSaid(1, "your tap did not count", sha, c.why)
			fresh := r.question()
			r.check(len(r.bot.Questions()) == 1 && fresh.ID != q.ID && fresh.Text == q.Text && len(fresh.Keyboard.Rows) == 2, "no single fresh copy")
			r.tap(q, "Apply")
			r.wantApprovals()
			r.tap(fresh, "Apply")
			r.wantApprovals(spool.ActionApply)
		})
	}
}

func TestFreshCopiesComeAMinuteApart(t *testing.T) {
	r := newRig(t)
	r.post(r.ask(1))
	for range 10 {
		q := r.question()
		r.bot.React(q.ID)
		r.tap(q, "Apply")
		r.send()
	}
	r.wantSaid(1, "A fresh copy replaced")
	r.wantSaid(2, "your tap did not count")
	r.pass(time.Minute)
	r.send()
	r.wantSaid(2, "A fresh copy replaced")
	r.tap(r.question(), "Apply")
	r.wantApprovals(spool.ActionApply)
}

func TestACopyOfAQuestionThatClosesMeanwhileLosesItsButtons(t *testing.T) {
	r := newRig(t)
	q := r.post(r.ask(1))
	r.answer(r.bot.TapAs(q.Chat.ID, fakebot.Tap{Message: q.ID, Inaccessible: true}))
	r.during("sendMessage", func() { r.during("sendMessage", func() { r.tap(q, "Skip") }) }) // the first says why
	r.send()
	r.wantApprovals(spool.ActionSkip)
	r.wantSaid(1, closed)
	r.check(len(r.bot.Questions()) == 0, "buttons are left")
}

func TestATapThatOvertakesTelegramsReplyStillCounts(t *testing.T) {
	for _, fresh := range []bool{false, true} {
		r := newRig(t)
		r.put(r.ask(1))
		if fresh {
			r.send()
			r.bot.React(r.question().ID)
			r.tap(r.question(), "Apply")
		}
		var query string
		before := len(r.bot.Questions())
		r.around = func(call string, do func() error) error {
			err := do()
			if call == "sendMessage" && len(r.bot.Questions()) > before && query == "" {
				query = r.bot.Tap(r.question(), "Apply")
				r.check(r.poll() > 0, "polling would spin")
			}
			return err
		}
		r.send()
		r.check(strings.HasPrefix(r.answer(query), "Apply tapped"), "the tap was turned down")
		r.wantApprovals(spool.ActionApply)
	}
}

func TestTheWritesOfAMessageAndOfATapHaveTheirOrder(t *testing.T) {
	r := newRig(t)
	r.poll()
	r.send()
	r.wantOrder("save deleteWebhook getUpdates save")
	q := r.post(r.ask(1))
	r.wantOrder("sendMessage save remove")
	r.tap(q, "Apply")
	r.send()
	r.wantOrder("getUpdates approve save answerCallbackQuery editMessageText save")
	r.post(r.ask(2))
	r.trace = nil
	r.put(about(spool.Edit, 2, "superseded"))
	r.send()
	r.wantOrder("save editMessageText save remove")
	r.settle()
	r.wantOrder("getUpdates getUpdates getUpdates")
}

func TestATapIsAnsweredBeforeAnyEdit(t *testing.T) {
	r := newRig(t)
	q := r.post(r.ask(1))
	r.during("answerCallbackQuery", func() {
		r.putFor("db", notice("others go on"))
		r.put(about(spool.Edit, 1, "kept"))
		r.send()
		r.check(slices.Equal(r.texts(), []string{q.Text, "others go on"}), "the edit did not wait, or all else did")
	})
	r.tap(q, "Apply")
	r.send()
	r.check(slices.Equal(r.texts(), []string{"kept", "others go on"}), "root's edit is not the last word")
}

func TestRootsEditOutlastsADelayedOneOfTheListener(t *testing.T) {
	r := newRig(t)
	r.tap(r.post(r.ask(1)), "Apply")
	r.bot.Fail(fakebot.Fault{Method: "editMessageText", Err: fakebot.Restarting()})
	r.put(about(spool.Edit, 1, "kept"))
	r.settle()
	r.check(slices.Equal(r.texts(), []string{"kept"}), "root's edit was overwritten")
}

func TestAClosedCodeIsForgottenWhateverTheNetworkDoes(t *testing.T) {
	t.Run("behind a message that fails", func(t *testing.T) {
		r := newRig(t)
		q := r.post(r.ask(1))
		r.put(notice("first"))
		edit := r.put(about(spool.Edit, 1, "superseded"))
		r.during("sendMessage", func() {
			r.check(!strings.Contains(string(r.state), code(1).Reveal()), "the code is still on disk")
		})
		r.bot.Fail(fakebot.Fault{Method: "sendMessage", Err: fakebot.BadGateway(), Times: -1})
		r.send()
		delete(r.outboxes["web"], edit)
		r.restart()
		r.check(r.tap(q, "Apply") == closed, "the tap was taken")
		r.wantApprovals()
	})
	t.Run("while sending hangs", func(t *testing.T) {
		r := newRig(t)
		q := r.post(r.ask(1))
		r.put(notice("first"))
		r.during("sendMessage", func() {
			r.put(about(spool.Edit, 1, "superseded"))
			r.check(r.tap(q, "Apply") == closed, "the tap was taken")
		})
		r.send()
		r.wantSaid(1, "superseded")
		r.wantApprovals()
	})
}

func TestATapCountsEvenIfItsAnswerFails(t *testing.T) {
	r := newRig(t)
	first, second := r.post(r.ask(1)), r.post(r.ask(2))
	r.bot.Tap(first, "Apply")
	r.pass(fakebot.AnswerLife)
	r.check(r.tap(second, "Skip") == "Skip tapped. Waiting for the host.", "a tap that is too old to answer held up the next")
	r.wantApprovals(spool.ActionApply, spool.ActionSkip)
	r.check(r.logged("failed") == 0, "a late answer is logged as a failure")
}

func TestStrangersTapsCannotHoldUpTheOwners(t *testing.T) {
	r := newRig(t)
	q := r.post(r.ask(1))
	r.poll()
	for range 19 {
		r.bot.TapAs(q.Chat.ID, fakebot.Tap{From: fakebot.Stranger, Message: q.ID})
	}
	r.bot.Fail(fakebot.Fault{Method: "answerCallbackQuery", Err: fakebot.Hang(), Times: -1, Kept: true})
	r.trace = nil
	r.check(r.tap(q, "Skip") == "Skip tapped. Waiting for the host.", "the owner was not answered first")
	r.wantOrder("getUpdates approve save answerCallbackQuery")
}

func TestATapThatCannotBeWrittenIsToldAndTheButtonsStay(t *testing.T) {
	for _, call := range []string{"approve", "list"} {
		r := newRig(t)
		q := r.post(r.ask(1))
		r.failing(call, syscall.ENOSPC)
		r.check(strings.Contains(r.tap(q, "Apply"), "Tap again"), "the answer hides the failure")
		r.around = nil
		r.send()
		r.wantSaid(1, "may not have reached the host", sha, "no space left")
		r.tap(r.question(), "Apply")
		r.wantApprovals(spool.ActionApply)
	}
}

func TestRootsReportClosesAQuestionWhoseTapSeemedLost(t *testing.T) {
	r := newRig(t)
	q := r.post(r.ask(1))
	r.around = func(call string, do func() error) error {
		if err := do(); call != "approve" {
			return err
		}
		return errors.New("fsync failed")
	}
	r.tap(q, "Apply")
	r.put(about(spool.Reply, 1, "applied"))
	r.send()
	r.check(len(r.bot.Questions()) == 0 && r.tap(q, "Skip") == closed, "Skip is still on offer for an applied commit")
	r.wantApprovals(spool.ActionApply)
}

func TestApprovalsKeepTheirOrderWhenTheClockStepsBack(t *testing.T) {
	r := newRig(t)
	first, second := r.post(r.ask(1)), r.post(r.ask(2))
	r.tap(first, "Skip")
	r.restart()
	r.pass(-time.Hour)
	r.tap(second, "Apply")
	r.wantApprovals(spool.ActionSkip, spool.ActionApply)
	r.check(r.approvals[0].seq < r.approvals[1].seq, "the later approval sorts first")
}
