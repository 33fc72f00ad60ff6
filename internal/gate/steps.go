package gate

import (
	"errors"
	"fmt"
	"slices"

	"pullgate/internal/command"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
)

// job is one phase, ready to run.
type job struct {
	// touched is all that a lead needs: the members that are to change.
	touched map[fleet.Host]bool

	sha, old repo.SHA
	tag      string // of sha
	rollback bool
	again    bool // of "pullgate reapply"
	changed  int  // paths
	ws       command.Workspace
	places   syncplan.Places // none if the step has no sync
	sync     syncplan.Survey
}

// exportAndPlan exports a phase's trees, if a command will read them, and then
// plans the sync: the export can take long, and the question must have shown an
// edit made meanwhile.
func (p *process) exportAndPlan(j *job, c *candidate, old *repo.Tree, recipe Recipe) (err error) {
	changed := review.Paths(c.changes)
	if j.again {
		changed = toApplyAgain(c)
	}
	if recipe.hasCommand() {
		j.ws, err = p.Runner.Export(c.tree, old, changed)
	}
	if err == nil {
		j.sync, err = p.planSync(c, j.places)
	}
	if err == nil && recipe.hasCommand() && len(j.places) > 0 {
		changed, synced := j.sync.Changed(changed)
		j.ws, err = p.Runner.List(j.ws, changed, synced)
	}
	return err
}

func (r Recipe) hasCommand() bool { return r.Apply != nil || r.Health != nil }

// prepareDue makes the job of a step that was not begun by this approval's own
// write: a rollback, a sync that was cut off, or what SIGTERM put off.
func (p *process) prepareDue(pr *Progress) (*job, error) {
	st, target := p.st, pr.Release
	j := &job{sha: pr.SHA, old: st.Applied.SHA, rollback: pr.Return && !pr.Again, again: pr.Again}
	if pr.Phase == PhaseRollback {
		target = st.Applied
		j.sha, j.old, j.rollback = j.old, j.sha, true
	}
	j.tag = target.Tag.Name
	c, err := p.compare(target, review.NoLimits())
	if err != nil {
		return nil, err
	}
	old := c.old(st)
	c.back = j.rollback || j.again
	if pr.Phase == PhaseRollback {
		old = c.bases[slices.IndexFunc(c.bases, func(b base) bool { return b.same(pr.Release) })].tree
	}
	if pr.Step == StepApply {
		j.places = pr.Sync
	}
	if err := p.exportAndPlan(j, c, old, pr.Recipe); err != nil {
		return nil, err
	}
	return j, p.saveEdits(j)
}

// proceed runs phases until the apply is over, waits for Keep, or must stop.
// j is the job of the phase that is already marked as running, if one is.
func (p *process) proceed(j *job) error {
	st := p.st
	var failed error
	for pr := st.InProgress; pr != nil && pr.Step != StepWindow; pr, j = st.InProgress, nil {
		if j == nil {
			var err error
			j, err = p.startDue(pr)
			if j == nil {
				return errors.Join(failed, err)
			}
		}
		f, done := p.perform(pr, j)
		if f != nil {
			failed = errors.Join(failed, problem.New(fmt.Sprintf("the %s of %s failed", pr.Phase, j.sha), plain.FirstLine(message.Plain(f.text)),
				"see its output above, or in: journalctl -u pullgate-apply@"+string(p.Name)))
		}
		switch now := p.now(); {
		case !done && pr.Running:
			return failed // unknown stays unknown: the next start finds it cut off
		case !done:
		case f == nil:
			st.passed(p.Clock.NewCode(), now)
		case pr.Phase == PhaseRollback:
			if err := p.Store.Pause(PausedByFailure); err != nil {
				return errors.Join(failed, err)
			}
			p.paused = PausedByFailure
			st.endInUnknownState(EventRollbackFailed, verdict.Held, now)
			st.reply(pr.Question, st.say().RollbackFailed(pr.facts(), f.text), now)
		case f.untouched:
			st.abandon(f.fault, now)
		default:
			st.failed(f, now)
		}
		if err := p.finish(); err != nil {
			return errors.Join(failed, err)
		}
	}
	return failed
}

// startDue prepares the due step and marks it as running. It returns no job if
// the step must wait.
func (p *process) startDue(pr *Progress) (*job, error) {
	if p.Clock.Stopping() {
		return nil, nil
	}
	due := *pr
	j, err := p.prepareDue(pr)
	if err == nil {
		if p.Clock.Stopping() {
			return nil, nil
		}
		pr.Running, pr.Stuck, pr.Damaged = true, false, false
		p.beginSync(pr, j)
		err = p.commitRunning()
		if err == nil {
			return j, nil
		}
	}
	*pr = due
	p.st.backOff(err, p.now())
	pr.Damaged = errors.Is(err, repo.ErrDamaged)
	if !pr.Stuck {
		if pr.Damaged {
			defer p.startRepair()
		}
		pr.Stuck = true
		p.st.reply(pr.Question, p.st.say().Stuck(pr.facts(), err), p.now())
	}
	return nil, errors.Join(err, p.finish())
}
