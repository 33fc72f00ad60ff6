package config

import (
	"regexp"
	"strconv"
	"strings"
)

// size is spelled in bytes whatever unit the file has, so a unit changes no digest.
func size(to *int64, def, least, most int64) field {
	f := number(to, def, least, most)
	f.typ = typeSize
	return f
}

// A bare "M" is no unit: programs disagree on what it means.
var (
	sizeForm  = regexp.MustCompile(`^(\d{1,13}(?:\.\d{1,2})?) ?([a-z]+)$`)
	sizeUnits = map[string]float64{"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40}
)

func parseSize(s string) (bytes int64, ok bool) {
	parts := sizeForm.FindStringSubmatch(strings.ToLower(s))
	if parts == nil {
		return 0, false
	}
	count, _ := strconv.ParseFloat(parts[1], 64)
	unit, ok := sizeUnits[parts[2]]
	return int64(min(count*unit+0.5, 1<<62)), ok
}
