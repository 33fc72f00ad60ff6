package gate

import (
	"errors"
	"fmt"
	"slices"

	"pullgate/internal/command"
	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/syncplan"
)

// job is one phase, ready to run.
type job struct {
	sha, old repo.SHA
	rollback bool
	changed  int // paths
	ws       command.Workspace
	sync     syncplan.Result
}

// exportAndPlan exports a phase's trees, and then plans the sync of dir: the export can
// take long, and an edit made meanwhile must not be missed.
func (p *process) exportAndPlan(j *job, c *candidate, old *repo.Tree, dir string) (err error) {
	j.ws, err = p.Runner.Export(c.tree, old, review.Paths(c.changes))
	if err == nil {
		j.sync, err = p.planSync(c, dir)
	}
	return err
}

// prepareDue makes the job of a step that was not begun by this approval's own
// write: a rollback, or what SIGTERM put off.
func (p *process) prepareDue(pr *Progress) (*job, error) {
	st, target := p.st, pr.Release
	j := &job{sha: pr.SHA, old: st.Applied.SHA, rollback: pr.Return}
	if pr.Phase == PhaseRollback {
		target = st.Applied
		j.sha, j.old, j.rollback = j.old, j.sha, true
	}
	c, err := p.compare(target, true)
	if err != nil {
		return nil, err
	}
	old := c.old(st)
	if pr.Phase == PhaseRollback {
		c.back = true
		old = c.bases[slices.IndexFunc(c.bases, func(b base) bool { return b.same(pr.Release) })].tree
	}
	dir := ""
	if pr.Step == StepApply {
		dir = pr.Sync.To
	}
	if err := p.exportAndPlan(j, c, old, dir); err != nil {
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
			if j, err = p.startDue(pr); j == nil {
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
			st.endInUnknownState(EventRollbackFailed, now)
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
		p.st.reserve(j.sync.Plan.Saves())
		pr.Running, pr.Stuck, pr.Notes = true, false, message.Lines(pr.Notes, p.syncNotes(j.sync))
		if err = p.commitRunning(); err == nil {
			return j, nil
		}
	}
	*pr = due
	p.st.backOff(err, p.now())
	if !pr.Stuck {
		pr.Stuck = true
		p.st.reply(pr.Question, p.st.say().Stuck(pr.facts(), err), p.now())
	}
	return nil, errors.Join(err, p.finish())
}
