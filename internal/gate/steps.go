package gate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/syncplan"
)

// healthEvery is the pause between two runs of health.
const healthEvery = 2 * time.Second

// job is one phase, ready to run.
type job struct {
	sha, old repo.SHA
	rollback bool
	ws       command.Workspace
	syncing
}

// lay exports a phase's trees, and then plans the sync of dir: the export can
// take long, and an edit made meanwhile must not be missed.
func (p *process) lay(j *job, c *candidate, old *repo.Tree, dir string) (err error) {
	if j.ws, err = p.Runner.Export(c.tree, old, paths(c.changes)); err == nil {
		j.syncing, err = p.planSync(c, dir)
	}
	return err
}

// saveEdits keeps copies of what the sync will replace, if it can be done.
func (p *process) saveEdits(j *job) error {
	if j.plan.Dir == "" {
		return nil
	}
	if j.unchecked > 0 {
		return problem.New("sync.to", fmt.Sprintf("%d paths in %s cannot be read", j.unchecked, j.plan.Dir), "let the apply unit read that directory")
	}
	var keep []syncplan.SaveID
	for _, r := range p.st.releases() {
		keep = append(keep, r.Edits)
	}
	if err := p.Files.Prune(keep); err != nil {
		return err
	}
	return p.Files.Prepare(j.plan)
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
	if err := p.lay(j, c, old, dir); err != nil {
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
			failed = errors.Join(failed, fmt.Errorf("the %s of %s failed: %s\n  fix: see its output above, or in: journalctl -u pullgate-apply@%s",
				pr.Phase, j.sha, plain.FirstLine(Plain(f.text)), p.Name))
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
			st.tellRollbackFailed(st.stranded(EventRollbackFailed, now), f.text, now)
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
		p.st.reserve(j.saved())
		pr.Running, pr.Stuck, pr.Notes = true, false, lines(pr.Notes, j.note(p.Store.Path()))
		if err = p.commitRunning(); err == nil {
			return j, nil
		}
	}
	*pr = due
	if p.st.backOff(err, p.now()); !pr.Stuck {
		pr.Stuck = true
		p.st.tellStuck(pr, err, p.now())
	}
	return nil, errors.Join(err, p.finish())
}

// perform runs one phase. If it is not done, SIGTERM came: pr then names the
// step that is due, or is still running if nobody can know what happened.
func (p *process) perform(pr *Progress, j *job) (f *failure, done bool) {
	recipe := pr.Recipe
	run := func(role command.Role, argv []string) command.Result {
		env := withEnv(p.environment(j.sha, j.old, j.ws, j.rollback), recipe.Env)
		return p.Runner.Run(command.Spec{role, argv, env, j.ws.Tree, recipe.Timeout})
	}
	fail := func(role command.Role, res command.Result) *failure {
		f := &failure{text: resultText(role, res, recipe.ReportOutput)}
		if res.Outcome == command.NotStarted {
			f.fault = errors.New(string(role) + ": " + res.Detail)
			f.untouched = role == command.Apply && emptyPlan(j.plan)
		}
		return f
	}

	if pr.Step == StepApply {
		if j.plan.Dir != "" {
			if err := p.Files.Sync(j.plan); err != nil {
				return &failure{text: "The sync failed:\n" + quote(err.Error()), fault: err}, true
			}
		}
		if recipe.Apply != nil {
			res := run(command.Apply, recipe.Apply)
			if res.Outcome != command.Passed {
				return fail(command.Apply, res), res.Outcome != command.Killed || !p.Clock.Stopping()
			}
		}
	}
	if recipe.Health == nil {
		return nil, true
	}
	recipe.HealthWait = max(recipe.HealthWait, p.booting)
	res, done := p.watchHealth(recipe, func() command.Result { return run(command.Health, recipe.Health) })
	switch {
	case !done:
		pr.Step, pr.Running = StepHealth, false
		return nil, false
	case res.Outcome != command.Passed:
		return fail(command.Health, res), true
	}
	return nil, true
}

// watchHealth retries health until it passes, then holds it to passing. It
// adds up the spans between looks at the clock, so that a step back cannot
// stretch either wait.
func (p *process) watchHealth(recipe Recipe, health func() command.Result) (res command.Result, done bool) {
	left, soaking, last := recipe.HealthWait, false, p.now()
	for slept := time.Duration(0); !p.Clock.Stopping(); p.Clock.Sleep(slept) {
		res = health()
		now := p.now()
		left, last = left-max(now.Sub(last), slept), now
		passed := res.Outcome == command.Passed
		if passed && !soaking {
			left, soaking = recipe.HealthSoak, true
		}
		if left <= 0 || soaking && !passed {
			return res, passed || !p.Clock.Stopping() // a shutdown fails any health check
		}
		slept = min(healthEvery, left, recipe.HealthWait/4+recipe.HealthSoak/4+time.Millisecond)
	}
	return res, false
}
