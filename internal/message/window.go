package message

import (
	"time"

	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// WindowEnd is how the time for Keep or Revert ended.
type WindowEnd string

const (
	WindowKept     WindowEnd = "kept"
	WindowReverted WindowEnd = "reverting"
	WindowRestored WindowEnd = "closed, as " + WindowEnd(StateRestored)
)

// NoWindow says why keep_within does not hold for a first apply or a rollback.
func (w Writer) NoWindow() spool.HTML {
	if w.Applied.IsZero() {
		return "A first apply has no keep-or-revert window: there is nothing to go back to."
	}
	return "A rollback has no keep-or-revert window."
}

func (w Writer) KeepOrRevert(a Apply, within time.Duration, deadline time.Time) spool.Message {
	return w.message("applied. Keep it?", a.SHA, a.Notes,
		format("Without Keep, the host goes back to %s at %s.", mono(w.Applied), deadline.Format("15:04:05 MST")),
		format("See that you can still reach the host, then tap Keep or run %s within %s.", w.command("keep"), span(within)))
}

func (w Writer) WindowClosed(sha repo.SHA, how WindowEnd) spool.Message {
	return w.message(format("keep or revert: %s", how), sha, "A report follows.")
}

func (w Writer) Kept(sha repo.SHA) spool.Message {
	return w.message("kept", sha, "The commit stays applied. There is nothing to do.")
}
