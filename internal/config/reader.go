package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/BurntSushi/toml"

	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// The largest files that are read.
const (
	MaxSize     = 64 << 10 // a config, a policy, signer.toml, an env file
	maxKeysFile = 4 << 20  // allowed signers, PGP keys
)

// table is a TOML table as the decoder gives it.
type table = map[string]any

// values are what one layer sets, by the key's name.
type values map[string]value

// reader collects the problems of one file.
type reader struct {
	path    string
	refusal problem.Refusal
	// refused are the keys that have a problem, so that none gets a second
	// one that only follows from the first.
	refused map[string]bool
}

func newReader(path string) *reader { return &reader{path: path, refused: map[string]bool{}} }

func (r *reader) refuse(key, cause, fix string) {
	if !r.refused[key] {
		r.refused[key] = true
		r.add(key, cause, fix)
	}
}

func (r *reader) add(key, cause, fix string) {
	place := r.path
	if key != "" {
		place += ": " + key
	}
	r.refusal.Problems = append(r.refusal.Problems, &problem.Problem{Place: place, Cause: cause, Fix: fix})
}

// refuseFile reports what is wrong with a file that a key names.
func (r *reader) refuseFile(key string, err error) {
	p := FileProblem(err)
	r.refuse(key, p.Place+" "+p.Cause, p.Fix)
}

// FileProblem restates an error of package safefs.
func FileProblem(err error) *problem.Problem {
	if e, ok := errors.AsType[*safefs.Error](err); ok {
		return &problem.Problem{Place: e.Path, Cause: e.Cause, Fix: e.Fix}
	}
	return &problem.Problem{Place: "a file", Cause: "cannot be read: " + err.Error(), Fix: "see that it exists and can be read"}
}

func (r *reader) err() error {
	if len(r.refusal.Problems) == 0 {
		return nil
	}
	return &problem.Refusal{Problems: slices.Clone(r.refusal.Problems), Policy: r.refusal.Policy}
}

func (r *reader) decode(data []byte) (top table, ok bool) {
	if len(data) > MaxSize {
		r.add("", fmt.Sprintf("is larger than the limit of %d bytes", MaxSize), "see that it is the right file, and shorten it")
		return nil, false
	}
	if nestsDeeply(data) {
		r.add("", fmt.Sprintf("nests keys or tables more than %d deep", maxDepth), "see that it is the right file")
		return nil, false
	}
	// The decoder would leave CRLF in a string of several lines, such as a script.
	_, err := toml.Decode(strings.ReplaceAll(string(data), "\r\n", "\n"), &top)
	if e, ok := errors.AsType[toml.ParseError](err); ok {
		r.add(strings.TrimSpace(fmt.Sprintf("line %d %.60s", e.Position.Line, e.LastKey)), fmt.Sprintf("is not valid TOML: %.200s", e.Message),
			`mend that line: it reads key = "value" or [section], with straight quotes, in a UTF-8 file`)
	} else if err != nil {
		r.add("", "is not valid TOML: "+err.Error(), "mend the file")
	}
	return top, err == nil
}

const maxDepth = 8

// nestsDeeply guards the decoder, whose time and memory grow with the square of the depth.
func nestsDeeply(data []byte) bool {
	stringsAndComments := regexp.MustCompile(`(?s)"""(?:\\.|.)*?(?:"{3,5}|$)|'''.*?(?:'{3,5}|$)|"(?:\\.|[^"\n])*"?|'[^'\n]*'?|#[^\n]*`)
	dots, braces := 0, 0
	for _, c := range stringsAndComments.ReplaceAll(data, nil) {
		switch c {
		case '.':
			dots++
		case '=', ',', '\n':
			dots = 0
		case '{':
			braces++
		case '}':
			braces--
		}
		if dots >= maxDepth || braces > maxDepth {
			return true
		}
	}
	return false
}

// walk calls visit for each known key in t and refuses all others. Problems
// are placed below prefix.
func (r *reader) walk(prefix string, t table, keys []key, visit func(k key, raw any)) {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	var descend func(section string, t table)
	descend = func(section string, t table) {
		for _, part := range slices.Sorted(maps.Keys(t)) {
			name := section + part
			if strings.Contains(part, ".") || part == "" { // one quoted word, and not a dotted key
				name = section + quote(part)
			}
			sub, isTable := t[part].(table)
			isSection := slices.ContainsFunc(names, func(n string) bool { return strings.HasPrefix(n, name+".") })
			switch i := slices.Index(names, name); {
			case i >= 0:
				visit(keys[i], t[part])
			case isSection && !isTable:
				r.refuse(prefix+name, "is a section, not a key", "write ["+prefix+name+"] on a line of its own, with its keys below")
			case isSection, len(sub) > 0 && strings.Count(name, ".") < 3:
				descend(name+".", sub)
			default:
				r.unknown(prefix, name, names)
			}
		}
	}
	descend("", t)
}

func (r *reader) unknown(prefix, name string, known []string) {
	place := fmt.Sprintf("%s%.80s", prefix, name)
	near := nearest(name, known)
	if near == "" && looksSecret(name) {
		r.add(place, "is an unknown key that looks like a secret", "take it out: a secret belongs in a file of its own or in a systemd credential")
		return
	} else if near == "" {
		r.add(place, "is an unknown key", "take it out, or see the list of keys in docs/config.md")
		return
	}
	where := "above the first [section]"
	section, leaf := splitName(prefix + near)
	if section != "" {
		where = "under [" + section + "]"
	}
	r.add(place, "is an unknown key", fmt.Sprintf("did you mean %s? Write %s %s", prefix+near, leaf, where))
	r.refused["meant "+prefix+near] = true
}

// missing refuses an absent key, unless it is there under a wrong name.
func (r *reader) missing(key, cause, fix string) {
	if !r.refused["meant "+key] {
		r.refuse(key, cause, fix)
	}
}

// read parses the values in t.
func (r *reader) read(prefix string, t table, keys []key) values {
	found := values{}
	r.walk(prefix, t, keys, func(k key, raw any) {
		if v, bad := k.parse(raw); bad != nil {
			r.refuse(prefix+k.name, bad.cause, bad.fix)
		} else {
			found[k.name] = v
		}
	})
	return found
}

func splitName(name string) (section, leaf string) {
	i := strings.LastIndex(name, ".")
	return name[:max(i, 0)], name[i+1:]
}

// nearest is the known name that was probably meant, if there is one: the same
// but for case and a slip or two, or the same key in another section.
func nearest(name string, known []string) string {
	name = strings.ToLower(strings.ReplaceAll(name, `"`, ""))
	best, least := "", min(3, len(name)/3+1)
	for _, k := range known {
		if len(name) > len(k)+2 {
			continue
		}
		if d := distance(name, k); d < least {
			best, least = k, d
		}
	}
	_, leaf := splitName(name)
	if i := slices.IndexFunc(known, func(k string) bool { _, l := splitName(k); return l == leaf }); best == "" && i >= 0 {
		return known[i]
	}
	return best
}

// distance counts the edits from a to b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// looksSecret reports whether a word of the name, or two in a row, name a secret.
func looksSecret(name string) bool {
	var spaced strings.Builder
	var last rune
	for _, c := range name {
		if unicode.IsUpper(c) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(c))
		last = c
	}
	secret := []string{"password", "passwd", "pwd", "secret", "token", "passphrase", "apikey", "bearer", "cookie"}
	before := ""
	for word := range strings.FieldsFuncSeq(spaced.String(), func(c rune) bool { return !unicode.IsLetter(c) }) {
		if slices.Contains(secret, word) || slices.Contains(secret, before+word) {
			return true
		}
		before = word
	}
	return false
}
