package tg_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

type crash struct{}

// restartOnCrash restarts the listener if f crashes it.
func (r *rig) restartOnCrash(f func()) {
	defer func() {
		if p := recover(); p == (crash{}) {
			r.around = nil
			r.restart()
		} else if p != nil {
			panic(p)
		}
	}()
	f()
}

// failNthCall makes the nth call from now go wrong, in one of four ways.
func (r *rig) failNthCall(n, way int) {
	r.around = func(_ string, do func() error) error {
		n--
		if n != 0 {
			return do()
		}
		if way%2 == 1 {
			_ = do()
		}
		if way < 2 {
			panic(crash{})
		}
		return errors.New("a fault")
	}
}

func TestNoCrashOrErrorLosesAMessageOrATap(t *testing.T) {
	play := func(r *rig) {
		settle := func() {
			r.restartOnCrash(r.settle)
			r.restartOnCrash(r.settle)
		}
		ask, bad := r.ask(1), r.ask(2)
		ask.Attachment, bad.Text = &spool.Attachment{Name: "a.diff", Data: []byte("+")}, "<"
		r.put(ask)
		r.put(bad)
		settle()
		r.bot.Tap(r.question(), "Apply")
		settle()
		if len(r.approvals) == 0 {
			r.wantSaid(1, "tap again")
			r.bot.Tap(r.question(), "Apply")
			settle()
		}
		r.put(about(spool.Reply, 1, "applied"))
		settle()
	}
	calm := newRig(t)
	play(calm)
	for n := 1; n <= len(calm.trace); n++ {
		for way := range 4 {
			r := newRig(t)
			r.failNthCall(n, way)
			play(r)
			where := fmt.Sprintf("call %d (%s), way %d", n, calm.trace[n-1], way)
			r.check(len(r.approvals) > 0 && !slices.ContainsFunc(r.approvals, func(a approval) bool {
				return a.Approval != spool.Approval{Code: code(1), Action: spool.ActionApply, User: fakebot.Owner}
			}), "%s: the approvals are %v", where, r.approvals)
			r.check(len(r.said("applied")) > 0 && len(r.said("a question could not be sent")) > 0 &&
				slices.ContainsFunc(r.bot.Messages(), func(m fakebot.Message) bool { return m.Document != nil }), "%s: a message is lost", where)
			r.check(len(r.outboxes["web"]) == 0 && slices.Contains(r.refused, 2), "%s: the outbox is not in order", where)
			r.check(len(r.bot.Questions()) == 0 || calm.trace[n-1] == "sendMessage" || calm.trace[n-1] == "save", "%s: buttons are left", where)
		}
	}
}

// The model knows only what root and the owner did.
func TestEveryApprovalComesFromAnHonestTapOnAnOpenQuestion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t)
		var open spool.QuestionID // the newest; root has closed all before it
		honest, spoiled, seen := map[spool.Approval]bool{}, map[int64]bool{}, 0
		pick := func(t *rapid.T) fakebot.Message {
			all := r.bot.Questions()
			if len(all) == 0 {
				t.Skip("no buttons")
			}
			return rapid.SampledFrom(all).Draw(t, "message")
		}
		t.Repeat(map[string]func(*rapid.T){
			"ask": func(*rapid.T) {
				if open > 0 {
					r.put(about(spool.Edit, open, "superseded"))
				}
				open++
				r.put(r.ask(open))
			},
			"tap": func(t *rapid.T) {
				m := pick(t)
				i := rapid.IntRange(0, 1).Draw(t, "button")
				from := rapid.SampledFrom([]int64{fakebot.Owner, fakebot.Stranger}).Draw(t, "from")
				data := m.Keyboard.Rows[0][i].Data
				r.bot.TapAs(m.Chat.ID, fakebot.Tap{From: from, Message: m.ID, Data: data})
				if c, _ := spool.ParseCode(data[2:]); from == fakebot.Owner && !spoiled[m.ID] {
					honest[spool.Approval{Code: c, Action: []spool.Action{spool.ActionApply, spool.ActionSkip}[i], User: fakebot.Owner}] = true
				}
			},
			"swap": func(t *rapid.T) {
				m := pick(t)
				r.bot.SwapButtons(m)
				spoiled[m.ID] = true
			},
			"fault": func(t *rapid.T) {
				r.failNthCall(rapid.IntRange(1, 12).Draw(t, "call"), rapid.IntRange(0, 3).Draw(t, "way"))
			},
			"send": func(*rapid.T) { r.restartOnCrash(func() { r.send() }) },
			"poll": func(*rapid.T) { r.restartOnCrash(func() { r.poll() }) },
			"": func(*rapid.T) {
				for ; seen < len(r.approvals); seen++ {
					a := r.approvals[seen].Approval
					r.check(honest[a] && a.Code == code(open), "approval %d (%s) is not the owner's, or its question was closed", seen, a.Action)
				}
			},
		})
		r.around = nil
		r.settle()
		r.wantWaiting(0)
	})
}
