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
	instance, listener section
}

// section is what a policy says about one kind of config.
type section struct {
	path     string // of the policy
	bounds   map[string]bound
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
		{name: "organisation", field: text(&p.Organisation, "", atMost(128)), doc: "Whose policy it is, in at most 128 bytes."},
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
	r.misspelt("", top, "instance", "listener")
	instance, listener := r.take("", top, "instance"), r.take("", top, "listener")
	r.settle(top, p.keys(), section{})
	p.Secrets = Sources{File: slices.Contains(p.Credentials, "file"), Systemd: slices.Contains(p.Credentials, "systemd")}
	p.instance = r.section("instance.", instance, new(Instance).keys(), p.implyInstanceBounds)
	p.listener = r.section("listener.", listener, new(Listener).keys(), func(b map[string]bound) { p.forbidFiles(b, "token_file") })
	if err := r.err(); err != nil {
		return nil, err
	}
	return p, nil
}

// implyInstanceBounds closes the ways round what the policy says in so many words.
func (p *Policy) implyInstanceBounds(bounds map[string]bound) {
	p.forbidFiles(bounds, "repo.deploy_key", "repo.token_file")
	imply := func(key, by string) {
		if _, ok := bounds[key]; !ok {
			bounds[key] = bound{by, []value{{}}}
		}
	}
	if p.ConfinedChecks {
		imply("commands.check_network", "require.confined_checks")
	}
	// Either file alone decides who may sign.
	const ssh, pgp = "signatures.allowed_signers", "signatures.pgp_keys"
	if b, ok := bounds[ssh]; ok {
		imply(pgp, b.name)
	} else if b, ok := bounds[pgp]; ok {
		imply(ssh, b.name)
	}
}

func (p *Policy) forbidFiles(bounds map[string]bound, secrets ...string) {
	for _, key := range secrets {
		if !p.Secrets.File {
			bounds[key] = bound{credentialsKey, []value{{}}}
		}
	}
}

// misspelt refuses and removes the near misses of the sections that t may have.
func (r *reader) misspelt(prefix string, t table, sections ...string) {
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

func (r *reader) section(prefix string, t table, keys []key, imply func(map[string]bound)) section {
	s := section{path: r.path, bounds: map[string]bound{}, profiles: map[string]values{}}
	r.misspelt(prefix, t, "bounds", "defaults", "profiles")
	r.walk(prefix+"bounds.", r.take(prefix, t, "bounds"), keys, func(k key, raw any) {
		name := prefix + "bounds." + k.name
		if all, bad := k.parseBound(raw); bad != nil {
			r.refuse(name, bad.cause, bad.fix)
		} else {
			s.bounds[k.name] = bound{name, all}
		}
	})
	imply(s.bounds)
	s.defaults = r.within(prefix+"defaults.", r.take(prefix, t, "defaults"), keys, s.bounds)

	profiles := r.take(prefix, t, "profiles")
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		if _, bad := profileName(name); bad != nil {
			r.add(prefix+"profiles", bad.cause, bad.fix)
		} else if looksSecret(name) {
			r.add(prefix+"profiles."+name, "looks like a secret, and everyone on the host can read the policy", "take it out, or give the profile another name")
		} else { // keys[0] is "profile": none picks another
			s.profiles[name] = r.within(prefix+"profiles."+name+".", r.take(prefix+"profiles.", profiles, name), keys[1:], s.bounds)
		}
	}
	picks := append([]value{s.defaults["profile"]}, s.bounds["profile"].values...)
	for _, pick := range picks {
		if _, ok := s.profiles[pick.text]; !ok && pick.text != "" {
			r.add(prefix+"profiles", fmt.Sprintf("lacks the profile %q, which a bound or a default names", pick.text), "add ["+prefix+"profiles."+pick.text+"]")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		r.add(fmt.Sprintf("%s%.80s", prefix, name), "is an unknown key", strings.ReplaceAll("put keys under [@bounds], [@defaults] or [@profiles.NAME]", "@", prefix))
	}
	return s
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
