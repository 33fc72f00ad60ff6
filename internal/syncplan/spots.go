package syncplan

import (
	"path"
	"slices"
	"strings"

	"pullgate/internal/repo"
)

// Release is a commit's files, and the places that they go to.
type Release struct {
	Tree   *repo.Tree
	Places Places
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
}

func (s *spot) wanted() bool { return s.want != nil || s.copy != nil }

// spots is the paths of a job, in the order in which they came up.
type spots struct {
	places Places
	byPath map[string]*spot
	all    []*spot
}

// at gives nil for a path outside the places.
func (ss *spots) at(target string) *spot {
	s := ss.byPath[target]
	if s != nil {
		return s
	}
	if place := ss.places.At(target); place != nil {
		s = &spot{Spot: Spot{target, place}}
		ss.byPath[target], ss.all = s, append(ss.all, s)
	}
	return s
}

// claim lists, by path, every spot that the job has a say in.
func (j *Job) claim() []*spot {
	ss := &spots{places: j.Places, byPath: make(map[string]*spot, len(j.Want.Tree.Entries))}
	j.Want.each(func(target string, f file) {
		if s := ss.at(target); s != nil {
			s.want, s.claimed = f.Entry, true
		}
	})
	scope := j.Scope.Matcher()
	base := func(r Release, note func(*spot, file)) {
		r.each(func(target string, f file) {
			if s := ss.at(target); s != nil {
				note(s, f)
				// What only left the scope or the places stays, and is no longer pullgate's.
				s.claimed = s.claimed || f.place.To == s.Place.To && scope.Match(f.Path)
			}
		})
	}
	base(j.Applied, func(s *spot, f file) { s.applied = f })
	for _, r := range j.Failed {
		base(r, func(s *spot, f file) { s.failed = append(s.failed, f) })
	}
	if j.Restore {
		ss.overlay(j.Saved)
	}
	for _, s := range ss.all {
		if s.wanted() {
			ss.claimParents(s.Path)
		}
	}
	claimed := slices.DeleteFunc(ss.all, func(s *spot) bool { return !s.claimed })
	slices.SortFunc(claimed, func(a, b *spot) int { return strings.Compare(a.Path, b.Path) })
	return claimed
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
	for _, s := range ss.all {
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
