package tg_test

import (
	"net/http"
	"regexp"
	"slices"
	"testing"
	"time"

	"pullgate/internal/problem"
	"pullgate/test/fakebot"
)

func TestCheckNamesEachProblemAndPostsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		plant       func(*fakebot.Bot)
		chat, topic int64
		want        []string
	}{
		"a private chat": {chat: fakebot.Owner},
		"a topic":        {chat: fakebot.Forum, topic: fakebot.Topic},
		"no chat yet":    {},
		"revoked":        {(*fakebot.Bot).Revoke, fakebot.Owner, 0, []string{"token_file: .*401.*@BotFather"}},
		"General":        {chat: fakebot.Forum, topic: 1},
		"no topics":      {nil, fakebot.Group, 5, []string{"topic_id: .*no topics"}},
		"upgraded":       {(*fakebot.Bot).Upgrade, fakebot.Group, 0, []string{"chat_id: .*chat_id = -1001000000009"}},
		"unreachable": {func(b *fakebot.Bot) { b.Fail(fakebot.Fault{Err: fakebot.Reset()}) },
			fakebot.Owner, 0, []string{"api_url: no answer.*HTTPS_PROXY"}},
		"a webhook and a wrong chat": {func(b *fakebot.Bot) { b.SetWebhook("https://hook.example.com/") },
			17, 0, []string{"token_file: .*webhook", "chat_id: .*chat not found"}},
	} {
		bot := fakebot.New(nil)
		if c.plant != nil {
			c.plant(bot)
		}
		planted := len(bot.Calls())
		got := client(t, bot.Start(t)).Check(background, c.chat, c.topic)
		if !slices.EqualFunc(got, c.want, func(p *problem.Problem, want string) bool {
			return regexp.MustCompile("(?s)^" + want).MatchString(p.Error())
		}) {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
		for _, call := range bot.Calls()[planted:] {
			if !slices.Contains([]string{"getMe", "getWebhookInfo", "getChat", "sendChatAction"}, call.Method) {
				t.Errorf("%s: it called %s", name, call.Method)
			}
		}
	}
}

func TestCheckComparesTheClocks(t *testing.T) {
	bot := fakebot.New(nil)
	got := client(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		bot.ServeHTTP(w, r)
	})).Check(background, fakebot.Owner, 0)
	if len(got) != 1 || got[0].Place != "clock" {
		t.Errorf("got %v", got)
	}
}
