package message

import (
	"strings"

	"pullgate/internal/command"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// Apply is what a report needs to know of an apply.
type Apply struct {
	About
	Phase string // "apply" or "rollback"
	// Cause is what failed or why it was reverted; Notes is what else to say.
	Cause, Notes spool.HTML
	// Summary is for an apply that passed.
	Summary                   spool.HTML
	Reverted, CutOff, LastTry bool
}

// Summary says how much an apply changes, and on whose word. by is empty if
// nobody was asked: in auto mode, or else for routine paths.
func Summary(files int, by string, routine bool) spool.HTML {
	changed := format("%d files changed", files)
	if files == 1 {
		changed = "1 file changed"
	}
	if by == "" && routine {
		return changed + "."
	} else if by == "" {
		return changed + ", in auto mode."
	}
	return format("%s, approved by %s.", changed, person(by))
}

// The most that a report lists of what no question showed.
const (
	maxUnaskedCommits = 5
	maxUnaskedFiles   = 10
)

// Unasked is what a question would have shown. Each line stands alone, since a
// report may have to drop the last ones.
func (w Writer) Unasked(q Question) spool.HTML {
	rows := []spool.HTML{w.Warnings(q)}
	if commits := q.Commits[:min(len(q.Commits), maxUnaskedCommits)]; q.CommitCount > 1 {
		rows = append(rows, "Commits:")
		for _, c := range commits {
			rows = append(rows, "• "+Mono(plain.Shorten(c.Subject, repo.MaxSubject)))
		}
		rows = append(rows, andMore(q.CommitCount-len(commits)))
	}
	if changes := q.Changes[:min(len(q.Changes), maxUnaskedFiles)]; len(changes) > 0 {
		rows = append(rows, "Files:")
		for _, c := range changes {
			rows = append(rows, format("• %s (%s)", Mono(plain.Shorten(c.Path, 80)), c.Kind()))
		}
		rows = append(rows, andMore(len(q.Changes)-len(changes)))
	}
	return Lines(append(rows, q.Fleet.unasked()...)...)
}

func andMore(n int) spool.HTML {
	if n <= 0 {
		return ""
	}
	return format("… and %d more", n)
}

// The causes of a revert.
const (
	ChoseRevert spool.HTML = "You chose Revert."
	NoKeep      spool.HTML = "No Keep came in time."
)

// WasCutOff is the cause of the rollback that follows a cut-off.
func WasCutOff(a Apply) spool.HTML { return Lines(a.Cause, format("The %s was cut off.", a.Phase)) }

// Result is how a command ended, with the end of its output if res has any.
func Result(role command.Role, res command.Result) spool.HTML {
	return Lines(spool.HTML(role)+": "+brief(res.Detail), quoteEnd(res.Output))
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
	if a.Again {
		return ending("Applied again.", w.report(a, "applied again", a.Summary, ""))
	} else if a.Rollback {
		return ending("Rolled back.", w.report(a, "rolled back: this commit is applied again", a.Summary,
			format("Push a fix on top of %s. To be asked about the newest commit as it is, %s.", w.commit(newest), w.askAgain())))
	}
	return ending("Applied.", w.report(a, "applied", a.Summary, ""))
}

const partlyApplied = "The host may have only a part of this commit."

func (w Writer) FailedAndHeld(a Apply, cause spool.HTML) spool.Message {
	way := w.toFixForward()
	if !a.LastTry {
		way = "Fix that on the host. " + w.afresh(a.About)
	}
	m := w.report(a, "the apply failed, and was not rolled back", cause, partlyApplied, way)
	return asFailure(ending("⚠ The apply failed, and was not rolled back.", m))
}

func (w Writer) RolledBack(a Apply) spool.Message {
	what, end := spool.HTML("the apply failed, and was rolled back"), spool.HTML("⚠ The apply failed, and was rolled back.")
	if a.Reverted {
		what, end = "reverted", "Applied, then reverted."
	}
	way := "Push a fix. " + w.toAskAgain()
	switch {
	case a.Rollback:
		way = w.afresh(a.About)
	case a.CutOff:
		what, way = what+"; the instance is paused", w.toResume()
	case !a.LastTry && !a.Reverted:
		way = "Fix the cause on the host, or push a fix. This commit gets another try."
	}
	return asWarning(ending(end, w.report(a, what, a.Cause, format("The host is rolled back to %s.", w.commit(w.Applied)), way)))
}

func (w Writer) RollbackFailed(a Apply, cause spool.HTML) spool.Message {
	what := spool.HTML("the apply failed, and the rollback failed too; the instance is paused")
	if a.Reverted {
		what = "the revert failed; the instance is paused"
	}
	m := w.report(a, what, a.Cause, format("Going back to %s failed:", w.commit(w.Applied)), cause, w.toResume(), "After that: "+w.toFixForward())
	return asFailure(ending("⚠ Going back to the commit before failed.", m))
}

func (w Writer) CutOff(a Apply) spool.Message {
	then := spool.HTML("A fresh question follows.")
	if a.Phase != "apply" {
		then = "After that: " + w.toFixForward()
	}
	m := w.report(a, format("the %s was cut off; the instance is paused", a.Phase),
		"pullgate was killed or the host went down, so it cannot know how far it got.", w.toResume()+" "+then)
	return asFailure(ending(format("⚠ The %s was cut off.", a.Phase), m))
}

func (w Writer) CutOffGoingBack(a Apply) spool.Message {
	return asFailure(w.message(format("the %s was cut off; the instance is paused", a.Phase), a.SHA,
		format("Nobody had answered Keep, so the host goes back to %s. A report follows.", w.commit(w.Applied))))
}

func (w Writer) Stuck(a Apply, cause error) spool.Message {
	return asFailure(w.message(format("the %s cannot go on", a.Phase), a.SHA, a.Cause, Quote(cause.Error()),
		format("Fix that on the host; pullgate keeps trying. To give it up instead, run %s.", w.command("resume"))))
}

func (w Writer) GivenUp(a Apply) spool.Message {
	m := w.report(a, format("the %s was given up", a.Phase), partlyApplied, w.toFixForward())
	return asWarning(ending(format("⚠ The %s was given up.", a.Phase), m))
}
