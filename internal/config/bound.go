package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pullgate/internal/digest"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/pattern"
	"pullgate/internal/problem"
)

// kind is how a policy bounds a key.
type kind string

const (
	allowed  kind = "allowed values"
	patterns kind = "allowed patterns" // allowed values, with * and **
	entries  kind = "allowed entries"  // of a list
	hours    kind = "allowed hours"
	ceiling  kind = "ceiling"
	floor    kind = "floor"
	added    kind = "always added"
)

// bound is a policy's limit on one key.
type bound struct {
	name   string  // the policy's key that sets it
	values []value // several only for allowed and patterns
}

const hashPrefix = "sha256:"

func (k key) parseBound(raw any) ([]value, *mistake) {
	if k.kind != allowed && k.kind != patterns {
		v, bad := k.parse(raw)
		if bad != nil {
			bad.fix = fmt.Sprintf("%s (the kind of this bound is: %s)", bad.fix, k.kind)
		}
		return []value{v}, bad
	}
	options, isList := raw.([]any)
	if !isList {
		options = []any{raw}
	}
	if len(options) == 0 || len(options) > maxEntries {
		return nil, &mistake{fmt.Sprintf("lists %d allowed values", len(options)), fmt.Sprintf("list from 1 to %d, or take the bound out", maxEntries)}
	}
	all := make([]value, len(options))
	for i, option := range options {
		var bad *mistake
		switch s, isText := option.(string); {
		case isText && k.typ == typeCommand:
			bad = &mistake{"is not a list of commands", `put each allowed command in a list of its own, such as [["/usr/bin/make", "install"]]`}
		case k.file != nil && strings.HasPrefix(s, hashPrefix):
			all[i].text, bad = fileHash(s)
		case k.kind == patterns && strings.Contains(s, "*"), isText && k.name == "repo.url": // a URL that leads nowhere does no harm
			all[i].text, bad = field{form: wildcards}.parseText(s)
		default:
			all[i], bad = k.parse(option)
		}
		if bad != nil {
			return nil, bad
		}
	}
	return all, nil
}

func fileHash(s string) (string, *mistake) {
	var d digest.Sum
	if err := d.UnmarshalText([]byte(s[len(hashPrefix):])); err != nil {
		return "", &mistake{err.Error(), "write sha256: and then the digits that sha256sum prints for the file"}
	}
	return hashPrefix + d.String(), nil
}

func wildcards(s string) (string, *mistake) {
	for part := range strings.FieldsFuncSeq(s, func(c rune) bool { return c == '/' || c == ':' }) {
		if part != "**" && strings.Contains(part, "**") {
			return "", &mistake{"has ** next to other characters", `make ** a whole part, as in "ssh://git@git.example.com/ops/**"`}
		}
	}
	// The policy is public, and messages repeat its bounds.
	_, err := remote.ParseURL(strings.ReplaceAll(s, "*", "1"))
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Kind == problem.Secret {
		return "", mistakeOf(p)
	}
	return s, nil
}

// matches holds a URL, a path or a name against a pattern. A wildcard matches
// none of the characters that could lead a URL to another host or directory
// than the one it seems to name.
func matches(pattern, s string) bool {
	ranges := strings.NewReplacer("{old}...{new}", "", "{old}..{new}", "") // a forge's link
	switch {
	case strings.Contains(ranges.Replace(s), ".."):
		return false
	case s == "" || !strings.Contains(pattern, "*"):
		return s == pattern
	}
	const asIs, deep = `[^/:@?#%\\]*`, `[^:@?#%\\]*`
	expr := strings.NewReplacer(`\*\*/`, "(?:"+deep+"/)?", `\*\*`, deep, `\*`, asIs).Replace(regexp.QuoteMeta(pattern))
	ok, _ := regexp.MatchString("^"+expr+"$", s) // what does not compile matches nothing
	return ok
}

// allows reports whether v is within the bound. For a key that names a file,
// a hash in the bound counts only if the file's content has been read.
func (k key) allows(b bound, v value) bool {
	limit := b.values[0]
	if k.zeroIsOff && (v.isZero() || limit.isZero()) {
		return limit.isZero()
	}
	switch k.kind {
	case ceiling:
		return v.num <= limit.num
	case floor:
		return v.num >= limit.num
	case entries:
		return !slices.ContainsFunc(v.list, outside(limit.list))
	case hours:
		return week(v.list).Within(week(limit.list))
	case allowed:
		return slices.ContainsFunc(b.values, v.equal)
	case patterns:
		return slices.ContainsFunc(b.values, func(p value) bool {
			if k.file != nil && strings.HasPrefix(p.text, hashPrefix) {
				return k.file.Data != nil && p.text == hashPrefix+digest.Of(k.file.Data).String()
			}
			return matches(p.text, v.text)
		})
	}
	return k.kind == added
}

// outside tests for an entry that is neither in the bound nor below a directory
// of it. Both are compared by what they mean, not by how they are spelled.
func outside(bound []string) func(entry string) bool {
	within := pattern.Scope(bound...)
	return func(entry string) bool { return !pattern.Scope(entry)[0].Within(within) }
}

// nearestWithin is what an unset key takes when its default is past the bound.
// It gives the default back where the choice is the host's to make.
func (k key) nearestWithin(b bound, def value) value {
	switch {
	case k.kind == entries && !def.isZero(): // switch on nothing that is off by default
		return value{list: slices.DeleteFunc(slices.Clone(def.list), outside(b.values[0].list))}
	case len(b.values) > 1 && k.def.isZero():
		return def
	}
	for _, v := range b.values {
		if k.kind != patterns || !v.isWildcard() {
			return v
		}
	}
	return def
}

func (v value) isHash() bool     { return strings.HasPrefix(v.text, hashPrefix) }
func (v value) isWildcard() bool { return v.isHash() || strings.Contains(v.text, "*") }

// describeBound completes "the policy allows".
func (k key) describeBound(b bound) string {
	each := make([]string, len(b.values))
	for i, v := range b.values {
		each[i] = k.format(v)
	}
	all := strings.Join(each, " or ")
	switch {
	case k.kind == added:
		return "anything, and adds " + all
	case k.zeroIsOff && b.values[0].isZero():
		return "anything"
	case k.typ == typeFlag && k.allows(b, flagValue(false)) && k.allows(b, flagValue(true)):
		return "anything"
	case k.typ == typeFlag:
	case k.kind == hours:
		return "only hours within " + all
	case k.kind == entries && k.zeroIsOff:
		return "one or more entries within " + all
	case k.kind == entries:
		return "only entries of " + all
	case k.kind == ceiling && k.zeroIsOff:
		return "at most " + all + ", and not off"
	case k.kind == ceiling:
		return "at most " + all
	case k.kind == floor:
		return "at least " + all
	case all == `""`:
		return "no value"
	}
	return "only " + all
}
