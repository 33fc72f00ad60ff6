package pattern

import (
	"slices"
	"strings"
)

// Matcher is a list of patterns as one trie of their parts, so that a path takes
// about as long against thousands of them as against one.
type Matcher struct {
	top      node
	anywhere node // of the patterns that may start in any directory
}

// Match reports whether a pattern matches the file at path.
func (m *Matcher) Match(path string) bool {
	return slices.ContainsFunc(m.follow(path), func(n *node) bool { return n.ends != nil })
}

// Matching lists the places, in their list, of the patterns that match path.
func (m *Matcher) Matching(path string) (places []int) {
	for _, n := range m.follow(path) {
		places = append(places, n.ends...)
	}
	return places
}

// Below reports whether a pattern could match a path below dir.
func (m *Matcher) Below(dir string) bool { return m.anywhere.goesOn() || m.Through(dir) }

// Through is Below for the patterns that say something of dir itself.
func (m *Matcher) Through(dir string) bool {
	return slices.ContainsFunc(m.follow(dir), (*node).goesOn)
}

// All reports a directory of which every path is sure to match.
func (m *Matcher) All(dir string) bool {
	return slices.ContainsFunc(m.follow(dir), func(n *node) bool { return n.repeats && n.ends != nil })
}

// follow returns every place in the trie to which path leads; "" is the top.
func (m *Matcher) follow(path string) []*node {
	at, next := m.top.reach(make([]*node, 0, 4)), make([]*node, 0, 4)
	if path == "" {
		return at
	}
	for name := range strings.SplitSeq(path, "/") {
		next = m.anywhere.step(name, next[:0])
		for _, n := range at {
			next = n.step(name, next)
		}
		at, next = next, at
	}
	return at
}

// node is the patterns that are alike up to some part.
type node struct {
	ends    []int // the patterns that end here
	repeats bool  // it is a "**", and so follows itself

	deep  *node // by "**"
	named map[string]*node
	// wild is keyed by a text that the name must contain; sizes has their lengths.
	wild  map[string][]edge
	sizes []int
}

type edge struct {
	part   string
	syntax syntax
	test   wildcard
	to     *node
}

func (n *node) goesOn() bool { return n.repeats || len(n.named)+len(n.wild) > 0 }

func (n *node) add(parts []string, s syntax, place int) {
	for _, part := range parts {
		n = n.child(part, s)
	}
	n.ends = append(n.ends, place)
}

func (n *node) child(part string, s syntax) *node {
	switch {
	case part == "**":
		if n.deep == nil {
			n.deep = &node{repeats: true}
		}
		return n.deep
	case !strings.ContainsAny(part, string(s)):
		if n.named == nil {
			n.named = map[string]*node{}
		}
		if n.named[part] == nil {
			n.named[part] = new(node)
		}
		return n.named[part]
	}
	test, key := s.parse(part)
	for _, e := range n.wild[key] {
		if e.part == part && e.syntax == s {
			return e.to
		}
	}
	if n.wild == nil {
		n.wild = map[string][]edge{}
	}
	if !slices.Contains(n.sizes, len(key)) {
		n.sizes = append(n.sizes, len(key))
	}
	to := new(node)
	n.wild[key] = append(n.wild[key], edge{part, s, test, to})
	return to
}

// reach adds n to a set, with each "**" after it, since that may match no part.
func (n *node) reach(set []*node) []*node {
	for ; n != nil && !slices.Contains(set, n); n = n.deep {
		set = append(set, n)
	}
	return set
}

// step adds to a set the nodes to which name leads from n.
func (n *node) step(name string, set []*node) []*node {
	if n.repeats {
		set = n.reach(set)
	}
	set = n.named[name].reach(set)
	for _, size := range n.sizes {
		for i := 0; i+size <= len(name) && (size > 0 || i == 0); i++ {
			for _, e := range n.wild[name[i:i+size]] {
				if e.test.match(name) {
					set = e.to.reach(set)
				}
			}
		}
	}
	return set
}
