// Package fakebot is a strict stand-in for Telegram's Bot API. It parses HTML,
// enforces the limits, returns plain text and loses what Telegram loses, so
// that code which passes against it has met the real server's sharp edges.
//
// A Bot works in memory through Call, with no socket, goroutine or waiting.
// Start and Serve put it on HTTP. Its other methods play the owner, a stranger
// or a token thief, move the clock and inject faults. It imports nothing of
// pullgate; package direct makes a tg.Bot of it.
package fakebot

import (
	"slices"
	"sync"
	"time"
)

// The cast. Every Bot knows these chats.
const (
	Token    = "7000000001:AAFakeTokenForTestsOnly-0123456789_abc"
	BotID    = 7000000001
	Username = "pullgate_test_bot"

	Owner    = 5000000042 // a user, and so a private chat
	Stranger = 5000000666 // another
	Ops      = 5000000043 // two more, who are in the groups as Owner is
	DBA      = 5000000044
	Group    = -400000007
	Forum    = -1001000000009 // a supergroup with topics
	Topic    = 77             // the one topic of Forum
)

// Bot is one bot's account. It is safe for concurrent use.
type Bot struct {
	mu      sync.Mutex
	clock   func() time.Time
	skew    time.Duration
	changed chan struct{} // made by whoever waits, closed at the next change

	lastMessage int64
	messages    []Message
	menus       map[int64][]Command
	shut        map[int64]*Error
	revoked     bool
	faults      []Fault
	calls       []Call
	queue
}

// New makes a bot on the given clock, or on the real one if that is nil.
func New(clock func() time.Time) *Bot {
	if clock == nil {
		clock = time.Now
	}
	return &Bot{clock: clock, lastMessage: 100, queue: queue{next: firstUpdate}}
}

// Advance moves the bot's clock ahead of the one that it was given.
func (b *Bot) Advance(d time.Duration) {
	defer b.change()()
	b.skew += d
}

// Now is the time on the bot's clock.
func (b *Bot) Now() time.Time {
	defer b.look()()
	return b.now()
}

func (b *Bot) now() time.Time { return b.clock().Add(b.skew) }

func (b *Bot) look() (done func()) {
	b.mu.Lock()
	return b.mu.Unlock
}

// change is look that wakes all waiters afterwards.
func (b *Bot) change() (done func()) {
	b.mu.Lock()
	return func() {
		if b.changed != nil {
			close(b.changed)
			b.changed = nil
		}
		b.mu.Unlock()
	}
}

// Fault makes calls fail.
type Fault struct {
	Method string            // empty: any
	Match  func(Params) bool // nil: any. It must not call the Bot.
	Err    *Error
	Times  int  // 0: once; negative: until Heal
	Kept   bool // the call takes effect, and only the reply is lost
}

// Fail adds a fault. The first that matches a call decides.
func (b *Bot) Fail(f Fault) {
	defer b.change()()
	b.faults = append(b.faults, f)
}

// Heal ends every fault, and undoes Revoke and ShutChat.
func (b *Bot) Heal() {
	defer b.change()()
	b.faults, b.shut, b.revoked = nil, nil, false
}

// Revoke makes the token invalid.
func (b *Bot) Revoke() {
	defer b.change()()
	b.revoked = true
}

// ShutChat makes all that names a chat fail, as after a block or a kick.
func (b *Bot) ShutChat(chat int64, err *Error) {
	defer b.change()()
	if b.shut == nil {
		b.shut = map[int64]*Error{}
	}
	b.shut[chat] = err
}

// Upgrade turns Group into the supergroup Forum.
func (b *Bot) Upgrade() {
	err := BadRequest("group chat was upgraded to a supergroup chat")
	err.MigrateTo = Forum
	b.ShutChat(Group, err)
}

// Call is a request that the bot received.
type Call struct {
	Method string
	Params Params
	Err    *Error
}

// Calls lists every request so far.
func (b *Bot) Calls() []Call {
	defer b.look()()
	return slices.Clone(b.calls)
}

// Call runs one method, as whoever holds the token may, and never waits. The
// result is a User, Chat, Webhook, Unhooked, Message, []Update or true.
func (b *Bot) Call(method string, p Params) (any, *Error) {
	defer b.change()()
	return b.call(method, p)
}

func (b *Bot) call(method string, p Params) (result any, err *Error) {
	fault := b.takeFault(method, p)
	if fault.Err == nil || fault.Kept {
		result, err = b.dispatch(method, p)
	}
	if fault.Err != nil {
		err = fault.Err
	}
	b.calls = append(b.calls, Call{method, p, err})
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (b *Bot) takeFault(method string, p Params) Fault {
	for i, f := range b.faults {
		if f.Method != "" && f.Method != method || f.Match != nil && !f.Match(p) {
			continue
		}
		if f.Times > 1 {
			b.faults[i].Times--
		} else if f.Times >= 0 {
			b.faults = slices.Delete(b.faults, i, i+1)
		}
		return f
	}
	return Fault{}
}

func (b *Bot) dispatch(method string, p Params) (any, *Error) {
	if b.revoked {
		return nil, Unauthorized()
	}
	switch method {
	case "getMe":
		return user(BotID), nil
	case "getChat":
		chat, err := b.chat(p.ChatID)
		if err != nil && err.MigrateTo != 0 { // only a call that writes is told
			return chat, nil
		}
		return chat, err
	case "sendChatAction":
		if p.Action != "typing" {
			return nil, BadRequest("wrong parameter action in request")
		}
		_, err := b.chat(p.ChatID)
		return true, err
	case "getChatMember":
		return b.member(p)
	case "getWebhookInfo":
		return Webhook{b.webhook, len(b.pending())}, nil
	case "setWebhook":
		b.setWebhook(p.URL, p.DropPending)
		return true, nil
	case "deleteWebhook":
		existed := b.webhook != ""
		b.setWebhook("", p.DropPending)
		return Unhooked(existed), nil
	case "getUpdates":
		return b.getUpdates(p)
	case "answerCallbackQuery":
		return true, b.answer(p)
	case "sendMessage":
		p.Document = nil
		return b.send(p)
	case "sendDocument":
		if p.Document == nil {
			return nil, BadRequest("there is no document in the request")
		}
		return b.send(p)
	case "editMessageText", "editMessageReplyMarkup":
		return b.edit(method, p)
	case "setMyCommands":
		return true, b.setMenu(p)
	case "deleteMyCommands":
		p.Commands = nil
		return true, b.setMenu(p)
	}
	return nil, &Error{Code: 404, Description: "Not Found: method not found"}
}

func user(id int64) User {
	switch id {
	case BotID:
		return User{ID: id, IsBot: true, FirstName: "Test Bot", Username: Username}
	case Owner:
		return User{ID: id, FirstName: "Test Owner", Username: "test_owner"}
	case Ops, DBA:
		return User{ID: id, FirstName: "Test Colleague"}
	}
	return User{ID: id, FirstName: "Test Stranger"}
}

// Member is the result of getChatMember.
type Member struct {
	Status string `json:"status"`
	User   User   `json:"user"`
}

func (b *Bot) member(p Params) (Member, *Error) {
	_, err := b.chat(p.ChatID)
	if slices.Contains([]int64{Owner, Ops, DBA}, p.UserID) {
		return Member{"member", user(p.UserID)}, err
	}
	return Member{"left", user(p.UserID)}, err
}

func chatOf(id int64) Chat {
	switch {
	case id > 0:
		return Chat{ID: id, Type: "private"}
	case id == Group:
		return Chat{ID: id, Type: "group", Title: "Test Group"}
	}
	return Chat{ID: id, Type: "supergroup", Title: "Test Forum", IsForum: id == Forum}
}

func (b *Bot) chat(id int64) (Chat, *Error) {
	if !slices.Contains([]int64{Owner, Stranger, Group, Forum}, id) {
		return Chat{}, BadRequest("chat not found")
	}
	return chatOf(id), b.shut[id]
}
