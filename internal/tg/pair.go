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

// Pairing finds the owner by a one-time link. It polls, so no listener may run
// on the same bot meanwhile. Its errors are *problem.Problem, or the context's.
type Pairing struct {
	// Link is for the owner to open and press Start.
	Link string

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
	payload := rand.Text()
	return &Pairing{"https://t.me/" + url.PathEscape(me.Username) + "?start=" + payload, bot, payload, time.Now().Add(PairingLife)}, nil
}

// Wait returns the first user to open the link. The ID is both owner_id and,
// for the private chat, chat_id. Anyone who saw the link could be that user,
// so the caller must have the name confirmed.
func (p *Pairing) Wait(ctx context.Context) (User, error) {
	limited, cancel := context.WithDeadline(ctx, p.until)
	defer cancel()
	for offset := int64(0); limited.Err() == nil; {
		updates, err := p.bot.Updates(limited, Poll{Offset: offset, Wait: pollWait, Messages: true})
		if refusal(err).is(http.StatusConflict) || needsOwner(err) != nil {
			return User{}, diagnose(err)
		} else if err != nil {
			pause(limited, max(time.Second, refusal(err).RetryAfter), nil)
		} else if len(updates) == 0 {
			pause(limited, minPoll, nil)
		}
		for _, u := range updates {
			offset = u.ID + 1
			if u.Message != nil && p.opened(u.Message) {
				p.until = time.Time{}
				// Only confirms: left over, the message would just get the listener's help.
				_, _ = p.bot.Updates(ctx, Poll{Offset: offset})
				return u.Message.From, nil
			}
		}
	}
	if ctx.Err() != nil {
		return User{}, ctx.Err()
	}
	return User{}, problem.New("the pairing link", "was not opened within ten minutes, or is used up", "run pullgate init again")
}

func (p *Pairing) opened(m *Message) bool {
	return m.Chat.Type == "private" && m.Chat.ID == m.From.ID && m.typed() &&
		subtle.ConstantTimeCompare([]byte(m.Text), []byte("/start "+p.payload)) == 1
}

// Name is how the user calls themself, cleaned for a terminal.
func (u User) Name() string {
	name := strings.TrimSpace(u.FirstName + " " + u.LastName)
	if u.Username != "" {
		name += " (@" + u.Username + ")"
	}
	return plain.Clean(name)
}
