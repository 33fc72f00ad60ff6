package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"pullgate/internal/problem"
)

// The largest files that are read.
const (
	MaxSize     = 64 << 10 // a config, a policy, signer.toml, an env file
	MaxKeysSize = 4 << 20  // allowed signers, PGP keys
)

// table is a TOML table as the decoder gives it.
type table = map[string]any

// values are what one layer sets, by the key's name.
type values map[string]value

// reader collects the problems of one file, and of its drop-ins.
type reader struct {
	path    string
	site    Site
	refusal problem.Refusal
	// refused are the keys that have a problem, so that none gets a second
	// one that only follows from the first.
	refused map[string]bool
	// misspelt are the keys that are there under a wrong name.
	misspelt map[string]bool
	spots    map[string]spot // of a config with drop-ins
}

func newReader(path string) *reader {
	return &reader{path: path, refused: map[string]bool{}, misspelt: map[string]bool{}, spots: map[string]spot{}}
}

func (r *reader) refuse(key, cause, fix string) { r.refuseWith(problem.New(key, cause, fix)) }

// refuseWith takes a problem whose place is a key.
func (r *reader) refuseWith(p *problem.Problem) {
	if !r.refused[p.Place] {
		r.refused[p.Place] = true
		r.refusal.Problems = append(r.refusal.Problems, r.Placed(p))
	}
}

// add is for a place that can have several problems.
func (r *reader) add(key, cause, fix string) {
	r.refusal.Problems = append(r.refusal.Problems, r.Placed(problem.New(key, cause, fix)))
}

func (r *reader) err() error {
	if len(r.refusal.Problems) == 0 {
		return nil
	}
	return &problem.Refusal{Problems: slices.Clone(r.refusal.Problems), Policy: r.refusal.Policy}
}

// quotedText is how the decoder repeats a value, which may be a pasted secret.
var quotedText = regexp.MustCompile(`".{2,}"`)

func (r *reader) decode(data []byte) (top table, ok bool) {
	if len(data) > MaxSize {
		r.refusal.Problems = append(r.refusal.Problems,
			problem.New(r.path, fmt.Sprintf("is larger than the limit of %d bytes", MaxSize), "see that it is the right file, and shorten it"))
		return nil, false
	}
	// The decoder would leave CRLF in a string of several lines, such as a script.
	_, err := toml.Decode(strings.ReplaceAll(string(data), "\r\n", "\n"), &top)
	if err != nil {
		e, _ := errors.AsType[toml.ParseError](err)
		r.add(strings.TrimSpace(fmt.Sprintf("line %d %.60s", e.Position.Line, e.LastKey)),
			fmt.Sprintf("is not valid TOML: %.200s", quotedText.ReplaceAllString(e.Message, "a word")),
			`mend that line: it reads key = "value" or [section], with straight quotes and plain spaces, in a UTF-8 file`+
				"\n  a key or a [section] may stand only once; for several sync entries, head each with [[sync]]")
	}
	return top, err == nil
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
	if near == "" {
		r.add(place, "is an unknown key", "take it out, or see the keys in docs/config.md; what looks like a secret belongs in a file of its own")
		return
	}
	where := "above the first [section]"
	section, leaf := SplitKey(prefix + near)
	if section != "" {
		where = "under [" + section + "]"
	}
	r.add(place, "is an unknown key", fmt.Sprintf("did you mean %s? Write %s %s", prefix+near, leaf, where))
	r.misspelt[prefix+near] = true
}

// missing refuses an absent key, unless it is there under a wrong name.
func (r *reader) missing(key, cause, fix string) {
	if !r.misspelt[key] {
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

// SplitKey cuts "repo.url" into its section and its last word.
func SplitKey(name string) (section, leaf string) {
	i := strings.LastIndex(name, ".")
	return name[:max(i, 0)], name[i+1:]
}
