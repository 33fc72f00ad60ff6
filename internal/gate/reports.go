package gate

import (
	"slices"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/verdict"
)

// In every message the first line says what happened on which host, the second
// names the commit, and the last says what to do.

func (st *State) heading(what spool.HTML, sha repo.SHA) spool.HTML {
	h := format("pullgate on <b>%s</b>, instance <b>%s</b>", Escape(plain.Shorten(st.Host, 64)), Escape(string(st.Instance)))
	if what != "" {
		h += ": " + what
	}
	if !sha.IsZero() {
		h += "\n" + mono(sha)
	}
	return h
}

func (st *State) title(sha repo.SHA) spool.HTML { return st.heading("", sha) }

func (st *State) command(verb string, args ...string) spool.HTML {
	return Mono(strings.Join(append([]string{"pullgate", verb, string(st.Instance)}, args...), " "))
}

func (st *State) message(kind spool.Kind, id spool.QuestionID, what spool.HTML, sha repo.SHA, body ...spool.HTML) spool.Message {
	return spool.Message{Kind: kind, Question: id, Title: st.title(sha), Text: lines(st.heading(what, sha), lines(body...))}
}

// maxPending bounds what the state holds while the outbox takes nothing.
const maxPending = 100

// owe queues a message under the name that it will have in the outbox.
func (st *State) owe(m spool.Message, now time.Time) spool.Seq {
	if len(st.Pending) >= maxPending {
		i := slices.IndexFunc(st.Pending, func(o Owed) bool { return o.Message.Kind == spool.Notice })
		st.Pending = slices.Delete(st.Pending, max(i, 0), max(i, 0)+1)
	}
	if m.Kind == spool.Edit { // an ask that is closed before it was sent is never sent
		st.Pending = slices.DeleteFunc(st.Pending, func(o Owed) bool { return o.Message.Kind == spool.Ask && o.Message.Question == m.Question })
	}
	st.LastSeq = st.LastSeq.Next(now)
	st.Pending = append(st.Pending, Owed{st.LastSeq, m})
	return st.LastSeq
}

func (st *State) notice(now time.Time, what spool.HTML, sha repo.SHA, body ...spool.HTML) {
	st.owe(st.message(spool.Notice, 0, what, sha, body...), now)
}

func (st *State) reply(id spool.QuestionID, now time.Time, what spool.HTML, sha repo.SHA, body ...spool.HTML) {
	st.owe(st.message(spool.Reply, id, what, sha, body...), now)
}

func (st *State) edit(q *Question, now time.Time, what spool.HTML, body ...spool.HTML) {
	st.owe(st.message(spool.Edit, q.ID, what, q.SHA, body...), now)
}

const nothingToDo = "There is nothing to do."

func (st *State) toAskAgain() spool.HTML {
	return format("To be asked about it again, run %s.", st.command("status", "--ask-again"))
}

func (st *State) toResume() spool.HTML {
	return format("Check the host, then run %s.", st.command("status", "--resume"))
}

func (st *State) toFixForward() spool.HTML {
	if st.Applied.SHA.IsZero() {
		return format("Push a fix, or try again with %s.", st.command("status", "--ask-again"))
	}
	return format("Push a fix, go back with %s, or try again with %s.", st.command("rollback"), st.command("status", "--ask-again"))
}

// afresh says what follows a question that came to nothing.
func (st *State) afresh(q *Question) spool.HTML {
	if q.Return {
		return format("To roll back, run %s again.", st.command("rollback"))
	}
	return "If the branch still has something to apply, a fresh question follows once the instance can go on."
}

func (st *State) heldLine() spool.HTML {
	if st.Held.IsZero() {
		return ""
	}
	return format("⚠ The last apply (%s) failed.", mono(st.Held))
}

// noWindow says why keep_within does not hold for q, if it does not.
func (st *State) noWindow(q *Question) spool.HTML {
	switch {
	case st.Applied.SHA.IsZero():
		return "A first apply has no keep-or-revert window: there is nothing to go back to."
	case q.Return || q.same(st.Applied):
		return "A rollback has no keep-or-revert window."
	}
	return ""
}

func resultText(role command.Role, res command.Result, withOutput bool) spool.HTML {
	text := spool.HTML(role) + ": " + brief(res.Detail)
	if withOutput {
		text = lines(text, quoteEnd(res.Output))
	}
	return text
}

// report answers the question of an apply. The notes can be long; they give way
// to what failed.
func (st *State) report(pr *Progress, now time.Time, what spool.HTML, body ...spool.HTML) {
	last := len(body) - 1
	notes := pr.Notes
	for room := maxMessage - size(lines(st.heading(what, pr.SHA), lines(body...))) - 1; size(notes) > room; {
		notes = notes[:max(strings.LastIndexByte(string(notes), '\n'), 0)]
		if notes == "" {
			break
		}
	}
	st.reply(pr.Question, now, what, pr.SHA, lines(body[:last]...), notes, body[last])
}

func (st *State) tellApplied(pr *Progress, now time.Time) {
	if pr.Return {
		st.report(pr, now, "rolled back: this commit is applied again",
			format("Push a fix on top of %s. To be offered the tip as it is, run %s.", mono(st.Newest), st.command("status", "--ask-again")))
		return
	}
	st.report(pr, now, "applied", nothingToDo)
}

func (st *State) windowText(pr *Progress) spool.HTML {
	return lines(st.heading("applied. Keep it?", pr.SHA), pr.Notes,
		format("Without Keep, the host goes back to %s at %s.", mono(st.Applied.SHA), pr.Window.Expires.Format("15:04:05 MST")),
		format("See that you can still reach the host, then tap Keep or run %s within %s.", st.command("keep"), span(pr.Recipe.KeepWithin)))
}

func (st *State) tellHeld(pr *Progress, cause spool.HTML, now time.Time) {
	way := st.toFixForward()
	if !pr.LastTry {
		way = "Mend that on the host. " + st.afresh(&Question{Return: pr.Return})
	}
	st.report(pr, now, "the apply failed, and the commit is held", cause, "Nothing was rolled back, so the host may be part way to it.", way)
}

func (st *State) tellRolledBack(pr *Progress, now time.Time) {
	what := spool.HTML("the apply failed, rolled back")
	if pr.Reverted {
		what = "reverted, rolled back"
	}
	way := "Push a fix. " + st.toAskAgain()
	if pr.Return {
		way = st.afresh(&Question{Return: true})
	} else if pr.CutOff {
		what, way = what+", the instance is paused", st.toResume()
	} else if !pr.LastTry && !pr.Reverted {
		way = "Mend the cause, or push a fix. The commit gets another try."
	}
	st.report(pr, now, what, pr.Cause, format("The host is rolled back to %s.", mono(st.Applied.SHA)), way)
}

func (st *State) tellRollbackFailed(pr *Progress, cause spool.HTML, now time.Time) {
	what := spool.HTML("the apply failed, the rollback failed too, the instance is paused")
	if pr.Reverted {
		what = "the revert failed, the instance is paused"
	}
	st.report(pr, now, what, pr.Cause, format("Going back to %s:", mono(st.Applied.SHA)), cause, st.toResume())
}

func (st *State) tellCutOff(pr *Progress, now time.Time) {
	st.report(pr, now, format("the %s was cut off, the instance is paused", pr.Phase),
		"pullgate cannot know how far it got.", st.toResume())
}

func (st *State) tellCutBack(pr *Progress, now time.Time) {
	st.reply(pr.Question, now, format("the %s was cut off, the instance is paused", pr.Phase), pr.SHA,
		format("It had no Keep, so the host goes back to %s. A report follows.", mono(st.Applied.SHA)))
}

func (st *State) tellStuck(pr *Progress, cause error, now time.Time) {
	st.reply(pr.Question, now, format("the %s cannot go on", pr.Phase), pr.SHA, pr.Cause, quote(cause.Error()),
		format("Mend that on the host; pullgate keeps trying. To give it up instead, run %s.", st.command("status", "--resume")))
}

func (st *State) tellPutOff(refusal error, now time.Time) {
	st.reply(st.Approved.ID, now, "your approval waits, as the config is refused", st.Approved.SHA, quote(refusal.Error()),
		"Put the config back as it was and the apply starts; change it and you are asked afresh.")
}

func (st *State) tellRestored(now time.Time) {
	st.notice(now, "the state is older than it was, the instance is paused", st.Applied.SHA,
		"It seems to be restored from a backup. Its questions are void, and the host may be past the commit above.", st.toResume())
}

func (st *State) tellMoved(r *Rules, now time.Time) {
	st.notice(now, "now following another repo or branch", st.Applied.SHA, Mono(r.URL)+" "+Mono(r.Branch),
		"A new tip must still descend from the applied commit. If you did not change the config, look at the host.")
}

func (st *State) tellLimit(r *Rules, next, now time.Time) {
	if now.Sub(st.LimitTold) < day {
		return
	}
	st.LimitTold = now
	then := "asked about"
	if r.Mode == ModeAuto {
		then = "applied"
	}
	st.notice(now, format("the limit of %d questions per day is reached", r.QuestionsPerDay), st.Tip, st.heldLine(),
		format("The tip will be %s after %s. To go on sooner, raise <code>limits.questions_per_day</code>.", then, clockTime(next)))
}

func (st *State) tellFault(now time.Time) {
	what := map[FaultKind]spool.HTML{
		FaultConfig: "stopped, as its config is refused",
		FaultPolicy: "stopped, as the managed policy refuses it",
		FaultFetch:  "the fetch is failing",
		FaultOther:  "its runs are failing",
	}[st.Fault.Kind]
	st.notice(now, what, st.Applied.SHA, format("Since %s:", clockTime(st.Fault.Since)), quote(st.Fault.Cause), st.heldLine(),
		format("New commits wait until this is mended. Run %s.", st.command("doctor")))
}

func (st *State) tellRecovered(now time.Time) {
	st.notice(now, "recovered, and working again", st.Applied.SHA, st.heldLine(), nothingToDo)
}

func (st *State) tellReminder(paused Pause, now time.Time) {
	if paused != "" {
		st.notice(now, "still paused", st.Applied.SHA, st.heldLine(), "Nothing is fetched or applied.", st.toResume())
	} else {
		st.notice(now, "the failed commit is still held", st.Held, "The host may be part way to it.", st.toFixForward())
	}
}

func (st *State) alarmNotice(cause error) spool.Message {
	return st.message(spool.Notice, 0, "stopped, as its state cannot be read or written", st.Applied.SHA, quote(cause.Error()),
		format("Nothing is asked or applied until this is mended. Run %s.", st.command("doctor")))
}

// describe completes "the tip".
func describeMark(w verdict.Kind) string {
	return map[verdict.Kind]string{
		verdict.Skipped:     "was skipped",
		verdict.Expired:     "was asked about, and the question expired",
		verdict.NotForward:  "was refused, as it is not a descendant of the applied commit",
		verdict.BadTree:     "was refused for its tree",
		verdict.Empty:       "was refused, as the scope matches nothing in it",
		verdict.Unsigned:    "was refused for want of a good signature",
		verdict.CheckFailed: "failed its check",
		verdict.Unfinished:  "failed its check, which did not finish",
		verdict.Failed:      "failed to apply",
		verdict.Held:        "failed to apply, and is not tried again",
		verdict.Reverted:    "was reverted",
		verdict.Left:        "was left by a rollback",
		verdict.Unchanged:   "changes nothing in this host's scope",
		verdict.Alike:       "is the same in this host's scope as a commit that was skipped or undone",
	}[w]
}
