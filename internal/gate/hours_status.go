package gate

import (
	"time"

	"pullgate/internal/repo"
)

// ScheduledStatus is an approval that waits for its hours.
type ScheduledStatus struct {
	SHA   repo.SHA  `json:"sha"`
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

func (p *process) showHours(s *Status, now time.Time) {
	if w := p.st.Scheduled; w != nil && now.Before(w.Hours.Until) {
		s.Scheduled = &ScheduledStatus{w.SHA, *stamp(w.Hours.From), *stamp(w.Hours.Until)}
	}
	if f := p.st.Freeze; f.Until.After(now) {
		s.Freeze = &Frozen{*stamp(f.Until), f.Reason, f.By}
	}
	if p.rules != nil {
		s.Opens = stamp(p.opens(now))
	}
}
