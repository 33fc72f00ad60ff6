package setup

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"pullgate/internal/config"
	"pullgate/internal/host/service"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/tg"
	"pullgate/systemd"
)

// planGroup settles whether --group has a group to find, under the listener's
// config as it is or is going to be.
func (s *setUp) planGroup(cfg *config.Listener) error {
	switch {
	case !s.group:
	case cfg.ChatID < 0:
		s.group = false
		s.term.Say("The questions go to the group %d already. To pair another, set chat_id to the owner's ID first.",
			cfg.ChatID)
	case setting(cfg.Settings(), "chat_id").Bound != "":
		return problem.Refuse("--group", "cannot choose a chat, as the managed policy bounds chat_id",
			"give --chat-id; see the bounds in "+s.policy.Path)
	case botSecret(cfg.TokenFile, s.cfg.ListenerUser).supplied(s.ctx):
		return problem.Refuse("--group", "cannot make a link, as only the listener can read the credential bot-token",
			"give --chat-id")
	default:
		s.lack("--chat-id in place of --group")
	}
	return nil
}

// pairGroup finds a group. A new one has no ID that its members could look up.
func (s *setUp) pairGroup(bot *tg.Client) (group tg.Group, err error) {
	const question = "Is that the group? All its members can read the questions."
	err = s.untilConfirmed(bot, question, func(p *tg.Pairing) (err error) {
		s.term.Say("\nOpen this link on your phone, and choose the group:\n\n  %s\n", p.GroupLink)
		s.term.Say("For a topic, add the bot to the group yourself, and send this in the topic:\n\n  %s\n",
			p.GroupCommand)
		if group, err = p.WaitForGroup(s.ctx); err == nil {
			s.term.Say("It was sent by %s, in the group %d: %s", group.By, group.ID, group.Title)
		}
		return err
	})
	return group, err
}

// moveToGroup pairs a group for a listener that exists, and starts that again.
func (s *setUp) moveToGroup(cfg *config.Listener, place secret) (err error) {
	token, err := parseTokenFile(place.path)
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, service.Control(context.WithoutCancel(s.ctx), "start", systemd.Listener))
	}()
	bot := tg.NewClient(cfg.APIURL, token)
	group, err := s.pairGroup(bot)
	if err == nil {
		err = joinProblems(bot.Check(s.ctx, group.ID, group.Topic))
	}
	if err != nil {
		return err
	}
	text, err := safefs.ReadFile(cfg.Path, config.MaxSize)
	if err != nil {
		return err
	}
	text = withChat(text, group)
	if _, err := config.ParseListener(cfg.Path, text, s.policy); err != nil {
		return err
	}
	return rewrite(cfg.Path, text)
}

var (
	chatValue = regexp.MustCompile(`(?m)^(\x{FEFF}?[ \t]*["']?chat_id["']?[ \t]*=[ \t]*)[-+\w]+`)
	topicLine = regexp.MustCompile(`(?m)^[ \t]*["']?topic_id["']?[ \t]*=.*\n?`)
)

// withChat is the listener's config with another chat.
func withChat(text []byte, group tg.Group) []byte {
	value := fmt.Sprint(group.ID)
	if group.Topic != 0 {
		value += fmt.Sprint("\ntopic_id = ", group.Topic)
	}
	text = topicLine.ReplaceAll(text, nil)
	if !chatValue.Match(text) { // a policy's default has named the chat
		return append([]byte("chat_id = "+value+"\n"), text...)
	}
	return chatValue.ReplaceAll(text, []byte("${1}"+value))
}
