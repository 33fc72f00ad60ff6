package tg_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pullgate/internal/instance"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

func TestEachKindOfMessageReachesTheTopic(t *testing.T) {
	r := newRig(t, overHTTP(t), func(r *rig) { r.set.Chat, r.set.Topic = fakebot.Forum, fakebot.Topic })
	ask := r.ask(1)
	ask.Link = "https://git.example.com/o/r/compare/a...b"
	ask.Attachment = &spool.Attachment{Name: "web-0123.diff", Data: []byte("+\xff\x00\r\n--boundary")}
	q := r.post(ask)
	link, _ := q.Button("diff")
	r.check(link.URL == ask.Link, "the link is %q", link.URL)
	r.put(about(spool.Edit, 1, "edited"))
	r.put(about(spool.Reply, 1, "reply"))
	r.put(about(spool.Reply, 7, "reply to an unknown question"))
	r.put(about(spool.Edit, 7, "edit of an unknown question"))
	r.put(notice("notice"))
	r.send()

	all := r.bot.Messages()
	r.check(slices.Equal(r.texts(), []string{"edited", "", "reply", "reply to an unknown question", "edit of an unknown question", "notice"}), "wrong messages")
	for i, m := range all {
		r.check(m.Chat.ID == fakebot.Forum && m.Thread == fakebot.Topic && !m.Preview && !m.HasButtons(), "message %d is %+v", i, m)
		r.check((m.ReplyTo != nil && m.ReplyTo.ID == q.ID) == (i == 1 || i == 2), "message %d replies to %v", i, m.ReplyTo)
	}
	doc := all[1]
	r.check(doc.Document.Name == ask.Attachment.Name && bytes.Equal(doc.Document.Data, ask.Attachment.Data) && strings.Contains(doc.Caption, sha) && doc.Silent, "the file is %+v", doc)
	r.wantWaiting(0)
}

func TestAMessageRefusedForGoodBlocksNothingAndIsStillTold(t *testing.T) {
	for name, c := range map[string]struct {
		text spool.HTML
		err  *fakebot.Error
		why  string
	}{
		"an unknown tag":  {text: "<br>", why: "Unsupported start tag"},
		"an unclosed tag": {text: "<b>bold", why: "Can't find end tag"},
		"too long":        {text: spool.HTML(strings.Repeat("x", 4097)), why: "message is too long"},
		"far too long":    {text: spool.HTML(strings.Repeat("x", 40000)), why: "text is too long"},
		"blank":           {text: " \n", why: "must be non-empty"},
		"entities":        {text: "x", err: fakebot.BadRequest("ENTITIES_TOO_LONG"), why: "ENTITIES_TOO_LONG"},
		"encoding":        {text: "x", err: fakebot.BadRequest("text must be encoded in UTF-8"), why: "UTF-8"},
		"button data":     {text: "x", err: fakebot.BadRequest("BUTTON_DATA_INVALID"), why: "BUTTON_DATA_INVALID"},
		"a new wording":   {text: "x", err: fakebot.BadRequest("<a href='x'>/pause</a>"), why: "/pause"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, overHTTP(t))
			if c.err != nil {
				r.bot.Fail(fakebot.Fault{Match: func(p fakebot.Params) bool { return p.Text == "x" }, Err: c.err, Times: -1})
			}
			ask, window := r.ask(1), r.ask(2)
			ask.Text, window.Text, window.Window = c.text, c.text, true
			aside := []spool.Seq{r.put(ask), r.put(window)}
			r.put(notice(c.text))
			r.put(notice("the next"))
			r.send()
			r.wantSaid(1, "a question could not be sent", sha, c.why, "pullgate plan web")
			r.wantSaid(1, "keep-or-revert question could not be sent", sha, c.why, "pullgate keep web")
			told := r.wantSaid(1, "a message could not be sent", sha, c.why, "pullgate status web")[0]
			r.check(len(told.Parsed().AutoLinks()) == 0, "Telegram's words became a link")
			r.wantSaid(1, "the next")
			r.check(slices.Equal(r.refused, aside), "set aside: %v", r.refused)
			r.wantWaiting(0)
		})
	}
}

func TestARefusalIsToldEvenIfTheTitleIsToBlame(t *testing.T) {
	r := newRig(t)
	r.put(spool.Message{Kind: spool.Notice, Title: "<b>web", Text: "<b>web failed"})
	r.send()
	r.wantSaid(1, "a message could not be sent", "web failed")
}

func TestOtherFailuresAreRetriedInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		err *fakebot.Error
		log string
	}{
		"429":            {fakebot.TooManyRequests(5), "429"},
		"500":            {fakebot.Restarting(), "500"},
		"502 as JSON":    {&fakebot.Error{Code: 502, Description: "Bad Gateway"}, "502"},
		"502 as a page":  {fakebot.BadGateway(), "502"},
		"a reset":        {fakebot.Reset(), "no answer"},
		"401":            {fakebot.Unauthorized(), "@BotFather"},
		"404":            {&fakebot.Error{Code: 404, Description: "Not Found"}, "api_url"},
		"blocked":        {fakebot.Forbidden("bot was blocked by the user"), "press Start"},
		"never started":  {fakebot.Forbidden("bot can't initiate conversation with a user"), "press Start"},
		"kicked":         {fakebot.Forbidden("bot was kicked from the supergroup chat"), "add it to the group"},
		"no chat":        {fakebot.BadRequest("Chat Not Found"), "correct chat_id"},
		"no topic":       {fakebot.BadRequest("message thread not found"), "topic_id"},
		"a closed topic": {fakebot.BadRequest("TOPIC_CLOSED"), "topic_id"},
		"muted":          {fakebot.BadRequest("not enough rights to send text messages to the chat"), "let the bot send"},
		"upgraded": {&fakebot.Error{Code: 400, Description: "Bad Request: group chat was upgraded to a supergroup chat", MigrateTo: fakebot.Forum},
			fmt.Sprint("chat_id = ", int64(fakebot.Forum))},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, overHTTP(t))
			r.bot.Fail(fakebot.Fault{Err: c.err, Times: -1})
			r.put(notice("first"))
			ask := r.ask(1)
			ask.Expires = r.now().Add(7 * 24 * time.Hour)
			r.put(ask)
			r.put(notice("last"))
			for range 8 {
				r.send()
				r.send() // too soon for another try
				r.pass(6 * time.Hour)
			}
			r.check(len(r.bot.Calls()) == 8, "%d calls, want 8", len(r.bot.Calls()))
			r.check(r.logged(c.log) == 1, "the log does not say %q once", c.log)
			r.wantWaiting(3)
			r.bot.Heal()
			r.send()
			r.check(slices.Equal(r.texts(), []string{"first", r.question().Text, "last"}) && r.logged("works again") == 1, "wrong order")
			r.wantWaiting(0)
		})
	}
}

func TestRetryAfterHoldsEveryInstance(t *testing.T) {
	r := newRig(t, overHTTP(t))
	r.bot.Fail(fakebot.Fault{Err: fakebot.TooManyRequests(47)})
	r.put(notice("web"))
	r.putFor("db", notice("db"))
	start := r.now()
	for wait := r.send(); len(r.bot.Messages()) == 0; wait = r.send() {
		r.check(len(r.bot.Calls()) == 1 && wait > 0, "called again after %v", r.now().Sub(start))
		r.pass(wait)
	}
	r.check(r.now().Sub(start) == 47*time.Second && len(r.bot.Messages()) == 2, "went on after %v", r.now().Sub(start))
}

func TestAClockThatStepsBackHoldsNothingUp(t *testing.T) {
	r := newRig(t)
	r.bot.Fail(fakebot.Fault{Err: fakebot.TooManyRequests(30)})
	r.put(notice("hello"))
	r.send()
	r.pass(-24 * time.Hour)
	r.send()
	r.wantSaid(1, "hello")
}

func TestOneInstanceDoesNotStopAnother(t *testing.T) {
	r := newRig(t, func(r *rig) { r.set.Instances = []instance.Name{"absent", "web", "db"} })
	r.bot.Fail(fakebot.Fault{Match: func(p fakebot.Params) bool { return p.Text == "stuck" }, Err: fakebot.Restarting(), Times: -1})
	r.put(notice("stuck"))
	r.putFor("db", r.ask(1))
	r.settle()
	r.tap(r.question(), "Apply")
	r.wantApprovals(spool.ActionApply)
	r.check(r.logged("absent: reading the outbox failed") == 1, "the missing spool is not logged once")
}

func TestAQuestionClosedBeforeItWasSentNeverHasButtons(t *testing.T) {
	r := newRig(t)
	r.bot.Fail(fakebot.Fault{Err: fakebot.TooManyRequests(5)})
	ask := r.ask(1)
	ask.Attachment = &spool.Attachment{Name: "a.diff", Data: []byte("+")}
	r.put(ask)
	r.send()
	r.put(about(spool.Edit, 1, "superseded"))
	r.pass(2 * time.Hour)
	r.send()
	for _, call := range r.bot.Calls()[1:] {
		r.check(call.Params.Keyboard.IsZero(), "%s had buttons", call.Method)
	}
	r.check(slices.Equal(r.texts(), []string{"superseded"}), "wrong messages")
	r.wantWaiting(0)
}

func TestAnAskThatExpiredUnsentIsSetAsideNotRemoved(t *testing.T) {
	r := newRig(t)
	seq := r.put(r.ask(1))
	r.put(notice("the next"))
	r.pass(time.Hour)
	r.send()
	r.check(slices.Equal(r.refused, []spool.Seq{seq}) && len(r.bot.Questions()) == 0, "it would count as seen")
	r.wantSaid(1, "expired before it could be sent", sha)
	r.wantSaid(1, "the next")
}

func TestRootMayWithdrawAFileAtAnyMoment(t *testing.T) {
	for at := 1; ; at++ {
		r := newRig(t)
		seq := r.put(r.ask(1))
		r.around = func(_ string, do func() error) error {
			if len(r.trace) == at {
				delete(r.outboxes["web"], seq)
				r.put(about(spool.Edit, 1, "void"))
			}
			return do()
		}
		r.send()
		if len(r.trace) < at {
			return
		}
		r.send()
		r.check(slices.Equal(r.texts(), []string{"void"}) && len(r.bot.Questions()) == 0 && r.logged("failed") == 0, "withdrawn at call %d", at)
	}
}

func TestAFileThatRootWritesAgainIsNotSentAgain(t *testing.T) {
	r := newRig(t)
	bad := r.ask(2)
	bad.Text = "<"
	write := func() {
		r.seq = 0
		r.put(r.ask(1))
		r.put(bad)
		for i := range 98 {
			r.put(notice(spool.HTML(fmt.Sprint("notice ", i))))
		}
		r.send()
	}
	write()
	q, before := r.question(), r.texts()
	r.restart()
	write()
	r.check(slices.Equal(r.texts(), before), "something was repeated")
	r.check(slices.Equal(r.refused, []spool.Seq{2, 2}), "the refused ask was not set aside both times")
	r.wantWaiting(0)
	r.tap(q, "Apply")
	r.wantApprovals(spool.ActionApply)

	r.seq = 0
	r.post(r.ask(3)) // an old name, as after a restore with the clock set back
	r.wantSaid(1, "Question 3")
}

func TestAnEditThatTelegramRefuses(t *testing.T) {
	start := func(t *testing.T, text spool.HTML) (*rig, fakebot.Message) {
		r := newRig(t, overHTTP(t))
		q := r.post(r.ask(1))
		r.put(about(spool.Edit, 1, text))
		return r, q
	}
	t.Run("as not modified is done", func(t *testing.T) {
		r, _ := start(t, "expired")
		r.bot.Fail(fakebot.Fault{Err: fakebot.Reset(), Kept: true})
		r.send()
		r.pass(time.Second)
		r.send()
		r.check(slices.Equal(r.texts(), []string{"expired"}), "wrong messages")
		r.wantWaiting(0)
	})
	t.Run("as not found becomes a message, and so does a reply", func(t *testing.T) {
		r, q := start(t, "expired")
		r.bot.Delete(q.ID)
		r.put(about(spool.Reply, 1, "a report"))
		r.send()
		r.check(slices.Equal(r.texts(), []string{"expired", "a report"}), "wrong messages")
	})
	t.Run("as not editable becomes a message", func(t *testing.T) {
		r, q := start(t, "expired")
		r.bot.Fail(fakebot.Fault{Err: fakebot.BadRequest("message can't be edited")})
		r.send()
		r.wantSaid(1, "expired")
		r.check(r.tap(q, "Apply") == closed, "the buttons still work")
	})
	t.Run("for its text still takes the buttons away", func(t *testing.T) {
		r, _ := start(t, spool.HTML(strings.Repeat("x", 4097)))
		r.send()
		r.wantSaid(1, sha, closed)
		r.wantSaid(1, "a message could not be sent")
		r.check(len(r.bot.Questions()) == 0, "buttons are left")
	})
}

func TestALostReplyRepeatsTheQuestionAndOnlyTheKnownCopyCounts(t *testing.T) {
	r := newRig(t, overHTTP(t))
	r.bot.Fail(fakebot.Fault{Err: fakebot.Reset(), Kept: true})
	lost := r.post(r.ask(1))
	r.wantWaiting(1)
	r.pass(time.Second)
	r.send()
	r.check(strings.Contains(r.tap(lost, "Apply"), "Another copy"), "the owner is not sent to the copy")
	r.wantApprovals()
	r.tap(r.question(), "Apply")
	r.wantApprovals(spool.ActionApply)
}

func TestARefusedLinkCostsOnlyItsButton(t *testing.T) {
	r := newRig(t)
	ask := r.ask(1)
	ask.Link = "https://forge/compare?a=1&b=2"
	r.tap(r.post(ask), "Apply")
	r.wantSaid(1, "without its link button", sha, ask.Link)
	r.wantApprovals(spool.ActionApply)
}

func TestAnAttachmentThatFailsNeverRepeatsOrBlocksItsQuestion(t *testing.T) {
	for name, c := range map[string]struct {
		fault   fakebot.Fault
		arrives bool
	}{
		"for a while":       {fakebot.Fault{Err: fakebot.BadGateway(), Times: 3}, true},
		"by many 429s":      {fakebot.Fault{Err: fakebot.TooManyRequests(1), Times: 7}, true},
		"for ever":          {fakebot.Fault{Err: fakebot.Hang(), Times: -1}, false},
		"as too large":      {fakebot.Fault{Err: &fakebot.Error{Code: 413, Description: "Request Entity Too Large"}}, false},
		"for want of leave": {fakebot.Fault{Err: fakebot.BadRequest("not enough rights to send documents to the chat"), Times: -1}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c.fault.Method = "sendDocument"
			r.bot.Fail(c.fault)
			ask := r.ask(1)
			ask.Attachment = &spool.Attachment{Name: "a.diff", Data: []byte("+")}
			r.post(ask)
			r.put(notice("the next"))
			r.restart()
			for range 3 {
				r.settle()
			}
			r.wantSaid(1, "Question 1")
			r.wantSaid(1, "the next")
			arrived := slices.ContainsFunc(r.bot.Messages(), func(m fakebot.Message) bool { return m.Document != nil })
			told := len(r.said("the diff could not be sent", sha, "pullgate plan web")) == 1
			r.check(arrived == c.arrives && told != c.arrives && len(r.refused) == 0, "arrived: %v, told: %v", arrived, told)
		})
	}
}

func TestAFileThatIsNoMessageIsRemovedAndTold(t *testing.T) {
	r := newRig(t)
	r.outboxes["web"][0] = []byte(`{"kind":"ask","code":"` + code(1).Reveal())
	r.put(notice("the next"))
	r.send()
	r.wantSaid(1, "host1", "instance web", "a message could not be sent", "not a message in JSON")
	r.wantSaid(1, "the next")
	r.wantWaiting(0)
}

func TestOnAFullDiskMessagesGoOutOnceAndTheirFilesStay(t *testing.T) {
	r := newRig(t)
	r.failing("save", syscall.ENOSPC)
	q := r.post(r.ask(1))
	for i := range 300 {
		r.put(notice(spool.HTML(fmt.Sprint("notice ", i))))
	}
	r.settle()
	r.wantSaid(300, "notice")
	r.wantWaiting(301)
	r.check(r.logged("saving the state failed") == 1, "the full disk is not logged once")
	r.tap(q, "Apply")
	r.wantApprovals(spool.ActionApply)
	r.around = nil
	r.send()
	r.wantSaid(300, "notice")
	r.wantWaiting(0)
}
