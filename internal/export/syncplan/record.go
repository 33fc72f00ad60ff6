package syncplan

import (
	"fmt"
	"slices"
)

// SaveID names the record of one apply, and its set of copies. A later one has
// a larger ID. A plan with the zero ID records and copies nothing.
type SaveID uint64

func (id SaveID) String() string { return fmt.Sprintf("%020d", uint64(id)) }

// Dir is the name of the set's directory, in which each copy has its whole path.
// Without the ending it is a set of the first format.
func (id SaveID) Dir() string { return id.String() + ".host" }

const (
	// SavesDir holds the sets, in the state directory.
	SavesDir = "edited"
	// KeptSets is how many of them stay, beside those that an undo needs.
	KeptSets = 20
)

// Copy is an entry of a record: what stood at a path before a sync.
type Copy struct {
	Path string // on the host
	Found
	// At is where its content was copied to, unless a commit has that.
	At Spot
	// Original says that it was the host's own file, whose copy is kept for good.
	Original bool
}

func (c *Copy) copied() bool { return c != nil && c.At.Place != nil }

// Memory is what outlasts the records, oldest first: the access of the files and
// directories that a sync took away, and the originals.
type Memory []Copy

// MemoryKey tells the entries apart of which only the latest counts.
type MemoryKey struct {
	Path              string
	Presence          Presence
	Regular, Original bool
}

// Key is the entry's place in a Memory.
func (c Copy) Key() MemoryKey {
	if c.Original {
		return MemoryKey{Path: c.Path, Original: true}
	}
	return MemoryKey{c.Path, c.Presence, c.regular(), false}
}

// MaxPublic bounds the entries of a Memory that every user could read. No other
// is ever forgotten.
const MaxPublic = 20_000

// With adds entries, and drops those that they outdate.
func (m Memory) With(news []Copy) (all Memory) {
	seen, public := map[MemoryKey]bool{}, 0
	for _, c := range slices.Backward(slices.Concat(m, news)) {
		if seen[c.Key()] {
			continue
		}
		seen[c.Key()] = true
		if c.Public() && !c.Original {
			if public++; public > MaxPublic {
				continue
			}
		}
		all = append(all, c)
	}
	slices.Reverse(all)
	return all
}

// recall is the entry of the host's memory, or the zero one. Few plans need the
// memory, so it is read only now.
func (p *planner) recall(key MemoryKey) Copy {
	if p.memory == nil && p.Remembered != nil {
		var all Memory
		all, p.err = p.Remembered()
		p.memory = make(map[MemoryKey]Copy, len(all))
		for _, c := range all {
			p.memory[c.Key()] = c
		}
	}
	return p.memory[key]
}

// lastFile is found if that is a regular file, or else the one that a sync last
// took away from that path, if any.
func (p *planner) lastFile(path string, found Found) Found {
	if found.regular() {
		return found
	}
	return p.recall(MemoryKey{Path: path, Presence: Present, Regular: true}).Found
}

// note decides what is kept of found. how is its drift, and changes says that
// the plan has a step for it.
func (p *planner) note(s *spot, found Found, how How, changes bool) {
	step := Step{Spot: s.Spot, Was: found}
	edit := how != "" && found.Presence == Present
	if p.Undo {
		if edit && changes {
			p.Plan.Save = append(p.Plan.Save, step)
		}
		return
	}
	own := edit && s.applied.Entry == nil && (len(s.failed) == 0 || s.before != nil && s.before.Original)
	switch {
	case !changes && (how == "" || s.want == nil && how != Deleted):
		return
	case !changes && edit && p.Applied.Tree == nil: // the first commit has it as it is
		own, edit = false, false
	case edit && (changes || !own): // also an edit that the commit has too: the applied one lacks it
		p.Plan.Save = append(p.Plan.Save, step)
	}
	if own {
		p.Plan.Own = append(p.Plan.Own, step)
	}
	// Without drift, what stands after a failed sync may be that one's work.
	asApplied := (found.Presence == Present) == (s.applied.Entry != nil) &&
		(s.applied.Entry == nil || s.applied.ID == found.ID)
	leaves := changes && (s.want == nil || !s.want.Regular())
	if leaves && (own || found.regular() && (edit || s.applied.Entry != nil || s.before != nil && s.before.regular())) {
		p.Plan.Remember = append(p.Plan.Remember, Copy{Path: s.Path, Found: found})
	}
	if edit {
		p.edits.add(s.Path)
	} else if how != "" || s.before == nil && asApplied {
		p.record(s.Path, found)
	}
}

func (p *planner) record(path string, found Found) {
	p.Plan.Record = append(p.Plan.Record, Copy{Path: path, Found: found})
}

// carry starts the record with that of the failed applies, as an undo reads one
// record only. What was changed by hand since takes the place of their entries.
func (p *planner) carry() {
	if p.Undo {
		return
	}
	older := slices.DeleteFunc(slices.Clone(p.Saved), func(c Copy) bool {
		return c.Presence == Present && p.edits.collides(c.Path)
	})
	p.Plan.Record = append(older, p.Plan.Record...)
}
