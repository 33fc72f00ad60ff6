package message_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/gate/reason"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

var (
	errFull = errors.New("/var/lib/pullgate/web: no space left on device")
	failed  = message.Result(command.Apply, command.Result{Detail: "exit status 1", Output: []byte("nginx: unknown directive in site.conf:3\n")})
)

func apply(change func(*message.Apply)) message.Apply {
	a := message.Apply{About: message.About{SHA: newSHA}, Phase: "apply", Summary: message.Summary(1, "ops", false), LastTry: true}
	if change != nil {
		change(&a)
	}
	return a
}

func unasked(files int, subject, path string) spool.HTML {
	facts := &review.Facts{Commits: []repo.Commit{{Subject: "Raise the upload limit"}, {Subject: subject}}, CommitCount: 2}
	for i := range files {
		facts.Changes = append(facts.Changes, review.Change{Path: fmt.Sprintf(path, i), New: &repo.Entry{Mode: repo.ModeFile}})
	}
	return web.Unasked(message.Question{Facts: facts})
}

func TestGoldenReports(t *testing.T) {
	golden(t, "report-applied", web.Done(apply(nil), newSHA))
	golden(t, "report-applied-auto", web.Done(apply(func(a *message.Apply) {
		a.Summary, a.Notes = message.Summary(12, "", false), unasked(12, "Add the sites", "sites/s%d.conf")
	}), newSHA))
	golden(t, "report-rollback-done", web.Done(apply(func(a *message.Apply) { a.SHA, a.Rollback = oldSHA, true }), newSHA))
	golden(t, "report-failed", web.FailedAndHeld(apply(nil), failed))
	golden(t, "report-failed-by-the-host", web.FailedAndHeld(apply(func(a *message.Apply) { a.LastTry = false }), message.SyncFailed(errFull)))
	golden(t, "report-rolled-back", web.RolledBack(apply(func(a *message.Apply) { a.Cause = failed })))
	golden(t, "report-rolled-back-to-retry", web.RolledBack(apply(func(a *message.Apply) { a.Cause, a.LastTry = failed, false })))
	golden(t, "report-reverted", web.RolledBack(apply(func(a *message.Apply) { a.Cause, a.Reverted = message.NoKeep, true })))
	golden(t, "report-rollback-failed", web.RollbackFailed(apply(func(a *message.Apply) { a.Cause = failed }), failed))
	golden(t, "report-cut-off", web.CutOff(apply(nil)))
	golden(t, "report-cut-off-going-back", web.CutOffGoingBack(apply(nil)))
	golden(t, "report-stuck", web.Stuck(apply(func(a *message.Apply) { a.Phase, a.Cause = "rollback", failed }), errFull))
	golden(t, "report-given-up", web.GivenUp(apply(func(a *message.Apply) { a.Phase = "rollback" })))
}

func TestGoldenWindow(t *testing.T) {
	golden(t, "window-question", web.KeepOrRevert(apply(nil), 5*time.Minute, noon))
	golden(t, "window-closed-kept", web.WindowClosed(newSHA, message.WindowKept, "root"))
	golden(t, "window-closed-reverted", web.WindowClosed(newSHA, message.WindowReverted, ""))
	golden(t, "window-kept", web.Kept(newSHA))
}

func TestGoldenClosedQuestions(t *testing.T) {
	q, back := message.About{SHA: newSHA}, message.About{SHA: oldSHA, Rollback: true}
	golden(t, "closed-replaced", web.Replaced(q))
	golden(t, "closed-withdrawn", web.Void(q, reason.ConfigChanged))
	golden(t, "closed-expired", web.Expired(q))
	golden(t, "closed-expired-rollback", web.Expired(back))
	golden(t, "closed-skipped", web.Skipped(q))
	golden(t, "closed-skipped-rollback", web.Skipped(back))
	golden(t, "closed-at-the-terminal", web.AnsweredAtTerminal(q, spool.ActionApply, "root"))
	golden(t, "closed-tap-on-withdrawn", web.Ignored(q, reason.WasVoid(reason.LeftBranch), ""))
	golden(t, "closed-could-not-start", web.Ignored(q, reason.CouldNotStart, message.Quote(errFull.Error())))
	golden(t, "closed-put-off", web.PutOff(q, errRefused, noon))
}

func TestAReportOfTheWorstTextIsStillTakenByTelegram(t *testing.T) {
	long := strings.Repeat("<&😀 x.com ", 200)
	w := web
	w.Host = long
	w.Subjects = repo.Subjects{oldSHA: strings.Repeat("😀", repo.MaxSubject), newSHA: strings.Repeat("<", repo.MaxSubject)}
	cause := message.Result(command.Apply, command.Result{Detail: long, Output: []byte(strings.Repeat(strings.Repeat("x", 199)+"\n", 99))})
	a := apply(func(a *message.Apply) {
		a.Cause, a.Summary, a.Notes = cause, message.Summary(1e6, long, false), unasked(1000, long, long+"%d")
	})
	for _, m := range []spool.Message{w.Done(a, newSHA), w.RolledBack(a), w.RollbackFailed(a, cause), w.KeepOrRevert(a, time.Hour, noon)} {
		if _, err := fakebot.ParseHTML(string(m.Text)); err != nil {
			t.Errorf("%v:\n%s", err, m.Text)
		}
	}
}
