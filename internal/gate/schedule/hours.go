// Package schedule says when an apply may start. It makes no system call.
//
// Hours go by the clock on the wall: an instant is within them if that clock
// then shows a time within them. So an hour that daylight saving skips does not
// come, and one that it repeats counts both times.
package schedule

import (
	"cmp"
	"time"
)

// Hours are an instance's [schedule]. The zero value is always open.
type Hours struct {
	Allow *Week // nil for all of it
	Deny  []Dates
	Zone  *time.Location // nil for the host's

	// Override lets an approver apply outside the hours.
	Override bool
	// NoWaiting says that the policy lets no approval outlive its question.
	NoWaiting bool
}

// Span is the time from an instant up to, and not including, another.
type Span struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

// MaxSpan ends hours that go on and on, as an approval for them must not.
const MaxSpan = 24 * time.Hour

// In is t on the clock that the hours go by. now is a reading of the host's.
func (h Hours) In(t, now time.Time) time.Time { return t.In(cmp.Or(h.Zone, now.Location())) }

// Next is the first span of open hours from now on, and not before thaw. It
// starts at now if they are open.
func (h Hours) Next(now, thaw time.Time) Span {
	from := h.In(now, now)
	if thaw.After(now) {
		from = h.In(thaw, now)
	}
	for open, change := h.at(from); !open; open, change = h.at(from) {
		from = change
	}
	until, last := from, from.Add(MaxSpan)
	for open, change := h.at(until); open && until.Before(last); open, change = h.at(until) {
		until = change
	}
	if until.After(last) {
		until = last
	}
	return Span{from, until}
}

// at says whether t is open, and the first instant at which that may differ.
func (h Hours) at(t time.Time) (open bool, change time.Time) {
	_, offset := t.Zone()
	wall := t.UTC().Add(time.Duration(offset) * time.Second)
	open, lasts := h.Allow.at(wall)
	for _, d := range h.Deny {
		if wall.Before(d.from) {
			lasts = min(lasts, d.from.Sub(wall))
		} else if wall.Before(d.until) {
			open, lasts = false, d.until.Sub(wall)
			break
		}
	}
	if _, jump := t.ZoneBounds(); jump.After(t) {
		lasts = min(lasts, jump.Sub(t))
	}
	return open, t.Add(lasts)
}
