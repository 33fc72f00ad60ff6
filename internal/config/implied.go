package config

import (
	"maps"
	"slices"
)

// This file keeps one promise: a key never gets around a policy that does not
// name it. A key that is another way to the end of other keys says so in its
// row, with offUnder, and nothing else is needed.

// offUnder holds a key to its default under a policy that bounds one of the
// others, of an instance or the listener, and does not bound this one. A key
// that the active profile sets counts as bounded, on both sides.
func (f field) offUnder(others ...string) field { f.shutBy = others; return f }

// profileBounds gives each key that a profile sets the bound of that one value.
func (l layers) profileBounds(name string) map[string]bound {
	bounds := map[string]bound{}
	for key, v := range l.profiles[name] {
		bounds[key] = bound{l.prefix + "profiles." + name + "." + key, []value{v}}
	}
	return bounds
}

// pickedProfiles are those that the policy's own bound or default names.
func (l layers) pickedProfiles() (names []string) {
	for _, v := range append([]value{l.defaults["profile"]}, l.bounds["profile"].values...) {
		names = append(names, v.text)
	}
	return names
}

// besideListener is what the policy says of an instance on a host whose listener
// has the profile. Those that the policy picks count as well, since a member of
// a fleet has no listener that would take one.
func (p *Policy) besideListener(profile string) layers {
	l := p.instance
	l.others = map[string]bound{}
	for _, name := range append(p.listener.pickedProfiles(), profile) {
		maps.Copy(l.others, p.listener.profileBounds(name))
	}
	maps.Copy(l.others, p.listener.bounds)
	return l
}

// inForce are the policy's bounds under a profile, with those that they imply.
// A key that the profile sets has only the bound that the policy states for it.
func (l layers) inForce(profile string, keys []key) map[string]bound {
	stated := l.profileBounds(profile)
	maps.Copy(stated, l.others)
	maps.Copy(stated, l.bounds)
	isStated := func(key string) bool { return stated[key].name != "" }

	bounds := maps.Clone(l.bounds)
	for _, k := range keys {
		i := slices.IndexFunc(k.shutBy, isStated)
		if i < 0 || isStated(k.name) {
			continue
		}
		def, managed := l.defaults[k.name]
		if !managed {
			def = k.def
		}
		bounds[k.name] = bound{stated[k.shutBy[i]].name, []value{def}}
	}
	return bounds
}

// ofPolicy reports whether the policy bounds the key, or gives it a default.
func (s settled) ofPolicy(key string) bool {
	_, isDefault := s.defaults[key]
	return isDefault || s.get(key).bound != nil
}
