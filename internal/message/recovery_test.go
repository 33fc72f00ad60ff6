package message_test

import (
	"testing"

	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

func TestTheWaysOut(t *testing.T) {
	chatty := web
	chatty.Words, chatty.ChatPause = spool.Words(), true
	golden(t, "notice-paused", web.PausedAtTerminal("root"))
	golden(t, "notice-resumed", web.ResumedAtTerminal("root"))
	golden(t, "notice-still-paused-by-chat", chatty.StillPaused())
	golden(t, "closed-skipped-with-commands", chatty.Skipped(message.About{SHA: newSHA}))
	golden(t, "command-rollback-in-window", web.KeepOrRevertFirst())
	golden(t, "command-ask-again-at-limit", web.StillAtLimit(noon))
	golden(t, "report-repairing", web.Repairing(message.About{SHA: newSHA}, repo.ErrDamaged))
}
