package message

import (
	"time"

	"pullgate/internal/gate/reason"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// WindowEnd is how the time for Keep or Revert ended.
type WindowEnd string

const (
	WindowKept     WindowEnd = "Kept."
	WindowReverted WindowEnd = "Not kept: the host goes back to the commit before. A report follows."
	WindowRestored WindowEnd = "Withdrawn, as " + WindowEnd(reason.StateRestored) + "."
)

// NoWindow says why keep_within does not hold for a first apply or a rollback.
func (w Writer) NoWindow() spool.HTML {
	if w.Applied.IsZero() {
		return "A first apply has no keep-or-revert window: there is nothing to go back to."
	}
	return "A rollback or a reapply has no keep-or-revert window."
}

func (w Writer) KeepOrRevert(a Apply, within time.Duration, deadline time.Time) spool.Message {
	text := Lines(w.askHeading("applied. Keep it?", a.SHA)+w.subject(a.SHA), a.Summary, a.Notes,
		format("Without Keep, the host goes back to %s at %s.", w.commit(w.Applied), deadline.Format("15:04:05 MST")),
		format("Check that you can still reach the host, then tap Keep or run %s within %s.", w.command("keep"), span(within)))
	return spool.Message{Title: w.heading("", a.SHA), Text: text}
}

// WindowClosed ends the question. terminal is who answered there, if anyone.
func (w Writer) WindowClosed(sha repo.SHA, how WindowEnd, terminal string) spool.Message {
	m := w.message("the time for Keep or Revert is over", sha, spool.HTML(how))
	if terminal != "" {
		m.Answered = atTerminal(terminal)
	}
	return ending(spool.HTML(how), m)
}

func (w Writer) Kept(sha repo.SHA) spool.Message {
	return ending("Applied and kept.", w.message("kept", sha, "The commit stays applied."))
}
