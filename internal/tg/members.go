package tg

import (
	"context"
	"fmt"

	"pullgate/internal/problem"
	"pullgate/internal/quorum"
)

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
			problems = append(problems, &problem.Problem{Place: "approvers", Cause: fmt.Sprintf("%s (%s) is not in the group, and sees no question", person.Name, person.ID),
				Fix: "add them to the group in Telegram, or take them out of the file"})
		}
	}
	return problems
}
