package message_test

import (
	"strings"
	"testing"

	"pullgate/internal/command"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/message"
)

func TestGoldenSentencesAboutMembers(t *testing.T) {
	goldenText(t, "fleet-members-lines", strings.Join([]string{
		message.NotOnBranch, message.NoRollbackAllowed, message.NotKept("", false), message.Unseen(fleet.UnseenNo, nil, syncplan.Drift{}),
		message.NeverRan,
		message.OutsideLeadsScope("db/init.sql"), web.PausedMember(), message.FailedAfterSoak(command.Result{Detail: "exit status 1"}),
		message.LeadWaits(nil), message.LeadWaits([]fleet.Row{{Host: "web1"}}), message.LeadWaits([]fleet.Row{{Host: "pi1", State: fleet.Silent}}), "",
	}, "\n"))
}
