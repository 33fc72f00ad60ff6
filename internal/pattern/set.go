package pattern

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// Set is the paths of a change, in a form that is small enough to store. It may
// have a path too many, and never lacks one.
type Set struct {
	// Sums are sorted. Each is the start of a path's SHA-256, as JSON would not
	// keep a name that is no UTF-8.
	Sums     []uint64 `json:"sums,omitempty"`
	Patterns List     `json:"patterns,omitempty"`
}

// MaxSet is how many paths a Set tells apart. Past that, it has every path.
const MaxSet = 1000

// Everything has every path.
func Everything() Set { return Set{Patterns: List{"**"}} }

// SetOf has the paths.
func SetOf(paths []string) Set {
	if len(paths) > MaxSet {
		return Everything()
	}
	var s Set
	for _, path := range paths {
		s.Sums = append(s.Sums, sum(path))
	}
	slices.Sort(s.Sums)
	return s
}

func sum(path string) uint64 {
	hash := sha256.Sum256([]byte(path))
	return binary.BigEndian.Uint64(hash[:]) >> 16 // any reader of JSON holds 48 bits exactly
}

func (s Set) IsZero() bool { return len(s.Sums)+len(s.Patterns) == 0 }

// With has the paths of both.
func (s Set) With(other Set) Set {
	s.Sums = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Sums, other.Sums))))
	s.Patterns = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Patterns, other.Patterns))))
	if len(s.Sums)+len(s.Patterns) > MaxSet {
		return Everything()
	}
	return s
}

// Among lists those of the paths that the set has.
func (s Set) Among(paths []string) (found []string) {
	patterns := s.Patterns.Matcher()
	for _, path := range paths {
		if len(s.Patterns) > 0 && patterns.Match(path) || s.has(sum(path)) {
			found = append(found, path)
		}
	}
	return found
}

func (s Set) has(sum uint64) bool {
	_, found := slices.BinarySearch(s.Sums, sum)
	return found
}

// Meets reports that both may have one path. A pattern may match any.
func (s Set) Meets(other Set) bool {
	if s.IsZero() || other.IsZero() {
		return false
	}
	return len(s.Patterns)+len(other.Patterns) > 0 || slices.ContainsFunc(s.Sums, other.has)
}

// Clone shares nothing with s.
func (s Set) Clone() Set { return Set{slices.Clone(s.Sums), slices.Clone(s.Patterns)} }
