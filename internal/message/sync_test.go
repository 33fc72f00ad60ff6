package message_test

import (
	"testing"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/message"
	"pullgate/internal/review"
	"pullgate/internal/spool"
)

func TestGoldenSync(t *testing.T) {
	const copies = "/var/lib/pullgate/web/edited/17"
	drift := syncplan.Drift{Count: 2, Paths: []string{"nginx/site.conf", "nginx/old.conf"}, How: map[string]syncplan.How{"nginx/old.conf": syncplan.Deleted}}
	golden(t, "sync-drift", web.Drifted(drift))
	golden(t, "sync-blocked", web.Fault(message.SyncBlocked, noon, errFull.Error()))
	golden(t, "sync-warnings", spool.Message{Text: web.Warnings(message.Question{Facts: &review.Facts{}, Drift: drift,
		Restores: []string{"nginx/tls.conf"}, Nowhere: []string{"README.md"}})})
	golden(t, "sync-access", spool.Message{Text: web.Warnings(message.Question{Facts: &review.Facts{}, Notices: syncplan.Notices{
		Unprivileged: []string{"bin/ping"}, Disowned: []string{"db/new.key"}, Unrecorded: []string{"tls.key"}, GivenBack: []string{"motd"},
		Originals: []string{"/var/lib/pullgate/web/originals/17/etc/ssh/sshd_config"}}})})
	golden(t, "sync-first-undone", web.FirstUndone(apply(func(a *message.Apply) {
		a.Cause, a.LastTry = message.StaleMounts([]syncplan.Mount{{Path: "/srv/web/site.conf", PID: 812, Program: "nginx"}}), true
	})))

	survey := syncplan.Survey{Restored: []string{"nginx/tls.conf"}, Left: []string{"data/a.db", "data/b.db", "data/c.db", "data/d.db"},
		Differences: []syncplan.Difference{
			{Name: "nginx/site.conf", Found: syncplan.Found{Presence: syncplan.Present}},
			{Name: "nginx/old.conf", How: syncplan.Deleted},
		}}
	golden(t, "sync-report", web.Done(apply(func(a *message.Apply) {
		a.Notes = message.Lines(message.SyncCutOff, message.SyncNotes(survey, copies), message.EditedDuringSync([]string{"nginx/mime.types"}, copies))
	}), newSHA))
}
