package tg

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"pullgate/internal/gate/quorum"
	"pullgate/internal/problem"
)

// maxSkew is how far the host's clock may be off.
const maxSkew = 2 * time.Minute

// Check finds what is wrong with the token, the clock and, unless it is 0, the
// chat. It posts nothing and never polls, so a running listener does not notice
// it. Each Place is "clock" or a key of the listener's config.
func (c *Client) Check(ctx context.Context, chat, topic int64) (problems []*problem.Problem) {
	me, err := c.callForEnvelope(ctx, "getMe")
	if err != nil {
		return []*problem.Problem{diagnose(err)}
	}
	if off := time.Since(me.date).Abs(); !me.date.IsZero() && off > maxSkew {
		problems = append(problems, &problem.Problem{Place: "clock", Kind: problem.Clock,
			Cause: "differs from Telegram's by " + off.Round(time.Second).String(), Fix: "timedatectl set-ntp true"})
	}
	var webhook struct {
		URL string `json:"url"`
	}
	if err := c.call(ctx, callTimeout, "getWebhookInfo", params{}, &webhook); err != nil {
		problems = append(problems, diagnose(err))
	} else if webhook.URL != "" {
		problems = append(problems, webhookProblem())
	}
	if chat == 0 {
		return problems
	}
	if p := c.checkChat(ctx, chat, thread(topic)); p != nil {
		problems = append(problems, p)
	}
	return problems
}

func (c *Client) checkChat(ctx context.Context, chat, topic int64) *problem.Problem {
	var found Chat
	err := c.call(ctx, callTimeout, "getChat", params{"chat_id": chat}, &found)
	switch {
	case err != nil:
		return diagnose(err)
	case found.Type == "channel":
		return problem.New("chat_id", "is a channel", "use the owner's private chat, or a group")
	case topic != 0 && !found.IsForum && found.Type != "private":
		return problem.New("topic_id", "is set, but the group has no topics", "remove topic_id, or turn topics on in the group")
	}
	// Only a call that writes learns that a group became a supergroup. This one
	// shows "typing" for a moment, and leaves nothing in the chat.
	if err := c.call(ctx, callTimeout, "sendChatAction", params{"chat_id": chat, "action": "typing"}, nil); err != nil {
		return diagnose(err)
	}
	return nil
}

func webhookProblem() *problem.Problem {
	return problem.New("token_file", "the bot has a webhook: another program uses it, or its token is stolen",
		"make a bot for this host alone at @BotFather, or revoke the token there; a listener removes a webhook when it starts")
}

// diagnose turns a failed call into advice for a person at a terminal.
func diagnose(err error) *problem.Problem {
	if p := needsOwner(err); p != nil {
		return p
	}
	switch e := refusal(err); {
	case e.is(http.StatusConflict, "webhook"):
		return webhookProblem()
	case e.is(http.StatusConflict):
		return problem.New("token_file", "something else polls this bot: a listener here or on another host",
			"give each host a bot of its own; on this host, run: systemctl stop pullgate-listen")
	}
	return problem.New("api_url", err.Error(), "check the host's network and clock, and try again; behind a proxy, set HTTPS_PROXY")
}

// CheckMembers finds the people who are not in the group, and so see no
// question. Telegram need not tell a bot that is no admin, and an error is
// therefore no finding.
func (c *Client) CheckMembers(ctx context.Context, group int64, team quorum.Team) (problems []*problem.Problem) {
	for _, person := range team {
		var member struct {
			Status string `json:"status"`
		}
		err := c.call(ctx, callTimeout, "getChatMember", params{"chat_id": group, "user_id": person.ID}, &member)
		if err == nil && (member.Status == "left" || member.Status == "kicked") {
			problems = append(problems, problem.New("approvers", fmt.Sprintf("%s (%s) is not in the group, and sees no question", person.Name, person.ID),
				"add them to the group in Telegram, or take them out of the file"))
		}
	}
	return problems
}
