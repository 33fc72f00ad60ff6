package tg_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/spool"
	"pullgate/internal/tg"
	"pullgate/test/fakebot"
)

func frozen(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// replayFrozenChat leads to the chat and the state that testdata/state-v1.json froze.
func replayFrozenChat(r *rig) (open, stale fakebot.Message) {
	answered := r.post(r.ask(1))
	ask, window, bad := r.ask(2), r.ask(3), r.ask(4)
	ask.Link, window.Window, bad.Text = "https://git.example.com/compare", true, "<"
	open, stale = r.post(ask), r.post(window)
	r.post(bad)
	r.bot.React(stale.ID)
	r.tap(stale, "Keep")
	r.send()
	stale = r.question()
	r.bot.React(stale.ID)
	r.bot.Tap(stale, "Keep")
	r.tap(answered, "Skip")
	r.bot.SetWebhook("https://hook.example.com/")
	r.bot.Fail(fakebot.Fault{Method: "getUpdates", Err: fakebot.OtherPoller(), Times: 2})
	r.poll()
	r.refusal = policyRefusal()
	r.poll()
	r.poll()
	r.poll()
	r.refusal, r.approvals = nil, nil
	return open, stale
}

// The files are frozen: every later version must open them as they are.
func TestTheStateOfVersion1StillOpens(t *testing.T) {
	r := newRig(t, withCommands)
	open, stale := replayFrozenChat(r)
	r.state = frozen(t, "state-v1.json")
	r.restart()
	r.outboxes["web"][1] = frozen(t, "ask-v1.json") // written again
	r.put(about(spool.Reply, 1, "a report"))
	r.settle()

	r.wantSaid(0, "Question 1")
	skipped := r.wantSaid(1, sha, "Skipped.")[0]
	r.check(r.wantSaid(1, "a report")[0].ReplyTo.ID == skipped.ID, "the reply lost its question")
	r.wantSaid(1, "recovered")
	r.check(r.question().ID != stale.ID, "the fresh copy was forgotten")
	r.tap(r.question(), "Keep")
	r.tap(open, "Apply")
	r.wantApprovals(spool.ActionKeep, spool.ActionApply)
}

func TestAStateThatCannotBeTrustedStopsTheListener(t *testing.T) {
	good := string(frozen(t, "state-v1.json"))
	for state, want := range map[string]string{
		"":                                 "not a listener's state",
		"{}":                               "not a listener's state",
		"null":                             "not a listener's state",
		good[:len(good)/2]:                 "not a listener's state",
		`{"version":2,"instances":"new"}`:  "version 2, from a newer pullgate",
		`{"version":1,"instances":[null]}`: "damaged",
		`{"version":1,"offset":"x"}`:       "damaged",
		`{"version":1,"instances":[{"questions":[{"open":{}}]}]}`:        "damaged",
		strings.Replace(good, code(2).Reveal(), code(2).Reveal()+"x", 1): "damaged",
	} {
		r := newRig(t)
		r.state = append([]byte{}, state...)
		_, err := tg.Open(r.world())
		p, ok := errors.AsType[*problem.Problem](err)
		r.check(ok && p.Place == r.Path() && strings.Contains(p.Cause, want) && !strings.Contains(p.Error(), code(2).Reveal()), "%.40q gives %v", state, err)
		r.check(len(r.trace) == 0, "it went on to %q", r.trace)
	}
}

func TestTheStateIsBounded(t *testing.T) {
	r := newRig(t, withCommands)
	window := r.post(r.ask(1))
	r.bot.Fail(fakebot.Fault{Match: func(p fakebot.Params) bool { return strings.Contains(p.Text, "could not") }, Err: fakebot.Restarting(), Times: -1})
	grow := func(from spool.QuestionID) int {
		for id := from; id < from+110; id++ {
			r.put(r.ask(id))
			r.put(about(spool.Edit, id, "superseded"))
			r.put(notice(spool.HTML(fmt.Sprint("<", id))))
			r.send()
		}
		return len(r.state)
	}
	full, later := grow(1000), grow(2000)
	r.check(later == full, "the state grew from %d to %d bytes", full, later)
	r.tap(window, "Apply")
	r.wantApprovals(spool.ActionApply)

	r.set.Instances = []instance.Name{"db"}
	r.bot.Say("/status")
	r.settle()
	r.check(!strings.Contains(string(r.state), `"name":"web"`), "an instance that left is kept")
}

// Whatever state opens, the listener can work with.
func FuzzState(f *testing.F) {
	f.Add(frozen(f, "state-v1.json"))
	f.Add([]byte(`{"version":1,"bot":7000000001,"chat":5000000042,"notes":[{},{"edit":-1}],"instances":[{"name":"web","questions":[{}],"done":[{}]},{"name":"web"}]}`))
	f.Add([]byte(`{"version":1,"last_seq":18446744073709551615,"offset":-9,"told_refusal":"9999-12-31T23:59:59+23:59"}`))
	f.Fuzz(func(t *testing.T, state []byte) {
		r := newRig(t)
		r.state = state
		var err error
		r.l, err = tg.Open(r.world())
		if err != nil {
			return
		}
		r.put(notice("still working"))
		r.settle()
		r.wantWaiting(0)
		r.restart()
	})
}

// Whatever lies in the outbox, it is dealt with and blocks nothing.
func FuzzOutbox(f *testing.F) {
	ask := askAt(1, time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC))
	ask.Link, ask.Attachment = "%", &spool.Attachment{}
	for _, seed := range [][]byte{encode(ask), encode(about(spool.Edit, 1, "<")), encode(notice("<pre></pre>")),
		[]byte(`{"kind":"notice","text":"<","title":"<"}`), []byte(`{"kind":"poll"}`), []byte("\xef\xbb\xbf{}"), {}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRig(t)
		r.outboxes["web"][0] = append([]byte{}, data...)
		r.put(notice("the next"))
		r.send()
		r.wantWaiting(0)
		r.check(len(r.bot.Messages()) >= 2, "the owner heard nothing of it")
	})
}

// Whatever the owner's client sends, only a real button or a word gets through.
func FuzzTapAndCommand(f *testing.F) {
	for _, seed := range []string{"a:" + code(1).Reveal(), "A:" + code(1).Reveal(), "a:", "/pause@ web", "/@", "/rollback web\x00", "\xff/status"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r := newRig(t, withCommands)
		q := r.post(r.ask(1))
		r.bot.TapAs(q.Chat.ID, fakebot.Tap{Message: q.ID, Data: text})
		r.bot.Say(text)
		r.settle()
		real := text == "a:"+code(1).Reveal() || text == "s:"+code(1).Reveal()
		r.check((len(r.approvals) == 1) == real, "%q gave %d approvals", text, len(r.approvals))
		for _, request := range r.requests {
			name, word, _ := strings.Cut(request, " ")
			_, err := spool.ParseRequest(fmt.Appendf(nil, `{"command":%q}`, word))
			r.check(err == nil && r.outboxes[instance.Name(name)] != nil, "%q gave the request %q", text, request)
		}
	})
}
