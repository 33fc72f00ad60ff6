package fakebot

import (
	"slices"
	"strconv"
	"strings"
)

// User is a Telegram account.
type User struct {
	ID        int64  `json:"id"`
	IsBot     bool   `json:"is_bot"`
	FirstName string `json:"first_name"`
	Username  string `json:"username,omitempty"`
}

// Chat is a private chat, a group or a supergroup.
type Chat struct {
	ID      int64  `json:"id"`
	Type    string `json:"type"`
	Title   string `json:"title,omitempty"`
	IsForum bool   `json:"is_forum,omitempty"`
}

// Button is one key of an inline keyboard.
type Button struct {
	Text  string `json:"text"`
	Data  string `json:"callback_data,omitempty"`
	URL   string `json:"url,omitempty"`
	Style string `json:"style,omitempty"`
}

// Keyboard holds the buttons under a message.
type Keyboard struct {
	Rows [][]Button `json:"inline_keyboard"`
}

func (k Keyboard) IsZero() bool { return len(k.Rows) == 0 }

// Document is an uploaded file.
type Document struct {
	Name string `json:"file_name"`
	Data []byte `json:"-"`
}

// Origin marks a forwarded message.
type Origin struct {
	Type string `json:"type"`
}

// Message is a copy of a message as it stood at one moment.
type Message struct {
	ID       int64     `json:"message_id"`
	From     User      `json:"from,omitzero"`
	Chat     Chat      `json:"chat"`
	Date     int64     `json:"date"`
	EditDate int64     `json:"edit_date,omitempty"`
	Thread   int64     `json:"message_thread_id,omitempty"`
	InTopic  bool      `json:"is_topic_message,omitempty"`
	Forward  *Origin   `json:"forward_origin,omitempty"`
	ViaBot   *User     `json:"via_bot,omitempty"`
	OnBehalf *Chat     `json:"sender_chat,omitempty"`
	ReplyTo  *Message  `json:"reply_to_message,omitempty"`
	Text     string    `json:"text,omitempty"`
	Entities []Entity  `json:"entities,omitempty"`
	Keyboard Keyboard  `json:"reply_markup,omitzero"`
	Document *Document `json:"document,omitempty"`
	Caption  string    `json:"caption,omitempty"`

	// What only a test can see.
	Source  string   `json:"-"` // the text or caption before parsing
	Dropped []Entity `json:"-"`
	Preview bool     `json:"-"` // link previews were left on
	Silent  bool     `json:"-"`
}

// Parsed gives the text with its formatting.
func (m Message) Parsed() Parsed { return Parsed{m.Text, m.Entities, m.Dropped} }

// Button finds a button by the end of its label, in any letter case.
func (m Message) Button(label string) (Button, bool) {
	for _, b := range slices.Concat(m.Keyboard.Rows...) {
		if strings.HasSuffix(strings.ToLower(b.Text), strings.ToLower(label)) {
			return b, true
		}
	}
	return Button{}, false
}

// HasButtons reports whether the message looks like an open question.
func (m Message) HasButtons() bool { return !m.Keyboard.IsZero() }

// Query is a tap.
type Query struct {
	ID           string   `json:"id"`
	From         User     `json:"from"`
	Message      *Message `json:"message,omitempty"`
	ChatInstance string   `json:"chat_instance"`
	Data         string   `json:"data,omitempty"`
}

// Update is a tap or a message for the bot.
type Update struct {
	ID      int64    `json:"update_id"`
	Query   *Query   `json:"callback_query,omitempty"`
	Message *Message `json:"message,omitempty"`
}

// Command is an entry of the bot's menu.
type Command struct {
	Command     string `json:"command"`
	Description string `json:"description"`
}

// Webhook is the result of getWebhookInfo.
type Webhook struct {
	URL     string `json:"url"`
	Pending int    `json:"pending_update_count"`
}

// Unhooked is the result of deleteWebhook: whether there was one. Over HTTP
// only the description tells.
type Unhooked bool

// Params are the parameters of every method.
type Params struct {
	ChatID    int64  `json:"chat_id"`
	Thread    int64  `json:"message_thread_id"`
	MessageID int64  `json:"message_id"`
	UserID    int64  `json:"user_id"`
	Text      string `json:"text"`
	Caption   string `json:"caption"`
	ParseMode string `json:"parse_mode"`
	Action    string `json:"action"`
	Silent    bool   `json:"disable_notification"`
	Preview   struct {
		Disabled bool `json:"is_disabled"`
	} `json:"link_preview_options"`
	Reply struct {
		MessageID int64 `json:"message_id"`
		Optional  bool  `json:"allow_sending_without_reply"`
	} `json:"reply_parameters"`
	Keyboard Keyboard  `json:"reply_markup"`
	Document *Document `json:"-"`

	Offset  int64    `json:"offset"`
	Limit   int      `json:"limit"`
	Timeout int      `json:"timeout"`
	Allowed []string `json:"allowed_updates"` // nil: as before

	QueryID   string `json:"callback_query_id"`
	ShowAlert bool   `json:"show_alert"`
	CacheTime int    `json:"cache_time"`

	Commands []Command `json:"commands"`
	Scope    struct {
		Type   string `json:"type"`
		ChatID int64  `json:"chat_id"`
	} `json:"scope"`

	URL         string `json:"url"`
	DropPending bool   `json:"drop_pending_updates"`
}

// Error is a refusal by the Bot API.
type Error struct {
	Code        int
	Description string
	RetryAfter  int
	MigrateTo   int64
}

func (e *Error) Error() string { return e.Description }

// BadRequest is a 400.
func BadRequest(why string) *Error { return &Error{Code: 400, Description: "Bad Request: " + why} }

// Forbidden is a 403.
func Forbidden(why string) *Error { return &Error{Code: 403, Description: "Forbidden: " + why} }

// Unauthorized is the 401 for a wrong or revoked token.
func Unauthorized() *Error { return &Error{Code: 401, Description: "Unauthorized"} }

// OtherPoller is the 409 that ends a waiting getUpdates when another starts.
func OtherPoller() *Error {
	return conflict("terminated by other getUpdates request; make sure that only one bot instance is running")
}

// TooManyRequests is a 429.
func TooManyRequests(seconds int) *Error {
	return &Error{Code: 429, Description: "Too Many Requests: retry after " + strconv.Itoa(seconds), RetryAfter: seconds}
}

// UploadFlood is the 400 with which an upload is told to wait.
func UploadFlood(seconds int) *Error {
	return BadRequest("too Many Requests: retry after " + strconv.Itoa(seconds))
}

// Restarting is a 500.
func Restarting() *Error { return &Error{Code: 500, Description: "Internal Server Error: restart"} }

// BadGateway is a 502, which HTTP gives as an HTML page.
func BadGateway() *Error { return &Error{Code: 502, Description: htmlPage} }

// Reset is a connection that ends with no reply.
func Reset() *Error { return &Error{Description: "connection reset"} }

// Hang is a call that gets no reply until the caller gives up.
func Hang() *Error { return &Error{Description: timedOut} }

const (
	htmlPage = "<html><head><title>502 Bad Gateway</title></head><body>502 Bad Gateway<hr>nginx</body></html>"
	timedOut = "timed out"
)

func conflict(why string) *Error { return &Error{Code: 409, Description: "Conflict: " + why} }
