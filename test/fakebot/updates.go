package fakebot

import (
	"cmp"
	"slices"
	"time"
	"unicode/utf8"
)

// How long Telegram waits.
const (
	TapLife     = 150 * time.Second
	MessageLife = 24 * time.Hour
	AnswerLife  = 15 * time.Second
	idsRestart  = 7 * 24 * time.Hour

	firstUpdate = 800_000_000
)

// Answer is what the person who tapped is shown.
type Answer struct {
	Text  string
	Alert bool
}

type queued struct {
	Update
	until time.Time
}

type tapped struct {
	id     string
	at     time.Time
	answer *Answer
}

// queue holds the updates that nobody has confirmed yet.
type queue struct {
	next       int64
	lastUpdate time.Time
	updates    []queued
	taps       []tapped
	allowed    []string
	webhook    string

	lastPoll   time.Time
	lastOffset int64
	waiting    *waiter
}

// waiter is the getUpdates call that waits over HTTP.
type waiter struct{ ended *Error }

func (q *queue) endWait(why *Error) {
	if q.waiting != nil {
		q.waiting.ended, q.waiting = why, nil
	}
}

func (b *Bot) push(u Update, kind string, life time.Duration) {
	if len(b.allowed) > 0 && !slices.Contains(b.allowed, kind) || b.webhook != "" {
		return
	}
	now := b.now()
	if !b.lastUpdate.IsZero() && now.Sub(b.lastUpdate) > idsRestart {
		b.next = b.next/2 + 1
	}
	u.ID, b.lastUpdate = b.next, now
	b.next++
	b.updates = append(b.updates, queued{u, now.Add(life)})
}

func (b *Bot) pending() []Update {
	now, updates := b.now(), []Update{}
	b.updates = slices.DeleteFunc(b.updates, func(q queued) bool { return now.After(q.until) })
	for _, q := range b.updates {
		updates = append(updates, q.Update)
	}
	return updates
}

// repeated reports a poll with the last one's offset, which is throttled.
func (b *Bot) repeated(p Params, within time.Duration) bool {
	return p.Offset == b.lastOffset && b.now().Sub(b.lastPoll) < within
}

func (b *Bot) getUpdates(p Params) ([]Update, *Error) {
	if b.webhook != "" {
		return nil, conflict("can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first")
	}
	if p.Allowed != nil {
		b.allowed = slices.Clone(p.Allowed)
	}
	limit := min(max(cmp.Or(p.Limit, 100), 1), 100)
	if b.repeated(p, time.Second/2) {
		limit = 1
	}
	b.lastPoll, b.lastOffset = b.now(), p.Offset
	switch {
	case p.Offset < 0:
		b.updates = b.updates[max(0, len(b.updates)+int(p.Offset)):]
	case p.Offset <= b.next+10:
		b.updates = slices.DeleteFunc(b.updates, func(q queued) bool { return q.ID < p.Offset })
	}
	updates := b.pending()
	if len(updates) == 0 && p.Timeout > 0 {
		b.endWait(OtherPoller())
	}
	return updates[:min(limit, len(updates))], nil
}

func (b *Bot) setWebhook(url string, drop bool) {
	b.webhook = url
	if url != "" {
		b.endWait(conflict("terminated by setWebhook request"))
	}
	if drop || url != "" { // a webhook takes what was waiting
		b.updates = nil
	}
}

func (b *Bot) answer(p Params) *Error {
	if utf8.RuneCountInString(p.Text) > 200 {
		return BadRequest("MESSAGE_TOO_LONG")
	}
	for i, t := range b.taps {
		if t.id == p.QueryID && t.answer == nil && b.now().Sub(t.at) <= AnswerLife {
			b.taps[i].answer = &Answer{p.Text, p.ShowAlert}
			return nil
		}
	}
	return BadRequest("query is too old and response timeout expired or query ID is invalid")
}
