package gate

import (
	"errors"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/message"
	"pullgate/internal/review/verdict"
)

// pollAsLead is the lead's part of a round: hear the reports, move the rollout on, and
// publish the order. The branch comes after it, as for any instance.
func (p *process) pollAsLead() error {
	look, err := p.lookAtBoard(p.st.Lead)
	if err == nil {
		err = p.directFleet(look)
	}
	if err != nil && !unsaved(err) && p.st.Lead != nil {
		p.st.Lead.Hold()
	}
	return err
}

func (p *process) directFleet(look fleet.Look) error {
	st, l, r, now := p.st, p.st.Lead, p.rules.Fleet, p.now()
	if p.paused == "" {
		l.Lost = false
	}
	heard := l.Hear(r, look, p.Keys, now)
	if heard.Forgotten > 0 {
		if err := p.Store.Pause(PausedByFailure); err != nil {
			return stateError{err} // or the finding would be saved as read, and lost
		}
		p.paused = PausedByFailure
		st.voidAll(message.StateRestored, now)
		st.forgetFleet(heard.Forgotten, now)
		st.record(Event{Event: EventRestored, SHA: st.Applied.SHA}, now)
		st.notice(st.say().LeadRestored(), now)
	}
	if heard.Moved {
		st.unmarkAll(verdict.Unchanged)
	}
	if l.Rollout.Running() {
		if p.idle() == "" {
			l.Advance(r, p.waveOpens(now), now)
		} else {
			l.Hold()
		}
		p.showRollout(now)
	}
	st.alertOnMembers(r, now)
	out, err := l.Order(r, look, p.Board, p.Keys, now)
	if saveErr := p.commit(); err != nil || saveErr != nil {
		return errors.Join(err, saveErr)
	}
	return p.publish(out)
}

// waveOpens is when the lead's own hours let it order more hosts; zero means now.
func (p *process) waveOpens(now time.Time) time.Time {
	if p.st.Rollout.Urgent {
		return time.Time{}
	}
	return p.opens(now)
}

// forgetFleet follows the finding that a lead's state was restored. The pause
// file is written before it.
func (st *State) forgetFleet(serial uint64, now time.Time) {
	if st.Lead != nil {
		st.dropRollout(message.StateRestored, now)
		st.Lead.Forget(serial, now)
		st.Unsure = true
	}
}

// alertOnMembers tells the owner of members in trouble, within the day's limit of notices.
// Right after the board was down, the members have had no chance to report.
func (st *State) alertOnMembers(r fleet.Rules, now time.Time) {
	told := within(day, st.Verdicts, now)
	if len(told) >= maxVerdicts || st.Fault.Kind == FaultBoard {
		return
	}
	alerts := st.Lead.Alerts(r, now)
	if len(alerts) > 0 {
		st.Verdicts = append(told, now)
		st.notice(st.say().Alerts(alerts), now)
	}
}
