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

func (r *rig) wantRequests(want ...string) {
	r.t.Helper()
	r.check(slices.Equal(r.requests, want), "the requests are %q, want %q", r.requests, want)
}

func TestOnlyAListedWordIsPassedOn(t *testing.T) {
	const pick = "one of these names"
	for text, want := range map[string]struct{ requests, says string }{
		"/status":                        {requests: "web status,db status"},
		"/pause":                         {requests: "web pause,db pause"},
		"/fetch db":                      {requests: "db fetch"},
		" /Resume\u00a0 WEB\n":           {requests: "web resume"},
		"/ask_again web":                 {requests: "web ask_again"},
		"/rollback@Pullgate_Test_Bot db": {requests: "db rollback"},
		"/pause db Web1.example":         {requests: "db pause web1.example"},
		"/resume db web":                 {requests: "db resume web"},
		"/pause web1":                    {says: pick},
		"/pause db ../web1":              {says: pick},
		"/pause db web1 web2":            {says: pick},
		"/status db web1":                {says: pick},
		"/rollback":                      {says: pick},
		"/ask_again":                     {says: pick},
		"/rollback " + sha:               {says: pick},
		"/rollback web " + sha:           {says: pick},
		"/fetch ../db":                   {says: pick},
		"/help":                          {says: "/ask_again: "},
		"/start":                         {says: "/ask_again: "},
		"/approve web":                   {says: "/ask_again: "},
		"/":                              {says: "/ask_again: "},
		"/pause@another_bot":             {},
		"pause":                          {},
		"please /pause":                  {},
		"":                               {},
	} {
		t.Run(text, func(t *testing.T) {
			r := newRig(t, withCommands, overHTTP(t))
			r.bot.Say(text)
			r.poll()
			r.send()
			r.wantRequests(strings.FieldsFunc(want.requests, func(c rune) bool { return c == ',' })...)
			if want.says == "" {
				r.wantSaid(0)
			} else {
				r.wantSaid(1, "host1", want.says, "web db")
			}
		})
	}
}

func TestASingleInstanceNeedsNoName(t *testing.T) {
	r := newRig(t, withCommands, func(r *rig) { r.set.Instances = []instance.Name{"db"} })
	r.bot.Say("/rollback")
	r.bot.Say("/pause web1")
	r.poll()
	r.wantRequests("db rollback", "db pause web1")
}

func TestOnlyTheOwnersOwnWordsInTheTopicAreCommands(t *testing.T) {
	for name, change := range map[string]func(*rig, *fakebot.Said){
		"another chat":         func(_ *rig, s *fakebot.Said) { s.Chat = fakebot.Group },
		"another topic":        func(_ *rig, s *fakebot.Said) { s.Topic++ },
		"General":              func(_ *rig, s *fakebot.Said) { s.Topic = 0 },
		"a forward":            func(_ *rig, s *fakebot.Said) { s.Forwarded = true },
		"an inline bot":        func(_ *rig, s *fakebot.Said) { s.Alter = func(m *fakebot.Message) { m.ViaBot = &m.From } },
		"another bot's word":   func(_ *rig, s *fakebot.Said) { s.Text = "/weather" },
		"chat_commands is off": func(r *rig, _ *fakebot.Said) { r.set.Commands = false },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withCommands, overHTTP(t), func(r *rig) { r.set.Chat, r.set.Topic = fakebot.Forum, fakebot.Topic })
			said := fakebot.Said{Chat: fakebot.Forum, Topic: fakebot.Topic, Text: "/fetch web"}
			r.bot.SayAs(said)
			r.poll()
			said.Text = "/pause web"
			change(r, &said)
			r.bot.SayAs(said)
			r.poll()
			r.send()
			r.wantRequests("web fetch")
			r.wantSaid(0)
		})
	}
}

func TestAnApproverMayReadAndWhoeverMayNotIsTold(t *testing.T) {
	for _, c := range []struct {
		said           fakebot.Said
		requests, says string
	}{
		{said: fakebot.Said{From: fakebot.Ops, Text: "/status web"}, requests: "web status"},
		{said: fakebot.Said{From: fakebot.DBA, Text: "/history db"}, requests: "db history"},
		{said: fakebot.Said{From: fakebot.Ops, Text: "/help"}, says: "An approver may use"},
		{said: fakebot.Said{From: fakebot.Ops, Text: "/pause web"}, says: "Only the owner may use it"},
		{said: fakebot.Said{From: fakebot.Ops, Text: "/fetch"}, says: "Only the owner may use it"},
		{said: fakebot.Said{From: fakebot.Stranger, Text: "/status"}, says: "user 5000000666, who is neither"},
		{said: fakebot.Said{From: fakebot.Stranger, Text: "/help"}, says: "who is neither"},
		{said: fakebot.Said{From: fakebot.Stranger, Text: "/weather"}},
		{said: fakebot.Said{Anonymous: true, Text: "/status"}, says: "Remain Anonymous"},
	} {
		r := newRig(t, withCommands, withTeam, overHTTP(t))
		c.said.Chat = r.set.Chat
		r.bot.SayAs(c.said)
		r.poll()
		r.send()
		r.check(strings.Join(r.requests, ",") == c.requests, "%+v gives the requests %q", c.said, r.requests)
		if c.says == "" {
			r.wantSaid(0)
		} else {
			r.wantSaid(1, c.says)
		}
	}
}

func TestAStrangerCannotFloodTheChatWithRefusals(t *testing.T) {
	r := newRig(t, withCommands, withTeam)
	for i := range 21 {
		if i == 20 {
			r.pass(time.Minute)
		}
		r.bot.SayAs(fakebot.Said{From: fakebot.Stranger, Chat: r.set.Chat, Text: "/pause"})
		r.poll()
		r.send()
	}
	r.wantRequests()
	r.wantSaid(6, "who is neither")
}

func TestACommandThatWaitedOutAnOutageIsNotDone(t *testing.T) {
	r := newRig(t, withCommands)
	r.bot.Say("/rollback web")
	r.pass(10 * time.Minute)
	r.settle()
	r.wantRequests()
	r.wantSaid(1, "ignored the rollback command", "Send it again")
}

func TestACommandIsNeverPassedOnTwice(t *testing.T) {
	r := newRig(t, withCommands)
	r.bot.Say("/pause web")
	r.around = func(call string, do func() error) error {
		if err := do(); call != "request" {
			return err
		}
		panic(crash{})
	}
	r.restartOnCrash(func() { r.poll() })
	r.settle()
	r.wantRequests("web pause")
}

func TestACommandThatCannotBeWrittenIsTold(t *testing.T) {
	for _, call := range []string{"save", "request"} {
		r := newRig(t, withCommands)
		r.failing(call, syscall.ENOSPC)
		r.bot.Say("/pause web")
		r.settle()
		r.wantRequests()
		r.wantSaid(1, "instance web: the pause command may not have reached it")
	}
}

func TestTheMenuFollowsTheConfig(t *testing.T) {
	r := newRig(t, overHTTP(t))
	r.send()
	r.check(len(r.bot.Calls()) == 0, "a menu was touched that the listener never made")
	r.set.Commands = true
	r.send()
	var words []spool.Word
	for _, c := range r.bot.Menu(fakebot.Owner) {
		words = append(words, spool.Word(c.Command))
	}
	r.check(slices.Equal(words, append(spool.Words(), "help")) && len(r.bot.Menu(0)) == 0, "the menu is %q", words)
	r.set.Commands = false
	r.restart()
	r.send()
	r.check(len(r.bot.Menu(fakebot.Owner)) == 0, "the menu stayed")
}

func TestAMenuThatFailsHoldsNothingUp(t *testing.T) {
	r := newRig(t, withCommands)
	r.failing("setMyCommands", errors.New("no route"))
	r.tap(r.post(r.ask(1)), "Apply")
	r.wantApprovals(spool.ActionApply)
	r.around = nil
	r.settle()
	r.check(len(r.bot.Menu(fakebot.Owner)) > 0, "the menu was not tried again")
}
