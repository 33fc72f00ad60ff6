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
			target := place.target(entries[j].Path)
			if entries[j].Mode != repo.ModeSubmodule && r.Places.At(target) == place {
				visit(target, file{&entries[j], place})
			}
		}
	}
}

// spot is a path on the host, with all that the job says of it.
type spot struct {
	Spot
	// What should stand there: the content of want or of copy, or a directory, or
	// else no file. copy gives the access too.
	want *repo.Entry
	copy *Copy
	dir  bool
	// above marks a directory on the way to a place. It is a place of its own.
	above bool

	before  *Copy   // in the record of the failed applies
	then    *Copy   // when the host left the commit of a rollback
	sources []*spot // from which the commit renames it

	// What pullgate may have left there: the applied commit's file, or a failed one's.
	applied file
	failed  []file
	claimed bool // it may be changed
	looked  bool // at, for the sake of another
	reached bool // by the sync of a failed release, as its scope and places go
}

// earlier is what stood there then, as far as is known.
func (s *spot) earlier() Found {
	if s.then == nil {
		return Found{}
	}
	return s.then.Found
}

func (s *spot) wanted() bool { return s.want != nil || s.copy.copied() }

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
	ss := &spots{places: places, others: map[string]*spot{}}
	count := 0
	for _, place := range want.Places {
		count += len(place.entries(want.Tree))
	}
	ss.files = make([]spot, 0, count)
	want.each(func(target string, f file) {
		if place := places.At(target); place != nil {
			ss.files = append(ss.files, spot{Spot: Spot{target, place}, want: f.Entry, claimed: true})
		}
	})
	if len(want.Places) > 1 {
		slices.SortFunc(ss.files, func(a, b spot) int { return byPath(&a, &b) })
	}
	for _, place := range places {
		for dir := parent(place.Outermost()); dir != "" && place.Outer == ""; dir = parent(dir) {
			ss.others[dir] = &spot{Spot: Spot{dir, &Place{To: dir, Owner: place.Owner}}, above: true, looked: true}
		}
	}
	return ss
}

// at gives nil for a path that is neither in a place nor above one.
func (ss *spots) at(target string) *spot {
	if s := ss.others[target]; s != nil {
		return s
	}
	i, found := ss.next, ss.next < len(ss.files) && ss.files[ss.next].Path == target
	if !found {
		i, found = slices.BinarySearchFunc(ss.files, target, func(s spot, target string) int {
			return strings.Compare(s.Path, target)
		})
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
func (p *planner) claim() []*spot {
	j := &p.Job
	ss, scope := newSpots(j.Places, j.Want), j.Scope.Matcher()
	base := func(r Release, note func(*spot, file)) {
		r.each(func(target string, f file) {
			if s := ss.at(target); s != nil && !s.above {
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
	for i, c := range j.Saved {
		if s := ss.at(c.Path); s != nil {
			s.before = &j.Saved[i]
		}
	}
	if j.Restore {
		ss.overlay()
	}
	for _, s := range ss.all() {
		if s.wanted() || s.dir {
			ss.claimParents(s.Path)
		}
	}
	p.returnOriginals(ss)
	p.linkRenames(ss)
	return slices.DeleteFunc(ss.all(), func(s *spot) bool { return !s.claimed && !s.looked })
}

func (ss *spots) claimParents(target string) {
	for s := ss.at(parent(target)); s != nil && !s.dir; s = ss.at(parent(s.Path)) {
		s.dir, s.claimed = true, true
	}
}

// returnOriginals wants the host's own files back where the commit has nothing:
// those that a failed apply took over, and in a rollback those taken over since.
func (p *planner) returnOriginals(ss *spots) {
	for _, c := range slices.Concat(p.Saved, p.Then) {
		s := ss.at(c.Path)
		if s == nil || s.above {
			continue
		}
		if p.Back {
			s.then = &c
		}
		if !c.Original || s.wanted() || s.dir || ss.belowFile(c.Path) {
			continue
		}
		// One that the owner deleted after it came back stays deleted.
		if s.claimed || p.lastFile(c.Path, Found{}).regular() ||
			p.recall(MemoryKey{Path: c.Path, Presence: Present}).Path != "" {
			s.copy, s.claimed = &c, true
			ss.claimParents(c.Path)
		}
	}
}

func (ss *spots) belowFile(target string) bool {
	s := ss.at(parent(target))
	return s != nil && (s.wanted() || ss.belowFile(s.Path))
}

// linkRenames ties each renamed file to its old path in the same place, or else
// to all its old paths.
func (p *planner) linkRenames(ss *spots) {
	for to, from := range p.Renames {
		for _, target := range p.Places.Targets(to) {
			s, sources := ss.at(target), p.Applied.Places.Targets(from)
			if i := slices.IndexFunc(sources, func(at string) bool { return p.Places.At(at) == s.Place }); i >= 0 {
				sources = sources[i : i+1]
			}
			for _, source := range sources {
				if old := ss.at(source); old != nil {
					s.sources = append(s.sources, old)
				}
				for at := ss.at(source); at != nil && !at.looked; at = ss.at(parent(at.Path)) {
					at.looked = true
				}
			}
		}
	}
}

// parent is path.Dir for a clean path, but empty above the top.
func parent(target string) string { return target[:max(0, strings.LastIndexByte(target, '/'))] }

// overlay puts what the record has in the place of the commit's files, and of
// all that would be in its way.
func (ss *spots) overlay() {
	all, files := ss.all(), newShape()
	for _, s := range all {
		switch c := s.before; {
		case c == nil:
		case c.Presence != Present:
			s.want, s.claimed = nil, true
		case c.copied() || s.entryWith(c.Found) != nil:
			s.copy, s.claimed = c, true
			files.add(s.Path)
		}
	}
	for _, s := range all {
		switch {
		case s.copy != nil && !s.copy.copied():
			s.want = s.entryWith(s.copy.Found)
		case files.collides(s.Path):
			s.want = nil
		}
		if s.before != nil && s.before.Presence == Directory && !files.covers(s.Path) {
			s.copy, s.dir = s.before, true
		}
	}
}

// entryWith is a commit's file at the spot that has the content of found, or nil.
func (s *spot) entryWith(found Found) *repo.Entry {
	for _, f := range append([]file{s.applied}, s.failed...) {
		if f.Entry != nil && f.ID == found.ID && f.Regular() == found.regular() {
			return f.Entry
		}
	}
	return nil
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

// covers reports a file of the set at or above target.
func (s shape) covers(target string) bool {
	return target != "" && (s.files[target] || s.covers(parent(target)))
}

// collides reports that a file at target cannot stand beside those of the set.
func (s shape) collides(target string) bool { return s.covers(target) || s.dirs[target] }
