package fakebot

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxDocument = 50 << 20

func (b *Bot) find(id int64) *Message {
	if i := slices.IndexFunc(b.messages, func(m Message) bool { return m.ID == id }); i >= 0 {
		return &b.messages[i]
	}
	return nil
}

func (b *Bot) newMessage(from int64, chat Chat, topic int64) Message {
	b.lastMessage++
	return Message{ID: b.lastMessage, From: user(from), Chat: chat, Date: b.now().Unix(), Thread: topic, InTopic: topic != 0}
}

func (p Params) parse(source string, limit int, tooLong string) (Parsed, *Error) {
	if p.ParseMode != "" && p.ParseMode != "HTML" {
		return Parsed{}, BadRequest("unsupported parse_mode")
	}
	return parseText(source, p.ParseMode, limit, tooLong)
}

func (m *Message) setText(p Params, text Parsed) {
	m.Text, m.Entities, m.Dropped = text.Text, text.Entities, text.Dropped
	m.Source, m.Preview = p.Text, !p.Preview.Disabled
}

func (b *Bot) send(p Params) (Message, *Error) {
	chat, err := b.chat(p.ChatID)
	if err != nil {
		return Message{}, err
	}
	var text Parsed
	switch {
	case p.Thread != 0 && (!chat.IsForum || p.Thread != Topic):
		err = BadRequest("message thread not found")
	case p.Document == nil:
		text, err = p.parse(p.Text, MaxText, "message is too long")
	case len(p.Document.Data) == 0:
		err = BadRequest("file must be non-empty")
	case len(p.Document.Data) > maxDocument:
		err = &Error{Code: 413, Description: "Request Entity Too Large"}
	case p.Caption != "":
		text, err = p.parse(p.Caption, MaxCaption, "message caption is too long")
	}
	if err == nil {
		err = p.Keyboard.check()
	}
	if err != nil {
		return Message{}, err
	}
	m := b.newMessage(BotID, chat, p.Thread)
	m.Keyboard, m.Silent = p.Keyboard.clone(), p.Silent
	m.Document = p.Document
	if m.Document != nil {
		m.Caption, m.Source = text.Text, p.Caption
	} else {
		m.setText(p, text)
	}
	if to := b.find(p.Reply.MessageID); to != nil && to.Chat.ID == chat.ID {
		m.ReplyTo = new(*to)
		m.ReplyTo.ReplyTo = nil
	} else if p.Reply.MessageID != 0 && !p.Reply.Optional {
		return Message{}, BadRequest("message to be replied not found")
	}
	b.messages = append(b.messages, m)
	return m, nil
}

func (b *Bot) edit(method string, p Params) (Message, *Error) {
	withText := method == "editMessageText"
	if _, err := b.chat(p.ChatID); err != nil {
		return Message{}, err
	}
	old := b.find(p.MessageID)
	switch {
	case old == nil || old.Chat.ID != p.ChatID:
		return Message{}, BadRequest("message to edit not found")
	case withText && old.Document != nil:
		return Message{}, BadRequest("there is no text in the message to edit")
	}
	m := *old
	if withText {
		text, err := p.parse(p.Text, MaxText, "MESSAGE_TOO_LONG")
		if err != nil {
			return Message{}, err
		}
		m.setText(p, text)
	}
	if err := p.Keyboard.check(); err != nil {
		return Message{}, err
	}
	m.Keyboard, m.EditDate = p.Keyboard.clone(), b.now().Unix()
	if m.Text == old.Text && slices.Equal(m.Entities, old.Entities) && slices.EqualFunc(m.Keyboard.Rows, old.Keyboard.Rows, slices.Equal) {
		return Message{}, BadRequest("message is not modified: specified new message content and reply markup " +
			"are exactly the same as a current content and reply markup of the message")
	}
	*old = m
	return m, nil
}

func (k Keyboard) clone() (c Keyboard) {
	for _, row := range k.Rows {
		c.Rows = append(c.Rows, slices.Clone(row))
	}
	return c
}

func (k Keyboard) check() *Error {
	for _, b := range slices.Concat(k.Rows...) {
		switch {
		case b.Text == "" || (b.Data == "") == (b.URL == ""):
			return BadRequest("can't parse inline keyboard button: Text buttons are unallowed in the inline keyboard")
		case !slices.Contains([]string{"", "success", "danger", "primary"}, b.Style):
			return BadRequest("can't parse inline keyboard button: invalid button style specified")
		case len(b.Data) > 64:
			return BadRequest("BUTTON_DATA_INVALID")
		case b.URL != "" && !validLink(b.URL):
			return BadRequest("inline keyboard button URL '" + b.URL + "' is invalid: Wrong HTTP URL")
		}
	}
	return nil
}

// validLink refuses a host without a dot, such as an intranet's forge.
func validLink(link string) bool {
	u, err := url.Parse(link)
	return err == nil && (u.Scheme == "tg" || (u.Scheme == "https" || u.Scheme == "http") && strings.Contains(u.Hostname(), "."))
}

var commandForm = regexp.MustCompile(`^[a-z0-9_]{1,32}$`)

func (b *Bot) setMenu(p Params) *Error {
	if p.Scope.Type == "chat" {
		if _, err := b.chat(p.Scope.ChatID); err != nil {
			return err
		}
	}
	if len(p.Commands) > 100 {
		return BadRequest("BOT_COMMANDS_TOO_MUCH")
	}
	for _, c := range p.Commands {
		if !commandForm.MatchString(c.Command) {
			return BadRequest("BOT_COMMAND_INVALID")
		}
		if n := utf8.RuneCountInString(c.Description); n < 1 || n > 256 {
			return BadRequest("BOT_COMMAND_DESCRIPTION_INVALID")
		}
	}
	if b.menus == nil {
		b.menus = map[int64][]Command{}
	}
	b.menus[p.Scope.ChatID] = slices.Clone(p.Commands)
	return nil
}
