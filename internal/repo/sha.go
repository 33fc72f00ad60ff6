package repo

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
)

// SHA names a git object. The zero value means none.
type SHA [20]byte

// ParseSHA reads 40 hex digits.
func ParseSHA(s string) (SHA, error) {
	var sha SHA
	err := sha.UnmarshalText([]byte(s))
	return sha, err
}

func (s SHA) IsZero() bool { return s == SHA{} }

// String is the 40 hex digits, or empty for none.
func (s SHA) String() string {
	if s.IsZero() {
		return ""
	}
	return hex.EncodeToString(s[:])
}

// minPrefix is the fewest digits that name a commit at the terminal.
const minPrefix = 12

// Short is as much of the SHA as the terminal commands need.
func (s SHA) Short() string { return hex.EncodeToString(s[:minPrefix/2]) }

func (s SHA) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, s[:]), nil }

func (s *SHA) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, text)
	if err != nil || len(raw) != len(s) {
		return fmt.Errorf("%.70q is not 40 hex digits", text)
	}
	*s = SHA(raw)
	return nil
}

// Prefix is the start of a SHA, as a person typed it.
type Prefix string

var prefixForm = regexp.MustCompile(`^[0-9a-f]{12,40}$`)

// ParsePrefix accepts 12 to 40 hex digits.
func ParsePrefix(s string) (Prefix, error) {
	if p := strings.ToLower(s); prefixForm.MatchString(p) {
		return Prefix(p), nil
	}
	return "", fmt.Errorf("%.50q is not a SHA: give %d to 40 hex digits of the commit", s, minPrefix)
}

// Names reports whether sha starts with p.
func (p Prefix) Names(sha SHA) bool { return p != "" && strings.HasPrefix(sha.String(), string(p)) }
