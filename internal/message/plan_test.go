package message_test

import (
	"testing"

	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

func TestGoldenPlan(t *testing.T) {
	plan := message.Plan{Writer: web}
	golden(t, "plan-up-to-date", spool.Message{Text: message.Plan{Writer: web, Paused: true}.UpToDate(oldSHA)})
	golden(t, "plan-refused", spool.Message{Text: plan.Refused(newSHA, &verdict.Verdict{Kind: verdict.Alike})})
	facts := &review.Facts{Commits: []repo.Commit{{Subject: "Raise the upload limit", Author: "ops"}}, CommitCount: 1}
	q := message.Question{About: message.About{SHA: newSHA}, Facts: facts}
	golden(t, "plan-skipped", spool.Message{Text: plan.Question(q, verdict.Skipped)})
}
