// Package config reads the text of pullgate's own files: an instance's config,
// the listener's, and the managed policy that bounds them both.
//
// Each file has one table of keys. Parsing, the policy's bounds, the digest and
// the reference in the docs all follow from it, so no key can miss one of them.
// One pass finds every problem of a file, and no accepted config is looser than
// the policy it was read under. Whether that policy can be trusted is for
// package managed to say.
package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
)

// key is one row of a table of keys.
type key struct {
	name string
	kind kind
	field
	doc string
}

// field is what a key may hold, and where its value goes.
type field struct {
	typ        typ
	def        value
	min, max   int64    // of a number or a duration
	longest    int      // of a text, if less than maxText
	choices    []string // of a text, or of a list's entries
	form       form     // likewise
	required   bool
	byHost     bool // see perHost
	secretFile bool // a policy that allows only systemd credentials forbids the key
	// zeroIsOff marks a zero that lifts a restriction, and so is the loosest
	// value although it is the smallest.
	zeroIsOff bool
	// shutBy are the keys whose bounds this one could get round.
	shutBy []string
	file   *File // takes the content of the file that the value names
	set    func(value)
}

type typ string

const (
	typeText     typ = "string"
	typeFlag     typ = "boolean"
	typeNumber   typ = "integer"
	typeSize     typ = "size"
	typeDuration typ = "duration"
	typeList     typ = "list"
	typeCommand  typ = "command"
	typeWaves    typ = "list of lists"
	typePeople   typ = "section"
)

// value holds any type: a flag, a number and a duration in num.
type value struct {
	num  int64
	text string
	list []string
}

func (v value) equal(w value) bool {
	return v.num == w.num && v.text == w.text && slices.Equal(v.list, w.list)
}

func (v value) isZero() bool { return v.equal(value{}) }

// form checks a string and gives its one spelling.
type form func(string) (string, *mistake)

// mistake is a problem that does not know its place yet.
type mistake struct{ cause, fix string }

func mistakeOf(err error) *mistake {
	p := problem.All(err)[0]
	return &mistake{p.Cause, p.Fix}
}

func text[T ~string](to *T, def string, f form) field {
	return field{typ: typeText, def: value{text: def}, form: f, set: func(v value) { *to = T(v.text) }}
}

// choice has its first choice as the default.
func choice[T ~string](to *T, choices ...T) field {
	f := text(to, string(choices[0]), nil)
	f.choices = convert[string](choices)
	return f
}

func gateFile(to *File) field {
	f := text(&to.Path, "", absolutePath)
	f.file = to
	return f
}

func flag(to *bool, def bool) field {
	return field{typ: typeFlag, def: flagValue(def), set: func(v value) { *to = v.num != 0 }}
}

func flagValue(on bool) value {
	if on {
		return value{num: 1}
	}
	return value{}
}

func number[T int | int64](to *T, def, least, most int64) field {
	return field{typ: typeNumber, def: value{num: def}, min: least, max: most, set: func(v value) { *to = T(v.num) }}
}

func duration(to *time.Duration, def, least, most time.Duration) field {
	return field{typ: typeDuration, def: value{num: int64(def)}, min: int64(least), max: int64(most),
		set: func(v value) { *to = time.Duration(v.num) }}
}

func list[S ~[]T, T ~string](to *S, f form, def ...T) field {
	return field{typ: typeList, def: value{list: convert[string](def)}, form: f, set: func(v value) { *to = convert[T](v.list) }}
}

func argvField(to *[]string) field {
	return field{typ: typeCommand, set: func(v value) { *to = slices.Clone(v.list) }}
}

func (f field) must() field             { f.required = true; return f }
func (f field) upTo(bytes int) field    { f.longest = bytes; return f }
func (f field) secret() field           { f.secretFile = true; return f }
func (f field) offAtZero() field        { f.zeroIsOff = true; return f }
func (f field) of(some ...string) field { f.choices = some; return f }

// offUnder holds a key to its default under a policy that bounds one of the
// others, of an instance or the listener, and does not bound this one.
func (f field) offUnder(others ...string) field { f.shutBy = others; return f }

func convert[To, From ~string](from []From) (to []To) {
	for _, s := range from {
		to = append(to, To(s))
	}
	return to
}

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
			d, err := parseDuration(raw)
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

const instant, day = time.Millisecond, 24 * time.Hour

// parseDuration is time.ParseDuration with days in front.
func parseDuration(s string) (time.Duration, error) {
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
