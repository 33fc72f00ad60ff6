package schedule

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func hours(zone, allow string, deny ...string) Hours {
	h := Hours{Zone: must(time.LoadLocation(zone)), Allow: must(ParseWeek(strings.FieldsFunc(allow, func(c rune) bool { return c == ';' })...))}
	for _, d := range deny {
		h.Deny = append(h.Deny, must(ParseDates(d)))
	}
	return h
}

func utc(text string) time.Time { return must(time.Parse("2006-01-02 15:04", text)) }

func TestTheNextOpenHours(t *testing.T) {
	const berlin, office = "Europe/Berlin", "Mon-Fri 09:00-17:00"
	for name, c := range map[string]struct {
		hours            Hours
		now, from, until string // in UTC
	}{
		"open":                       {hours(berlin, office), "2027-01-04 10:00", "2027-01-04 10:00", "2027-01-04 16:00"},
		"the end is outside":         {hours(berlin, office), "2027-01-08 16:00", "2027-01-11 08:00", "2027-01-11 16:00"},
		"over a weekend's change":    {hours(berlin, office), "2027-03-26 16:00", "2027-03-29 07:00", "2027-03-29 15:00"},
		"a night is its first day":   {hours("UTC", "Sat 22:00-02:00"), "2027-01-03 01:00", "2027-01-03 01:00", "2027-01-03 02:00"},
		"days that wrap":             {hours("UTC", "sat-MONDAY 9:00-24:00"), "2027-01-05 00:00", "2027-01-09 09:00", "2027-01-10 00:00"},
		"entries that touch":         {hours("UTC", "22:00-02:00;Mon, Wed 02:00 - 03:00"), "2027-01-03 12:00", "2027-01-03 22:00", "2027-01-04 03:00"},
		"days alone":                 {hours("UTC", "Sat"), "2027-01-03 12:00", "2027-01-09 00:00", "2027-01-10 00:00"},
		"an hour that is skipped":    {hours(berlin, "02:00-03:00"), "2027-03-27 12:00", "2027-03-29 00:00", "2027-03-29 01:00"},
		"a start that is skipped":    {hours(berlin, "02:30-04:00"), "2027-03-27 12:00", "2027-03-28 01:00", "2027-03-28 02:00"},
		"an hour that is repeated":   {hours(berlin, "02:00-03:00"), "2027-10-30 12:00", "2027-10-31 00:00", "2027-10-31 02:00"},
		"the second half past two":   {hours(berlin, "02:00-02:30"), "2027-10-31 00:45", "2027-10-31 01:00", "2027-10-31 01:30"},
		"the last day is denied":     {hours(berlin, "", "2027-12-24..2028-01-02"), "2027-12-23 23:00", "2028-01-02 23:00", "2028-01-03 23:00"},
		"a denial cuts hours short":  {hours(berlin, office, "2027-12-24 12:00..2028-01-02"), "2027-12-24 09:00", "2027-12-24 09:00", "2027-12-24 11:00"},
		"a midnight that is skipped": {hours("America/Santiago", "", "2027-09-04"), "2027-09-04 12:00", "2027-09-05 04:00", "2027-09-06 04:00"},
		"a leap year's last day":     {hours(berlin, office, "2027-01-01..2040-12-31"), "2027-06-01 00:00", "2041-01-01 08:00", "2041-01-01 16:00"},
	} {
		got := c.hours.Next(utc(c.now), time.Time{})
		if !got.From.Equal(utc(c.from)) || !got.Until.Equal(utc(c.until)) {
			t.Errorf("%s: got %v to %v, want %s to %s", name, got.From.UTC(), got.Until.UTC(), c.from, c.until)
		}
	}
}

// The slow way reads the clock on the wall each minute.
func TestNextAgreesWithALookEveryMinute(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		zone := []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"}[dice.IntN(4)]
		now := utc([]string{"2027-03-26 00:00", "2027-04-01 00:00", "2027-09-03 00:00", "2027-10-01 00:00", "2027-10-29 00:00"}[dice.IntN(5)])
		now = now.Add(time.Duration(dice.IntN(3*minutesADay)) * time.Minute)
		thaw := now.Add(time.Duration(dice.IntN(48)-24) * time.Hour)
		start, length, first, days := 15*dice.IntN(16), 15+15*dice.IntN(95), dice.IntN(7), 1+dice.IntN(7)
		end, denied := (start+length)%minutesADay, now.AddDate(0, 0, dice.IntN(4)).Format(time.DateOnly)
		entry := fmt.Sprintf("%s-%s %d:%02d-%d:%02d", time.Weekday(first), time.Weekday((first+days-1)%7), start/60, start%60, end/60, end%60)
		h := hours(zone, entry, denied)

		open := func(at time.Time) bool {
			wall := at.In(h.Zone)
			minute, day := wall.Hour()*60+wall.Minute(), int(wall.Weekday())
			if minute < start {
				minute, day = minute+minutesADay, day+6
			}
			return (day-first+7)%7 < days && minute < start+length && wall.Format(time.DateOnly) != denied && !at.Before(thaw)
		}
		from := now
		for !open(from) {
			from = from.Add(time.Minute)
		}
		until := from
		for open(until) && until.Sub(from) < MaxSpan {
			until = until.Add(time.Minute)
		}
		if got := h.Next(now, thaw); !got.From.Equal(from) || !got.Until.Equal(until) {
			t.Fatalf("%q but for %s in %s, at %v: got %v, want %v to %v", entry, denied, zone, now, got, from, until)
		}
	}
}

func TestWhatIsNoHoursIsRefused(t *testing.T) {
	for _, entry := range []string{"9-17", "09:00", "9am-5pm", "09:00–17:00", "Mo-Fr 09:00-17:00", "Mon Fri", "Mon, 09:00-10:00", "Mon-Wed-Fri",
		"09:00-09:00", "24:00-02:00", "09:60-10:00", "09:00-24:01", "09:00-12:00,13:00-17:00", "weekdays"} {
		if _, err := ParseWeek(entry); err == nil {
			t.Errorf("%q is taken for hours", entry)
		}
	}
	for _, text := range []string{"24.12.2027", "12/24/2027", "2027-02-30", "2027-12-24..", "2028-01-02..2027-12-24", "2027-12-24 15:00", "0027-12-24", "2027-12-24 - 2028-01-02"} {
		if _, err := ParseDates(text); err == nil {
			t.Errorf("%q is taken for dates", text)
		}
	}
}

func TestAFreezeEndsAsADeniedSpanWould(t *testing.T) {
	h, now := hours("Europe/Berlin", "Mon 09:00-10:00"), utc("2027-01-01 12:00")
	for date, want := range map[string]string{"2027-07-01": "2027-07-01 22:00", "2027-01-01T15:30": "2027-01-01 14:30", "2027-01-02T03:00:00Z": "2027-01-02 03:00"} {
		if got := must(h.End(date, now)); !got.Equal(utc(want)) {
			t.Errorf("%s: got %v, want %s", date, got.UTC(), want)
		}
	}
}
