package message

import (
	"fmt"
	"time"

	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// The notices that belong to no question.

// aboutHost labels the applied commit, lest it be taken for the cause.
func (w Writer) aboutHost(what spool.HTML, body ...spool.HTML) spool.Message {
	var applied spool.HTML
	if !w.Applied.IsZero() {
		applied = "Applied: " + w.commit(w.Applied)
	}
	return w.message(what, repo.SHA{}, applied, Lines(body...))
}

func (w Writer) Restored() spool.Message {
	return asWarning(w.aboutHost("its state seems to be restored from a backup; the instance is paused",
		"Open questions are withdrawn. The host may run a later commit than the one above.", w.toResume()))
}

func (w Writer) Moved(url, branch string) spool.Message {
	return asWarning(w.aboutHost("now following another repo or branch", Mono(url)+" "+Mono(branch),
		"New commits must still build on the applied one. If you did not change the config, look at the host."))
}

// Limit is the daily limit of questions, once it is reached.
type Limit struct {
	Tip    repo.SHA
	PerDay int
	Next   time.Time
	Auto   bool
}

func (w Writer) LimitReached(l Limit) spool.Message {
	then := "asked about"
	if l.Auto {
		then = "applied"
	}
	return asWarning(w.message(format("the limit of %d questions per day is reached", l.PerDay), l.Tip, w.heldLine(),
		format("This commit will be %s after %s. To pass the limit once, run %s on the host.", then, clockTime(l.Next), w.command("ask-again"))))
}

// Trouble is what a lasting fault means for the instance.
type Trouble string

const (
	ConfigRefused Trouble = "stopped, as its config is refused"
	PolicyRefuses Trouble = "stopped, as the managed policy refuses it"
	FetchFails    Trouble = "the fetch is failing"
	BoardFails    Trouble = "the fleet's board is failing"
	RunsFail      Trouble = "its runs are failing"
)

func (w Writer) Fault(what Trouble, since time.Time, cause string) spool.Message {
	return asFailure(w.aboutHost(spool.HTML(what), format("Since %s:", clockTime(since)), Quote(cause), w.heldLine(),
		format("New commits wait until this is fixed. Run %s.", w.command("doctor"))))
}

func (w Writer) Recovered() spool.Message {
	return w.aboutHost("recovered, and working again", w.heldLine(), "New commits are picked up as usual.")
}

func (w Writer) StillPaused() spool.Message {
	return asWarning(w.aboutHost("still paused", w.heldLine(), "Nothing is fetched or applied.", w.toResume()))
}

func (w Writer) StillHeld() spool.Message {
	return asWarning(w.message("the last apply failed, and is still not fixed", w.Held, partlyApplied, w.toFixForward()))
}

func (w Writer) Alarm(cause error) spool.Message {
	return asFailure(w.aboutHost("stopped, as its state cannot be read or written", Quote(cause.Error()),
		format("Nothing is asked or applied until this is fixed. Run %s.", w.command("doctor"))))
}

// BackingOff is the log's line for a run that does not fetch.
func (w Writer) BackingOff(until time.Time) string {
	return fmt.Sprintf("the link to the git server keeps breaking, so the next fetch waits until %s; to try now, run: %s", clockTime(until), w.Command("resume"))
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
