package message_test

import (
	"errors"
	"strings"
	"testing"

	"pullgate/internal/instance"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

func TestGoldenListener(t *testing.T) {
	l := message.Listener{Host: "web1", Instances: []instance.Name{"web", "db"}}
	report := web.Kept(newSHA)
	r := l.About("web", report.Title)
	refusal := errors.New("Telegram answered 400 (Bad Request: …)")
	apply := message.ApplyButtons()[0]
	for name, text := range map[string]spool.HTML{
		"config-refused":        l.Refused(errRefused),
		"recovered":             l.Recovered(),
		"second-poller":         l.Rival(),
		"webhook":               l.Webhook(),
		"help":                  l.Help(),
		"command-old":           l.CommandTooOld(spool.WordPause),
		"command-while-refused": l.CommandWhileRefused(spool.WordPause),
		"command-needs-name":    l.CommandNeedsName(spool.WordRollback),
		"command-anonymous":     l.CommandByAnonymous(spool.WordStatus),
		"command-of-the-owner":  l.CommandOfTheOwner(spool.WordPause),
		"command-stranger":      l.CommandByStranger(spool.WordStatus, 666),
		"command-lost":          l.About("web", "").CommandLost(spool.WordPause, errFull),
		"tapped":                message.Ended(r.Title, "", message.Tapped(apply, "ops"), message.AwaitsHost),
		"tap-unverified":        r.TapUnverified(message.DoubtMarked),
		"tap-lost":              r.TapLost(errFull),
		"question-expired":      r.ExpiredUnsent(),
		"question-unsent":       r.Unsent(spool.Message{Kind: spool.Ask}, refusal),
		"window-unsent":         r.Unsent(spool.Message{Kind: spool.Ask, Window: true}, refusal),
		"report-unsent":         r.Unsent(report, refusal),
		"no-diff":               r.NoDiff(refusal),
		"no-link":               r.NoLink("https://forge/ops/web/compare", refusal),
	} {
		golden(t, "listener-"+name, spool.Message{Text: text})
	}
	goldenText(t, "listener-tap-answers", strings.Join([]string{message.TapTaken(apply), message.TapOnClosed, message.TapOnOtherCopy,
		message.TapWhileRefused, message.TapMayBeLost, message.TapNotCounted(message.DoubtUnloaded), message.TapNotCounted(message.DoubtUpdating),
		message.TapNotCounted(message.DoubtChanged), message.TapNotCounted(message.DoubtMarked), ""}, "\n"))
}
