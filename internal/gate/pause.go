package gate

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/review/verdict"
)

// via is the way by which a pause is made, and by which it can be lifted.
func (p Pause) via() Via {
	if p == PausedByChat {
		return ViaTelegram
	}
	return ViaTerminal
}

// PauseNow stops fetching and applying. It needs no lock, and no state.
func PauseNow(w World, who Answerer) error {
	kind := PausedByHand
	if who.Via == ViaTelegram {
		kind = PausedByChat
	}
	if err := w.Store.Pause(kind); err != nil {
		return err
	}
	recordPause(w, who)
	return nil
}

// recordPause leaves the record to the next process if it cannot be made now.
func recordPause(w World, who Answerer) {
	err := (&process{World: w, by: who}).locked(probeWait, func(*process) error { return nil })
	if err != nil && !errors.Is(err, ErrBusy) {
		w.Log(slog.LevelWarn, "this is done, but not yet in the history: "+plain.Clean(plain.FirstLine(err.Error())))
	}
}

// notePause records a change of the pause file. The chat hears of it unless it
// has had an answer to its own command, or the report of a failure.
func (p *process) notePause() {
	st, was := p.st, p.st.Paused
	if p.paused == was {
		return
	}
	st.Paused = p.paused
	if st.Scheduled != nil {
		st.Scheduled.Stale = true
	}
	who := Answerer{Via: cmp.Or(p.paused, was).via()}
	if p.by.Via == who.Via || p.by.Via == ViaTerminal && p.paused == "" {
		who = p.by
	}
	e, m := Event{Event: EventPaused, SHA: st.Applied.SHA, Answerer: who}, st.say().PausedAtTerminal(who.name())
	switch p.paused {
	case PausedByFailure:
		e.Answerer, e.Detail = Answerer{}, "after a failure"
	case "":
		e.Event, m = EventResumed, st.say().ResumedAtTerminal(who.name())
	}
	st.record(e, p.now())
	if e.Via == ViaTerminal {
		st.notice(m, p.now())
	}
}

// Resume lifts any pause. A commit that was cut off is then asked about afresh,
// with the warning that its apply failed. With no pause to lift, it gives up a
// step that cannot go on, which may never become possible.
func Resume(w World, by string) error {
	return asOwner(w, func(p *process) error {
		st := p.st
		if pr := st.InProgress; pr != nil && pr.Stuck && p.paused == "" {
			st.giveUp(p.now())
		}
		st.unmarkAll(verdict.CutOff)
		st.Retry, st.Link, st.Reminded = Retry{}, Retry{}, time.Time{}
		if err := p.commit(); err != nil {
			return err
		}
		if err := p.Store.Unpause(""); err != nil {
			return err
		}
		p.paused, p.by = "", atTerminal(by)
		p.notePause()
		return nil
	})
}
