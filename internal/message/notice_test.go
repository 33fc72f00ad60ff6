package message_test

import (
	"fmt"
	"strings"
	"testing"

	"pullgate/internal/command"
	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

var errRefused = problem.New("/etc/pullgate/web.toml: repo.branch", "is empty", `write: branch = "main"`)

func TestGoldenNotices(t *testing.T) {
	held := web
	held.Held = newSHA
	golden(t, "notice-restored", web.Restored())
	golden(t, "notice-moved", web.Moved("git@git.example.com:ops/web.git", "main"))
	golden(t, "notice-daily-limit", web.LimitReached(message.Limit{Tip: newSHA, PerDay: 20, Next: noon}))
	golden(t, "notice-fetch-fails", web.Fault(message.FetchFails, noon, "git.example.com: connection refused"))
	golden(t, "notice-config-refused", held.Fault(message.ConfigRefused, noon, errRefused.Error()))
	golden(t, "notice-recovered", web.Recovered())
	golden(t, "notice-still-paused", web.StillPaused())
	golden(t, "notice-still-failed", held.StillHeld())
	golden(t, "notice-state-unusable", web.Alarm(errFull))
}

func TestGoldenRefusals(t *testing.T) {
	check := command.Result{Detail: "exit status 1", Output: []byte("site.conf:3: unknown directive\n")}
	for name, v := range map[string]*verdict.Verdict{
		"not-forward":      {Kind: verdict.NotForward, SHA: oldSHA},
		"no-file":          {Kind: verdict.Empty},
		"unsigned":         {Kind: verdict.Unsigned, SHA: newSHA, Detail: "is not signed"},
		"unsigned-beneath": {Kind: verdict.Unsigned, Flaw: verdict.UnsignedHistory, SHA: oldSHA, Detail: "is not signed"},
		"check-failed":     {Kind: verdict.CheckFailed, Check: check},
		"check-unfinished": {Kind: verdict.Unfinished, Check: command.Result{Detail: "timed out after 5m"}},
		"bad-path":         {Kind: verdict.BadTree, Flaw: verdict.BadName, Path: "app/.git"},
		"too-large":        {Kind: verdict.BadTree, Flaw: verdict.ManyFiles, Limit: 10000},
	} {
		golden(t, "refused-"+name, web.Refused(newSHA, v))
	}
	golden(t, "refused-last-of-the-day", web.LastRefused(newSHA, &verdict.Verdict{Kind: verdict.CheckFailed, Check: check}, 20))
}

func TestGoldenAnswersToCommands(t *testing.T) {
	waiting := web.Waiting(message.Wait{For: message.NeedAnswer, SHA: newSHA})
	golden(t, "command-status", web.Status(message.Status{Applied: &oldSHA, Tip: &newSHA, LastFetch: &noon, WaitingFor: waiting}))
	golden(t, "command-history", web.History([]message.Happening{
		{Time: noon, What: "approved", SHA: newSHA, Subject: "Raise the upload limit", By: "ops"},
		{Time: noon, What: "applied", SHA: newSHA, Subject: "Raise the upload limit"},
	}))
	golden(t, "command-history-empty", web.History(nil))
	golden(t, "command-fetch", web.Fetching())
	golden(t, "command-fetch-while-paused", web.NotWhilePaused("fetch"))
	golden(t, "command-pause", web.Paused())
	golden(t, "command-resume", web.Resumed())
	golden(t, "command-resume-refused", web.NotResumed())
	golden(t, "command-ask-again", web.Unblocked())
	golden(t, "command-too-many", web.TooManyCommands())
	golden(t, "command-old", web.OldCommand(spool.WordPause))
	golden(t, "command-config-refused", web.NoCommands(errRefused))
	golden(t, "command-not-allowed", web.CommandNotAllowed(spool.WordRollback))
	golden(t, "command-failed", web.CommandFailed(spool.WordPause, errFull))
}

func TestGoldenStatus(t *testing.T) {
	wait := message.Wait{SHA: newSHA, Phase: "apply", Until: noon, Cause: errFull.Error(), Mark: verdict.Skipped,
		Key: "repo.paths", Config: "/etc/pullgate/web.toml"}
	var all strings.Builder
	for wait.For = range message.NeedState + 1 {
		fmt.Fprintln(&all, web.Waiting(wait))
	}
	wait.For = message.NeedUnblocking
	for _, wait.Mark = range []verdict.Kind{verdict.Expired, verdict.NotForward, verdict.BadTree, verdict.Empty, verdict.Unsigned,
		verdict.CheckFailed, verdict.Unfinished, verdict.Failed, verdict.Reverted, verdict.Left, verdict.Unchanged, verdict.Alike} {
		fmt.Fprintln(&all, web.Waiting(wait))
	}
	held := web
	held.Held, wait.Mark = newSHA, verdict.Held
	fmt.Fprintln(&all, held.Waiting(wait))
	goldenText(t, "status", all.String())
}
