package tags

import (
	"encoding/binary"
	"hash/fnv"
	"io"
	"slices"
	"sort"
)

// Flaw is why a tag that matches does not count.
type Flaw string

const (
	NoVersion  Flaw = "no_version"
	Prerelease Flaw = "prerelease"
	NotHigher  Flaw = "not_higher"
)

// Words follow the tag's name.
func (f Flaw) Words() string {
	switch f {
	case Prerelease:
		return "is a pre-release, and those are not followed"
	case NotHigher:
		return "came after the applied release, but its version is not higher"
	}
	return "has no version that pullgate can read"
}

// Ignored is such a tag. Its name is cleaned and cut.
type Ignored struct {
	Tag string `json:"tag"`
	Why Flaw   `json:"why"`
}

// MaxIgnored is how many are named.
const MaxIgnored = 10

// Listing is what is kept of the tags that matched at the last fetch.
type Listing struct {
	Pattern     string `json:"pattern,omitempty"`
	Prereleases bool   `json:"prereleases,omitempty"`
	Applied     string `json:"applied,omitempty"`
	Names       Names  `json:"names,omitempty"`
	// Ignored are the last to arrive of Count tags that somebody may be waiting for.
	Ignored []Ignored `json:"ignored,omitempty"`
	Count   int       `json:"count,omitempty"`
}

// Under reports whether the listing was made by this rule.
func (l Listing) Under(r Rule) bool { return r == Rule{l.Pattern, l.Prereleases} }

// Next is the listing of a new fetch, and the tags that it ignores for the first time.
// It leaves out the repo's past: the pre-releases that tip has overtaken, and the
// versions that were there before the applied one.
func (l Listing) Next(r Rule, matching []Tag, applied, tip string) (next Listing, news []Ignored) {
	known := l.Under(r)
	read := r.versions()
	floor, _ := read(applied)
	top, _ := read(tip)
	var named, others []Ignored
	for _, t := range matching {
		v, prerelease := read(t.Name)
		why := r.flaw(v, prerelease)
		if why == "" && v <= floor {
			why = NotHigher
		}
		if why == "" || t.Name == applied {
			continue
		}
		lasts := why == NoVersion || why == Prerelease && v > top
		switch ignored := (Ignored{shown(t.Name), why}); {
		case known && !l.Names.Has(t.Name), !known && lasts:
			news = append(news, ignored)
		case known && slices.Contains(l.Ignored, ignored) && (lasts || l.Applied == applied):
			named = append(named, ignored)
		case lasts:
			others = append(others, ignored)
		}
	}
	slices.SortFunc(named, func(a, b Ignored) int { return slices.Index(l.Ignored, a) - slices.Index(l.Ignored, b) })
	all := slices.Concat(news, named, others)
	return Listing{r.Pattern, r.Prereleases, applied, NamesOf(matching), all[:min(len(all), MaxIgnored)], len(all)}, news
}

// Names is a set of names, as their sorted hashes.
type Names []byte

const hashSize = 8

// NamesOf is nil for no tags.
func NamesOf(list []Tag) (names Names) {
	hashes := make([]uint64, len(list))
	for i, t := range list {
		hashes[i] = hash(t.Name)
	}
	slices.Sort(hashes)
	for _, h := range hashes {
		names = binary.BigEndian.AppendUint64(names, h)
	}
	return names
}

// Has never misses a name.
func (n Names) Has(name string) bool {
	want := hash(name)
	at := func(i int) uint64 { return binary.BigEndian.Uint64(n[i*hashSize:]) }
	i := sort.Search(len(n)/hashSize, func(i int) bool { return at(i) >= want })
	return i < len(n)/hashSize && at(i) == want
}

func hash(name string) uint64 {
	h := fnv.New64a()
	_, _ = io.WriteString(h, name) // a hash takes all
	return h.Sum64()
}
