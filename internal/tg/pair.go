package tg

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
)

// PairingLife is how long a pairing link works.
const PairingLife = 10 * time.Minute

// Pairing finds a person or a group by a one-time link. It polls, so no listener may run
// on the same bot meanwhile. Its errors are *problem.Problem, or the context's.
type Pairing struct {
	// Link is for a person to open and press Start. GroupLink adds the bot to a
	// group, and sends GroupCommand there.
	Link, GroupLink, GroupCommand string

	bot     Bot
	payload string
	until   time.Time
}

// StartPairing checks the token and makes a link.
func StartPairing(ctx context.Context, bot Bot) (*Pairing, error) {
	me, err := bot.Me(ctx)
	if err == nil {
		// A listener may have turned messages off, and Telegram would then drop
		// the owner's for good.
		_, err = bot.Updates(ctx, Poll{Messages: true})
	}
	if err != nil {
		return nil, diagnose(err)
	}
	payload, page := rand.Text(), "https://t.me/"+url.PathEscape(me.Username)
	return &Pairing{Link: page + "?start=" + payload, GroupLink: page + "?startgroup=" + payload,
		GroupCommand: "/start@" + me.Username + " " + payload,
		bot:          bot, payload: payload, until: time.Now().Add(PairingLife)}, nil
}

// Wait returns the first user to open the link. The ID is both owner_id and,
// for the private chat, chat_id. Anyone who saw the link could be that user,
// so the caller must have the name confirmed.
func (p *Pairing) Wait(ctx context.Context) (User, error) {
	m, err := p.wait(ctx, func(m *Message) bool { return m.Chat.Type == "private" && m.Chat.ID == m.From.ID })
	return m.From, err
}

// Group is a chat that was paired, and the topic in it.
type Group struct {
	ID, Topic int64
	// Title and By, who paired it, are cleaned for a terminal.
	Title, By string
}

// WaitForGroup returns the first group to send the link's command. The caller
// must have that confirmed too.
func (p *Pairing) WaitForGroup(ctx context.Context) (Group, error) {
	m, err := p.wait(ctx, func(m *Message) bool { return m.Chat.Type == "group" || m.Chat.Type == "supergroup" })
	g := Group{ID: m.Chat.ID, Topic: m.topic(), Title: plain.Clean(m.Chat.Title), By: m.From.Name()}
	if m.anonymous() {
		g.By = "somebody anonymous"
	}
	return g, err
}

func (p *Pairing) wait(ctx context.Context, fits func(*Message) bool) (Message, error) {
	limited, cancel := context.WithDeadline(ctx, p.until)
	defer cancel()
	for offset := int64(0); limited.Err() == nil; {
		updates, err := p.bot.Updates(limited, Poll{Offset: offset, Wait: pollWait, Messages: true})
		if refusal(err).is(http.StatusConflict) || needsOwner(err) != nil {
			return Message{}, diagnose(err)
		} else if err != nil {
			pause(limited, max(time.Second, refusal(err).RetryAfter), nil)
		} else if len(updates) == 0 {
			pause(limited, minPoll, nil)
		}
		for _, u := range updates {
			offset = u.ID + 1
			if u.Message != nil && fits(u.Message) && p.opened(u.Message) {
				p.until = time.Time{}
				// Only confirms: left over, the message would just get the listener's help.
				_, _ = p.bot.Updates(ctx, Poll{Offset: offset})
				return *u.Message, nil
			}
		}
	}
	if ctx.Err() != nil {
		return Message{}, ctx.Err()
	}
	return Message{}, problem.New("the pairing link", "was not opened within ten minutes, or is used up",
		"run pullgate init again")
}

func (p *Pairing) opened(m *Message) bool {
	is := func(text string) bool { return subtle.ConstantTimeCompare([]byte(m.Text), []byte(text)) == 1 }
	return m.typed() && (is("/start "+p.payload) || is(p.GroupCommand))
}

// Name is how the user calls themself, cleaned for a terminal.
func (u User) Name() string {
	name := strings.TrimSpace(u.FirstName + " " + u.LastName)
	if u.Username != "" {
		name += " (@" + u.Username + ")"
	}
	return plain.Clean(name)
}
