package syncplan

import (
	"maps"
	"path"
	"slices"
	"strings"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

// Release is a commit's files, and the places that they go to.
type Release struct {
	Tree   *repo.Tree
	Places Places
	Scope  pattern.List
}

// file is an entry of a release, in the place that it has there.
type file struct {
	*repo.Entry
	place *Place
}

// each visits the files that a release puts on the host.
func (r Release) each(visit func(target string, f file)) {
	for i := range r.Places {
		place := &r.Places[i]
		entries := place.entries(r.Tree)
		for j := range entries {
			if target := place.target(entries[j].Path); entries[j].Mode != repo.ModeSubmodule && r.Places.At(target) == place {
				visit(target, file{&entries[j], place})
			}
		}
	}
}

// spot is a path on the host, with all that the job says of it.
type spot struct {
	Spot
	// What should stand there: one of these, or else no file.
	want *repo.Entry
	copy *Copy
	dir  bool

	// What pullgate may have left there: the applied commit's file, or a failed one's.
	applied file
	failed  []file
	claimed bool // it may be changed
	reached bool // by the sync of a failed release, as its scope and places go
}

func (s *spot) wanted() bool { return s.want != nil || s.copy != nil }

// spots is the paths of a job. Nearly all are the wanted commit's files, which
// every release lists in the same order: so those need no map and no sort.
type spots struct {
	places Places
	files  []spot // by path
	next   int    // of files: the one after the last that was asked for
	others map[string]*spot
}

func byPath(a, b *spot) int { return strings.Compare(a.Path, b.Path) }

func newSpots(places Places, want Release) *spots {
	ss := &spots{places: places, files: make([]spot, 0, len(want.Tree.Entries)), others: map[string]*spot{}}
	want.each(func(target string, f file) {
		if place := places.At(target); place != nil {
			ss.files = append(ss.files, spot{Spot: Spot{target, place}, want: f.Entry, claimed: true})
		}
	})
	if len(want.Places) > 1 {
		slices.SortFunc(ss.files, func(a, b spot) int { return byPath(&a, &b) })
	}
	return ss
}

// at gives nil for a path outside the places.
func (ss *spots) at(target string) *spot {
	if s := ss.others[target]; s != nil {
		return s
	}
	i, found := ss.next, ss.next < len(ss.files) && ss.files[ss.next].Path == target
	if !found {
		i, found = slices.BinarySearchFunc(ss.files, target, func(s spot, target string) int { return strings.Compare(s.Path, target) })
	}
	if found {
		ss.next = i + 1
		return &ss.files[i]
	}
	if place := ss.places.At(target); place != nil {
		ss.others[target] = &spot{Spot: Spot{target, place}}
	}
	return ss.others[target]
}

// all lists the spots so far, by path.
func (ss *spots) all() []*spot {
	all, others := make([]*spot, 0, len(ss.files)+len(ss.others)), slices.SortedFunc(maps.Values(ss.others), byPath)
	for i := range ss.files {
		for ; len(others) > 0 && others[0].Path < ss.files[i].Path; others = others[1:] {
			all = append(all, others[0])
		}
		all = append(all, &ss.files[i])
	}
	return append(all, others...)
}

// claim lists, by path, every spot that the job has a say in.
func (j *Job) claim() []*spot {
	ss, scope := newSpots(j.Places, j.Want), j.Scope.Matcher()
	base := func(r Release, note func(*spot, file)) {
		r.each(func(target string, f file) {
			if s := ss.at(target); s != nil {
				note(s, f)
				// What only left the scope or the places stays, and is no longer pullgate's.
				s.claimed = s.claimed || f.place.To == s.Place.To && scope.Match(f.Source())
			}
		})
	}
	base(j.Applied, func(s *spot, f file) { s.applied = f })
	for _, r := range j.Failed {
		base(r, func(s *spot, f file) { s.failed = append(s.failed, f) })
		theirs := r.Scope.Matcher()
		base(j.Applied, func(s *spot, f file) {
			s.reached = s.reached || len(s.failed) > 0 || r.Places.At(s.Path) != nil && theirs.Match(f.Source())
		})
	}
	if j.Restore {
		ss.overlay(j.Saved)
	}
	for _, s := range ss.all() {
		if s.wanted() {
			ss.claimParents(s.Path)
		}
	}
	return slices.DeleteFunc(ss.all(), func(s *spot) bool { return !s.claimed })
}

func (ss *spots) claimParents(target string) {
	for s := ss.at(parent(target)); s != nil && !s.dir; s = ss.at(parent(s.Path)) {
		s.dir, s.claimed = true, true
	}
}

// parent is path.Dir for a clean path, but empty above the top.
func parent(target string) string { return target[:max(0, strings.LastIndexByte(target, '/'))] }

// overlay puts the copies in the place of the commit's files, and of all that
// would be in their way.
func (ss *spots) overlay(saved []Copy) {
	files := newShape()
	for i, c := range saved {
		if s := ss.at(c.Path); s != nil && c.Presence == Absent {
			s.want = nil
		} else if s != nil {
			s.copy, s.claimed = &saved[i], true
			files.add(c.Path)
		}
	}
	for _, s := range ss.all() {
		if files.collides(s.Path) {
			s.want = nil
		}
	}
}

// shape is a set of files, and of the directories above them.
type shape struct{ files, dirs map[string]bool }

func newShape() shape { return shape{map[string]bool{}, map[string]bool{}} }

func (s shape) add(target string) {
	s.files[target] = true
	for dir := path.Dir(target); !s.dirs[dir]; dir = path.Dir(dir) {
		s.dirs[dir] = true
	}
}

// collides reports that a file at target cannot stand beside those of the set.
func (s shape) collides(target string) bool {
	for at := target; at != ""; at = parent(at) {
		if s.files[at] {
			return true
		}
	}
	return s.dirs[target]
}
