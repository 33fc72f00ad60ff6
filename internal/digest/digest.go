// Package digest is the SHA-256 by which a config, a policy or a set of files
// is known again.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Sum is a SHA-256. The zero value means none.
type Sum [sha256.Size]byte

// Of hashes data.
func Of(data []byte) Sum { return sha256.Sum256(data) }

func (s Sum) IsZero() bool                 { return s == Sum{} }
func (s Sum) String() string               { return hex.EncodeToString(s[:]) }
func (s Sum) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, s[:]), nil }

func (s *Sum) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, text)
	if err != nil || len(raw) != len(s) {
		return fmt.Errorf("%.70q is not 64 hex digits", text)
	}
	*s = Sum(raw)
	return nil
}
