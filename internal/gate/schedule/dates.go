package schedule

import (
	"errors"
	"strings"
	"time"
)

// Dates is a denied span, in times on the wall.
type Dates struct{ from, until time.Time }

// ParseDates reads "2027-12-24..2028-01-02" or one date. Both days count whole,
// unless they have a time, as in "2027-12-24 15:00".
func ParseDates(text string) (Dates, error) {
	start, end, isRange := strings.Cut(text, "..")
	if !isRange {
		end = start
	}
	first, startErr := parseDate(start)
	last, endErr := parseDate(end)
	switch {
	case startErr != nil || endErr != nil:
		return Dates{}, errNoDate
	case !first.from.Before(last.until):
		return Dates{}, errors.New("it does not end after it starts")
	}
	return Dates{first.from, last.until}, nil
}

var errNoDate = errors.New("it is not a date from 2000 to 2099 as YEAR-MONTH-DAY, with or without HOUR:MINUTE")

// parseDate gives a whole day, or an instant.
func parseDate(text string) (Dates, error) {
	text = strings.Replace(strings.TrimSpace(text), "T", " ", 1)
	layout, length := time.DateOnly, 24*time.Hour
	if strings.Contains(text, " ") {
		layout, length = "2006-01-02 15:04", 0
	}
	t, err := time.Parse(layout, text)
	if err != nil || t.Year()/100 != 20 {
		return Dates{}, errNoDate
	}
	return Dates{t, t.Add(length)}, nil
}

// End is the instant at which a span that is denied up to that date would end.
// It also takes an instant in RFC 3339.
func (h Hours) End(date string, now time.Time) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, date); err == nil {
		return h.In(t, now), nil
	}
	d, err := parseDate(date)
	return Hours{Zone: h.Zone, Deny: []Dates{{until: d.until}}}.Next(now, now).From, err
}
