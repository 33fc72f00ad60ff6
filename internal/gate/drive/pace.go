package drive

import (
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/fault"
)

// Next is what a run knows of the one after it.
type Next struct {
	// At is when that is due. Zero leaves it to the timer.
	At time.Time
	// Busy says that this one did not get its turn, and knows nothing.
	Busy bool
}

// nextRun follows a round whose end is recorded. Only a fleet is ever in a hurry.
func (p *process) nextRun() (at time.Time) {
	l, m, now := p.sections.Lead, p.sections.Member, p.Now()
	refused := p.Fault.Kind == fault.Board || p.Fault.Kind == fault.Fetch
	owesWord := false // a Stop, or the report that a wave waits for
	switch r := p.Rules(); {
	case r == nil || r.Mode == gate.ModeOff:
	case m != nil:
		at, owesWord = p.member.NextLook(), !m.Turn.Commit.IsZero() && now.Before(m.Expires)
		refused = p.Fault.Kind != "" // whatever fails would fail again
	case l != nil:
		if owesWord = l.Rollout.Stopped(); p.Paused() == "" {
			at = l.NextLook(now)
		}
	}
	if refused && (owesWord || !at.IsZero()) {
		return fleet.BackOff(at, p.Fault.Since, now)
	}
	return at
}
