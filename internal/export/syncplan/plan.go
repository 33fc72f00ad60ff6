package syncplan

import (
	"maps"
	"slices"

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

	// Saved is the record of the failed releases. With Restore it comes back.
	Saved   []Copy
	Restore bool
	// Back is a rollback to an earlier commit, and Then is Files.Since for that.
	Back bool
	Then []Copy
	// Renames has the old path in the repo for each new one.
	Renames map[string]string
	// Remembered is that of Files. Without it, a path has no past.
	Remembered func() (Memory, error)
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
	Notices

	places  Places
	earlier []string // the files that the failed syncs changed
}

// Make inspects the host, and plans the job.
func Make(job Job, inspect func([]Query) ([]Found, error)) (Survey, error) {
	job.Places, job.Applied.Places = job.Places.nested(), job.Applied.Places.nested()
	p := planner{Job: job, found: map[string]Found{}, dirsBefore: map[string]Access{}, edits: newShape()}
	spots := p.claim()
	queries := make([]Query, len(spots))
	for i, s := range spots {
		queries[i] = Query{Spot: s.Spot, Above: s.above}
		if s.applied.Entry != nil {
			queries[i].Likely = s.applied.ID
		}
	}
	found, err := inspect(queries)
	if err != nil {
		return Survey{}, err
	}
	p.begin()
	for i, s := range spots {
		if s.looked {
			p.found[s.Path] = found[i]
		}
		if found[i].Presence == Directory {
			p.dirsBefore[s.Path] = found[i].Access
		} else if s.earlier().Presence == Directory {
			p.dirsBefore[s.Path] = s.earlier().Access
		}
	}
	p.dirs = maps.Clone(p.dirsBefore)
	for i, s := range spots {
		if s.claimed {
			p.decide(s, found[i])
		}
		if s.before != nil && (s.before.Presence == Present || p.wroteFile(s)) {
			p.earlier = append(p.earlier, s.Path)
		}
	}
	slices.Reverse(p.Plan.Unmake)
	p.Drift = newDrift(p.Differences)
	if job.Resumed {
		p.Restored = nil
	}
	p.carry()
	p.sweep(spots)
	return p.Survey, p.err
}

type planner struct {
	Job
	Survey
	found map[string]Found // at the spots that were looked at for another
	// The directories, as they are or were at the commit of a rollback, and will be.
	dirsBefore, dirs map[string]Access
	edits            shape // that the plan copies
	memory           map[MemoryKey]Copy
	err              error // of reading that
}

func (p *planner) begin() {
	p.Plan.SaveAs, p.Plan.Undo, p.places = p.SaveAs, p.Undo, p.Places
	if p.Applied.Tree != nil {
		p.Plan.Leaves = p.Applied.Tree.SHA
	}
	for _, place := range p.Places {
		if place.Outer == "" {
			p.Plan.Tops = append(p.Plan.Tops, place.To)
		}
	}
}

func (p *planner) decide(s *spot, found Found) {
	switch {
	case s.above:
	case found.Presence == Unchecked && p.Undo && s.Place.Owner.UID != 0: // closed to the place's owner
		p.Left = append(p.Left, p.Places.Name(s.Path))
		return
	case found.Presence == Unchecked:
		p.Plan.Unchecked = append(p.Plan.Unchecked, s.Spot)
		return
	case s.dir && s.wanted():
		p.stop(s, "would be both a file and the directory of another place", "change sync.to, or the commit")
		return
	default:
		p.decideFile(s, found)
	}
	switch {
	case found.Theirs: // the steps at its files say so
	case s.dir:
		p.decideDir(s, found)
	case p.Restore && found.Presence == Directory && s.before != nil && s.before.Presence == Absent:
		p.Plan.Unmake = append(p.Plan.Unmake, Step{Spot: s.Spot, Was: found})
	}
}

func (p *planner) stop(s *spot, cause, fix string) {
	p.Obstacle = &Obstacle{plain.Clean(s.Path) + " " + cause, fix}
}

// action is the list of the plan that a spot belongs on, or nil if it stays.
func (p *planner) action(s *spot, found Found) *[]Step {
	switch {
	case s.wanted() && s.copy != nil:
		// An original returns in place of what a commit left, not of another file of the host's.
		foreign := found.Presence == Present && !p.wroteFile(s)
		if !found.Same(s.copy.Found) && (p.Restore || !foreign) {
			return &p.Plan.Put
		}
	case p.Undo && len(p.Failed) > 0 && s.applied.Entry != nil && !s.reached && found.regular():
		// The failed apply spared it, so an edit of it has no copy to come back from.
	case s.want != nil && s.Place.differs(s.want, found) != "":
		return &p.Plan.Put
	case s.want == nil && found.Presence == Present && (s.Path != s.Place.To || p.wroteFile(s)):
		return &p.Plan.Remove
	}
	return nil
}

func (p *planner) decideFile(s *spot, found Found) {
	steps, how, name := p.action(s, found), p.drifted(s, found), p.Places.Name(s.Path)
	if s.before != nil && s.before.Same(found) && (p.Resumed || steps == nil) {
		how = "" // it is in the record already
	} else if p.Resumed && s.copy.copied() && s.copy.ID == found.ID {
		how = "" // this sync brought it back
	}
	if steps != nil && found.Theirs && p.Undo {
		p.Left = append(p.Left, name)
		return
	}
	p.note(s, found, how, steps != nil)
	if steps == nil {
		return
	}
	step := Step{Spot: s.Spot, Was: found, Entry: s.want, Exact: s.wanted() && s.copy != nil}
	switch {
	case step.Exact && !p.Restore && (s.before == nil || !s.before.Original):
		step.Access = p.giveBack(s, found)
	case step.Exact:
		step.Access = s.copy.Access
	case s.want != nil:
		step.Access = p.grant(s, found)
	case s.applied.Entry != nil && !p.Restore:
		if original := p.recall(MemoryKey{Path: s.Path, Original: true}); original.Original {
			p.Originals = append(p.Originals, original.At.Path)
		}
	}
	if s.copy.copied() {
		step.Copy = s.copy
	}
	*steps = append(*steps, step)
	p.nameChange(s, found, how)
	if !p.Restore && !p.Undo && s.copy == nil {
		p.guard(s, found)
	}
}

// guard stops a commit that would change what a place is, or where a path leads.
func (p *planner) guard(s *spot, found Found) {
	top, isLink := s.Path == s.Place.To, found.Mode == repo.ModeSymlink
	switch {
	case top && s.want != nil && !s.want.Regular() && !isLink:
		p.stop(s, "would become a symlink", "write the path that the link leads to in sync.from")
	case top && s.want != nil && found.Presence == Directory:
		p.stop(s, "is a directory, but sync.from names a file",
			"add the name of the file to sync.to, or move the directory away")
	case top && s.dir:
		p.stop(s, "is not a directory, but sync.from names one", "move it away, or change sync.to")
	case !isLink || s.entryWith(found) != nil || found.Theirs: // another user's directory is the first obstacle
	case found.Leads == Directory && s.want != nil, found.Leads == Directory && s.dir, found.Leads == Absent && s.dir:
		p.stop(s, "is the host's own symlink to a directory, which the commit would replace",
			"give the real directory a [[sync]] entry of its own, or remove the link")
	}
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

func (p *planner) nameChange(s *spot, found Found, how How) {
	name := p.Places.Name(s.Path)
	if how != "" {
		p.Differences = append(p.Differences, Difference{name, how, found})
	}
	switch {
	case s.copy.copied() && s.copy.Original && (!p.Restore || p.Applied.Tree == nil):
		p.GivenBack = append(p.GivenBack, name)
	case s.copy.copied() && (s.applied.Entry == nil || s.applied.place.differs(s.applied.Entry, s.copy.Found) != ""),
		p.Restore && !s.wanted() && s.applied.Entry != nil:
		p.Restored = append(p.Restored, name)
	}
}

// decideDir makes a missing directory. One that is there keeps its owner, and
// so gets dir_mode only if that is the place's: or it might lock the service out.
func (p *planner) decideDir(s *spot, found Found) {
	place, step := s.Place, Step{Spot: s.Spot, Was: found, Exact: s.copy != nil}
	switch {
	case found.Presence == Unchecked:
		return
	case step.Exact:
		step.Access = s.copy.Access
		// One that a command gave away or opened is no longer pullgate's to change.
		givenAway := found.UID != s.copy.UID || found.GID != s.copy.GID ||
			found.Perm&0o022&^(s.copy.Perm|place.DirMode) != 0
		if found.Presence == Directory && (givenAway || found.Access == step.Access) {
			return
		}
	// A failed apply took it away.
	case found.Presence != Directory && s.before != nil && s.before.Presence == Directory:
		step.Access, step.Exact = s.before.Access, true
	case found.Presence != Directory:
		step.Access = p.grantDir(s.Spot, s.above)
	case p.Undo || place.DirMode == 0 || !place.owns(found) || found.Perm&0o777 == place.DirMode:
		return
	default:
		step.Access = found.withPerm(found.Perm&^0o777 | place.DirMode)
		if slices.Contains(p.Applied.Places, *place) {
			p.Differences = append(p.Differences, Difference{p.Places.Name(s.Path), Reassigned, found})
		}
	}
	if s.before == nil && found.Presence != Present && !p.Undo {
		p.record(s.Path, found)
	}
	p.dirs[s.Path] = step.Access
	p.Plan.Dirs = append(p.Plan.Dirs, step)
}

// sweep lists, after a failure, every directory that its sync may have written in.
func (p *planner) sweep(spots []*spot) {
	if len(p.Failed) == 0 {
		return
	}
	seen := map[Spot]bool{}
	for _, s := range spots {
		if s.above && s.before == nil {
			continue
		}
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
	for _, target := range s.earlier {
		add(target)
	}
	sources = slices.DeleteFunc(sources, func(source string) bool { return source == "" })
	slices.Sort(sources)
	slices.Sort(targets)
	return slices.Compact(sources), slices.Compact(targets)
}
