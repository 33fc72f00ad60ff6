package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// Origin is where an effective value came from.
type Origin string

const (
	FromBuiltIn Origin = "built-in"
	FromDefault Origin = "managed-default"
	FromFile    Origin = "file"
	FromProfile Origin = "managed-profile"
	FromBound   Origin = "managed-bound"
)

// Setting is the effective value of one key.
type Setting struct {
	Key    string          `json:"key"`
	Value  json.RawMessage `json:"value"`
	Origin Origin          `json:"source"`
	// Bound says in words what the policy allows, if it bounds the key.
	Bound string `json:"bound,omitempty"`
}

// setting is a key with its effective value.
type setting struct {
	key
	value  value
	origin Origin
	bound  *bound
}

// settled is a config file with every layer applied.
type settled struct {
	*reader
	policy   string // its path
	defaults values
	all      []setting
}

// Settings lists every key's effective value, in the order of the reference.
func (s settled) Settings() []Setting {
	all := make([]Setting, len(s.all))
	for i, e := range s.all {
		all[i] = Setting{Key: e.name, Value: json.RawMessage(e.format(e.value)), Origin: e.origin}
		if e.origin == FromProfile {
			all[i].Bound = "only " + e.format(e.value)
		} else if e.bound != nil {
			all[i].Bound = e.describeBound(*e.bound)
		}
	}
	return all
}

func (s settled) get(name string) setting {
	return s.all[slices.IndexFunc(s.all, func(e setting) bool { return e.name == name })]
}

// settle gives each key its effective value. From weak to strong the layers
// are: built-in default, managed default, the file, the profile. The bound
// then judges the result, whichever layer gave it.
func (r *reader) settle(top table, keys []key, managed layers) settled {
	s := settled{reader: r, policy: managed.path, defaults: managed.defaults, all: make([]setting, 0, len(keys))}
	written := r.read("", top, keys)
	var profile map[string]bound
	bounds := managed.bounds
	for _, k := range keys {
		e := setting{key: k, value: k.def, origin: FromBuiltIn}
		if v, ok := managed.defaults[k.name]; ok {
			e.value, e.origin = v, FromDefault
		}
		if v, ok := written[k.name]; ok {
			e.value, e.origin = v, FromFile
		}
		only, byProfile := profile[k.name]
		if byProfile {
			v := only.values[0]
			if e.origin == FromFile {
				s.refuseByPolicy(k.name, fmt.Sprintf("is set here, but the profile %q of %s sets it to %s", s.get("profile").value.text, s.policy, k.format(v)), "take the key out")
			}
			e.value, e.origin = v, FromProfile
		}
		e.value = s.forHost(k, e.value)
		if b, ok := bounds[k.name]; ok {
			e.takeBound(s.boundForHost(k, b))
		}
		k.set(e.value)
		s.check(e)
		if byProfile {
			e.bound = new(s.boundForHost(k, only))
		}
		if name := e.value.text; k.name == "profile" {
			s.checkProfile(name, managed)
			profile, bounds = managed.profileBounds(name), managed.inForce(name, keys)
		}
		s.all = append(s.all, e)
	}
	return s
}

func (e *setting) takeBound(b bound) {
	e.bound = &b
	v := e.value
	if e.kind == added {
		lacking := slices.DeleteFunc(slices.Clone(b.values[0].list), func(entry string) bool { return slices.Contains(v.list, entry) })
		v.list = slices.Concat(v.list, lacking)
	} else if e.origin == FromBuiltIn && !e.allows(b, v) {
		v = e.nearestWithin(b, v)
	}
	if e.origin == FromBuiltIn && !v.equal(e.value) {
		e.origin = FromBound
	}
	e.value = v
}

func (s settled) check(e setting) {
	var err error
	switch {
	case e.required && e.value.isZero() && e.origin == FromFile:
		s.refuse(e.name, "cannot be "+e.format(e.value), "set it. "+e.doc)
	case e.required && e.value.isZero():
		s.missing(e.name, "is missing", "set it. "+e.doc)
	case e.file != nil && e.value.text != "" && s.site.here:
		e.file.Data, err = safefs.ReadFile(e.value.text, MaxKeysSize)
	case e.file != nil && e.value.text != "" && e.bound != nil && slices.ContainsFunc(e.bound.values, value.isHash):
		return // only the host knows the content
	}
	if e.bound != nil && !e.allows(*e.bound, e.value) && err == nil {
		shown := e.format(e.value)
		if e.origin == FromBuiltIn {
			shown = "leaving it unset (" + shown + ")"
		}
		s.violation(e, shown)
	}
	for _, p := range problem.All(err) {
		s.refuseWith(p.Under(e.name))
	}
}

func (s settled) violation(e setting, what string) {
	fix := "choose a value within the bound"
	if e.value.text != "" && slices.EqualFunc(e.bound.values, []value{{}}, value.equal) {
		fix = "take the key out"
	}
	if e.bound.name == credentialsKey {
		fix += ", and give the unit the secret as a systemd credential"
	}
	s.refuseByPolicy(e.name, fmt.Sprintf("%s is past the managed bound %s, which allows %s", what, e.bound.name, e.describeBound(*e.bound)),
		fix+", or ask the admin of "+s.policy)
}

func (s settled) refuseByPolicy(key, cause, fix string) {
	s.refusal.Policy = s.refusal.Policy || !s.refused[key]
	s.refuse(key, cause, fix)
}

// needSecretFile refuses an unset key of a secret where the policy allows no
// systemd credential in its place. what is "key" or "token".
func (s settled) needSecretFile(from Sources, key, what string) {
	if s.get(key).value.isZero() && !from.Systemd {
		s.refuseByPolicy(key, "is missing, and the managed bound "+credentialsKey+" allows no systemd credential", "name the "+what+"'s file")
	}
}

func (s settled) checkProfile(name string, managed layers) {
	if _, ok := managed.profiles[name]; ok || name == "" {
		return
	}
	if managed.path == "" {
		s.refuse("profile", fmt.Sprintf("names the profile %q, but this host has no managed policy", name), "take the key out, or install the policy")
	} else {
		s.refuseByPolicy("profile", fmt.Sprintf("%s has no profile %q", s.policy, name), "choose from "+literal(slices.Sorted(maps.Keys(managed.profiles))))
	}
}

// demanded reports whether this instance in particular was given the value.
func (e setting) demanded() bool {
	return !e.value.isZero() && (e.origin == FromFile || e.origin == FromProfile)
}
