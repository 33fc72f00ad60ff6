package drive

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/turn"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/review/verdict"
)

// PauseNow stops fetching and applying. It needs no lock, and no state.
func PauseNow(w turn.World, who gate.Answerer) error {
	kind := gate.PausedByHand
	if who.Via == gate.ViaTelegram {
		kind = gate.PausedByChat
	}
	if err := w.Store.Pause(kind); err != nil {
		return err
	}
	recordPause(w, who)
	return nil
}

// recordPause leaves the record to the next process if it cannot be made now.
func recordPause(w turn.World, who gate.Answerer) {
	p := newProcess(w)
	p.tell.By = who
	err := p.locked(turn.ProbeWait, func(*process) error { return nil })
	if err != nil && !errors.Is(err, gate.ErrBusy) {
		w.Log(slog.LevelWarn, "this is done, but not yet in the history: "+plain.Clean(plain.FirstLine(err.Error())))
	}
}

// Resume lifts any pause. A commit that was cut off is then asked about afresh, with
// the warning that its apply failed.
func Resume(w turn.World, by string) error {
	return asOwner(w, func(p *process) error { return p.resume("", gate.AtTerminal(by)) })
}

// resume lifts only that kind of pause, unless it is empty.
func (p *process) resume(only gate.Pause, who gate.Answerer) error {
	p.terminal.Resume()
	p.marks.UnmarkAll(verdict.CutOff)
	if l := p.sections.Lead; l != nil {
		l.TakeOver(p.Now())
	} else if m := p.sections.Member; m != nil {
		m.ForgetTwin()
	}
	p.sections.Link, p.Reminded = gate.Retry{}, time.Time{}
	if err := p.Commit(); err != nil {
		return err
	}
	if err := p.w.Store.Unpause(only); err != nil {
		return err
	}
	p.tell.By = who
	return p.ReadPause()
}

const maxFreeze, maxReason = 400 * turn.Day, 200

// Freeze lets no apply start up to a date, as schedule.deny would. It takes the
// place of an earlier freeze.
func Freeze(w turn.World, date, why, by string) error {
	return asOwner(w, func(p *process) error {
		if p.Configure(); p.Refusal() != nil { // it says the time zone
			return p.Refusal()
		}
		now := p.Now()
		until, err := p.Rules().Hours.End(date, now)
		switch {
		case err != nil:
			return problem.Refuse("--until", err.Error(),
				`write the last frozen day, such as 2028-01-02, or a time, such as "2028-01-02 15:00"`)
		case !until.After(now) || until.Sub(now) > maxFreeze:
			return problem.Refuse("--until", fmt.Sprintf("is not within the next %d days", maxFreeze/turn.Day),
				"name a day that is; schedule.deny takes later ones")
		case len(why) > maxReason:
			return problem.Refuse("--reason", fmt.Sprintf("is longer than %d bytes", maxReason), "shorten it")
		}
		detail := "until " + until.Format(time.RFC3339)
		if why = plain.Clean(why); why != "" {
			detail += ": " + why
		}
		p.Record(history.Event{Event: history.Frozen, SHA: p.State().Applied.SHA, Answerer: gate.AtTerminal(by), Detail: detail})
		p.Notice(p.Say().Frozen(until, why, by))
		p.terminal.Freeze(gate.Frozen{Until: until, Reason: why, By: by})
		p.ask.FollowHours()
		return nil
	})
}

// Thaw lifts the freeze. The config's hours and denied days stay.
func Thaw(w turn.World, by string) error {
	return asOwner(w, func(p *process) error {
		if p.Refusal() != nil {
			return p.Refusal()
		} else if !p.State().Freeze.Until.After(p.Now()) {
			return p.Deny("the instance is not frozen",
				"days in schedule.deny are lifted in its config; see: pullgate status %s", p.Name)
		}
		p.Record(history.Event{Event: history.Thawed, SHA: p.State().Applied.SHA, Answerer: gate.AtTerminal(by)})
		p.Notice(p.Say().Thawed(by))
		p.terminal.Freeze(gate.Frozen{})
		p.ask.FollowHours()
		return nil
	})
}
