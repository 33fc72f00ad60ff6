package gate

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate/reason"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Phase is the direction of an apply.
type Phase string

const (
	PhaseApply    Phase = "apply"
	PhaseRollback Phase = "rollback"
)

// Step is where a phase stands.
type Step string

const (
	StepApply  Step = "apply" // the sync and the apply command
	StepHealth Step = "health"
	StepReach  Step = "reach"  // waiting for a run to work with what it changed
	StepWindow Step = "window" // waiting for Keep
)

// Progress is an apply from its first command to its last. The applied commit
// changes only at the end, so a revert is an ordinary rollback.
type Progress struct {
	Offer       // the one that was approved, also while it is undone
	Phase Phase `json:"phase"`
	Step  Step  `json:"step"`
	// Running is on disk before a command starts; found at a start, it means a
	// cut-off. Without it, the step is due and safe to begin.
	Running bool `json:"running"`
	// Syncing says that no command of the running step has started, so that a
	// cut-off needs no pause. SyncCuts counts such cut-offs.
	Syncing  bool `json:"syncing,omitempty"`
	SyncCuts int  `json:"sync_cuts,omitempty"`

	Recipe  install.Recipe `json:"recipe"`
	Started time.Time      `json:"started"`
	// Leaves is the digest of the files that a rollback leaves.
	Leaves digest.Sum `json:"leaves,omitzero"`
	Window *Offer     `json:"window,omitempty"`
	// Stuck says that the due step could not be prepared, and Damaged that the
	// cause is in the store, which run can repair.
	Stuck   bool `json:"stuck,omitempty"`
	Damaged bool `json:"damaged,omitempty"`
	// CutOff says that it was cut off once already.
	CutOff bool `json:"cut_off,omitempty"`
	// Lockout says that it may have cut the gate off from the next commit. It then
	// goes back whatever on_failure, a pause or the mode says, unless a run has
	// worked by ReachBy.
	Lockout bool      `json:"lockout,omitempty"`
	ReachBy time.Time `json:"reach_by,omitzero"`
}

// NeedsKeep reports an apply under keep_within. It may have locked the owner out,
// so only Keep lets it stay, and neither a pause nor a bad config holds it up.
func (pr *Progress) NeedsKeep() bool { return pr != nil && pr.Recipe.KeepWithin > 0 }

// reachWithin is the longest that an apply waits for a run.
const reachWithin = 15 * time.Minute

// AwaitsRun reports an apply that a run could still keep. A clock that is set back
// ends the wait.
func (pr *Progress) AwaitsRun(now time.Time) bool {
	return pr != nil && pr.Step == StepReach && now.Before(pr.ReachBy) && pr.ReachBy.Sub(now) <= reachWithin
}

func (pr Progress) copy() Progress {
	if pr.Window != nil {
		pr.Window = new(pr.Window.clone())
	}
	return pr
}

// run is this process's part in the apply.
type run struct {
	// job is that of the running step. takeBack undoes the transition that is to
	// let it run, if that cannot be saved.
	job      *install.Job
	takeBack func(cause error)
	// begun says that this process has started a step, and putOff that the first
	// was left over from another.
	begun, putOff bool
}

// HasWork reports whether Step could do something now. While this holds, systemd
// starts apply again and again.
func (tx *Tx) HasWork() bool {
	a, pr := tx.st.Approved, tx.st.InProgress
	switch {
	case pr != nil:
		return pr.Running || pr.NeedsKeep() || (tx.Idle() == "" || pr.Lockout) && !tx.now().Before(tx.st.Retry.At())
	case a.Waits():
		return tx.hoursHaveCome()
	}
	return a != nil && !a.AwaitsRepair() && tx.rules != nil
}

// Step takes the apply one transition further, and reports whether another follows.
// The caller must commit between two steps. One Tx does at most one apply.
func (tx *Tx) Step() (more bool, err error) {
	st, pr := tx.st, tx.st.InProgress
	switch w := st.Window(); {
	case tx.run.job != nil:
		return tx.perform()
	case w != nil && !tx.now().Before(w.Expires):
		tx.revert(Answerer{By: "deadline"})
		return true, nil
	case w != nil || pr.AwaitsRun(tx.now()) || pr == nil && tx.run.begun:
		return false, nil
	case pr != nil && pr.Step == StepReach:
		return tx.conclude(&install.Failure{Lockout: install.ErrNewWay})
	case pr != nil && (tx.run.begun || tx.HasWork()):
		return tx.startDue()
	case pr != nil || !tx.HasWork() || st.Approved.Waits() && !tx.tapsRead: // or a Cancel may lie in the inbox
		return false, tx.refusal
	case st.Approved.Waits():
		tx.endWait()
		return true, nil
	}
	return tx.begin()
}

// TakeBack follows a commit that failed, and reports whether that was to let a
// step run. Nothing has, and the caller saves that over whichever state the disk has.
func (tx *Tx) TakeBack(cause error) bool {
	takeBack := tx.run.takeBack
	tx.run.job, tx.run.takeBack = nil, nil
	if takeBack != nil {
		takeBack(cause)
	}
	return takeBack != nil
}

// begin turns the approval into an apply, if authorise agrees. All that can fail
// without touching the host comes before that.
func (tx *Tx) begin() (more bool, err error) {
	st, a, r := tx.st, tx.st.Approved, tx.rules
	c, job, why, err := tx.prepare(a)
	_, refused := errors.AsType[*verdict.Verdict](err)
	switch {
	case tx.w.Host.Clock.Stopping():
		return false, nil // the approval keeps for the next start
	case refused:
		tx.drop(reason.RefusedAtApply, err)
		return false, nil
	case errors.Is(err, repo.ErrDamaged) && a.Repair != RepairDone:
		if a.Repair == "" {
			tx.emit(Repairing, Outcome{Approval: *a, Err: err})
		}
		a.Repair = RepairDue
		return false, err
	case err != nil:
		tx.BackOff(err)
		tx.drop(reason.CouldNotStart, err)
		return false, err
	case why != "":
		st.Approved = nil
		tx.emit(Ignored, Outcome{Approval: *a, Why: why, Notes: job.Notes})
		return false, nil
	}
	st.Approved, tx.run.begun = nil, true
	tx.WithdrawAll(reason.ApplyStarted) // each showed a host that is about to change
	st.forgive(a)
	var leaves digest.Sum
	if a.Intent == Rollback {
		leaves = tx.refuseLeft(a, c.Old().Digest())
	}
	if st.Leads != "" {
		tx.launch(a, c, leaves)
		return false, nil
	}
	if !st.Unclean() {
		st.Applied.Edits = 0
	}
	pr := &Progress{Offer: a.Offer, Phase: PhaseApply, Step: StepApply, Recipe: r.Recipe, Started: tx.now(), Leaves: leaves}
	pr.Code, pr.Shown.Drift = spool.Code{}, syncplan.Drift{}
	if !st.CanRevert(a.Offer) {
		pr.Recipe.KeepWithin = 0
	}
	st.InProgress = pr
	tx.emit(Started, Outcome{Approval: *a, Apply: pr.copy(), Notes: job.Notes})
	if job.Rejected != nil { // in this same transition, so that no start can find its sync due
		return tx.conclude(job.Rejected)
	}
	tx.start(job, func(cause error) { tx.abandon(cause) })
	return true, nil
}

// prepare judges the approved release again, makes its job, and asks authorise: before
// validate, which runs the commit, and again after it.
func (tx *Tx) prepare(a *Approval) (c *change.Change, job *install.Job, why reason.Reason, err error) {
	job, judge := new(install.Job), tx.Judge(false)
	if why := tx.ask(a, tx.asShown(a), false); why != "" { // spares the work
		return nil, job, why, nil
	}
	if a.Intent != Forward {
		c, err = judge.Back(a.Release)
	} else if c, err = judge.Forward(a.Release); err == nil {
		err = judge.Verify(c)
	}
	if err != nil {
		return nil, nil, "", err
	}
	e := tx.Effect(c)
	if tx.st.Leads == "" {
		job, err = tx.w.Host.Prepare(tx.work(c, a.Intent, tx.rules.Recipe))
		e.Drift = job.Survey.Drift
	}
	if err == nil {
		err = tx.ReadPause() // all this took a while
	}
	if why := tx.ask(a, e, false); err != nil || why != "" {
		return c, job, why, err
	}
	if err = job.Validate(); err == nil && job.Rejected == nil {
		err = job.SaveEdits()
	}
	if err == nil {
		err = tx.ReadPause()
	}
	return c, job, tx.ask(a, e, false), err
}

// work is the sync and the commands that bring the host to c.
func (tx *Tx) work(c *change.Change, intent Intent, recipe install.Recipe) install.Work {
	st := tx.st
	w := install.Work{Change: c, From: change.Base{Release: st.Applied, Tree: c.Old()}, Recipe: recipe, Places: c.Sync,
		Rollback: intent == Rollback, Reapply: intent == Reapply,
		SaveAs: syncplan.SaveID(spool.Seq(st.LastSave).Next(tx.now()))}
	for _, r := range st.Releases() {
		w.Keep = append(w.Keep, r.Edits)
	}
	return w
}

// start marks the step as running, and notes what its sync will replace.
func (tx *Tx) start(job *install.Job, takeBack func(error)) {
	st, pr, plan := tx.st, tx.st.InProgress, job.Survey.Plan
	tx.run.job, tx.run.takeBack, tx.run.begun = job, takeBack, true
	pr.Running, pr.Syncing, pr.Stuck, pr.Damaged = true, job.Syncs(), false, false
	st.LastSave, st.Owed = max(st.LastSave, plan.SaveAs), job.Owed()
	if plan.Records() {
		st.Applied.Edits = plan.SaveAs
	}
}

// startDue starts a step of the apply in progress: the way back to the applied
// commit, a sync that was cut off, or what SIGTERM put off.
func (tx *Tx) startDue() (more bool, err error) {
	pr, clock := tx.st.InProgress, tx.w.Host.Clock
	if clock.Stopping() {
		return false, nil
	}
	due := *pr
	stuck := func(cause error) {
		*pr = due
		tx.BackOff(cause)
		pr.Stuck, pr.Damaged = true, errors.Is(cause, repo.ErrDamaged)
		if !due.Stuck {
			tx.tell(Stuck, Outcome{Err: cause})
		}
	}
	job, err := tx.prepareDue(pr)
	if err != nil {
		stuck(err)
		return false, err
	} else if clock.Stopping() {
		return false, nil
	}
	tx.run.putOff = tx.run.putOff || !tx.run.begun
	tx.start(job, stuck)
	tx.tell(Resumed, Outcome{Notes: job.Notes})
	return true, nil
}

func (tx *Tx) prepareDue(pr *Progress) (*install.Job, error) {
	target, intent, undo := pr.Release, pr.Intent, pr.Phase == PhaseRollback
	if undo {
		intent = Rollback
	}
	if undo && !tx.st.Applied.SHA.IsZero() { // else the job makes nothing of the target
		target = tx.st.Applied
	}
	c, err := tx.Judge(false).Compare(target, review.NoLimits())
	if err != nil {
		return nil, err
	}
	c.Back = intent != Forward
	w := tx.work(c, intent, pr.Recipe)
	w.Places, w.Undo, w.Resumed = pr.Sync, undo, pr.Syncing
	if undo {
		w.From = c.Bases[slices.IndexFunc(c.Bases, func(b change.Base) bool { return b.Same(pr.Release) })]
	}
	if pr.Step != StepApply {
		w.Places = nil
	}
	job, err := tx.w.Host.Prepare(w)
	if err != nil {
		return nil, err
	}
	return job, job.SaveEdits()
}

// perform is the one place where root changes the host. It does the sync or the
// commands of the running step, once the disk says so.
func (tx *Tx) perform() (more bool, err error) {
	// Without the witness, a backup could bring the same step back unnoticed.
	if err := cmp.Or(tx.committed(), tx.Witness()); err != nil {
		tx.TakeBack(err)
		return false, err
	}
	st, pr, job := tx.st, tx.st.InProgress, tx.run.job
	tx.run.job, tx.run.takeBack = nil, nil
	if pr.Syncing {
		f := job.Sync()
		tx.tell(Synced, Outcome{Notes: job.Notes})
		if f != nil || !job.HasCommand() {
			return tx.endPhase(job.End(f))
		}
		// No command may start while the disk says that none has.
		pr.Syncing, tx.run.job, tx.run.takeBack = false, job, func(error) { tx.syncAgain() }
		return true, nil
	}
	if pr.Step == StepApply {
		f, done := job.Apply()
		if st.Owed = job.Owed(); job.PutOff {
			tx.dueAgain()
		}
		if !done {
			return false, nil // unknown stays unknown: the next start finds it cut off
		} else if f != nil {
			return tx.endPhase(f)
		}
	}
	f, done := job.Health(tx.run.putOff)
	if !done {
		pr.Step, pr.Running = StepHealth, false
		return false, nil
	}
	return tx.endPhase(job.End(f))
}

// tell emits an outcome of the apply in progress.
func (tx *Tx) tell(kind OutcomeKind, o Outcome) {
	o.Apply = tx.st.InProgress.copy()
	o.Offer = o.Apply.Offer
	tx.emit(kind, o)
}
