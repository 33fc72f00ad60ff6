package fakebot

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Messages lists the bot's messages as they stand now, oldest first.
func (b *Bot) Messages() []Message {
	defer b.look()()
	return slices.Clone(b.messages)
}

// Message is one of the bot's messages as it stands now, unless it was deleted.
func (b *Bot) Message(id int64) (Message, bool) {
	defer b.look()()
	if m := b.find(id); m != nil {
		return *m, true
	}
	return Message{}, false
}

// Questions lists the messages that have buttons.
func (b *Bot) Questions() []Message {
	return slices.DeleteFunc(b.Messages(), func(m Message) bool { return !m.HasButtons() })
}

// Transcript is the chat as text, for a failing test to print.
func (b *Bot) Transcript() string {
	var out strings.Builder
	for _, m := range b.Messages() {
		fmt.Fprintf(&out, "--- message %d\n%s%s\n", m.ID, m.Text, m.Caption)
		for _, button := range slices.Concat(m.Keyboard.Rows...) {
			fmt.Fprintf(&out, "[%s]\n", button.Text)
		}
	}
	return out.String()
}

// Menu is the command menu of a chat.
func (b *Bot) Menu(chat int64) []Command {
	defer b.look()()
	return b.menus[chat]
}

// Pending lists the updates that nobody has confirmed.
func (b *Bot) Pending() []Update {
	defer b.look()()
	return b.pending()
}

// Answer is the bot's answer to a tap, if it gave one in time.
func (b *Bot) Answer(query string) (Answer, bool) {
	defer b.look()()
	for _, t := range b.taps {
		if t.id == query && t.answer != nil {
			return *t.answer, true
		}
	}
	return Answer{}, false
}

// Tap is any press of a button, honest or not.
type Tap struct {
	From         int64 // 0: Owner
	Message      int64
	Data         string
	Inaccessible bool         // the message comes with date 0 and no text, as a deleted one always does
	Alter        func(*Query) // changes the update before it is queued
}

// Tap presses a button of m as the owner, and returns the query's ID. m may be
// an old copy, as on a phone that has not seen an edit. It panics if m has no
// such button.
func (b *Bot) Tap(m Message, label string) string {
	button, ok := m.Button(label)
	if !ok {
		panic(fmt.Sprintf("fakebot: message %d has no button %q", m.ID, label))
	}
	return b.TapAs(m.Chat.ID, Tap{Message: m.ID, Data: button.Data})
}

// TapAs queues a tap in a chat, and returns the query's ID.
func (b *Bot) TapAs(chat int64, t Tap) string {
	defer b.change()()
	q := &Query{ID: strconv.Itoa(9_000_000 + len(b.taps)), From: user(cmp.Or(t.From, Owner)), ChatInstance: "-4242", Data: t.Data}
	q.Message = &Message{ID: t.Message}
	if m := b.find(t.Message); m != nil && !t.Inaccessible {
		*q.Message = *m
		q.Message.Keyboard = m.Keyboard.clone()
	}
	q.Message.Chat = chatOf(chat)
	if t.Alter != nil {
		t.Alter(q)
	}
	b.taps = append(b.taps, tapped{id: q.ID, at: b.now()})
	b.push(Update{Query: q}, "callback_query", TapLife)
	return q.ID
}

// Said is any message to the bot.
type Said struct {
	From, Chat, Topic int64 // From 0: Owner; Chat 0: the sender's private chat
	Text              string
	Forwarded         bool
	Anonymous         bool           // an admin posts as the group
	Alter             func(*Message) // changes the update before it is queued
}

// Say sends a text from the owner, in the private chat.
func (b *Bot) Say(text string) { b.SayAs(Said{Text: text}) }

// SayAs queues a message to the bot. Messages does not list it.
func (b *Bot) SayAs(s Said) {
	defer b.change()()
	from := cmp.Or(s.From, Owner)
	m := b.newMessage(from, chatOf(cmp.Or(s.Chat, from)), s.Topic)
	m.Text = s.Text
	if s.Forwarded {
		m.Forward = &Origin{"user"}
	}
	if s.Anonymous {
		m.From, m.OnBehalf = User{ID: 1087968824, IsBot: true, FirstName: "Group",
			Username: "GroupAnonymousBot"}, &m.Chat
	}
	if s.Alter != nil {
		s.Alter(&m)
	}
	b.push(Update{Message: &m}, "message", MessageLife)
}

// React puts an emoji on a message, which marks it as edited.
func (b *Bot) React(id int64) {
	defer b.change()()
	if m := b.find(id); m != nil {
		m.EditDate = b.now().Unix()
	}
}

// Delete removes a message from the chat.
func (b *Bot) Delete(id int64) {
	defer b.change()()
	b.messages = slices.DeleteFunc(b.messages, func(m Message) bool { return m.ID == id })
}

// Rewrite is a token thief who puts another text above the real buttons.
func (b *Bot) Rewrite(m Message, text string) {
	_, _ = b.Call("editMessageText", Params{ChatID: m.Chat.ID, MessageID: m.ID, Text: text, Keyboard: m.Keyboard})
}

// SwapButtons is a token thief who exchanges what the first two buttons do.
func (b *Bot) SwapButtons(m Message) {
	k := m.Keyboard.clone()
	row := k.Rows[0]
	last := len(row) - 1
	row[0].Data, row[last].Data = row[last].Data, row[0].Data
	_, _ = b.Call("editMessageReplyMarkup", Params{ChatID: m.Chat.ID, MessageID: m.ID, Keyboard: k})
}

// SetWebhook is a token thief who has all updates sent elsewhere. The fake
// only drops them.
func (b *Bot) SetWebhook(url string) { _, _ = b.Call("setWebhook", Params{URL: url}) }

// StealUpdates is a second poller: it takes and confirms all that is pending,
// and ends a waiting getUpdates with a 409.
func (b *Bot) StealUpdates() []Update {
	defer b.change()()
	stolen := b.pending()
	b.updates = nil
	b.endWait(OtherPoller())
	return stolen
}

// Polling reports whether a getUpdates call waits over HTTP.
func (b *Bot) Polling() bool {
	defer b.look()()
	return b.waiting != nil
}

// patience is generous, for a loaded machine: only a failing test uses it up.
const patience = 90 * time.Second

// nextChange is closed at the next change. The caller holds the lock.
func (b *Bot) nextChange() <-chan struct{} {
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

// Wait returns once done holds, which it asks after every change to the bot.
// If that takes too long, it fails the test and prints the chat.
func (b *Bot) Wait(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.After(patience); ; {
		b.mu.Lock()
		changed := b.nextChange()
		b.mu.Unlock()
		if done() {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("waited %v for %s; the chat:\n%s", patience, what, b.Transcript())
		}
	}
}

// WaitMessage waits for a message that matches, and returns the newest.
func (b *Bot) WaitMessage(t testing.TB, what string, match func(Message) bool) (found Message) {
	t.Helper()
	b.Wait(t, what, func() bool {
		for _, m := range b.Messages() {
			if match(m) {
				found = m
			}
		}
		return found.ID != 0
	})
	return found
}

func (m Message) holds(parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(m.Text, part) })
}

// WaitText waits for a message whose plain text holds every part.
func (b *Bot) WaitText(t testing.TB, parts ...string) Message {
	t.Helper()
	return b.WaitMessage(t, fmt.Sprintf("a message with %q", parts), func(m Message) bool { return m.holds(parts) })
}

// WaitQuestion is WaitText for a message with buttons.
func (b *Bot) WaitQuestion(t testing.TB, parts ...string) Message {
	t.Helper()
	return b.WaitMessage(t, fmt.Sprintf("a question with %q", parts), func(m Message) bool { return m.HasButtons() && m.holds(parts) })
}

// WaitAnswer waits for the answer to a tap.
func (b *Bot) WaitAnswer(t testing.TB, query string) (a Answer) {
	t.Helper()
	b.Wait(t, "the answer to a tap", func() (ok bool) {
		a, ok = b.Answer(query)
		return ok
	})
	return a
}
