package install

import (
	"slices"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/change"
)

// plan works out how to bring the work's places to its release.
func (h Host) plan(w Work) (_ syncplan.Survey, err error) {
	if len(w.Places) == 0 {
		return syncplan.Survey{}, nil
	}
	job := syncJob(w.Host, w.Bases)
	job.Places, job.Want = w.Places, syncplan.Release{Tree: w.Tree, Places: w.Sync}
	job.SaveAs, job.Undo, job.Resumed = w.SaveAs, w.Undo, w.Resumed
	job.Restore = w.Back && w.Edits != 0
	if !w.Back {
		job.Scope = w.Scope
	}
	switch {
	case job.Restore:
		job.Saved, err = h.Files.Saved(w.Edits, w.Places[0].To)
	case w.Host.Unclean() && w.Host.Applied.Edits != 0:
		job.Saved, err = h.Files.Saved(w.Host.Applied.Edits, w.Places[0].To)
	}
	job.Remembered, job.Back = h.Files.Remembered, w.Back && !w.Undo && w.SHA != w.Host.Applied.SHA
	if err == nil && job.Back {
		job.Then, err = h.Files.Since(w.SHA)
	}
	if err == nil && !job.Restore {
		job.Renames, err = w.Renames()
	}
	if err != nil {
		return syncplan.Survey{}, err
	}
	survey, err := syncplan.Make(job, h.Files.Inspect)
	if err == nil {
		err = w.Limits.GuardSync(survey.Plan)
	}
	return survey, err
}

// toNothing is the undo of a first apply. It restores the record and reloads what
// reads those files, but has no commit to apply.
func (w Work) toNothing() Work {
	c := *w.Change
	c.Release, c.Tree = w.Host.Applied, nil
	w.Change, w.Recipe.Apply, w.Recipe.Health = &c, nil, nil
	return w
}

// syncJob has the releases that the host may be at.
func syncJob(host change.Host, bases []change.Base) (job syncplan.Job) {
	for i, b := range bases {
		r := syncplan.Release{Tree: b.Tree, Places: b.Sync, Scope: b.Scope}
		if i == 0 && !host.Applied.SHA.IsZero() {
			job.Applied = r
		} else {
			job.Failed = append(job.Failed, r)
		}
	}
	return job
}

// Drift compares the host's files with its applied commit.
func (h Host) Drift(store repo.Reader, host change.Host, limits review.Limits) (syncplan.Survey, error) {
	trees := change.NewTrees(store)
	var bases []change.Base
	for _, r := range slices.Concat([]change.Release{host.Applied}, host.Dirty) {
		tree, err := trees.Read(r, limits)
		if err != nil {
			return syncplan.Survey{}, err
		}
		bases = append(bases, change.Base{Release: r, Tree: tree})
	}
	job := syncJob(host, bases)
	job.Places, job.Want, job.Scope = host.Applied.Sync, job.Applied, host.Applied.Scope
	return syncplan.Make(job, h.Files.Inspect)
}

// Syncs reports that the job begins with a sync.
func (j *Job) Syncs() bool { return len(j.work.Places) > 0 }

// SaveEdits records what the sync will replace, if it can be done.
func (j *Job) SaveEdits() error {
	if !j.Syncs() || j.Survey.Obstacle != nil {
		return j.Survey.Obstacle
	}
	if err := j.host.Files.Prune(j.work.Keep); err != nil {
		return err
	}
	return j.host.Files.Prepare(j.Survey.Plan)
}

// Sync carries the plan out.
func (j *Job) Sync() *Failure {
	late, err := j.host.Files.Sync(j.Survey.Plan)
	j.Late = j.work.Places.Names(late)
	if err != nil {
		return &Failure{Fault: err}
	}
	return nil
}

// End is the outcome of a job whose commands ended with f. It fails too if some
// process still sees a file as it was. For an undo, that is as the failed release had it.
func (j *Job) End(f *Failure) *Failure {
	w := j.work
	if f != nil || len(w.Sync)+len(w.Places) == 0 {
		return f
	}
	_, paths := j.Survey.Changed(nil)
	if id := w.Host.Applied.Edits; !j.Syncs() && id != 0 { // an earlier process did the sync
		record, err := j.host.Files.Saved(id, w.Sync[0].To)
		if err != nil {
			return &Failure{Fault: err}
		}
		for _, c := range record {
			paths = append(paths, c.Path)
		}
	}
	stale, err := j.host.Files.Stale(paths)
	if w.Undo {
		stale = slices.DeleteFunc(stale, func(m syncplan.Mount) bool {
			place := w.From.Sync.At(m.Path)
			if place == nil {
				return true
			}
			e := w.From.Tree.Find(syncplan.Spot{Path: m.Path, Place: place}.Source())
			return e == nil || e.ID != m.Shows
		})
	}
	if err != nil || len(stale) > 0 {
		return &Failure{Fault: err, Stale: stale}
	}
	return nil
}
