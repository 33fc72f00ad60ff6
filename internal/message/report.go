package message

import (
	"strings"

	"pullgate/internal/command"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/syncplan"
)

// Apply is what a report needs to know of an apply.
type Apply struct {
	About
	Phase string // "apply" or "rollback"
	// Cause is what failed or why it was reverted; Notes is what else to say.
	Cause, Notes              spool.HTML
	Reverted, CutOff, LastTry bool
}

// The causes of a revert.
const (
	ChoseRevert spool.HTML = "You chose Revert."
	NoKeep      spool.HTML = "No Keep came in time."
)

// WasCutOff is the cause of the rollback that follows a cut-off.
func WasCutOff(a Apply) spool.HTML { return Lines(a.Cause, format("The %s was cut off.", a.Phase)) }

// SyncFailed is the cause of an apply that could not write its files.
func SyncFailed(err error) spool.HTML { return "The sync failed:\n" + Quote(err.Error()) }

// Result is how a command ended, with the end of its output if res has any.
func Result(role command.Role, res command.Result) spool.HTML {
	return Lines(spool.HTML(role)+": "+brief(res.Detail), quoteEnd(res.Output))
}

// SyncNotes says what a sync replaced, and what it could not. copies is the
// directory that holds the edited files.
func SyncNotes(s syncplan.Result, copies string) (text spool.HTML) {
	if len(s.Left) > 0 {
		text = format("⚠ Files in another user's directory (%d) stay as they are, such as %s.", len(s.Left), brief(s.Left[0]))
	}
	if s.Drift.Count > 0 {
		text = Lines(text, format("Files edited on the host (%d) were first copied to %s.", s.Drift.Count, Mono(copies)))
	}
	return text
}

// report puts the notes before the last line. They can be long, and give way to
// what failed.
func (w Writer) report(a Apply, what spool.HTML, body ...spool.HTML) spool.Message {
	notes, last := a.Notes, len(body)-1
	room := maxMessage - size(Lines(w.heading(what, a.SHA), Lines(body...))) - 1
	for notes != "" && size(notes) > room {
		notes = notes[:max(strings.LastIndexByte(string(notes), '\n'), 0)]
	}
	return w.message(what, a.SHA, Lines(body[:last]...), notes, body[last])
}

// Done reports success. newest is what the next commit must descend from.
func (w Writer) Done(a Apply, newest repo.SHA) spool.Message {
	if a.Rollback {
		return w.report(a, "rolled back: this commit is applied again",
			format("Push a fix on top of %s. To be offered the tip as it is, run %s.", mono(newest), w.command("status", "--ask-again")))
	}
	return w.report(a, "applied", nothingToDo)
}

func (w Writer) FailedAndHeld(a Apply, cause spool.HTML) spool.Message {
	way := w.toFixForward()
	if !a.LastTry {
		way = "Mend that on the host. " + w.afresh(a.About)
	}
	return w.report(a, "the apply failed, and the commit is held", cause, "Nothing was rolled back, so the host may be part way to it.", way)
}

func (w Writer) RolledBack(a Apply) spool.Message {
	what := spool.HTML("the apply failed, rolled back")
	if a.Reverted {
		what = "reverted, rolled back"
	}
	way := "Push a fix. " + w.toAskAgain()
	switch {
	case a.Rollback:
		way = w.afresh(a.About)
	case a.CutOff:
		what, way = what+", the instance is paused", w.toResume()
	case !a.LastTry && !a.Reverted:
		way = "Mend the cause, or push a fix. The commit gets another try."
	}
	return w.report(a, what, a.Cause, format("The host is rolled back to %s.", mono(w.Applied)), way)
}

func (w Writer) RollbackFailed(a Apply, cause spool.HTML) spool.Message {
	what := spool.HTML("the apply failed, the rollback failed too, the instance is paused")
	if a.Reverted {
		what = "the revert failed, the instance is paused"
	}
	return w.report(a, what, a.Cause, format("Going back to %s:", mono(w.Applied)), cause, w.toResume())
}

func (w Writer) CutOff(a Apply) spool.Message {
	return w.report(a, format("the %s was cut off, the instance is paused", a.Phase), "pullgate cannot know how far it got.", w.toResume())
}

func (w Writer) CutOffGoingBack(a Apply) spool.Message {
	return w.message(format("the %s was cut off, the instance is paused", a.Phase), a.SHA,
		format("It had no Keep, so the host goes back to %s. A report follows.", mono(w.Applied)))
}

func (w Writer) Stuck(a Apply, cause error) spool.Message {
	return w.message(format("the %s cannot go on", a.Phase), a.SHA, a.Cause, Quote(cause.Error()),
		format("Mend that on the host; pullgate keeps trying. To give it up instead, run %s.", w.command("status", "--resume")))
}

func (w Writer) GivenUp(a Apply) spool.Message {
	return w.report(a, format("the %s was given up, and the commit is held", a.Phase), "The host may be part way to it.", w.toFixForward())
}
