package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	hostMark = "{host}"
	anyHost  = "any-host" // stands for the name of a host that is not known
)

// pathName is one part of a path, with nothing that a pattern would read as more.
var pathName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// perHost marks a key in whose value, and in whose bound, {host} stands for the
// value of the key host.
func (f field) perHost() field { f.byHost = true; return f }

// forHost fills in {host}. It comes before the bound judges the value.
func (s settled) forHost(k key, v value) value {
	if !k.byHost || !strings.Contains(k.format(v), hostMark) {
		return v
	}
	host := s.get("host").value.text
	if !pathName.MatchString(host) {
		s.refuse("host", fmt.Sprintf("%.80q cannot stand for {host} in %s", host, k.name), `set it to a name of letters, digits, "_", "." and "-"`)
		return v
	}
	v.text, v.list = strings.ReplaceAll(v.text, hostMark, host), slices.Clone(v.list)
	for i, entry := range v.list {
		v.list[i] = strings.ReplaceAll(entry, hostMark, host)
	}
	return v
}

// boundForHost fills in {host} in a bound, which would hold nothing if the
// config were free to name any host.
func (s settled) boundForHost(k key, b bound) bound {
	b.values = slices.Clone(b.values)
	for i, v := range b.values {
		b.values[i] = s.forHost(k, v)
		if b.values[i].equal(v) {
			continue
		}
		if host := s.get("host"); s.site.Hostname != "" && host.origin == FromFile && host.bound == nil && !host.value.equal(host.def) {
			s.refuseByPolicy("host", fmt.Sprintf("is not this host's name, and would choose what {host} means in the managed bound %s", b.name),
				"take the key out, or ask the admin of "+s.policy+" to bound host")
		}
	}
	return b
}
