package gate

import (
	"fmt"
	"time"

	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
)

// Frozen is a span that was denied by hand. It stays in the state after its
// end, so that a clock which ran ahead for a while does not lift it.
type Frozen struct {
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
	By     string    `json:"by"`
}

const maxFreeze, maxReason = 400 * day, 200

// Freeze lets no apply start up to a date, as schedule.deny would. It takes the
// place of an earlier freeze.
func Freeze(w World, date, reason, by string) error {
	return asOwner(w, func(p *process) error {
		if p.rules == nil { // which says the time zone
			p.configure()
		}
		if p.refusal != nil {
			return p.refusal
		}
		st, now := p.st, p.now()
		until, err := p.rules.Hours.End(date, now)
		switch {
		case err != nil:
			return problem.Refuse("--until", err.Error(), `write the last frozen day, such as 2028-01-02, or a time, such as "2028-01-02 15:00"`)
		case !until.After(now) || until.Sub(now) > maxFreeze:
			return problem.Refuse("--until", fmt.Sprintf("is not within the next %d days", maxFreeze/day), "name a day that is; schedule.deny takes later ones")
		case len(reason) > maxReason:
			return problem.Refuse("--reason", fmt.Sprintf("is longer than %d bytes", maxReason), "shorten it")
		}
		st.Freeze = Frozen{until, plain.Clean(reason), by}
		detail := "until " + until.Format(time.RFC3339)
		if reason != "" {
			detail += ": " + st.Freeze.Reason
		}
		st.record(Event{Event: EventFrozen, SHA: st.Applied.SHA, Answerer: atTerminal(by), Detail: detail}, now)
		st.notice(st.say().Frozen(until, st.Freeze.Reason, by), now)
		if st.Approved != nil {
			st.Approved.Urgent = false // it was let past the hours, not past this
		}
		if st.Rollout != nil {
			st.Rollout.Urgent = false
		}
		if p.rules.Hours.NoWaiting {
			st.voidIf(message.OutsideHours, now, func(q Question) bool { return !q.Return })
		}
		p.movePromise(now)
		return nil
	})
}

// Thaw lifts the freeze. The config's hours and denied days stay.
func Thaw(w World, by string) error {
	return asOwner(w, func(p *process) error {
		st, now := p.st, p.now()
		if p.refusal != nil {
			return p.refusal
		} else if !st.Freeze.Until.After(now) {
			return p.deny("the instance is not frozen", "days in schedule.deny are lifted in its config; see: pullgate status %s", p.Name)
		}
		st.Freeze = Frozen{}
		st.record(Event{Event: EventThawed, SHA: st.Applied.SHA, Answerer: atTerminal(by)}, now)
		st.notice(st.say().Thawed(by), now)
		p.movePromise(now)
		return nil
	})
}

// movePromise gives the waiting approval the next open hours, but never a later end.
func (p *process) movePromise(now time.Time) {
	p.followHours(now)
	s := p.st.Scheduled
	if s == nil {
		return
	}
	next := p.nextHours(now)
	if !next.From.Before(s.Hours.Until) {
		p.st.lapse(message.HoursFrozen, now)
		return
	}
	s.Hours.From = next.From
	if next.Until.Before(s.Hours.Until) {
		s.Hours.Until = next.Until
	}
	m, _ := p.st.shown(s.ID)
	p.showScheduled(m, now)
}
