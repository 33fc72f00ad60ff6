package gate

import (
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/message"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// recover brings the state in line with what a crash, a restore, the clock or
// a new config has left. It comes before any look at the pause file, as it may
// have been cut off itself after writing that file.
func (p *process) recover() (err error) {
	st := p.st
	restored := st.Serial < p.witness
	if !restored && st.InProgress.onlySyncing() {
		st.syncAgain(p.now())
	}
	if restored || st.InProgress != nil && st.InProgress.Running {
		if err := p.Store.Pause(PausedByFailure); err != nil {
			return err
		}
		if restored {
			last, err := p.Store.Recorded()
			if err != nil {
				return err
			}
			st.restored(p.witness, last, p.now())
		} else {
			st.cutOff(p.now())
		}
	}
	p.paused, err = p.Store.Paused()
	if err != nil {
		return err
	}
	st.undoFutureTimes(p.now())
	// Reading the config can be slow, and must not delay a revert.
	if !st.InProgress.needsKeep() {
		p.configure()
	}
	if p.saved == nil && p.refusal != nil {
		return p.refusal
	}
	p.notePause()
	if err := p.saveTransition(); err != nil {
		return err
	}
	p.flush()
	return nil
}

func (p *process) configure() {
	rules, err := p.Config()
	p.refusal = err
	if err == nil {
		p.rules = &rules
		p.st.configure(p.rules, p.now())
	}
}

// configure takes note of the config. If it changed, nothing that was shown or
// judged under the old one stands.
func (st *State) configure(r *Rules, now time.Time) {
	follows := r.Branch
	if r.Tags.On() {
		follows = "tags " + r.Tags.Pattern
	} else {
		st.Tags = nil
	}
	source := digest.Of([]byte(r.URL + "\x00" + follows))
	moved := !st.Source.IsZero() && st.Source != source
	st.Host, st.Chat, st.AlertAfter, st.Source, st.Policy = r.Host, r.Chat, r.AlertAfter, source, r.Policy
	st.noteScope(r)
	st.Approvers, st.Words = r.Quorum.Panel, r.Words
	if st.Config == r.Digest {
		return
	}
	st.Config, st.Retry, st.Link = r.Digest, Retry{}, Retry{}
	st.voidAll(message.ConfigChanged, now)
	st.configureFleet(r.Fleet, now)
	st.Rollout.tighten(r)
	st.unmark(func(m Mark) bool { return m.Why.ByConfig() })
	if moved {
		st.notice(st.say().Moved(r.URL, follows), now)
	}
}

// restored follows the finding that the state is older than the last one that
// was acted on: its codes may be spent, and the host may be anywhere.
func (st *State) restored(serial, lastEvent uint64, now time.Time) {
	st.Serial, st.Pending, st.Approved, st.Scheduled = serial, nil, nil, nil
	// The listener remembers the names that the lost states gave out. They came
	// from the clock, which may step back yet, or from counters ahead of it.
	const leap = 1000 // for each transition
	st.LastSeq = st.LastSeq.Next(now) + spool.Seq(serial*leap)
	st.LastQuestion = st.LastQuestion.Next(now) + spool.QuestionID(serial)
	st.unmarkAll(verdict.Unchanged)
	st.Events = slices.DeleteFunc(st.Events, func(e Event) bool { return e.N <= lastEvent })
	st.LastEvent = max(st.LastEvent, lastEvent)
	st.voidAll(message.StateRestored, now)
	st.forgetFleet(0, now)
	if pr := st.InProgress; pr != nil {
		st.closeWindow(message.WindowRestored, Answerer{}, now)
		st.markDirty(pr.Release)
	}
	st.InProgress, st.Unsure = nil, true
	st.record(Event{Event: EventRestored, SHA: st.Applied.SHA}, now)
	st.notice(st.say().Restored(), now)
}

// undoFutureTimes undoes what a clock that ran ahead has left. Nothing gets a mark.
func (st *State) undoFutureTimes(now time.Time) {
	st.voidIf(message.ClockSetBack, now, func(q Question) bool { return q.Asked.After(now) })
	times := []*time.Time{&st.LimitTold, &st.Reminded, &st.Fault.Since, &st.Fault.Told, &st.Retry.Since, &st.Link.Since}
	for _, list := range [][]time.Time{st.Asks, st.Verdicts} {
		for i := range list {
			times = append(times, &list[i])
		}
	}
	for _, t := range times {
		if t.After(now) {
			*t = now
		}
	}
	if w := st.window(); w != nil && w.Asked.After(now) {
		w.Asked, w.Expires = now, now.Add(w.Expires.Sub(w.Asked))
	}
}
