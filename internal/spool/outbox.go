// Package spool is what root and the listener hand each other. Root reads
// nothing of the listener's that has more than the fields named here.
package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"pullgate/internal/gate/quorum"
)

// The largest files of the spool.
const (
	MaxMessageBytes  = 2 << 20
	MaxApprovalBytes = 1 << 10 // a request's limit too
)

// Seq orders the files of one spool directory.
type Seq uint64

// Next is the larger of s + 1 and the clock. The counter keeps the order when
// the clock steps back; the clock keeps names fresh when the counter was lost.
func (s Seq) Next(now time.Time) Seq { return max(s+1, Seq(max(now.UnixNano(), 0))) }

// File is the name of a waiting spool file.
func (s Seq) File() string { return fmt.Sprintf("%020d.json", uint64(s)) }

// RefusedFile is the name that the listener gives an ask which Telegram
// refused for good. It tells root that the owner never saw the question.
func (s Seq) RefusedFile() string { return fmt.Sprintf("%020d.refused", uint64(s)) }

// ParseSeq reads a name made by File or RefusedFile.
func ParseSeq(name string) (seq Seq, refused, ok bool) {
	digits, _, _ := strings.Cut(name, ".")
	n, err := strconv.ParseUint(digits, 10, 64)
	seq = Seq(n)
	refused = name == seq.RefusedFile()
	return seq, refused, err == nil && (refused || name == seq.File())
}

// QuestionID names a question within its instance.
type QuestionID uint64

// Next numbers a question as Seq numbers files, but in milliseconds,
// which a JSON number holds exactly.
func (id QuestionID) Next(now time.Time) QuestionID {
	return max(id+1, QuestionID(max(now.UnixMilli(), 0)))
}

// Kind says what the listener does with a message.
type Kind string

const (
	// Ask posts Text with buttons that carry Code. The last line of Text is the
	// prompt, which gives way to Answered and Ending when the question closes.
	Ask Kind = "ask"
	// Update is a whole ask, to be put in the place of the question's message.
	// It reopens a closed question only with another code.
	Update Kind = "update"
	// Edit closes a question, and its code is forgotten. Text replaces it only
	// if there is no Ending.
	Edit Kind = "edit"
	// Notice posts Text.
	Notice Kind = "notice"
	// Reply posts Text under a question, or alone if that is unknown. With an
	// Ending, it also closes the question.
	Reply Kind = "reply"
)

// Opens reports the kinds that carry a code and buttons.
func (k Kind) Opens() bool { return k == Ask || k == Update }

// Button is an answer that an ask offers. A tap closes the question, unless the
// button Stays.
type Button struct {
	Label  string `json:"label"`
	Action Action `json:"action"`
	Stays  bool   `json:"stays,omitempty"`
}

const maxButtons = 4

// HTML is text in Telegram's HTML, ready to send. Package message makes it.
type HTML string

// Message is a file of the outbox, from root to the listener.
type Message struct {
	Kind     Kind       `json:"kind"`
	Question QuestionID `json:"question,omitempty"`
	Code     Code       `json:"code,omitzero"`
	Expires  time.Time  `json:"expires,omitzero"`
	Text     HTML       `json:"text"`

	// Title names the host, the instance and, if there is one, the commit.
	// The listener puts it above whatever it says itself about the message.
	Title HTML `json:"title,omitempty"`
	// Window makes an ask offer Keep and Revert instead of Apply and Skip.
	Window bool `json:"window,omitempty"`
	// Buttons, if there are any, stand in place of either pair.
	Buttons []Button `json:"buttons,omitempty"`
	// Voters, if there are any, are the only approvers whose taps count on an ask.
	Voters []quorum.UserID `json:"voters,omitempty"`
	// Answered and Ending are a line each: who answered, and how it ended.
	Answered HTML `json:"answered,omitempty"`
	Ending   HTML `json:"ending,omitempty"`
	// Level is that of its log record, on an instance with no chat.
	Level slog.Level `json:"level,omitzero"`
	// Link is an https address for one more button on an ask.
	Link string `json:"link,omitempty"`
	// Attachment follows an ask as a document that replies to it.
	Attachment *Attachment `json:"attachment,omitempty"`
}

// Attachment is a file for the chat.
type Attachment struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// ParseMessage reads an outbox file. Unknown fields pass, since root is
// upgraded a moment before the listener restarts.
func ParseMessage(data []byte) (Message, error) {
	var m Message
	if json.Unmarshal(data, &m) != nil {
		return Message{}, errors.New("not a message in JSON") // the cause could quote a code
	}
	switch {
	case !slices.Contains([]Kind{Ask, Update, Edit, Notice, Reply}, m.Kind):
		return Message{}, fmt.Errorf("unknown kind %.20q", m.Kind)
	case m.Text == "":
		return Message{}, errors.New("no text")
	case m.Kind != Notice && m.Question == 0:
		return Message{}, errors.New("no question")
	case m.Kind.Opens() && (m.Code.IsZero() || m.Expires.IsZero()):
		return Message{}, errors.New("no code or no expiry")
	case len(m.Buttons) > maxButtons || slices.ContainsFunc(m.Buttons, func(b Button) bool { return b.Label == "" || !b.Action.known() }):
		return Message{}, errors.New("too many buttons, or one with no label or an unknown action")
	}
	return m, nil
}
