package config

import (
	"fmt"

	"pullgate/internal/gate"
	"pullgate/internal/pattern"
)

// scope keeps the entries as they are written, for the digest, and gives the
// rules what they mean.
func scope(r *gate.Rules) field {
	f := list(&r.Paths, scopeEntry)
	f.set = func(v value) { r.Paths, r.Scope = convert[pattern.Pattern](v.list), pattern.Scope(v.list...) }
	return f.offAtZero().perHost()
}

func scopeEntry(s string) (string, *mistake) { return s, badPattern(s, pattern.CheckEntry(s)) }

func glob(s string) (string, *mistake) { return s, badPattern(s, pattern.Glob(s).Check()) }

func badPattern(s string, err error) *mistake {
	if err == nil {
		return nil
	}
	return &mistake{fmt.Sprintf("%.80q is not a pattern: %v", s, err), `write it like "policy" or "hosts/*/nginx.conf"`}
}
