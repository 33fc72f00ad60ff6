package gate

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// Name is the name of an instance.
type Name string

var nameForm = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)

// ParseName accepts the names that are safe in a path and in a unit's name.
func ParseName(s string) (Name, error) {
	switch {
	case s == "listener":
		return "", errors.New(`"listener" is not an instance name: listener.toml is the listener's config`)
	case !nameForm.MatchString(s):
		return "", fmt.Errorf("%.40q is not an instance name: use 1 to 32 of a-z, 0-9 and -, and no - at the start", s)
	}
	return Name(s), nil
}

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

func (s SHA) MarshalText() ([]byte, error)     { return hex.AppendEncode(nil, s[:]), nil }
func (s *SHA) UnmarshalText(text []byte) error { return decodeHex(s[:], text) }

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

// Digest is a SHA-256. The zero value means none.
type Digest [sha256.Size]byte

// DigestOf hashes data.
func DigestOf(data []byte) Digest { return sha256.Sum256(data) }

func (d Digest) IsZero() bool                     { return d == Digest{} }
func (d Digest) String() string                   { return hex.EncodeToString(d[:]) }
func (d Digest) MarshalText() ([]byte, error)     { return hex.AppendEncode(nil, d[:]), nil }
func (d *Digest) UnmarshalText(text []byte) error { return decodeHex(d[:], text) }

func decodeHex(into, text []byte) error {
	if len(text) == 2*len(into) {
		if _, err := hex.Decode(into, text); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%.70q is not %d hex digits", text, 2*len(into))
}

// Code is the one-time secret of a question. It prints redacted; only Reveal
// and JSON give it away.
type Code [16]byte

// ParseCode reads 22 characters of base64url. Its error does not echo them.
func ParseCode(s string) (Code, error) {
	var code Code
	raw, err := base64.RawURLEncoding.DecodeString(s)
	if copy(code[:], raw); err != nil || code.IsZero() || code.Reveal() != s {
		return Code{}, errors.New("not a code")
	}
	return code, nil
}

// Reveal is the code as a button carries it.
func (c Code) Reveal() string { return base64.RawURLEncoding.EncodeToString(c[:]) }

// Equal compares in constant time.
func (c Code) Equal(other Code) bool { return subtle.ConstantTimeCompare(c[:], other[:]) == 1 }

func (c Code) IsZero() bool                 { return c == Code{} }
func (Code) Format(f fmt.State, _ rune)     { _, _ = io.WriteString(f, "[code]") }
func (c Code) MarshalJSON() ([]byte, error) { return []byte(`"` + c.Reveal() + `"`), nil }

func (c *Code) UnmarshalJSON(data []byte) (err error) {
	*c, err = ParseCode(strings.Trim(string(data), `"`))
	return err
}
