package syncplan

import (
	"maps"
	"path"
	"slices"
	"strings"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

// Release is a commit's files, and where they go.
type Release struct {
	Tree   *repo.Tree
	Scope  pattern.List
	Target Target
}

// Request asks how to bring Dir to Want.
type Request struct {
	Dir  string
	Want Release
	// Bases are all that the directory may be at.
	Bases  []Release
	SaveAs SaveID

	First bool // nothing was applied yet
	Back  bool // Want was applied before
	Begun bool // an apply is under way
	// Restore is the set of copies to lay over Want. Carry is that of an apply
	// that failed.
	Restore, Carry SaveID
}

// Result is a plan, and what making it found.
type Result struct {
	Plan      Plan
	Drift     Drift
	Unchecked int
	// Left are the files that a rollback may not touch.
	Left []string
}

// Empty reports a plan that changes nothing.
func (p Plan) Empty() bool { return len(p.Remove)+len(p.Write)+len(p.Restore) == 0 }

// Saves is the set of copies that the plan makes, if any.
func (p Plan) Saves() SaveID {
	if len(p.Save) == 0 {
		return 0
	}
	return p.SaveAs
}

// synced maps the files that a release puts in dir by their path there.
func synced(r Release, dir string) map[string]repo.Entry {
	files := map[string]repo.Entry{}
	if r.Target.To != dir {
		return files
	}
	for _, e := range r.Tree.Under(r.Target.From) {
		if e.Mode != repo.ModeSubmodule {
			e.Path = strings.TrimPrefix(e.Path[len(r.Target.From):], "/")
			files[e.Path] = e
		}
	}
	return files
}

// Make plans a sync. There is no manifest: what
// pullgate wrote there is what the applied and the dirty releases hold.
func Make(files Files, r Request) (s Result, err error) {
	dir := r.Dir
	if dir == "" {
		return s, nil
	}
	s.Plan = Plan{Dir: dir, SaveAs: r.SaveAs}
	want, restore := synced(r.Want, dir), map[string]bool{}
	if r.Restore != 0 {
		saved, err := files.Saved(r.Restore)
		if err != nil {
			return s, err
		}
		s.Plan.RestoreFrom, restore = r.Restore, overlay(want, saved)
	}

	ours := map[string][]repo.Entry{}
	claimed := map[string]bool{} // must be as in want, or no file at all
	for _, b := range r.Bases {
		for at, e := range synced(b, dir) {
			ours[at] = append(ours[at], e)
			// What only left the scope stays, and is no longer pullgate's.
			if r.Back || len(r.Want.Scope) == 0 || r.Want.Scope.Match(path.Join(b.Target.From, at)) {
				claimed[at] = true
			}
		}
	}
	for at := range want {
		for ; at != "."; at = path.Dir(at) {
			claimed[at] = true
		}
	}
	all := slices.Sorted(maps.Keys(claimed))
	found, err := files.Inspect(dir, all)
	if err != nil {
		return s, err
	}

	var edited []string
	for i, at := range all {
		f := found[i]
		e, wanted := want[at]
		is := func(e repo.Entry) bool { return f.Presence == Present && f.Mode == e.Mode && f.ID == e.ID }
		foreign := f.Presence == Present && !slices.ContainsFunc(ours[at], is)
		switch {
		case f.Presence == Unchecked:
			s.Unchecked++
			continue
		case wanted && is(e):
			// It stays; but without a copy, a rollback would delete it.
			if foreign && !r.Back && !r.First {
				s.Plan.Save = append(s.Plan.Save, at)
			}
			continue
		case f.Theirs && r.Begun && (wanted || f.Presence == Present):
			// The apply may have given the directory away. The rest must still go back.
			s.Left = append(s.Left, at)
			continue
		case restore[at]:
			s.Plan.Restore = append(s.Plan.Restore, at)
		case wanted:
			s.Plan.Write = append(s.Plan.Write, e)
		case f.Presence == Present:
			s.Plan.Remove = append(s.Plan.Remove, at)
		}
		if foreign {
			edited, s.Plan.Save = append(edited, at), append(s.Plan.Save, at)
		}
	}
	s.Drift = newDrift(edited)
	return s, s.Plan.carry(files, r.Carry)
}

// carry adds to a new set of copies those of an apply that failed, as a
// rollback restores from one set only.
func (p *Plan) carry(files Files, from SaveID) error {
	if len(p.Save) == 0 || from == 0 {
		return nil
	}
	saved, err := files.Saved(from)
	earlier, later := map[string]repo.Entry{}, make([]repo.Entry, len(p.Save))
	for _, e := range saved {
		earlier[e.Path] = e
	}
	for i, at := range p.Save {
		later[i].Path = at
	}
	newer := overlay(earlier, later)
	maps.DeleteFunc(earlier, func(at string, _ repo.Entry) bool { return newer[at] })
	p.Carry, p.CarryFrom = slices.Sorted(maps.Keys(earlier)), from
	return err
}

// overlay lays the saved files over want, in place of all that is in their way,
// and returns their paths.
func overlay(want map[string]repo.Entry, saved []repo.Entry) map[string]bool {
	restore := map[string]bool{}
	for _, e := range saved {
		restore[e.Path] = true
		for dir := path.Dir(e.Path); dir != "."; dir = path.Dir(dir) {
			delete(want, dir)
		}
	}
	for at := range want {
		for dir := path.Dir(at); dir != "."; dir = path.Dir(dir) {
			if restore[dir] {
				delete(want, at)
			}
		}
	}
	for _, e := range saved {
		want[e.Path] = e
	}
	return restore
}
