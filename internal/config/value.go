package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"pullgate/internal/plain"
)

const (
	maxEntries = 1000 // of a list
	maxText    = 4095 // bytes of a string
)

// parse turns what the TOML decoder gave into a value within the hard limits.
func (f field) parse(raw any) (v value, bad *mistake) {
	switch raw := raw.(type) {
	case bool:
		if f.typ == typeFlag {
			return flagValue(raw), nil
		}
	case int64:
		if f.typ == typeNumber || f.typ == typeSize || f.typ == typeDuration && raw == 0 {
			return f.inRange(raw)
		}
	case string:
		switch {
		case f.typ == typeSize:
			n, ok := parseSize(raw)
			if !ok {
				return v, &mistake{fmt.Sprintf("%.24q is not a size", raw), "write " + examples[f.typ]}
			}
			return f.inRange(n)
		case f.typ == typeDuration:
			d, err := ParseDuration(raw)
			if err != nil {
				return v, &mistake{fmt.Sprintf("%.24q is not a duration", raw), "write " + examples[f.typ]}
			}
			return f.inRange(int64(d))
		case f.typ == typeText && raw == "" && f.def.isZero() && !f.required:
			return v, nil
		case f.typ == typeText:
			v.text, bad = f.parseText(raw)
			return v, bad
		}
	case table:
		if f.typ == typePeople {
			return parsePeople(raw)
		}
	case []any:
		if f.typ == typeWaves {
			return parseWaves(raw)
		}
		if f.typ == typeList || f.typ == typeCommand {
			return f.parseList(raw)
		}
	}
	return v, &mistake{"has the wrong type: it is " + describe(raw), "write " + examples[f.typ]}
}

func (f field) inRange(n int64) (value, *mistake) {
	if n < f.min || n > f.max {
		return value{}, &mistake{f.format(value{num: n}) + " is out of range", "choose from " + f.limits()}
	}
	return value{num: n}, nil
}

func (f field) limits() string {
	return f.format(value{num: f.min}) + " to " + f.format(value{num: f.max})
}

// parseText repeats a string in its message only where no secret is likely to
// have been pasted.
func (f field) parseText(s string) (string, *mistake) {
	switch {
	case s == "":
		return "", &mistake{"has an empty string", "write a value, or take it out"}
	case len(s) > cmp.Or(f.longest, maxText):
		return "", &mistake{fmt.Sprintf("has a string of more than %d bytes", cmp.Or(f.longest, maxText)), "shorten it"}
	case s != strings.TrimFunc(s, unicode.IsSpace):
		return "", &mistake{"has a space at the start or the end of a string", "take the space out from between the quotes"}
	case s != plain.Clean(s):
		return "", &mistake{"has a control or invisible character", "type the value again"}
	case f.choices != nil && !slices.Contains(f.choices, s):
		fix := "choose from " + literal(f.choices)
		if near := nearest(s, f.choices); near != "" {
			fix = fmt.Sprintf("write %q, or %s", near, fix)
		}
		return "", &mistake{fmt.Sprintf("%.24q is not a known value", s), fix}
	case f.form != nil:
		return f.form(s)
	}
	return s, nil
}

func (f field) parseList(raw []any) (v value, bad *mistake) {
	if len(raw) > maxEntries {
		return v, &mistake{fmt.Sprintf("has more than %d entries", maxEntries), "shorten the list"}
	}
	for i, entry := range raw {
		s, ok := entry.(string)
		switch {
		case !ok:
			bad = &mistake{fmt.Sprintf("entry %d is %s", i+1, describe(entry)), "write " + examples[f.typ]}
		case f.typ == typeList:
			s, bad = f.parseText(s)
		case i == 0:
			s, bad = field{form: program}.parseText(s)
		case strings.Contains(s, "\x00"):
			bad = &mistake{fmt.Sprintf("entry %d has a NUL character, which no argument can hold", i+1), "take it out"}
		}
		if bad != nil {
			return value{}, bad
		}
		if f.typ == typeCommand || !slices.Contains(v.list, s) {
			v.list = append(v.list, s)
		}
	}
	return v, nil
}

func describe(raw any) string {
	switch raw.(type) {
	case string:
		return "a string"
	case bool:
		return "true or false"
	case int64:
		return "a whole number"
	case float64:
		return "a number with a fraction"
	case []any:
		return "a list"
	case time.Time:
		return "a date or a time"
	}
	return "a table"
}

var examples = map[typ]string{
	typeText:     "a string in quotes",
	typeFlag:     "true or false, without quotes",
	typeNumber:   "a whole number, without quotes or a unit",
	typeSize:     `a whole number of bytes, or a number and a unit in quotes, such as "512MiB" or "1GB"`,
	typeDuration: `a number and a unit (d, h, m, s or ms) in quotes, such as "90s", "1h30m" or "7d"`,
	typeList:     `a list of strings, such as ["a", "b"]`,
	typeWaves:    wavesExample,
	typePeople:   peopleExample,
	typeCommand:  `the program and each argument as a string of a list, such as ["/usr/bin/make", "install"]; no shell reads it`,
}

// format spells a value so that it is both TOML and JSON. The digest rests on
// this spelling.
func (f field) format(v value) string {
	switch f.typ {
	case typeFlag:
		return strconv.FormatBool(v.num != 0)
	case typeNumber, typeSize:
		return strconv.FormatInt(v.num, 10)
	case typeDuration:
		return quote(formatDuration(time.Duration(v.num)))
	case typeText:
		return quote(v.text)
	case typeWaves:
		return "[" + strings.Join(v.list, ", ") + "]"
	case typePeople: // in JSON alone
		return "{" + strings.Join(v.list, ", ") + "}"
	}
	return literal(v.list)
}

func literal(list []string) string {
	quoted := make([]string, len(list))
	for i, s := range list {
		quoted[i] = quote(s)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func quote(s string) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(s) // a string always encodes
	return strings.TrimSuffix(b.String(), "\n")
}
