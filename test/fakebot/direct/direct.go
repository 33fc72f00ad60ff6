// Package direct makes a tg.Bot of a fakebot.Bot, with no socket, goroutine
// or waiting: a poll returns at once with what is pending.
package direct

import (
	"context"
	"errors"
	"time"

	"pullgate/internal/tg"
	"pullgate/test/fakebot"
)

// Bot is a tg.Bot.
type Bot struct {
	Fake *fakebot.Bot
	// Around, if set, runs each call in its place. It may fail or crash before
	// or after do, leave do out, or let others act meanwhile.
	Around func(method string, do func() error) error
}

func (b Bot) call(method string, p fakebot.Params) (result any, err error) {
	do := func() error {
		var e *fakebot.Error
		result, e = b.Fake.Call(method, p)
		switch {
		case e == nil:
			return nil
		case e.Code == 0:
			return errors.New(e.Description)
		}
		return &tg.Error{Code: e.Code, Description: e.Description, RetryAfter: time.Duration(e.RetryAfter) * time.Second, MigrateTo: e.MigrateTo}
	}
	if b.Around == nil {
		err = do()
	} else {
		err = b.Around(method, do)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (Bot) ID() int64 { return fakebot.BotID }

func (b Bot) Me(context.Context) (tg.User, error) {
	result, err := b.call("getMe", fakebot.Params{})
	me, _ := result.(fakebot.User)
	return user(me), err
}

func (b Bot) DeleteWebhook(context.Context) (bool, error) {
	result, err := b.call("deleteWebhook", fakebot.Params{})
	existed, _ := result.(fakebot.Unhooked)
	return bool(existed), err
}

func (b Bot) Updates(_ context.Context, p tg.Poll) (updates []tg.Update, err error) {
	result, err := b.call("getUpdates", fakebot.Params{Offset: p.Offset, Timeout: int(p.Wait.Seconds()), Allowed: p.Kinds()})
	pending, _ := result.([]fakebot.Update)
	for _, u := range pending {
		update := tg.Update{ID: u.ID}
		if q := u.Query; q != nil {
			update.Tap = &tg.Tap{ID: q.ID, From: user(q.From), Data: q.Data}
			if q.Message != nil {
				update.Tap.Message = message(*q.Message)
			}
		} else {
			update.Message = new(message(*u.Message))
		}
		updates = append(updates, update)
	}
	return updates, err
}

func (b Bot) Answer(_ context.Context, a tg.Answer) error {
	_, err := b.call("answerCallbackQuery", fakebot.Params{QueryID: a.Tap, Text: a.Text, ShowAlert: a.Alert})
	return err
}

func text(post tg.Post) fakebot.Params {
	p := fakebot.Params{ChatID: post.Chat, Text: string(post.Text), ParseMode: "HTML"}
	p.Preview.Disabled = true
	p.Keyboard.Rows = mapRows(post.Buttons, func(b tg.Button) fakebot.Button { return fakebot.Button(b) })
	return p
}

func (b Bot) Send(_ context.Context, post tg.Post) (tg.Message, error) {
	method, p := "sendMessage", text(post)
	p.Thread, p.Reply.MessageID, p.Reply.Optional = post.Topic, post.ReplyTo, true
	if post.File != nil {
		method, p.Caption, p.Text, p.Silent = "sendDocument", p.Text, "", true
		p.Document = &fakebot.Document{Name: post.File.Name, Data: post.File.Data}
	}
	result, err := b.call(method, p)
	sent, _ := result.(fakebot.Message)
	return message(sent), err
}

func (b Bot) Edit(_ context.Context, id int64, post tg.Post) (tg.Message, error) {
	p := text(post)
	p.MessageID = id
	result, err := b.call("editMessageText", p)
	edited, _ := result.(fakebot.Message)
	return message(edited), err
}

func (b Bot) SetMenu(_ context.Context, chat int64, menu []tg.Command) error {
	var p fakebot.Params
	p.Scope.Type, p.Scope.ChatID = "chat", chat
	for _, c := range menu {
		p.Commands = append(p.Commands, fakebot.Command(c))
	}
	_, err := b.call("setMyCommands", p)
	return err
}

func user(u fakebot.User) tg.User {
	return tg.User{ID: u.ID, IsBot: u.IsBot, FirstName: u.FirstName, Username: u.Username}
}

func message(m fakebot.Message) tg.Message {
	out := tg.Message{ID: m.ID, From: user(m.From),
		Chat: tg.Chat{ID: m.Chat.ID, Type: m.Chat.Type, Title: m.Chat.Title, IsForum: m.Chat.IsForum},
		Date: m.Date, EditDate: m.EditDate, Thread: m.Thread, InTopic: m.InTopic, Text: m.Text}
	out.Keyboard.Rows = mapRows(m.Keyboard.Rows, func(b fakebot.Button) tg.Button { return tg.Button(b) })
	if m.Forward != nil {
		out.Forward = &struct{}{}
	}
	if m.OnBehalf != nil {
		out.OnBehalf = &struct{}{}
	}
	if m.ViaBot != nil {
		out.ViaBot = &struct{}{}
	}
	return out
}

func mapRows[A, B any](rows [][]A, convert func(A) B) (out [][]B) {
	for i, row := range rows {
		out = append(out, nil)
		for _, a := range row {
			out[i] = append(out[i], convert(a))
		}
	}
	return out
}
