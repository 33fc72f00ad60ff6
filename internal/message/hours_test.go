package message_test

import (
	"strings"
	"testing"
	"time"

	"pullgate/internal/gate/reason"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

func TestGoldenHours(t *testing.T) {
	opens, about := noon.Add(21*time.Hour), message.About{SHA: newSHA}
	promise := message.Promise{SHA: newSHA, By: "oncall", From: opens, Until: opens.Add(8 * time.Hour), Override: true}
	question := spool.Message{Text: "The question.\nIts prompt.", Buttons: message.Later{Opens: opens, Now: noon, Override: true}.Buttons()}
	golden(t, "hours-buttons", question)
	golden(t, "hours-approved", web.Scheduled(question, promise))
	promise.By, promise.Override, promise.Terminal = "", false, true
	golden(t, "hours-approved-by-auto-mode", web.Scheduled(spool.Message{}, promise))
	golden(t, "hours-come", web.WaitEnded(about, "oncall"))
	golden(t, "hours-ended", web.Ignored(about, reason.HoursEnded, ""))
	golden(t, "hours-approval-replaced", web.ApprovalReplaced(about))
	golden(t, "hours-frozen", web.Frozen(opens, "stock-taking, see shop.example.com", "ops"))
	golden(t, "hours-thawed", web.Thawed("ops"))
	golden(t, "hours-chat-status", web.Status(message.Status{Applied: &oldSHA, Opens: &opens, WaitingFor: "Up to date."}))
	var waits []string
	for _, need := range []message.Need{message.NeedAnswerForLater, message.NeedHours, message.NeedThaw} {
		waits = append(waits, web.Waiting(message.Wait{For: need, SHA: newSHA, Until: opens}))
	}
	goldenText(t, "hours-status", strings.Join(waits, "\n")+"\n")
}

func TestTheButtonNamesADayThatCannotBeMistaken(t *testing.T) {
	now := time.Date(2026, 12, 29, 9, 0, 0, 0, time.UTC)
	for days, want := range map[int]string{1: "Apply Wed 09:00", 7: "Apply Jan 5 09:00", 370: "Apply Jan 3 2028"} {
		if got := (message.Later{Opens: now.AddDate(0, 0, days), Now: now}).Buttons()[0].Label; got != want {
			t.Errorf("in %d days: got %q, want %q", days, got, want)
		}
	}
}
