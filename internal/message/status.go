package message

import (
	"fmt"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// Need is what has to happen before an instance goes on.
type Need int

const (
	NeedRestoreChecked Need = iota
	NeedApplyEnded
	NeedCutOffChecked
	NeedKeep
	NeedFailureChecked
	NeedResume
	NeedStepPossible
	NeedStepTaken
	NeedConfig
	NeedMode
	NeedApply
	NeedDelivery
	NeedAnswer
	NeedFaultGone
	NeedFirstFetch
	NeedCommit
	NeedUnblocking
	NeedRetry
	NeedDailyLimit
	NeedRun
	NeedState
	NeedFleet // Cause is the whole sentence
	NeedAnswerForLater
	NeedHours
	NeedThaw
	NeedRunWorked
)

// Wait is a Need, with the facts that its sentence takes.
type Wait struct {
	For   Need
	SHA   repo.SHA
	Phase string
	Until time.Time
	Cause string
	Mark  verdict.Kind
	Tags  bool // are followed
	Tally Tally
	// Rollback says that the open question is one.
	Rollback bool
	// Key is the setting to look at, and Config the file that has it.
	Key, Config string
}

func (x Wait) news() string {
	if x.Tags {
		return "release"
	}
	return "commit"
}

func (w Writer) awaited(x Wait) string {
	if x.Rollback {
		return "the rollback to " + w.Subjects.Name(x.SHA)
	}
	return w.Subjects.Name(x.SHA)
}

// Waiting is what status says first: how things stand, and what to do.
func (w Writer) Waiting(x Wait) string {
	say := fmt.Sprintf
	commit, cause, until := w.awaited(x), plain.FirstLine(x.Cause), clockTime(x.Until)
	checkAndResume := "Check the host, then run: " + w.Command("resume")
	switch x.For {
	case NeedRestoreChecked:
		return "Paused: the state was restored from a backup. " + checkAndResume
	case NeedApplyEnded:
		return say("The %s of %s is running.", x.Phase, commit)
	case NeedCutOffChecked:
		return say("Paused: the %s of %s was cut off. %s", x.Phase, commit, checkAndResume)
	case NeedKeep:
		return say("Waiting for Keep: %s is reverted at %s unless you tap Keep or run: %s", commit, until, w.Command("keep"))
	case NeedRunWorked:
		return say("Waiting for a run: %s changes how this host reaches its repo or its fleet, "+
			"and is undone at %s unless a run has worked by then.", commit, until)
	case NeedFailureChecked:
		return "Paused after a failure or a restore. " + checkAndResume
	case NeedResume:
		return "Paused. To go on, run: " + w.Command("resume")
	case NeedStepPossible:
		return say("The %s of %s cannot go on until this is fixed: %s", x.Phase, commit, cause)
	case NeedStepTaken:
		return say("Waiting for pullgate apply to go on with the %s of %s.", x.Phase, commit)
	case NeedConfig:
		return say("Stopped: the config is refused. Fix it in %s.", x.Config)
	case NeedMode:
		return say("Stopped: the mode is off. Change it in %s.", x.Config)
	case NeedApply:
		return say("Waiting for pullgate apply to apply %s, which is approved.", commit)
	case NeedDelivery:
		return say("The question about %s has yet to reach the chat. To approve it here, run: %s", commit, w.Command("approve", x.SHA.Short()))
	case NeedAnswer:
		if x.Tally.Need > 1 {
			return w.waitingForVotes(x)
		}
		return say("Waiting for your answer about %s. To approve it at the terminal, run: %s", commit, w.Command("approve", x.SHA.Short()))
	case NeedAnswerForLater:
		return say("Waiting for your answer about %s, which would be applied on %s. Answer in the chat, or run: %s",
			commit, dayTime(x.Until), w.Command("approve", x.SHA.Short()))
	case NeedHours:
		return say("Approved: %s will be applied on %s. To cancel that, run: %s", commit, dayTime(x.Until), w.Command("skip", x.SHA.Short()))
	case NeedThaw:
		return say("Frozen until %s, and the policy lets no approval wait, so nothing is asked. To lift it, run: %s", dayTime(x.Until), w.Command("thaw"))
	case NeedFaultGone:
		return "Runs are failing, and are tried again: " + cause
	case NeedFleet:
		return x.Cause
	case NeedFirstFetch:
		return "Waiting for the first fetch."
	case NeedCommit:
		return "Waiting for a new " + x.news() + "; the host is up to date."
	case NeedState:
		return "Stopped: its state cannot be read. Run: " + w.Command("doctor")
	}
	if w.Held.IsZero() {
		return w.waitingToAsk(x)
	}
	if w.Held == x.SHA && x.Mark == verdict.Held {
		back := ""
		if !w.Applied.IsZero() {
			back = " go back with " + w.Command("rollback") + ","
		}
		return say("The last apply, of %s, failed. Push a fix,%s or try again with: %s", commit, back, w.Command("ask-again"))
	}
	return say("The last apply, of %s, failed. %s", w.Subjects.Name(w.Held), w.waitingToAsk(x))
}

// waitingToAsk says why the newest commit has no question yet.
func (w Writer) waitingToAsk(x Wait) string {
	say := fmt.Sprintf
	commit, until := w.Subjects.Name(x.SHA), clockTime(x.Until)
	switch {
	case x.For == NeedRetry:
		return say("Waiting until %s to try again after this fault: %s", until, plain.FirstLine(x.Cause))
	case x.For == NeedDailyLimit:
		return say("Waiting until %s: the daily limit of questions is reached.", until)
	case x.For == NeedRun:
		return "Waiting for the next run to look at the newest commit."
	case x.Mark == verdict.Unchanged:
		return say("Waiting for a new %s; %s %s.", x.news(), commit, Mark(x.Mark))
	case x.Mark == verdict.Empty:
		return say("Blocked: %s matches no file in %s. Fix it in %s.", x.Key, commit, x.Config)
	}
	return say("Blocked: %s %s. Push a new %s, or run: %s", commit, Mark(x.Mark), x.news(), w.Command("ask-again"))
}
