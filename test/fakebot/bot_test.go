package fakebot

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func still() *Bot { return New(func() time.Time { return time.Unix(1_900_000_000, 0) }) }

func keys(buttons ...Button) Keyboard { return Keyboard{[][]Button{buttons}} }

func question(t *testing.T, b *Bot) Message {
	t.Helper()
	m, err := b.Call("sendMessage", Params{ChatID: Owner, Text: "<b>Apply?</b>", ParseMode: "HTML",
		Keyboard: keys(Button{Text: "Apply", Data: "a"}, Button{Text: "Skip", Data: "s"})})
	if err != nil {
		t.Fatal(err)
	}
	return m.(Message)
}

func poll(t *testing.T, b *Bot, p Params) []Update {
	t.Helper()
	b.Advance(time.Second) // past the throttle
	updates, err := b.Call("getUpdates", p)
	if err != nil {
		t.Fatal(err)
	}
	return updates.([]Update)
}

func TestWhatTelegramRefusesIsRefused(t *testing.T) {
	b := still()
	q := question(t, b)
	tap := b.Tap(q, "Apply")
	reply := Params{ChatID: Owner, Text: "x"}
	reply.Reply.MessageID = 7
	file := &Document{Name: "a", Data: []byte("a")}
	for want, call := range map[string]Call{
		"chat not found":                  {Method: "sendMessage", Params: Params{ChatID: 17, Text: "x"}},
		"message thread not found":        {Method: "sendMessage", Params: Params{ChatID: Forum, Thread: 1, Text: "x"}},
		"message to be replied not found": {Method: "sendMessage", Params: reply},
		"BUTTON_DATA_INVALID":             {Method: "sendMessage", Params: Params{ChatID: Owner, Text: "x", Keyboard: keys(Button{Text: "x", Data: strings.Repeat("ü", 33)})}},
		"Wrong HTTP URL":                  {Method: "sendMessage", Params: Params{ChatID: Owner, Text: "x", Keyboard: keys(Button{Text: "x", URL: "https://forge/"})}},
		"caption is too long":             {Method: "sendDocument", Params: Params{ChatID: Owner, Document: file, Caption: strings.Repeat("x", 1025)}},
		"file must be non-empty":          {Method: "sendDocument", Params: Params{ChatID: Owner, Document: &Document{}}},
		"message to edit not found":       {Method: "editMessageText", Params: Params{ChatID: Group, MessageID: q.ID, Text: "x"}},
		"message is not modified":         {Method: "editMessageReplyMarkup", Params: Params{ChatID: Owner, MessageID: q.ID, Keyboard: q.Keyboard}},
		"MESSAGE_TOO_LONG":                {Method: "answerCallbackQuery", Params: Params{QueryID: tap, Text: strings.Repeat("x", 201)}},
		"query ID is invalid":             {Method: "answerCallbackQuery", Params: Params{QueryID: "1"}},
		"BOT_COMMAND_INVALID":             {Method: "setMyCommands", Params: Params{Commands: []Command{{"ask-again", "x"}}}},
		"method not found":                {Method: "sendMesage"},
	} {
		if _, err := b.Call(call.Method, call.Params); err == nil || !strings.Contains(err.Description, want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if len(b.Messages()) != 1 {
		t.Errorf("a refused call left a message:\n%s", b.Transcript())
	}
}

func TestAnUpdateComesAgainUntilItIsConfirmed(t *testing.T) {
	b := still()
	for range 3 {
		b.Say("x")
	}
	first := poll(t, b, Params{})[0].ID
	for _, step := range []struct {
		offset int64
		want   int
	}{{0, 3}, {first + 100, 3}, {first + 1, 2}, {0, 2}, {-1, 1}, {first + 3, 0}} {
		if got := poll(t, b, Params{Offset: step.offset}); len(got) != step.want {
			t.Errorf("offset %d gives %d updates, want %d", step.offset, len(got), step.want)
		}
	}
	b.Say("x")
	b.Say("x")
	if again, _ := b.Call("getUpdates", Params{Offset: first + 3}); len(again.([]Update)) != 1 {
		t.Error("a quick repeat is not throttled")
	}
}

func TestTimeTakesTapsAnswersAndIDs(t *testing.T) {
	b := still()
	tap := b.Tap(question(t, b), "Apply")
	b.Say("x")
	first := b.Pending()[0].ID
	b.Advance(16 * time.Second)
	if _, err := b.Call("answerCallbackQuery", Params{QueryID: tap}); err == nil || len(b.Pending()) != 2 {
		t.Errorf("after 16 s: %v, and %d updates", err, len(b.Pending()))
	}
	b.Advance(135 * time.Second)
	if len(b.Pending()) != 1 || b.Pending()[0].Message == nil {
		t.Errorf("after 151 s: %v", b.Pending())
	}
	b.Advance(7 * 24 * time.Hour)
	b.Say("x")
	if len(b.Pending()) != 1 || b.Pending()[0].ID >= first {
		t.Errorf("after a week: %v", b.Pending())
	}
}

func TestAllowedUpdatesIsRememberedAndFiltersOnArrival(t *testing.T) {
	b := still()
	b.Say("queued before")
	poll(t, b, Params{Allowed: []string{"callback_query"}})
	poll(t, b, Params{})
	b.Say("lost")
	poll(t, b, Params{Allowed: []string{}})
	b.Say("kept")
	if got := b.Pending(); len(got) != 2 || got[0].Message.Text != "queued before" || got[1].Message.Text != "kept" {
		t.Errorf("got %v", got)
	}
}

func TestATapCarriesTheMessageAsItStandsNow(t *testing.T) {
	b := still()
	q := question(t, b)
	tapped := func() *Message {
		b.Tap(q, "Apply")
		return b.StealUpdates()[0].Query.Message
	}
	if m := tapped(); m.Text != "Apply?" || m.EditDate != 0 || !m.HasButtons() {
		t.Errorf("untouched: %+v", m)
	}
	b.SwapButtons(q)
	if tapped().EditDate == 0 || tapped().Keyboard.Rows[0][0].Data != "s" || q.Keyboard.Rows[0][0].Data != "a" {
		t.Errorf("swapped: %+v", tapped())
	}
	_, _ = b.Call("editMessageText", Params{ChatID: Owner, MessageID: q.ID, Text: "closed"})
	if tapped().HasButtons() {
		t.Error("an edit without a keyboard kept the buttons")
	}
	b.Delete(q.ID)
	if tapped().Date != 0 || tapped().Text != "" || tapped().ID != q.ID {
		t.Errorf("deleted: %+v", tapped())
	}
}

func TestAFaultMayKeepItsEffect(t *testing.T) {
	b := still()
	b.Fail(Fault{Method: "sendMessage", Err: Restarting(), Times: 2})
	b.Fail(Fault{Err: Reset(), Kept: true})
	for i, want := range []struct {
		fails  bool
		stored int
	}{{true, 0}, {true, 0}, {true, 1}, {false, 2}} {
		if _, err := b.Call("sendMessage", Params{ChatID: Owner, Text: "x"}); (err != nil) != want.fails || len(b.Messages()) != want.stored {
			t.Errorf("call %d: %v, and %d messages", i, err, len(b.Messages()))
		}
	}
}

// post gives the status and the body, or the error.
func post(url, body string) string {
	resp, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.Status[:4] + strings.TrimSpace(string(data))
}

func TestRepliesHaveTheBotAPIsForm(t *testing.T) {
	b := still()
	api := b.Start(t)
	for _, c := range []struct {
		fault            *Error
		path, body, want string
	}{
		{nil, Token + "/sendMessage", `{"chat_id":5000000042,"text":"x"}`, `200 {"ok":true,"result":{"message_id":101,`},
		{nil, Token + "/getUpdates", ``, `200 {"ok":true,"result":[]}`},
		{nil, Token + "/deleteWebhook", `{}`, `200 {"description":"Webhook is already deleted","ok":true,"result":true}`},
		{nil, Token + "/setWebhook", `{"url":"https://hook.example.com/"}`, `200 `},
		{nil, Token + "/getUpdates", ``, `409 {"description":"Conflict: can't use getUpdates method while webhook is active`},
		{nil, Token + "/deleteWebhook", `{}`, `200 {"description":"Webhook was deleted"`},
		{nil, Token + "/sendMessage", `{"chatid":1}`, `400 `},
		{nil, Token + "x/getMe", ``, `401 {"description":"Unauthorized","error_code":401,"ok":false}`},
		{nil, "bot" + Token + "/getMe", ``, `404 `},
		{TooManyRequests(5), Token + "/getMe", ``, `429 {"description":"Too Many Requests: retry after 5","error_code":429,"ok":false,"parameters":{"retry_after":5}}`},
		{BadGateway(), Token + "/getMe", ``, `502 <html>`},
		{Reset(), Token + "/getMe", ``, `Post `},
	} {
		if c.fault != nil {
			b.Fail(Fault{Err: c.fault})
		}
		if got := post(api+"/bot"+c.path, c.body); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s gives %s, want %s", c.path, got, c.want)
		}
	}
}

func TestAWaitingPollEndsWithAnUpdateOrAConflict(t *testing.T) {
	for want, end := range map[string]func(*Bot){
		`"text":"hello"`:                   func(b *Bot) { b.Say("hello") },
		"terminated by other getUpdates":   func(b *Bot) { _, _ = b.Call("getUpdates", Params{Timeout: 1}) },
		"terminated by setWebhook request": func(b *Bot) { b.SetWebhook("https://hook.example.com/") },
		"Unauthorized":                     (*Bot).Revoke,
	} {
		b := still()
		api, reply := b.Start(t), make(chan string)
		go func() { reply <- post(api+"/bot"+Token+"/getUpdates", `{"timeout":50}`) }()
		b.Wait(t, "the poll", b.Polling)
		end(b)
		if got := <-reply; !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
