package syncplan

import (
	"slices"
	"strings"

	"pullgate/internal/pattern"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
)

// Job is what a plan is made from.
type Job struct {
	// Places are where the sync may work, and Want is what it should leave there.
	Places Places
	Want   Release
	// Scope, if set, spares the files that are outside it.
	Scope pattern.List

	// The host is at Applied, if there is one, or between it and one that Failed.
	Applied Release
	Failed  []Release

	// Saved is what the failed releases replaced. With Restore it comes back.
	Saved   []Copy
	Restore bool
	// Undo is the going back that ends an apply. It leaves alone what it may not
	// touch, as the rest must still go back, and is never undone itself.
	Undo bool
	// Resumed is a sync that was cut off. What it had copied and named then, it
	// does not again.
	Resumed bool
	SaveAs  SaveID
}

// Survey is a plan, and what making it found.
type Survey struct {
	Plan Plan
	// Obstacle is why the plan cannot work, if the job alone shows that.
	Obstacle error

	// Differences are what the plan overwrites, deletes or brings back, though
	// pullgate did not leave it so.
	Differences []Difference
	Drift       Drift
	// Restored names the changes by hand that come back, and Left the files that
	// an undo may not touch.
	Restored, Left []string

	places Places
	saved  []Copy
}

// Make inspects the host, and plans the job.
func Make(job Job, inspect func([]Query) ([]Found, error)) (Survey, error) {
	job.Places, job.Applied.Places = job.Places.nested(), job.Applied.Places.nested()
	spots := job.claim()
	queries := make([]Query, len(spots))
	for i, s := range spots {
		queries[i].Spot = s.Spot
		if s.applied.Entry != nil {
			queries[i].Likely = s.applied.ID
		}
	}
	found, err := inspect(queries)
	if err != nil {
		return Survey{}, err
	}
	p := planner{Job: job, missing: map[*Place]bool{}}
	p.Plan.SaveAs, p.places, p.saved = job.SaveAs, job.Places, job.Saved
	for i, s := range spots {
		p.decide(s, found[i])
	}
	p.Drift = newDrift(p.Differences)
	if job.Resumed {
		p.Restored = nil
	}
	p.carry()
	p.sweep(spots)
	return p.Survey, nil
}

type planner struct {
	Job
	Survey
	missing map[*Place]bool // the places whose directory is not there
}

func (p *planner) decide(s *spot, found Found) {
	step := Step{Spot: s.Spot, Was: found, Entry: s.want, Copy: s.copy}
	var steps *[]Step
	switch {
	case found.Presence == Unchecked && p.Undo && s.Place.Owner.UID != 0: // closed to the place's owner
		p.Left = append(p.Left, p.Places.Name(s.Path))
		return
	case found.Presence == Unchecked:
		p.Plan.Unchecked = append(p.Plan.Unchecked, s.Spot)
		return
	case s.dir && s.wanted():
		p.Obstacle = &Obstacle{plain.Clean(s.Path) + " would be both a file and the directory of another place", "change sync.to, or the commit"}
		return
	case s.copy != nil && found.Same(s.copy.Found):
		return
	case p.Undo && len(p.Failed) > 0 && s.applied.Entry != nil && !s.reached && s.copy == nil && found.regular():
		// The failed apply spared it, so an edit of it has no copy to come back from.
	case s.copy != nil, s.want != nil && s.Place.differs(s.want, found) != "":
		steps = &p.Plan.Put
	case s.want != nil: // it stays
	case found.Presence == Present && (s.Path != s.Place.To || p.wroteFile(s)):
		steps = &p.Plan.Remove
	}
	if steps != nil && found.Theirs && p.Undo {
		p.Left = append(p.Left, p.Places.Name(s.Path))
		return
	}

	how := p.drifted(s, found)
	if p.Resumed && p.hasCopy(s, found) {
		how = ""
	}
	if steps != nil {
		*steps = append(*steps, step)
		p.noteChange(s, found, how)
	}
	if p.needsCopy(s, found, how, steps) {
		p.Plan.Save = append(p.Plan.Save, step)
	}
	if s.dir {
		p.decideDir(s, found)
	}
}

func (p *planner) hasCopy(s *spot, found Found) bool {
	i, ok := slices.BinarySearchFunc(p.Saved, s.Path, func(c Copy, path string) int { return strings.Compare(c.Path, path) })
	return ok && p.Saved[i].Same(found)
}

func (p *planner) wroteFile(s *spot) bool { return s.applied.Entry != nil || len(s.failed) > 0 }

// drifted says how found differs from all that pullgate may have left at s.
func (p *planner) drifted(s *spot, found Found) How {
	if found.Presence != Present {
		if s.applied.Entry != nil && len(s.failed) == len(p.Failed) {
			return Deleted
		}
		return ""
	}
	how := Edited
	for _, f := range append([]file{s.applied}, s.failed...) {
		if f.Entry != nil && how != "" && f.place.differs(f.Entry, found) != Edited {
			how = f.place.differs(f.Entry, found)
		}
	}
	return how
}

func (p *planner) noteChange(s *spot, found Found, how How) {
	if how != "" {
		p.Differences = append(p.Differences, Difference{p.Places.Name(s.Path), how, found})
	}
	if s.copy != nil && (s.applied.Entry == nil || s.applied.place.differs(s.applied.Entry, s.copy.Found) != "") ||
		p.Restore && !s.wanted() && s.applied.Entry != nil {
		p.Restored = append(p.Restored, p.Places.Name(s.Path))
	}
	if s.want != nil && s.Path == s.Place.To && found.Presence == Directory && !p.wroteDir(s) {
		p.Obstacle = &Obstacle{plain.Clean(s.Path) + " is a directory, but sync.from names a file", "add the name of the file to sync.to"}
	}
}

// wroteDir reports that From was a directory in a release that the host may be at.
func (p *planner) wroteDir(s *spot) bool {
	return slices.ContainsFunc(append([]Release{p.Applied}, p.Failed...), func(r Release) bool {
		place := r.Places.At(s.Path)
		return place != nil && len(r.Tree.Under(place.source(s.Path))) > 0
	})
}

// needsCopy reports what would be lost: to the owner if it is overwritten, or to
// an undo, which otherwise knows only the applied commit.
func (p *planner) needsCopy(s *spot, found Found, how How, steps *[]Step) bool {
	switch {
	case steps != nil && how != "" && how != Deleted:
		return true
	case p.Undo || p.Applied.Tree == nil:
		return false
	case how == Deleted:
		return !p.missing[s.Place] // or the undo would empty the place
	case steps == nil: // an edit that the commit has too
		return how != "" && s.want != nil
	case !found.regular() || s.applied.Entry == nil || s.applied.ID != found.ID:
		return false
	case s.want != nil && s.want.Mode != repo.ModeSymlink: // would its access come back?
		next := Found{Presence: Present, Mode: s.want.Mode, Access: s.Place.FileAccess(s.want.Mode, found)}
		return s.Place.FileAccess(s.applied.Mode, next) != found.Access
	}
	return !s.Place.owns(found) || s.Place.FileAccess(s.applied.Mode, Found{}).Perm != found.Perm
}

// decideDir makes a missing directory. One that is there keeps its owner, and
// so gets dir_mode only if that is the place's: or it might lock the service out.
func (p *planner) decideDir(s *spot, found Found) {
	place := s.Place
	switch {
	case found.Theirs:
		return // the steps at its files say so
	case found.Presence != Directory:
		p.missing[place] = p.missing[place] || s.Path == place.To
	case p.Undo || place.DirMode == 0 || !place.owns(found) || found.Perm&0o777 == place.DirMode:
		return
	case slices.Contains(p.Applied.Places, *place):
		p.Differences = append(p.Differences, Difference{p.Places.Name(s.Path), Reassigned, found})
	}
	p.Plan.Dirs = append(p.Plan.Dirs, Step{Spot: s.Spot, Was: found})
}

// carry hands the copies of a failed apply on to the new set, as an undo
// restores from one set only.
func (p *planner) carry() {
	if p.Undo {
		return
	}
	newer := newShape()
	for _, step := range p.Plan.Save {
		newer.add(step.Path)
	}
	p.Plan.Carry = slices.DeleteFunc(slices.Clone(p.Saved), func(c Copy) bool { return newer.collides(c.Path) })
}

// sweep lists, after a failure, every directory that its sync may have written in.
func (p *planner) sweep(spots []*spot) {
	if len(p.Failed) == 0 {
		return
	}
	seen := map[Spot]bool{}
	for _, s := range spots {
		for at := s.Path; inside(at, s.Place.To) && !seen[Spot{parent(at), s.Place}]; at = parent(at) {
			seen[Spot{parent(at), s.Place}] = true
			p.Plan.Sweep = append(p.Plan.Sweep, Spot{parent(at), s.Place})
		}
	}
}

// Changed lists what an apply command must be told has changed, both by its
// paths in the repo and by those on the host. That is what the commits differ
// in, what the plan touches, and what the failed syncs before it replaced.
func (s Survey) Changed(differing []string) (sources, targets []string) {
	sources = slices.Clone(differing)
	for _, source := range differing {
		targets = append(targets, s.places.Targets(source)...)
	}
	add := func(target string) {
		if place := s.places.At(target); place != nil {
			sources, targets = append(sources, place.source(target)), append(targets, target)
		}
	}
	for _, step := range slices.Concat(s.Plan.Remove, s.Plan.Put) {
		add(step.Path)
	}
	for _, c := range s.saved {
		add(c.Path)
	}
	sources = slices.DeleteFunc(sources, func(source string) bool { return source == "" })
	slices.Sort(sources)
	slices.Sort(targets)
	return slices.Compact(sources), slices.Compact(targets)
}
