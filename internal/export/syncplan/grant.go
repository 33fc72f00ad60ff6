package syncplan

import (
	"slices"

	"pullgate/internal/repo"
)

// Notices are what a question says of access and of the host's own files, each
// by the names that the owner reads.
type Notices struct {
	// Unprivileged lose a set-ID bit or a capability.
	Unprivileged []string
	// Disowned are renamed, and do not take their owner along.
	Disowned []string
	// Unrecorded come back with the access of a new file: in a rollback, or after
	// a deletion by hand.
	Unrecorded []string
	// GivenBack are the host's own files that return.
	GivenBack []string
	// Originals are the copies of the host's own files, for the paths that go.
	Originals []string
}

// grant decides the access of the commit's file at s, where found stands.
func (p *planner) grant(s *spot, found Found) Access {
	place, mode, name := s.Place, s.want.Mode, p.Places.Name(s.Path)
	today := found
	if s.want.Regular() {
		today = p.lastFile(s.Path, found)
	}
	a, known := p.accessAfter(today, s.Spot, mode), today.regular()
	privileged := known && today.privileged()
	if s.want.Regular() && s.earlier().regular() {
		if recorded := place.FileAccess(mode, s.earlier()); known {
			a = a.Within(recorded, place.Owner.Name != "")
		} else {
			a = recorded
		}
		known, privileged = true, privileged || s.earlier().privileged()
	}
	for _, source := range s.sources {
		old := p.lastFile(source.Path, p.found[source.Path])
		if !old.regular() || s.earlier().regular() && p.asRenamed(s, source, old) {
			continue
		}
		a = p.renamed(a, old, source.Path, s.Spot, mode)
		known, privileged = true, privileged || old.privileged()
		if a.UID == Self && old.UID != 0 && !old.Own && !slices.Contains(p.Disowned, name) {
			p.Disowned = append(p.Disowned, name)
		}
	}
	if privileged {
		p.Unprivileged = append(p.Unprivileged, name)
	}
	if (p.Back || s.applied.Entry != nil && found.Presence == Absent) && !known && s.want.Regular() && place.Mode == 0 {
		p.Unrecorded = append(p.Unrecorded, name)
	}
	return place.configured(a, mode)
}

// accessAfter is the access of a file that follows was, or is new.
func (p *planner) accessAfter(was Found, at Spot, mode repo.FileMode) Access {
	a := at.Place.FileAccess(mode, was)
	if was.regular() && mode != repo.ModeSymlink {
		return a
	}
	a = a.inherit(p.dirs[parent(at.Path)], false, at.Place.Mode != 0)
	if mode == repo.ModeSymlink {
		return Access{Perm: 0o777, UID: a.UID, GID: a.GID}
	}
	return a
}

// renamed narrows a, which the new path would give, to what old and the
// directories above it allowed. An owner may write, so it does not move along:
// a commit could else hand a service any path.
func (p *planner) renamed(a Access, old Found, from string, to Spot, mode repo.FileMode) Access {
	limit, named := new(Place).FileAccess(mode, old), to.Place.Owner.Name != ""
	if !named && a.UID != old.UID {
		a.UID = Self
	}
	if a.Attrs.with(AccessACL, "") == "" {
		a.Attrs = limit.Attrs.with(AccessACL, a.Attrs.get(AccessACL))
	}
	a = a.Within(limit, named)
	for dir := parent(from); !inside(parent(to.Path), dir); dir = parent(dir) {
		if over, ok := p.dirsBefore[dir]; ok && over.Plain().Perm&0o011 != 0o011 {
			a = a.Within(over.gate(), named)
		}
	}
	return a
}

// asRenamed reports that a rollback takes back a rename, and that nobody has
// narrowed the file since. Its old path then gets what it had.
func (p *planner) asRenamed(s *spot, source *spot, now Found) bool {
	given := p.accessAfter(p.lastFile(source.Path, source.earlier()), source.Spot, now.Mode)
	given = p.renamed(given, s.earlier(), s.Path, source.Spot, now.Mode)
	given = source.Place.configured(given, now.Mode)
	if given.GID == Self {
		given.GID = now.GID
	}
	return given.Within(now.Access, true) == given
}

// giveBack is the access of the host's own file in a rollback: what it had, but
// no more than the path has today.
func (p *planner) giveBack(s *spot, found Found) Access {
	a := s.copy.Access
	if !s.copy.regular() {
		return a
	}
	if a.privileged() {
		p.Unprivileged = append(p.Unprivileged, p.Places.Name(s.Path))
	}
	a = a.forNewContent()
	if today := p.lastFile(s.Path, found); today.regular() {
		a = a.Within(new(Place).FileAccess(s.copy.Mode, today), false)
		if a.UID != today.UID {
			a.UID = Self
		}
	}
	return a
}

// grantDir decides the access of a directory that must be made. One that a sync
// took away returns as it was, as far as pullgate could then still work in it.
func (p *planner) grantDir(at Spot, above bool) Access {
	place, over := at.Place, p.dirs[parent(at.Path)]
	if above {
		return Access{Perm: 0o755, UID: Self, GID: Self}.inherit(over, true, false)
	}
	a, last := place.DirAccess(at.Path), p.recall(MemoryKey{Path: at.Path, Presence: Directory})
	if last.Presence != Directory {
		return a.inherit(over, true, place.DirMode != 0)
	}
	perm := last.Perm
	if place.DirMode != 0 {
		perm = perm&^0o777 | place.DirMode
	}
	if place.Owner.Name == "" {
		a.GID = last.GID
	}
	if place.Owner.UID == 0 {
		perm &^= 0o022
	}
	a.Attrs = last.Attrs
	return a.withPerm(perm)
}

// Anew is the access of the step's file if, during the sync, the file in its
// place turns out to be now.
func (s Step) Anew(now Found) Access {
	if s.Exact || !now.regular() || !s.Entry.Regular() || s.Was.regular() && now.Access == s.Was.Access {
		return s.Access
	}
	a := s.Place.FileAccess(s.Entry.Mode, now).Within(s.Access, s.Place.Owner.Name != "")
	return s.Place.configured(a, s.Entry.Mode)
}
