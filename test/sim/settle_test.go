package sim

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/marks"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

// settle ends all faults, and wants three things of the instance. Left alone,
// it comes to rest with nothing waiting that the owner does not know of. An
// owner who does what it says gets the tip applied. And the record is whole.
func (w *world) settle() {
	w.note("--- the faults stop")
	w.way = nil
	w.endOutages()
	if w.Repo.Tip.IsZero() {
		w.push(good)
	}
	if !w.rounds(w.atRest, w.tick) {
		w.broke("something waits, and the owner does not know")
		return
	}
	w.note("--- the owner steps in")
	if !w.done() && !w.rounds(w.done, w.tickWithOwner) {
		w.broke("an owner who does as told cannot get the tip applied")
		return
	}
	w.audit()
}

func (w *world) endOutages() {
	w.note("every outage ends")
	for _, f := range w.features {
		if f.endOutages != nil {
			f.endOutages(w)
		}
	}
}

// rounds lets the timer tick until the goal is met. The waits grow, to outlast
// every backoff.
func (w *world) rounds(goal func() bool, round func()) bool {
	for i := 0; i < 14 && w.broken == ""; i++ {
		w.wait([]time.Duration{time.Second, time.Second, time.Minute, time.Second, 65 * time.Minute}[i%5])
		round()
		if w.drained() && goal() {
			return true
		}
	}
	return false
}

func (w *world) drained() bool {
	for _, l := range w.Spool.Outbox {
		if !l.Refused {
			return false
		}
	}
	if w.Rules.Chat && bytes.Contains(w.ListenerState, []byte(`"notes":`)) { // the listener's own messages
		return false
	}
	return w.model.state == nil || len(w.Spool.Inbox)+len(w.Spool.Requests) == 0
}

// told reports whether the chat, or without one the log, has all the parts in
// one message.
func (w *world) told(parts ...string) bool {
	has := func(text string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	}
	if !w.Rules.Chat {
		return has(strings.Join(w.Log, "\n"))
	}
	return slices.ContainsFunc(w.bot.Messages(), func(m fakebot.Message) bool { return has(m.Text) })
}

// toldOrRefused also counts the listener's word that Telegram refused a message.
func (w *world) toldOrRefused(parts ...string) bool {
	return w.told(parts...) || w.told("could not be sent")
}

// buttons finds the messages that offer q. A crash of the listener can leave
// several, of which one counts.
func (w *world) buttons(q *gate.Offer) []fakebot.Message {
	return slices.DeleteFunc(w.bot.Questions(), func(m fakebot.Message) bool { return !strings.HasSuffix(m.Keyboard.Rows[0][0].Data, q.Code.Reveal()) })
}

// open is the question or the window that waits for the owner.
func (w *world) open() *gate.Offer {
	st := w.model.state
	if st.InProgress != nil {
		return st.InProgress.Window
	}
	if i := slices.IndexFunc(st.Questions, func(q gate.Question) bool { return q.Open }); i >= 0 {
		return &st.Questions[i].Offer
	}
	return nil
}

// done reports that the host has the tip's files, and nothing else is under way.
func (w *world) done() bool {
	m := w.model
	return m.state != nil && m.state.InProgress == nil && m.state.Approved == nil && w.open() == nil && !unclean(m.state) && w.Store.Pause == "" &&
		m.state.Tip == w.Repo.Tip && (m.applied == w.Repo.Tip || len(w.Rules.Scope) > 0) && maps.Equal(m.files, m.inScope(w.Repo.Tip, w.Rules.Scope))
}

func (w *world) atRest() bool {
	st, tip := w.model.state, w.Repo.Tip
	switch {
	case st == nil:
		return !w.Rules.Chat || w.toldOrRefused("its state cannot be read")
	case st.InProgress != nil && st.InProgress.Stuck:
		return w.toldOrRefused("cannot go on")
	case w.Store.Pause == gate.PausedByFailure:
		return w.toldOrRefused("the instance is paused", "pullgate resume") || w.model.everReplaced
	case w.Store.Pause != "" || w.Rules.Mode == gate.ModeOff || w.done():
		return true
	}
	if q := w.open(); q != nil && (st.InProgress != nil || q.Intent != gate.Forward || q.SHA == tip || st.Of(q.ID).Covers == tip) {
		return len(w.buttons(q)) > 0 || !w.Rules.Chat || w.told("could not be sent") || w.told("expired before it could be sent")
	}
	for _, mark := range st.Marks {
		if mark.SHA == tip && w.explained(mark) {
			return true
		}
	}
	return slices.ContainsFunc(w.features, func(f feature) bool { return f.waits != nil && f.waits(w) })
}

// explained reports whether a mark holds the tip back, and the owner was told
// what to do about it.
func (w *world) explained(mark marks.Mark) bool {
	switch mark.Why {
	case verdict.Failed:
		if mark.Tries < w.Rules.MaxFailedTries {
			return false
		}
	case verdict.Unfinished:
		if mark.Tries < 3 {
			return false
		}
	case verdict.Empty:
		return w.toldOrRefused(mark.SHA.Short(), "Correct that key") || w.model.everReplaced
	case verdict.Unchanged:
		return false // then the host must have the tip's files
	case verdict.Alike, verdict.Left, verdict.Expired:
		return w.toldOrRefused("pullgate ask-again") || w.model.everReplaced // in a message that may be about another commit
	}
	sha := mark.SHA.Short()
	return w.toldOrRefused(sha, "pullgate ask-again") || w.told(sha, "Push a") || w.told(sha, "pullgate resume") || w.told(sha, "signed") || w.model.everReplaced
}

// tickWithOwner is a tick with the owner at hand.
func (w *world) tickWithOwner() {
	w.doAsTold()
	if w.model.state == nil || w.open() == nil {
		w.tick()
	} else {
		w.units()
	}
	for i := 0; i < 2 && w.model.state != nil && w.open() != nil; i++ { // Apply, then Keep
		w.doAsTold()
		w.units()
	}
	if w.model.state != nil && w.model.state.Tip != w.Repo.Tip {
		w.tick()
	}
}

// doAsTold is one move of an owner who wants the tip applied, and mends what is
// wrong with it.
func (w *world) doAsTold() {
	for sha, t := range w.traits {
		w.Signed[sha] = "ops@example.com"
		if t != badPath {
			w.traits[sha] = good
		}
	}
	m, tip := w.model, w.Repo.Tip
	pushed := w.mendTip()
	if pushed {
		return
	}
	if m.state == nil {
		w.restore(nil)
		_ = w.adopt(tip)
		return
	}
	for _, f := range w.features {
		moved := f.doAsTold != nil && f.doAsTold(w)
		if moved {
			return
		}
	}
	q := w.open()
	switch {
	case w.Store.Pause != "" || m.state.InProgress != nil && m.state.InProgress.Stuck:
		_ = w.resume()
	case w.Rules.Mode == gate.ModeOff:
		w.configure("mode ask", func(r *gate.Rules) { r.Mode = gate.ModeAsk })
	case slices.ContainsFunc(m.state.Marks, func(mark marks.Mark) bool { return mark.SHA == tip && mark.Why == verdict.Empty }) && len(w.Rules.Scope) > 0:
		w.configure("no scope", func(r *gate.Rules) { r.Scope = nil })
	case q != nil && !w.Now.Before(q.Expires):
		w.tick()
	case q != nil && len(w.buttons(q)) > 0:
		with := yes
		if q.Intent != gate.Forward {
			with = no
		}
		for _, message := range w.buttons(q) {
			w.tap(message, with)
		}
	case q != nil && m.state.InProgress != nil:
		_ = w.answer(spool.ActionKeep, q.SHA)
	case q != nil:
		_ = w.answer(spool.ActionApply, q.SHA)
	case slices.ContainsFunc(m.state.Marks, func(mark marks.Mark) bool { return mark.SHA == tip }):
		_ = w.askAgain()
	case w.atDailyLimit():
		w.wait(24 * time.Hour)
	}
}
