package config

import (
	"fmt"
	"time"
	_ "time/tzdata" // for hosts that have none of their own

	"pullgate/internal/gate/schedule"
)

const allowKey, denyKey, timezoneKey = "schedule.allow", "schedule.deny", "schedule.timezone"

func (c *Instance) scheduleSection() section {
	// checkSchedule reads these three from their settings.
	var allow, deny []string
	var zone string
	return section{check: c.checkSchedule, keys: []key{
		{allowKey, hours, list(&allow, openHours).offAtZero(), "The hours in which an apply may start, such as `\"Mon-Fri 09:00-17:00\"`. Unset: all."},
		{denyKey, added, list(&deny, deniedDates), "Days on which none may, such as `\"2027-12-24..2028-01-02\"`."},
		{timezoneKey, allowed, text(&zone, "", timezone).offUnder(allowKey, denyKey), "The zone of both, such as `\"Europe/Berlin\"`. Unset: the host's."},
		{"schedule.allow_override", ceiling, flag(&c.Rules.Hours.Override, false).offUnder(allowKey, denyKey),
			"Offer Apply now outside the hours and in a freeze."},
	}}
}

func openHours(s string) (string, *mistake) {
	if _, err := schedule.ParseWeek(s); err != nil {
		return "", &mistake{fmt.Sprintf("%.40q: %v", s, err), `write each entry like "Mon-Fri 09:00-17:00", "Sat,Sun 10:00-12:00" or "22:00-02:00"`}
	}
	return s, nil
}

func deniedDates(s string) (string, *mistake) {
	if _, err := schedule.ParseDates(s); err != nil {
		return "", &mistake{fmt.Sprintf("%.40q: %v", s, err), `write each entry like "2027-12-24..2028-01-02" or "2027-05-01"`}
	}
	return s, nil
}

func timezone(s string) (string, *mistake) {
	if _, err := time.LoadLocation(s); err != nil {
		return "", &mistake{fmt.Sprintf("%.40q is no time zone", s), `write its name in this letter case, such as "Europe/Berlin", "America/New_York" or "UTC"`}
	}
	return s, nil
}

// week is for entries that have passed their form.
func week(entries []string) *schedule.Week {
	w, _ := schedule.ParseWeek(entries...)
	return w
}

func (c *Instance) checkSchedule() {
	h := &c.Rules.Hours
	h.Allow = week(c.get(allowKey).value.list)
	for _, entry := range c.get(denyKey).value.list {
		dates, _ := schedule.ParseDates(entry)
		h.Deny = append(h.Deny, dates)
	}
	if name := c.get(timezoneKey).value.text; name != "" {
		h.Zone, _ = time.LoadLocation(name)
	}

	// An approval that waits outlives its question. A policy names that by
	// naming what it would wait for.
	ttl := c.get("limits.approval_ttl").bound
	h.NoWaiting = ttl != nil && !c.ofPolicy(allowKey) && !c.ofPolicy(denyKey)
	for _, key := range []string{allowKey, denyKey} {
		if h.NoWaiting && !c.get(key).value.isZero() {
			c.refuseByPolicy(key, "would let an approval wait past the managed bound "+ttl.name,
				"take the key out, or ask the admin of "+c.policy+" to bound "+key+" too")
		}
	}
}
