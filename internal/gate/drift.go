package gate

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/plain"
	"pullgate/internal/review"
)

// lookEvery is how often a run looks for drift.
const lookEvery = 15 * time.Minute

// canDrift reports that the host should have the applied commit's files.
func (st *State) canDrift() bool { return st.InProgress == nil && len(st.Applied.Sync) > 0 }

// findDrift compares the host with the applied commit.
func (p *process) findDrift(limits review.Limits) (syncplan.Survey, error) {
	st, trees := p.st, review.NewWalker(p.Repo)
	var bases []base
	for _, r := range slices.Concat([]Release{st.Applied}, st.Dirty) {
		tree, err := trees.Read(r.SHA, r.Scope, limits)
		if err != nil {
			return syncplan.Survey{}, err
		}
		bases = append(bases, base{r, tree})
	}
	job := st.syncJob(bases)
	job.Places, job.Want, job.Scope = st.Applied.Sync, job.Applied, st.Applied.Scope
	return syncplan.Make(job, p.Files.Inspect)
}

// watchDrift looks for drift now and then, and tells the owner of what is new.
// If nothing is, the state stays as it is. A look that fails must not keep the
// fetch from repairing the store, so it is only logged; status shows why.
func (p *process) watchDrift() error {
	st, now := p.st, p.now()
	if !st.canDrift() || p.rules == nil || p.rules.Mode == ModeOff {
		return nil
	}
	last, err := p.Files.Looked()
	if err == nil && now.Sub(last).Abs() < lookEvery {
		return nil
	}
	var found syncplan.Survey
	if err == nil {
		err = p.Files.SetLooked(now)
	}
	if err == nil {
		found, err = p.findDrift(review.Unsized())
	}
	if err != nil {
		p.Log(slog.LevelWarn, "cannot look for drift: "+plain.Clean(err.Error()))
		return nil
	}
	if !st.DriftTold.Covers(found.Drift) {
		st.notice(st.say().Drifted(found.Drift), now)
	}
	st.DriftTold = found.Drift
	return p.commit()
}

func (p *process) showDrift(s *Status) {
	found, err := p.findDrift(review.Unsized())
	s.DriftCount, s.Drifted = found.Drift.Count, found.Drift
	for _, at := range found.Drift.Paths {
		s.Drift = append(s.Drift, plain.Clean(at))
	}
	if err != nil {
		s.DriftUnchecked = new(causeOf(err))
	} else if n := len(found.Plan.Unchecked); n > 0 {
		s.DriftUnchecked = new(fmt.Sprintf("%d paths cannot be read", n))
	}
}

// Diff is how the synced files differ from the applied commit. It takes no lock.
func Diff(w World) (review.HostDiff, error) {
	p, err := peekConfigured(w)
	switch {
	case err != nil:
		return review.HostDiff{}, err
	case p.st.InProgress != nil:
		return review.HostDiff{}, p.deny("an apply is under way", "try again when it has ended: pullgate status %s", p.Name)
	case !p.st.canDrift():
		return review.HostDiff{}, p.deny("no applied commit has synced files, so there is nothing to compare", "see [[sync]] in docs/config.md")
	}
	found, err := p.findDrift(review.NoLimits())
	if err != nil {
		return review.HostDiff{}, err
	}
	return review.DiffHost(p.Repo, p.Files, found.Plan, p.rules.Hide)
}
