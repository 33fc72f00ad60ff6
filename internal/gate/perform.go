package gate

import (
	"errors"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/message"
)

// healthEvery is the pause between two runs of health.
const healthEvery = 2 * time.Second

// perform runs one phase. If it is not done, SIGTERM came: pr then names the
// step that is due, or is still running if nobody can know what happened.
func (p *process) perform(pr *Progress, j *job) (f *failure, done bool) {
	recipe := pr.Recipe
	fail := func(role command.Role, res command.Result) *failure {
		f := &failure{text: message.Result(role, res)}
		if res.Outcome == command.NotStarted {
			f.fault = errors.New(string(role) + ": " + res.Detail)
			f.untouched = role == command.Apply && j.sync.Plan.Empty() && pr.SyncCuts == 0
		}
		return f
	}

	if pr.Syncing {
		if err := p.sync(pr, j); err != nil {
			return &failure{text: message.SyncFailed(err), fault: err}, true
		}
	}
	if pr.Syncing && recipe.hasCommand() {
		pr.Syncing = false
		if p.commitRunning() != nil { // no command may start while the disk says that none has
			p.st.syncAgain(p.now())
			return nil, false
		}
	}
	if pr.Step == StepApply && recipe.Apply != nil {
		res := p.runCommand(j, recipe, command.Apply, recipe.Apply)
		if res.Outcome != command.Passed {
			return fail(command.Apply, res), res.Outcome != command.Killed || !p.Clock.Stopping()
		}
	}
	if recipe.Health == nil {
		return nil, true
	}
	recipe.HealthWait = max(recipe.HealthWait, p.booting)
	res, done := p.watchHealth(j, recipe)
	switch {
	case !done:
		pr.Step, pr.Running = StepHealth, false
		return nil, false
	case res.Outcome != command.Passed:
		return fail(command.Health, res), true
	}
	return nil, true
}

// runCommand runs one of the recipe's commands. The result has its output only
// if a report may quote that.
func (p *process) runCommand(j *job, recipe Recipe, role command.Role, argv []string) command.Result {
	env := withEnv(p.environment(j), recipe.Env)
	res := p.Runner.Run(command.Spec{Role: role, Argv: argv, Env: env, Dir: j.ws.Tree, Timeout: recipe.Timeout})
	if !recipe.ReportOutput {
		res.Output = nil
	}
	return res
}

// watchHealth retries health until it passes, then holds it to passing. It
// adds up the spans between looks at the clock, so that a step back cannot
// stretch either wait.
func (p *process) watchHealth(j *job, recipe Recipe) (res command.Result, done bool) {
	left, soaking, last := recipe.HealthWait, false, p.now()
	for slept := time.Duration(0); !p.Clock.Stopping(); p.Clock.Sleep(slept) {
		res = p.runCommand(j, recipe, command.Health, recipe.Health)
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
