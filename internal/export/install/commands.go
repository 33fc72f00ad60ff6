package install

import (
	"errors"
	"slices"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/change"
)

const (
	// healthEvery is the pause between two runs of health.
	healthEvery = 2 * time.Second
	// bootTime is how long after a boot the host's services may still be starting.
	bootTime = 2 * time.Minute
)

// HasCommand reports that the job goes on after its sync.
func (j *Job) HasCommand() bool { return j.work.Recipe.HasCommand() || j.Owed() != nil }

// Apply runs each on_change that is due, and then the apply command. It is not done
// if it was PutOff, or if the shutdown may be what killed a command: nobody can then
// know what happened.
func (j *Job) Apply() (f *Failure, done bool) {
	var specs []command.Spec
	for _, argv := range j.due.OnChanges() {
		specs = append(specs, j.spec(command.OnChange, argv))
	}
	if argv := j.work.Recipe.Apply; argv != nil {
		specs = append(specs, j.spec(command.Apply, argv))
	}
	for i, spec := range specs {
		if j.PutOff = i > 0 && j.host.Clock.Stopping(); j.PutOff {
			return nil, false
		}
		if f = j.run(spec); f != nil {
			f.Untouched = f.Fault != nil && i == 0 && j.Survey.Plan.Empty() && !j.work.Resumed
			return f, f.Result.Outcome != command.Killed || !j.host.Clock.Stopping()
		}
		if spec.Role == command.OnChange {
			j.settle(spec.Argv)
		}
	}
	return nil, true
}

// Health retries health until it passes, then holds it to passing. It is not
// done if SIGTERM came. A step that was put off waits out a boot, too.
func (j *Job) Health(putOff bool) (f *Failure, done bool) {
	recipe, clock := j.work.Recipe, j.host.Clock
	if recipe.Health == nil {
		return nil, true
	}
	if putOff {
		recipe.HealthWait = max(recipe.HealthWait, bootTime-clock.Uptime())
	}
	// The spans between looks at the clock add up, so a step back stretches no wait.
	left, soaking, last := recipe.HealthWait, false, clock.Now()
	for slept := time.Duration(0); !clock.Stopping(); clock.Sleep(slept) {
		f = j.run(j.spec(command.Health, recipe.Health))
		now := clock.Now()
		left, last = left-max(now.Sub(last), slept), now
		if f == nil && !soaking {
			left, soaking = recipe.HealthSoak, true
		}
		if left <= 0 || soaking && f != nil {
			return f, f == nil || !clock.Stopping() // a shutdown fails any health check
		}
		slept = min(healthEvery, left, recipe.HealthWait/4+recipe.HealthSoak/4+time.Millisecond)
	}
	return nil, false
}

// Recheck runs health once more on the applied commit, with the trees and the
// changed files that it had the first time.
func (h Host) Recheck(store repo.Reader, host change.Host, recipe Recipe) (f *Failure, done bool) {
	var before change.Host
	if last := len(host.Past) - 1; last >= 0 {
		before.Applied = host.Past[last]
	}
	c, err := change.Judge{Store: change.Store{Repo: store}, Host: before}.Compare(host.Applied, review.NoLimits())
	if err != nil {
		return &Failure{Fault: err}, true
	}
	recipe.HealthWait, recipe.HealthSoak = 0, 0
	j, err := h.Prepare(Work{Change: c, From: change.Base{Release: before.Applied, Tree: c.Old()}, Recipe: recipe})
	if err != nil {
		return &Failure{Fault: err}, true
	}
	return j.Health(true)
}

func (j *Job) run(spec command.Spec) *Failure { return j.judge(spec, j.host.Runner.Run(spec)) }

// judge keeps the command's output only if a report may quote that.
func (j *Job) judge(spec command.Spec, res command.Result) *Failure {
	if res.Outcome == command.Passed {
		return nil
	}
	f := &Failure{Role: spec.Role, Result: res}
	if !j.work.Recipe.ReportOutput {
		f.Result.Output = nil
	}
	if spec.Role.OfEntry() {
		f.Argv = spec.Argv
	}
	if res.Outcome == command.NotStarted {
		f.Fault = errors.New(string(spec.Role) + ": " + res.Detail)
	}
	return f
}

// spec is how an approved command runs.
func (j *Job) spec(role command.Role, argv []string) command.Spec {
	recipe, env, dir := j.work.Recipe, j.environment(), j.ws.Tree
	if dir == "" || role.OfEntry() {
		env, dir = slices.DeleteFunc(env, namesTree), j.ws.Empty
	}
	if slices.ContainsFunc(recipe.Env, func(v string) bool { return strings.HasPrefix(v, "PATH=") }) {
		env = env[1:]
	}
	return command.Spec{Role: role, Argv: argv, Env: append(env, recipe.Env...), Dir: dir, Timeout: recipe.Timeout}
}

func namesTree(variable string) bool {
	return strings.HasPrefix(variable, "PULLGATE_TREE=") || strings.HasPrefix(variable, "PULLGATE_OLD_TREE=")
}

// environment is all that a command gets, but for the env file.
func (j *Job) environment() []string {
	w, flag := j.work, ""
	if w.Rollback {
		flag = "1"
	}
	env := []string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"PULLGATE_INSTANCE=" + string(j.host.Name),
		"PULLGATE_SHA=" + w.SHA.String(),
		"PULLGATE_TAG=" + w.Tag.Name,
		"PULLGATE_OLD_SHA=" + w.From.SHA.String(),
		"PULLGATE_TREE=" + j.ws.Tree,
		"PULLGATE_OLD_TREE=" + j.ws.OldTree,
		"PULLGATE_CHANGED_FILES=" + j.ws.ChangedFiles,
		"PULLGATE_FAILED_SHA=" + w.Host.Held.String(),
		"PULLGATE_ROLLBACK=" + flag,
	}
	if j.ws.SyncedFiles != "" {
		env = append(env, "PULLGATE_SYNCED_FILES="+j.ws.SyncedFiles)
	}
	return env
}
