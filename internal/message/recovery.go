package message

import (
	"time"

	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/spool"
)

// Undone is what a commit would bring back of changes that the owner undid.
type Undone struct {
	SHA   repo.SHA // the latest of those commits
	Paths []string
}

func (w Writer) undoneWarning(u Undone) warning {
	label := format("Brings back a change of %s, which you undid", shortSHA(u.SHA))
	return listed(label, review.Warning[string]{Count: len(u.Paths), Examples: u.Paths}, Mono)
}

func onTheHost(what spool.HTML, by string) spool.HTML {
	if by == "" {
		return what + " on the host"
	}
	return what + " on the host by " + person(by)
}

func (w Writer) PausedAtTerminal(by string) spool.Message {
	return w.answer(onTheHost("paused", by), format("Nothing is fetched or applied until somebody runs %s.", w.command("resume")))
}

func (w Writer) ResumedAtTerminal(by string) spool.Message {
	return w.answer(onTheHost("resumed", by), "If there is something to apply, a question follows.")
}

func (w Writer) NotWhilePaused(word spool.Word) spool.Message {
	return w.answer(format("paused, so the %s command did nothing", word), w.toResume())
}

func (w Writer) KeepOrRevertFirst() spool.Message {
	return w.answer("the last apply still waits for Keep or Revert", "To undo it, tap Revert under its message.")
}

func (w Writer) StillAtLimit(next time.Time) spool.Message {
	return w.answer("the daily limit of questions is reached",
		format("The next question can come after %s. To pass the limit once, run %s on the host.", clockTime(next), w.command("ask-again")))
}

func (w Writer) Repairing(q About, cause error) spool.Message {
	return asWarning(w.message("the apply waits, as this host's copy of the repo is damaged", q.SHA, Quote(cause.Error()),
		"Nothing was changed. pullgate repairs the copy and then goes on; the approval still counts."))
}
