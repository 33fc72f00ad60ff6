package doctor

import (
	"time"

	"pullgate/internal/config"
	"pullgate/internal/gate/status"
)

// schedule gives only notes, since closed hours are no failure.
func (d *doctor) schedule(cfg *config.Instance, s status.Status) {
	const week = 7 * 24 * time.Hour
	h, now := cfg.Rules.Hours, time.Now()
	when := func(t time.Time) string { return h.In(t, now).Format("2006-01-02 15:04 MST") }
	if h.Zone == nil && (h.Allow != nil || h.Deny != nil) {
		d.advise(cfg.Name, CheckSchedule, cfg.PlaceOf("schedule.timezone"), "is unset, so the hours go by the host's clock, which shows "+when(now),
			`if that is not your time, set it, such as: timezone = "Europe/Berlin"`)
	}
	if s.Freeze != nil {
		d.advise(cfg.Name, CheckSchedule, string(cfg.Name), "is frozen until "+when(s.Freeze.Until), "to lift that: pullgate thaw "+string(cfg.Name))
	} else if s.Opens != nil && s.Opens.Sub(now) > week {
		d.advise(cfg.Name, CheckSchedule, cfg.PlaceOf("schedule.deny"), "lets no apply start before "+when(*s.Opens), "if that is not meant, correct the dates")
	}
}
