package config

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"pullgate/internal/digest"
)

// Policy is the content of a managed policy file.
type Policy struct {
	Path         string
	Digest       digest.Sum // of the file's bytes
	Organisation string
	Serial       int64

	RequireSignature bool
	ConfinedChecks   bool
	Secrets          Sources
	Credentials      []string // Secrets, in words

	version            int64
	instance, listener layers
}

// layers is what a policy says about one kind of config.
type layers struct {
	path     string // of the policy
	prefix   string // of its keys
	bounds   map[string]bound
	others   map[string]bound // on the listener, which bear on an instance too
	defaults values
	profiles map[string]values
}

const (
	policyVersion  = 1
	credentialsKey = "require.credentials"
)

func noPolicy() *Policy { return &Policy{Secrets: Sources{File: true, Systemd: true}} }

func (p *Policy) keys() []key {
	return []key{
		{name: "version", field: number(&p.version, 0, policyVersion, policyVersion).must(), doc: "The version of the file's format: `version = 1`."},
		{name: "organisation", field: text(&p.Organisation, "", nil).upTo(128), doc: "Whose policy it is, in at most 128 bytes."},
		{name: "serial", field: number(&p.Serial, 0, 0, math.MaxInt64), doc: "A number that may never go down."},
		{name: "require.signature", field: flag(&p.RequireSignature, false), doc: "Refuse this policy unless it is signed."},
		{name: "require.confined_checks", field: flag(&p.ConfinedChecks, false), doc: "Run no `check` or `summary` without the full sandbox."},
		{name: credentialsKey, field: list(&p.Credentials, nil, "file", "systemd").of("file", "systemd").must(), doc: "Where secrets may come from."},
	}
}

// ParsePolicy reads the text of a policy. The error is a *problem.Refusal.
func ParsePolicy(path string, data []byte) (*Policy, error) {
	r := newReader(path)
	r.refusal.Policy = true
	top, ok := r.decode(data)
	if !ok {
		return nil, r.err()
	}
	if v, ok := top["version"].(int64); ok && v != policyVersion { // its keys would only add noise
		r.refuse("version", fmt.Sprintf("is %d, and this pullgate reads only version %d", v, policyVersion), "upgrade pullgate, or ship a policy of that version")
		return nil, r.err()
	}
	p := &Policy{Path: path, Digest: digest.Of(data)}
	r.nearMisses("", top, "instance", "listener")
	instance, listener := r.take("", top, "instance"), r.take("", top, "listener")
	r.settle(top, p.keys(), layers{})
	p.Secrets = Sources{File: slices.Contains(p.Credentials, "file"), Systemd: slices.Contains(p.Credentials, "systemd")}
	instanceKeys, listenerKeys := new(Instance).keys(), new(Listener).keys()
	p.instance, p.listener = r.readBounds("instance.", instance, instanceKeys), r.readBounds("listener.", listener, listenerKeys)
	p.requireBounds(p.instance.bounds, instanceKeys)
	p.requireBounds(p.listener.bounds, listenerKeys)
	r.readValues("instance.", instance, instanceKeys, &p.instance)
	r.readValues("listener.", listener, listenerKeys, &p.listener)
	if err := r.err(); err != nil {
		return nil, err
	}
	return p, nil
}

// requireBounds adds the bounds that follow from [require].
func (p *Policy) requireBounds(bounds map[string]bound, keys []key) {
	for _, k := range keys {
		_, named := bounds[k.name]
		switch {
		case k.secretFile && !p.Secrets.File:
			bounds[k.name] = bound{credentialsKey, []value{k.def}}
		case k.name == "commands.check_network" && p.ConfinedChecks && !named:
			bounds[k.name] = bound{"require.confined_checks", []value{k.def}}
		}
	}
}

// nearMisses refuses and removes the near misses of the sections that t may have.
func (r *reader) nearMisses(prefix string, t table, sections ...string) {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if near := nearest(name, sections); near != "" && near != name {
			r.add(fmt.Sprintf("%s%.80s", prefix, name), "is an unknown key", "did you mean "+prefix+near+"?")
			delete(t, name)
		}
	}
}

// take removes the table of that name from t and returns it.
func (r *reader) take(prefix string, t table, name string) table {
	raw, present := t[name]
	sub, ok := raw.(table)
	if present && !ok {
		r.refuse(prefix+name, "is a section, not a key", "write ["+prefix+name+"] on a line of its own, with its keys below")
	}
	delete(t, name)
	return sub
}

func (r *reader) readBounds(prefix string, t table, keys []key) layers {
	s := layers{path: r.path, prefix: prefix, bounds: map[string]bound{}, profiles: map[string]values{}}
	r.nearMisses(prefix, t, "bounds", "defaults", "profiles")
	r.walk(prefix+"bounds.", r.take(prefix, t, "bounds"), keys, func(k key, raw any) {
		name := prefix + "bounds." + k.name
		if all, bad := k.parseBound(raw); bad != nil {
			r.refuse(name, bad.cause, bad.fix)
		} else {
			s.bounds[k.name] = bound{name, all}
		}
	})
	return s
}

// readValues reads the defaults and the profiles, which is all that t may have left.
func (r *reader) readValues(prefix string, t table, keys []key, s *layers) {
	s.defaults = r.within(prefix+"defaults.", r.take(prefix, t, "defaults"), keys, s.bounds)

	profiles := r.take(prefix, t, "profiles")
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		if _, bad := profileName(name); bad != nil {
			r.add(prefix+"profiles", bad.cause, bad.fix)
		} else { // keys[0] is "profile": none picks another
			s.profiles[name] = r.within(prefix+"profiles."+name+".", r.take(prefix+"profiles.", profiles, name), keys[1:], s.bounds)
		}
	}
	for _, pick := range s.pickedProfiles() {
		if _, ok := s.profiles[pick]; !ok && pick != "" {
			r.add(prefix+"profiles", fmt.Sprintf("lacks the profile %q, which a bound or a default names", pick), "add ["+prefix+"profiles."+pick+"]")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		r.add(fmt.Sprintf("%s%.80s", prefix, name), "is an unknown key", strings.ReplaceAll("put keys under [@bounds], [@defaults] or [@profiles.NAME]", "@", prefix))
	}
}

// within reads defaults or a profile, which may not pass the policy's own bounds.
func (r *reader) within(prefix string, t table, keys []key, bounds map[string]bound) values {
	found := r.read(prefix, t, keys)
	for _, k := range keys {
		v, set := found[k.name]
		b, bounded := bounds[k.name]
		byContent := v.text != "" && slices.ContainsFunc(b.values, value.isHash) // known only on the host
		if set && bounded && !byContent && !k.allows(b, v) {
			r.refuse(prefix+k.name, fmt.Sprintf("%s is past the policy's own bound %s, which allows %s", k.format(v), b.name, k.describeBound(b)), "change one of the two")
		}
	}
	return found
}
