package tg

import (
	"context"
	"time"

	"pullgate/internal/spool"
)

// Bot is what the listener needs of the Bot API. A refusal is an *Error; after
// any other error the call may or may not have taken effect.
type Bot interface {
	// ID is the bot's user ID, which its token starts with.
	ID() int64
	Me(context.Context) (User, error)
	DeleteWebhook(context.Context) (existed bool, err error)
	Updates(context.Context, Poll) ([]Update, error)
	Answer(context.Context, Answer) error
	Send(context.Context, Post) (Message, error)
	// Edit gives a message the post's text and buttons, or no buttons.
	Edit(ctx context.Context, id int64, p Post) (Message, error)
	SetMenu(ctx context.Context, chat int64, menu []Command) error
}

// Poll asks for the updates from Offset on, and confirms those before it.
type Poll struct {
	Offset   int64
	Wait     time.Duration
	Messages bool // besides taps
}

// Kinds is the allowed_updates of the poll. Every poll names them, since
// whoever holds the token can change them.
func (p Poll) Kinds() []string {
	if p.Messages {
		return []string{"callback_query", "message"}
	}
	return []string{"callback_query"}
}

// Answer is what the person who tapped is shown. An alert stays until dismissed.
type Answer struct {
	Tap, Text string
	Alert     bool
}

// Post is a new message. With a File, Text is its caption, and it is silent.
type Post struct {
	Chat, Topic, ReplyTo int64
	Text                 spool.HTML
	Buttons              [][]Button
	File                 *spool.Attachment
}

// The objects of the Bot API, as far as pullgate reads them.
type (
	User struct {
		ID        int64  `json:"id"`
		IsBot     bool   `json:"is_bot"`
		FirstName string `json:"first_name"`
		LastName  string `json:"last_name"`
		Username  string `json:"username"`
	}
	Chat struct {
		ID      int64  `json:"id"`
		Type    string `json:"type"`
		Title   string `json:"title"`
		IsForum bool   `json:"is_forum"`
	}
	Button struct {
		Text  string `json:"text"`
		Data  string `json:"callback_data,omitempty"`
		URL   string `json:"url,omitempty"`
		Style string `json:"style,omitempty"`
	}
	Keyboard struct {
		Rows [][]Button `json:"inline_keyboard"`
	}
	Message struct {
		ID       int64     `json:"message_id"`
		From     User      `json:"from"`
		OnBehalf *struct{} `json:"sender_chat"` // of a group or a channel; From is then a stand-in
		Chat     Chat      `json:"chat"`
		Date     int64     `json:"date"` // 0: Telegram could not load the message
		EditDate int64     `json:"edit_date"`
		Thread   int64     `json:"message_thread_id"`
		InTopic  bool      `json:"is_topic_message"`
		Forward  *struct{} `json:"forward_origin"`
		ViaBot   *struct{} `json:"via_bot"`
		Text     string    `json:"text"`
		Keyboard Keyboard  `json:"reply_markup"`
	}
	Tap struct {
		ID      string  `json:"id"`
		From    User    `json:"from"`
		Message Message `json:"message"`
		Data    string  `json:"data"`
	}
	Update struct {
		ID      int64    `json:"update_id"`
		Tap     *Tap     `json:"callback_query"`
		Message *Message `json:"message"`
	}
	Command struct {
		Command     string `json:"command"`
		Description string `json:"description"`
	}
)

// typed reports whether a person wrote the message, rather than passed on
// another's words. The person may be anonymous.
func (m *Message) typed() bool {
	return (!m.From.IsBot || m.anonymous()) && m.Forward == nil && m.ViaBot == nil
}

// anonymous reports a message whose writer Telegram does not name, such as an
// admin's who posts as the group.
func (m *Message) anonymous() bool { return m.OnBehalf != nil }

// topic is 0 outside a topic, where Thread may still number a chain of replies.
func (m *Message) topic() int64 {
	if m.InTopic {
		return m.Thread
	}
	return 0
}

// thread is a configured topic as the Bot API takes it. General is 1 in links,
// but must be left out of a call.
func thread(topic int64) int64 {
	if topic == 1 {
		return 0
	}
	return topic
}
