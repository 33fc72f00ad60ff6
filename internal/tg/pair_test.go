package tg_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pullgate/internal/tg"
	"pullgate/test/fakebot"
	"pullgate/test/fakebot/direct"
)

func startPairing(t *testing.T, bot tg.Bot) (p *tg.Pairing, start string) {
	t.Helper()
	p, err := tg.StartPairing(background, bot)
	if err != nil {
		t.Fatal(err)
	}
	match := regexp.MustCompile(`^https://t\.me/` + fakebot.Username + `\?start=([\w-]{22,64})$`).FindStringSubmatch(p.Link)
	if match == nil {
		t.Fatalf("the link is %s", p.Link)
	}
	return p, "/start " + match[1]
}

func TestPairingTakesOnlyThisLinkInAPrivateChatAndOnlyOnce(t *testing.T) {
	bot := fakebot.New(nil)
	c := client(t, bot.Start(t))
	_, earlier := startPairing(t, c)
	_, _ = c.Updates(background, tg.Poll{}) // a listener has turned messages off
	p, start := startPairing(t, c)
	for _, said := range []fakebot.Said{{Text: "/start"}, {Text: earlier}, {Text: start + "x"}, {Text: start, Chat: fakebot.Group}, {Text: start, Forwarded: true}} {
		said.From = fakebot.Stranger
		bot.SayAs(said)
	}
	bot.SayAs(fakebot.Said{Text: start, Alter: func(m *fakebot.Message) { m.From.FirstName += "\x1b[2J\u202e" }})
	owner, err := p.Wait(background)
	if err != nil || owner.ID != fakebot.Owner || owner.Name() != "Test Owner?[2J? (@test_owner)" || len(bot.Pending()) > 0 {
		t.Fatalf("paired with %d %q: %v; %d updates are left", owner.ID, owner.Name(), err, len(bot.Pending()))
	}
	_, _ = c.Updates(background, tg.Poll{Messages: true})
	bot.SayAs(fakebot.Said{From: fakebot.Stranger, Text: start})
	if again, err := p.Wait(background); err == nil {
		t.Errorf("the link worked again, for %d", again.ID)
	}
}

func TestPairingRidesOutAnOutageButEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bot := fakebot.New(nil)
		p, start := startPairing(t, direct.Bot{Fake: bot})
		bot.Fail(fakebot.Fault{Err: fakebot.BadGateway(), Times: 5})
		bot.Say(start)
		if owner, err := p.Wait(background); err != nil || owner.ID != fakebot.Owner {
			t.Errorf("after an outage: %v", err)
		}

		p, _ = startPairing(t, direct.Bot{Fake: bot})
		began := time.Now()
		ctx, stop := context.WithTimeout(background, time.Minute)
		defer stop()
		if _, err := p.Wait(ctx); !errors.Is(err, ctx.Err()) {
			t.Errorf("when stopped: %v", err)
		}
		if _, err := p.Wait(background); err == nil || !strings.Contains(err.Error(), "ten minutes") || time.Since(began) != tg.PairingLife {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestPairingNamesWhatElseUsesTheBot(t *testing.T) {
	bot := fakebot.New(nil)
	c := client(t, bot.Start(t))
	p, _ := startPairing(t, c)
	bot.Fail(fakebot.Fault{Err: fakebot.OtherPoller()})
	if _, err := p.Wait(background); err == nil || !strings.Contains(err.Error(), "systemctl stop pullgate-listen") {
		t.Errorf("with a second poller: %v", err)
	}
	bot.SetWebhook("https://hook.example.com/")
	if _, err := tg.StartPairing(background, c); err == nil || !strings.Contains(err.Error(), "has a webhook") {
		t.Errorf("with a webhook: %v", err)
	}
}

func TestPairingFindsTheGroupAndTheTopic(t *testing.T) {
	bot := fakebot.New(nil)
	c := client(t, bot.Start(t))
	for _, want := range []tg.Group{
		{ID: fakebot.Group, Title: "Test Group", By: "Test Owner (@test_owner)"},
		{ID: fakebot.Forum, Topic: fakebot.Topic, Title: "Test Forum", By: "somebody anonymous"},
	} {
		p, start := startPairing(t, c)
		if p.GroupLink != strings.Replace(p.Link, "?start=", "?startgroup=", 1) {
			t.Errorf("the link is %s", p.GroupLink)
		}
		bot.Say(start)
		bot.SayAs(fakebot.Said{From: fakebot.Stranger, Chat: fakebot.Forum, Text: p.GroupCommand + "x"})
		bot.SayAs(fakebot.Said{From: fakebot.Stranger, Chat: fakebot.Forum, Text: p.GroupCommand, Forwarded: true})
		bot.SayAs(fakebot.Said{Chat: want.ID, Topic: want.Topic, Anonymous: want.Topic != 0,
			Text: strings.Replace(start, "/start", "/start@"+fakebot.Username, 1)})
		if got, err := p.WaitForGroup(background); err != nil || got != want {
			t.Errorf("paired with %+v: %v", got, err)
		}
	}
}
