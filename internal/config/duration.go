package config

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const instant, day = time.Millisecond, 24 * time.Hour

func duration(to *time.Duration, def, least, most time.Duration) field {
	return field{typ: typeDuration, def: value{num: int64(def)}, min: int64(least), max: int64(most),
		set: func(v value) { *to = time.Duration(v.num) }}
}

// ParseDuration is time.ParseDuration with days in front.
func ParseDuration(s string) (time.Duration, error) {
	days, rest, ok := strings.Cut(s, "d")
	if !ok {
		return time.ParseDuration(s)
	}
	const most = 10_000 * time.Hour // no sum below overflows, and every key allows less
	hours, err := time.ParseDuration(days + "h")
	var more time.Duration
	if err == nil && rest != "" {
		more, err = time.ParseDuration(rest)
	}
	if err != nil || strings.Trim(days, "0123456789.") != "" || strings.ContainsAny(rest, "+-") {
		return 0, errors.New("not a duration")
	}
	return 24*min(hours, most) + min(more, 24*most), nil
}

func formatDuration(d time.Duration) string {
	if d <= 0 {
		return d.String()
	}
	var b strings.Builder
	for i, unit := range []time.Duration{day, time.Hour, time.Minute} {
		if d >= unit {
			fmt.Fprintf(&b, "%d%c", d/unit, "dhm"[i])
			d %= unit
		}
	}
	if d > 0 {
		b.WriteString(d.String())
	}
	return b.String()
}
