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

// Short is as much of the SHA as the terminal commands need.
func (s SHA) Short() string { return hex.EncodeToString(s[:SafeDigits/2]) }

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

// The fewest digits that name a commit. A pusher can make two commits start
// alike in few, so those do only to pick among the ones applied before.
const (
	SafeDigits = 12
	GitDigits  = 7
)

var prefixForm = regexp.MustCompile(`^[0-9a-f]{1,40}$`)

// ParsePrefix accepts from least to 40 hex digits.
func ParsePrefix(s string, least int) (Prefix, error) {
	if p := strings.ToLower(s); prefixForm.MatchString(p) && len(p) >= least {
		return Prefix(p), nil
	}
	return "", fmt.Errorf("%.50q is not a SHA: give %d to 40 hex digits of the commit", s, least)
}

// Names reports whether sha starts with p.
func (p Prefix) Names(sha SHA) bool { return p != "" && strings.HasPrefix(sha.String(), string(p)) }
