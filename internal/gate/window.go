package gate

import (
	"time"

	"pullgate/internal/message"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// canRevert reports whether keep_within holds for q: a first apply has nothing
// to go back to, and a rollback has no window.
func (st *State) canRevert(q *Question) bool {
	return !st.Applied.SHA.IsZero() && !q.Return && !q.same(st.Applied)
}

// window is the open keep-or-revert question, if any.
func (st *State) window() *Question {
	if st.InProgress == nil {
		return nil
	}
	return st.InProgress.Window
}

func (st *State) openWindow(code spool.Code, now time.Time) {
	pr := st.InProgress
	w := st.issue(Question{Release: pr.Release}, code, pr.Recipe.KeepWithin, now)
	pr.Step, pr.Running, pr.Window = StepWindow, false, &w
	st.Retry = Retry{}
	m := st.say().KeepOrRevert(pr.facts(), pr.Recipe.KeepWithin, w.Expires)
	m.Kind, m.Window, m.Question, m.Code, m.Expires = spool.Ask, true, w.ID, w.Code, w.Expires
	st.queue(m, now)
	st.record(Event{Event: EventAsked, SHA: w.SHA, Question: w.ID, Detail: "keep or revert"}, now)
}

func (st *State) closeWindow(how message.WindowEnd, who Answerer, now time.Time) {
	var terminal string // the listener names whoever tapped
	if who.Via == ViaTerminal {
		terminal = who.name()
	}
	if w := st.window(); w != nil {
		st.close(w.ID, st.say().WindowClosed(w.SHA, how, terminal), now)
		st.InProgress.Window = nil
	}
}

// answerWindow takes Keep or Revert, paused or not. A late Keep is no answer.
func (st *State) answerWindow(a spool.Approval, who Answerer, now time.Time) bool {
	pr, w := st.InProgress, st.window()
	switch {
	case w == nil || !w.Code.Equal(a.Code) || !now.Before(w.Expires):
		return false
	case a.Action == spool.ActionRevert:
		st.revert(message.ChoseRevert, who, now)
	default:
		st.closeWindow(message.WindowKept, who, now)
		st.record(Event{Event: EventKept, SHA: w.SHA, Question: w.ID, Answerer: who, Policy: st.Policy}, now)
		st.makeApplied()
		st.reply(pr.Question, st.say().Kept(pr.SHA), now)
	}
	return true
}

// revertIfOverdue reverts once the window's time is up.
func (st *State) revertIfOverdue(now time.Time) {
	if w := st.window(); w != nil && !now.Before(w.Expires) {
		st.revert(message.NoKeep, Answerer{By: "deadline"}, now)
	}
}

func (st *State) revert(cause spool.HTML, who Answerer, now time.Time) {
	pr := st.InProgress
	st.record(Event{Event: EventReverted, SHA: pr.SHA, Question: pr.Window.ID, Answerer: who}, now)
	st.closeWindow(message.WindowReverted, who, now)
	st.mark(Mark{SHA: pr.SHA, Why: verdict.Reverted, Content: pr.Content})
	st.noteUndone(pr.Release, st.Applied)
	st.makeRollbackDue(cause, now)
	pr.Reverted, pr.Notes = true, ""
}

// awaitWindow reports whether a window was open, once there is news of it.
func awaitWindow(w World) bool {
	for waited := false; !w.Clock.Stopping(); waited = true {
		p, err := peek(w)
		if err != nil || p.st.window() == nil {
			return waited
		}
		inbox, _ := w.Spool.Inbox() // Apply reports an inbox that cannot be read
		if waited && (len(inbox) > 0 || !p.st.window().live(w.Clock.Now())) {
			return true
		}
		w.Clock.Sleep(time.Second / 2)
	}
	return false
}
