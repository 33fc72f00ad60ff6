package message

import (
	"fmt"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/verdict"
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
)

// Wait is a Need, with the facts that its sentence takes.
type Wait struct {
	For   Need
	SHA   repo.SHA
	Phase string
	Until time.Time
	Cause string
	Mark  verdict.Kind
}

// Waiting is the one sentence of status.
func (w Writer) Waiting(x Wait) string {
	say := func(text string, args ...any) string { return "Waiting for " + fmt.Sprintf(text, args...) + "." }
	sha, cause, until, resume := x.SHA.Short(), plain.FirstLine(x.Cause), clockTime(x.Until), w.Command("status", "--resume")
	failed := ""
	if !w.Held.IsZero() {
		failed = fmt.Sprintf(" (the last apply, of %s, failed)", w.Held.Short())
	}
	switch x.For {
	case NeedRestoreChecked:
		return say("you to check the host, as the state was restored from a backup, and run: %s", resume)
	case NeedApplyEnded:
		return say("the running %s of %s to end", x.Phase, sha)
	case NeedCutOffChecked:
		return say("you to check the host, as the %s of %s was cut off, and run: %s", x.Phase, sha, resume)
	case NeedKeep:
		return say("Keep, without which %s is reverted at %s: %s", sha, until, w.Command("keep"))
	case NeedFailureChecked:
		return say("you to check the host, as a failure paused the instance, and run: %s", resume)
	case NeedResume:
		return say("you to resume the paused instance: %s", resume)
	case NeedStepPossible:
		return say("the %s of %s to become possible: %s", x.Phase, sha, cause)
	case NeedStepTaken:
		return say("pullgate apply to go on with the %s of %s", x.Phase, sha)
	case NeedConfig:
		return say("you to mend the config, which is refused")
	case NeedMode:
		return say("you to change the mode, which is off")
	case NeedApply:
		return say("pullgate apply to apply %s, which is approved", sha)
	case NeedDelivery:
		return say("the question about %s to reach the chat, or for: %s", sha, w.Command("approve", sha))
	case NeedAnswer:
		return say("your answer about %s, in the chat or by: %s", sha, w.Command("approve", sha))
	case NeedFaultGone:
		return say("a fault to pass: %s", cause)
	case NeedFirstFetch:
		return say("the first fetch")
	case NeedCommit:
		return say("a new commit; the host is up to date")
	case NeedUnblocking:
		if x.Mark == verdict.Unchanged {
			return say("a new commit; the tip %s", Mark(x.Mark))
		}
		return say("a new commit%s, as the tip %s, or for: %s", failed, Mark(x.Mark), w.Command("status", "--ask-again"))
	case NeedRetry:
		return say("%s, to try again after a fault: %s", until, cause)
	case NeedDailyLimit:
		return say("%s, when the daily limit allows another question%s", until, failed)
	case NeedState:
		return say("you to mend its state, which cannot be read")
	}
	return say("the next run to look at the tip%s", failed)
}
