package gate

import (
	"errors"
	"path"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/spool"
)

// planSync plans how to bring the places to the candidate.
func (p *process) planSync(c *candidate, places syncplan.Places) (_ syncplan.Survey, err error) {
	if len(places) == 0 {
		return syncplan.Survey{}, nil
	}
	st := p.st
	job := st.syncJob(c.bases)
	job.Places, job.Want = places, syncplan.Release{Tree: c.tree, Places: c.Sync}
	job.SaveAs = syncplan.SaveID(st.LastSeq.Next(p.now()))
	job.Undo = st.InProgress != nil && st.InProgress.Phase == PhaseRollback
	job.Resumed = st.InProgress != nil && st.InProgress.Syncing
	job.Restore = c.back && c.Edits != 0
	if !c.back {
		job.Scope = c.Scope
	}
	switch {
	case job.Restore:
		job.Saved, err = p.Files.Saved(c.Edits, places[0].To)
	case st.unclean() && st.Applied.Edits != 0:
		job.Saved, err = p.Files.Saved(st.Applied.Edits, places[0].To)
	}
	if err != nil {
		return syncplan.Survey{}, err
	}
	return syncplan.Make(job, p.Files.Inspect)
}

// syncJob has the releases that the host may be at.
func (st *State) syncJob(bases []base) (job syncplan.Job) {
	for i, b := range bases {
		r := syncplan.Release{Tree: b.tree, Places: b.Sync, Scope: b.Scope}
		if i == 0 && !st.Applied.SHA.IsZero() {
			job.Applied = r
		} else {
			job.Failed = append(job.Failed, r)
		}
	}
	return job
}

// trySync plans the sync of a candidate before its question. Nobody is asked
// about what could not be done.
func (p *process) trySync(c *candidate) (syncplan.Survey, error) {
	s, err := p.planSync(c, c.Sync)
	if err == nil {
		err = s.Obstacle
	}
	if err == nil && len(c.Sync) > 0 {
		err = p.Files.Try(s.Plan)
	}
	if o, ok := errors.AsType[*syncplan.Obstacle](err); ok {
		err = &problem.Problem{Place: "the sync of " + c.SHA.Short(), Cause: o.Cause, Fix: o.Fix, Err: o}
	}
	return s, err
}

// saveEdits keeps copies of what the sync will replace, if it can be done.
func (p *process) saveEdits(j *job) error {
	if len(j.places) == 0 || j.sync.Obstacle != nil {
		return j.sync.Obstacle
	}
	var keep []syncplan.SaveID
	for _, r := range p.st.releases() {
		keep = append(keep, r.Edits)
	}
	if err := p.Files.Prune(keep); err != nil {
		return err
	}
	return p.Files.Prepare(j.sync.Plan)
}

// beginSync notes, for the write that marks a step as running, what its sync
// will replace.
func (p *process) beginSync(pr *Progress, j *job) {
	plan := j.sync.Plan
	pr.Syncing = len(j.places) > 0
	// A later set must get another ID, also while the clock is behind.
	p.st.LastSeq = max(p.st.LastSeq, spool.Seq(plan.SaveAs))
	if len(plan.Save) > 0 && pr.Phase == PhaseApply {
		p.st.Applied.Edits = plan.SaveAs
	}
	pr.Notes = message.Lines(pr.Notes, message.SyncNotes(j.sync, p.copiesOf(plan)))
}

func (p *process) copiesOf(plan syncplan.Plan) string {
	return path.Join(path.Dir(p.Store.Path()), syncplan.SavesDir, plan.SaveAs.Dir())
}

// sync carries the job's plan out.
func (p *process) sync(pr *Progress, j *job) error {
	late, err := p.Files.Sync(j.sync.Plan)
	if len(late) > 0 && pr.Phase == PhaseApply {
		p.st.Applied.Edits = j.sync.Plan.SaveAs
	}
	pr.Notes = message.Lines(pr.Notes, message.EditedDuringSync(j.places.Names(late), p.copiesOf(j.sync.Plan)))
	return err
}

// maxSyncCuts is how often a sync is begun again. Past it, the sync itself may
// be what kills the host, and it counts as any other cut-off.
const maxSyncCuts = 5

// onlySyncing reports a running step in which no command has started. What a
// cut-off leaves of it is pullgate's own work, and known.
func (pr *Progress) onlySyncing() bool {
	return pr != nil && pr.Running && pr.Syncing && pr.SyncCuts < maxSyncCuts
}

// syncAgain makes such a step due again.
func (st *State) syncAgain(now time.Time) {
	pr := st.InProgress
	st.markDirty(pr.Release)
	if pr.SyncCuts == 0 {
		pr.Notes = message.Lines(pr.Notes, message.SyncCutOff)
	}
	pr.Running, pr.Syncing, pr.Started = false, true, now
	pr.SyncCuts++
}

// SyncObstacle is what would stop the sync of the last fetched commit, if
// anything would. It takes no lock.
func SyncObstacle(w World) error {
	p, err := peekConfigured(w)
	if err != nil || p.st.Tip.IsZero() || p.st.InProgress != nil {
		return nil // what cannot be judged is no obstacle; status tells why
	}
	c, err := p.compare(p.rules.release(p.st.Tip), p.rules.treeLimits())
	if err == nil {
		_, err = p.trySync(c)
	}
	if kindOf(err) != FaultSync {
		return nil
	}
	return err
}
