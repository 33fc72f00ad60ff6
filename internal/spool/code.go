package spool

import (
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Code is the one-time secret of a question. It prints redacted; only Reveal
// and JSON give it away.
type Code [16]byte

// ParseCode reads 22 characters of base64url. Its error does not echo them.
func ParseCode(s string) (Code, error) {
	var code Code
	raw, err := base64.RawURLEncoding.DecodeString(s)
	copy(code[:], raw)
	if err != nil || code.IsZero() || code.Reveal() != s {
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
