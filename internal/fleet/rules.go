package fleet

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Name is the name of a fleet.
type Name string

var nameForm = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)

// ParseName accepts the names that are safe in a branch's name.
func ParseName(s string) (Name, error) {
	if !nameForm.MatchString(s) {
		return "", fmt.Errorf("%.40q is not a fleet's name: use 1 to 32 of a-z, 0-9 and -, and no - at the start", s)
	}
	return Name(s), nil
}

// Host is the name of a member: its config's host, and its principal in the
// lead's list.
type Host string

var hostForm = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*$`)

// ParseHost accepts the names that are safe in a branch's name.
func ParseHost(s string) (Host, error) {
	if len(s) > 64 || !hostForm.MatchString(s) || strings.HasSuffix(s, ".lock") {
		return "", fmt.Errorf("%.70q is not a member's name: use up to 64 letters, digits, - and _, with single dots between them", s)
	}
	return Host(s), nil
}

// Glob matches hosts, with *, ? and [a-z] as in a shell.
type Glob string

// ParseGlob refuses a malformed pattern.
func ParseGlob(s string) (Glob, error) {
	if _, err := path.Match(s, ""); err != nil || s == "" {
		return "", fmt.Errorf(`%.70q is not a pattern for hosts, such as "web1" or "web*"`, s)
	}
	return Glob(s), nil
}

// Globs is a list of which any one may match.
type Globs []Glob

// Match reports whether a pattern matches host.
func (gs Globs) Match(host Host) bool {
	return slices.ContainsFunc(gs, func(g Glob) bool {
		matched, _ := path.Match(string(g), string(host)) // ParseGlob saw to the error
		return matched
	})
}

// Role is an instance's part in its fleet.
type Role string

const (
	RoleLead   Role = "lead"
	RoleMember Role = "member"
)

// Rules is the [fleet] section, as far as it decides anything. The zero value
// means that there is none.
type Rules struct {
	Name Name
	Role Role

	// Of a lead. Members is sorted, and names each host once.
	Members     []Host
	Waves       []Globs
	MayMiss     Globs
	Soak        time.Duration
	WaveTimeout time.Duration
	OrderTTL    time.Duration

	// Of a member.
	Host          Host
	AllowRollback bool
}

const (
	// MaxMembers keeps an order and the lead's state within their limits.
	MaxMembers = 2000
	// Heartbeat is how often a member reports when it has no news.
	Heartbeat = 3 * time.Hour
	// SilentAfter is when the lead misses a member: one lost heartbeat is no news.
	SilentAfter = 2*Heartbeat + time.Hour
	// MaxSkew is how far a member's clock may be behind the lead's.
	MaxSkew = 15 * time.Minute
)

// WaveOf counts from 0. Hosts that match no wave go last, in one of their own.
func (r Rules) WaveOf(host Host) int {
	if i := slices.IndexFunc(r.Waves, func(wave Globs) bool { return wave.Match(host) }); i >= 0 {
		return i
	}
	return len(r.Waves)
}
