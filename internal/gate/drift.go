package gate

import (
	"maps"
	"path"
	"slices"
	"strings"

	"pullgate/internal/digest"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/syncplan"
)

// Drift is the files that a sync would overwrite or delete, though pullgate did
// not leave them as they are.
type Drift struct {
	Count  int        `json:"count"`
	Paths  []string   `json:"paths,omitempty"` // the first maxDriftPaths
	Digest digest.Sum `json:"digest"`          // of all
}

const maxDriftPaths = 100

func newDrift(paths []string) Drift {
	if len(paths) == 0 {
		return Drift{}
	}
	slices.Sort(paths)
	return Drift{len(paths), paths[:min(len(paths), maxDriftPaths)], digest.Of([]byte(strings.Join(paths, "\x00")))}
}

// covers reports whether a question that showed d showed all of found.
func (d Drift) covers(found Drift) bool {
	return d.Digest == found.Digest || found.Count == len(found.Paths) &&
		!slices.ContainsFunc(found.Paths, func(p string) bool { return !slices.Contains(d.Paths, p) })
}

func (d Drift) examples() spool.HTML {
	return quote(strings.Join(d.Paths, "\n"))
}

// syncing is a plan, and what making it found.
type syncing struct {
	plan      syncplan.Plan
	drift     Drift
	unchecked int
	// left are the files that a rollback may not touch.
	left []string
}

func emptyPlan(p syncplan.Plan) bool { return len(p.Remove)+len(p.Write)+len(p.Restore) == 0 }

func (s syncing) saved() syncplan.SaveID {
	if len(s.plan.Save) == 0 {
		return 0
	}
	return s.plan.SaveAs
}

// note is the report's lines on what the sync replaced, and what it could not.
func (s syncing) note(statePath string) (text spool.HTML) {
	if len(s.left) > 0 {
		text = format("⚠ Files in another user's directory (%d) stay as they are, such as %s.", len(s.left), brief(s.left[0]))
	}
	if s.drift.Count > 0 {
		text = lines(text, format("Files edited on the host (%d) were first copied to %s.", s.drift.Count,
			Mono(path.Join(path.Dir(statePath), syncplan.SavesDir, s.plan.SaveAs.String()))))
	}
	return text
}

// synced maps the files that a release puts in dir by their path there.
func synced(r Release, t *repo.Tree, dir string) map[string]repo.Entry {
	files := map[string]repo.Entry{}
	if r.Sync.To != dir {
		return files
	}
	for _, e := range t.Under(r.Sync.From) {
		if e.Mode != repo.ModeSubmodule {
			e.Path = strings.TrimPrefix(e.Path[len(r.Sync.From):], "/")
			files[e.Path] = e
		}
	}
	return files
}

// planSync plans how to bring dir to the candidate. There is no manifest: what
// pullgate wrote there is what the applied and the dirty releases hold.
func (p *process) planSync(c *candidate, dir string) (s syncing, err error) {
	if dir == "" {
		return s, nil
	}
	s.plan = syncplan.Plan{Dir: dir, SaveAs: syncplan.SaveID(p.st.LastSeq.Next(p.now()))}
	want, restore := synced(c.Release, c.tree, dir), map[string]bool{}
	if c.back && c.Edits != 0 {
		saved, err := p.Files.Saved(c.Edits)
		if err != nil {
			return s, err
		}
		s.plan.RestoreFrom, restore = c.Edits, overlay(want, saved)
	}

	ours := map[string][]repo.Entry{}
	claimed := map[string]bool{} // must be as in want, or no file at all
	for _, b := range c.bases {
		for at, e := range synced(b.Release, b.tree, dir) {
			ours[at] = append(ours[at], e)
			// What only left the scope stays, and is no longer pullgate's.
			if c.back || len(c.Scope) == 0 || c.Scope.Match(join(b.Sync.From, at)) {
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
	found, err := p.Files.Inspect(dir, all)
	if err != nil {
		return s, err
	}

	var edited []string
	for i, at := range all {
		f := found[i]
		e, wanted := want[at]
		is := func(e repo.Entry) bool { return f.Presence == syncplan.Present && f.Mode == e.Mode && f.ID == e.ID }
		foreign := f.Presence == syncplan.Present && !slices.ContainsFunc(ours[at], is)
		switch {
		case f.Presence == syncplan.Unchecked:
			s.unchecked++
			continue
		case wanted && is(e):
			// It stays; but without a copy, a rollback would delete it.
			if foreign && !c.back && !p.st.Applied.SHA.IsZero() {
				s.plan.Save = append(s.plan.Save, at)
			}
			continue
		case f.Theirs && p.st.InProgress != nil && (wanted || f.Presence == syncplan.Present):
			// The apply may have given the directory away. The rest must still go back.
			s.left = append(s.left, at)
			continue
		case restore[at]:
			s.plan.Restore = append(s.plan.Restore, at)
		case wanted:
			s.plan.Write = append(s.plan.Write, e)
		case f.Presence == syncplan.Present:
			s.plan.Remove = append(s.plan.Remove, at)
		}
		if foreign {
			edited, s.plan.Save = append(edited, at), append(s.plan.Save, at)
		}
	}
	s.drift = newDrift(edited)
	return s, p.carry(&s.plan)
}

// carry adds to a new set of copies those of an apply that failed, as a
// rollback restores from one set only.
func (p *process) carry(plan *syncplan.Plan) error {
	st := p.st
	if len(plan.Save) == 0 || st.InProgress != nil || !st.unclean() || st.Applied.Edits == 0 || st.Applied.Sync.To != plan.Dir {
		return nil
	}
	saved, err := p.Files.Saved(st.Applied.Edits)
	earlier, later := map[string]repo.Entry{}, make([]repo.Entry, len(plan.Save))
	for _, e := range saved {
		earlier[e.Path] = e
	}
	for i, at := range plan.Save {
		later[i].Path = at
	}
	newer := overlay(earlier, later)
	maps.DeleteFunc(earlier, func(at string, _ repo.Entry) bool { return newer[at] })
	plan.Carry, plan.CarryFrom = slices.Sorted(maps.Keys(earlier)), st.Applied.Edits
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
