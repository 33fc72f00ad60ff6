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
	"slices"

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
	ordered    bool // a list in which a later entry wins
	early      bool // see beforeSync
	namesFile  bool // one of the gate's own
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

// ownFile is the path of a key or the like, which a commit must not replace unwatched.
func ownFile(to *string) field {
	f := text(to, "", absolutePath)
	f.namesFile = true
	return f
}

func gateFile(to *File) field {
	f := ownFile(&to.Path)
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

func convert[To, From ~string](from []From) (to []To) {
	for _, s := range from {
		to = append(to, To(s))
	}
	return to
}
