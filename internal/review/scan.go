package review

import (
	"maps"
	"slices"
	"strings"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

// The bound of a scan, in entries read. One that is kept counts for more.
const (
	maxScanned = 5_000_000
	keptWeight = 10
)

// scan reads trees that nobody has validated: those of other commits, and what
// lies outside the scope. It sees only what its patterns could match.
type scan struct {
	store    repo.Reader
	patterns *pattern.Matcher
	work     int64
	seen     map[node]bool
	// listed, if set, keeps each directory for another scan with the same patterns.
	listed map[node]listing
}

// listing is what a scan sees of a directory, and the work that it counts as.
type listing struct {
	nodes []node
	work  int64
}

// node is an entry of such a tree.
type node struct {
	path string
	mode repo.FileMode
	id   repo.SHA
}

func newScan(store repo.Reader, patterns *pattern.Matcher) *scan {
	return &scan{store: store, patterns: patterns, seen: map[node]bool{}}
}

// top is the top directory of a commit.
func (s *scan) top(sha repo.SHA) (node, error) {
	commit, err := s.store.Commit(sha)
	return node{mode: repo.ModeDir, id: commit.Tree}, err
}

// list reads a directory; anything else has no entries. Past the bound it gives
// repo.ErrOversized.
func (s *scan) list(dir node) (nodes []node, err error) {
	if dir.mode != repo.ModeDir {
		return nil, nil
	} else if s.work > maxScanned {
		return nil, repo.ErrOversized
	}
	l, known := s.listed[dir]
	if !known {
		l, err = s.read(dir)
	}
	if s.work += l.work; s.listed != nil && err == nil {
		s.listed[dir] = l
	}
	return l.nodes, err
}

func (s *scan) read(dir node) (l listing, err error) {
	entries, err := s.store.Dir(dir.id)
	l.work = weight(entries) * int64(1+len(dir.path)/64)
	for _, e := range entries {
		n := node{join(dir.path, e.Name), canonical(e.Mode), e.ID}
		result, template := strings.CutSuffix(n.path, repo.TemplateSuffix)
		selected := selects(s.patterns, n.path, n.mode) || template && n.mode != repo.ModeDir && s.patterns.Match(result)
		if e.Name != "" && len(n.path) <= MaxPath && selected { // no host can have had the others
			l.nodes, l.work = append(l.nodes, n), l.work+keptWeight
		}
	}
	return l, err
}

// selects reports a file that matches, or a directory that could hold one.
func selects(patterns *pattern.Matcher, path string, mode repo.FileMode) bool {
	if mode == repo.ModeDir {
		return patterns.Below(path)
	}
	return patterns.Match(path)
}

// files lists what matches in a commit, leaving out what an earlier call listed.
func (s *scan) files(sha repo.SHA) (files []node, err error) {
	top, err := s.top(sha)
	for open := []node{top}; len(open) > 0 && err == nil; {
		n := open[len(open)-1]
		open = open[:len(open)-1]
		if s.seen[n] {
			continue
		}
		s.seen[n] = true
		if n.mode != repo.ModeDir {
			files = append(files, n)
		}
		var below []node
		below, err = s.list(n)
		open = append(open, below...)
	}
	return files, err
}

// differ reports whether a matching file differs between two entries of the
// same path. The zero node is one that is not there.
func (s *scan) differ(a, b node) (bool, error) {
	file := func(n node) bool { return n != node{} && n.mode != repo.ModeDir }
	if a == b {
		return false, nil
	} else if file(a) || file(b) || s.patterns.All(max(a.path, b.path)) {
		return true, nil
	}
	pairs := map[string][2]node{}
	for side, dir := range []node{a, b} {
		nodes, err := s.list(dir)
		if err != nil {
			return false, err
		}
		for _, n := range nodes {
			pair := pairs[n.path]
			pair[side] = n
			pairs[n.path] = pair
		}
	}
	for _, path := range slices.Sorted(maps.Keys(pairs)) {
		if differs, err := s.differ(pairs[path][0], pairs[path][1]); differs || err != nil {
			return differs, err
		}
	}
	return false, nil
}
