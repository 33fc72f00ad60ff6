package schedule

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

const (
	minutesADay  = 24 * 60
	minutesAWeek = 7 * minutesADay
)

// Week has the open minutes, from Sunday's first. A nil one is always open.
type Week [minutesAWeek]bool

var entryForm = regexp.MustCompile(`^([a-z][a-z, -]*?)? *(?:(\d\d?:\d\d) *- *(\d\d?:\d\d))?$`)

// ParseWeek reads entries such as "Mon-Fri 09:00-17:00", "22:00-02:00" and
// "Sat,Sun". Hours that pass midnight belong to the day on which they begin.
func ParseWeek(entries ...string) (*Week, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	w := new(Week)
	for _, entry := range entries {
		parts := entryForm.FindStringSubmatch(strings.ToLower(entry))
		if parts == nil {
			return nil, errors.New("it is not days, then a range of times on the 24-hour clock")
		}
		days, daysErr := parseDays(parts[1])
		from, until, timesErr := parseTimes(parts[2], parts[3])
		if err := errors.Join(daysErr, timesErr); err != nil {
			return nil, err
		}
		for _, day := range days {
			for minute := from; minute < until; minute++ {
				w[(day*minutesADay+minute)%minutesAWeek] = true
			}
		}
	}
	return w, nil
}

func parseDays(list string) (days []int, err error) {
	if list == "" {
		list = "sun-sat"
	}
	for part := range strings.SplitSeq(list, ",") {
		start, end, isRange := strings.Cut(part, "-")
		if !isRange {
			end = start
		}
		first, last := dayNamed(start), dayNamed(end)
		if first < 0 || last < 0 {
			return nil, errors.New("a day is none of Mon, Tue, Wed, Thu, Fri, Sat and Sun")
		}
		for i := range (last-first+7)%7 + 1 {
			days = append(days, (first+i)%7)
		}
	}
	return days, nil
}

func dayNamed(name string) int {
	name = strings.TrimSpace(name)
	for day := range 7 {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(time.Weekday(day).String()), name) {
			return day
		}
	}
	return -1
}

// parseTimes gives minutes since the start of the day.
func parseTimes(start, end string) (from, until int, err error) {
	if start == "" {
		return 0, minutesADay, nil
	}
	first, startErr := time.Parse("15:04", start)
	last, endErr := time.Parse("15:04", strings.Replace(end, "24:00", "00:00", 1))
	from, until = minuteOfDay(first), minuteOfDay(last)
	switch {
	case startErr != nil || endErr != nil:
		return 0, 0, errors.New("a time is not on the 24-hour clock")
	case from == until && end != "24:00":
		return 0, 0, errors.New("it ends when it starts; a whole day is 00:00-24:00")
	case until <= from:
		until += minutesADay
	}
	return from, until, nil
}

func minuteOfDay(t time.Time) int { return t.Hour()*60 + t.Minute() }

func (w *Week) open(minute int) bool { return w == nil || w[minute%minutesAWeek] }

// Within reports whether every open minute is open in other too.
func (w *Week) Within(other *Week) bool {
	for minute := range minutesAWeek {
		if w.open(minute) && !other.open(minute) {
			return false
		}
	}
	return true
}

// at says whether a time on the wall is open, and how long that lasts, up to a day.
func (w *Week) at(wall time.Time) (open bool, lasts time.Duration) {
	first, n := int(wall.Weekday())*minutesADay+minuteOfDay(wall), 1
	for n < minutesADay && w.open(first+n) == w.open(first) {
		n++
	}
	return w.open(first), wall.Truncate(time.Minute).Add(time.Duration(n) * time.Minute).Sub(wall)
}
