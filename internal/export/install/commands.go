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

// Apply runs the apply command, if there is one. It is not done if the shutdown
// may be what killed the command: nobody can then know what happened.
func (j *Job) Apply() (f *Failure, done bool) {
	argv := j.work.Recipe.Apply
	if argv == nil {
		return nil, true
	}
	res := j.run(command.Apply, argv)
	f = failure(command.Apply, res)
	if res.Outcome == command.NotStarted {
		f.Untouched = j.Survey.Plan.Empty()
	}
	return f, res.Outcome != command.Killed || !j.host.Clock.Stopping()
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
		f = failure(command.Health, j.run(command.Health, recipe.Health))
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

func failure(role command.Role, res command.Result) *Failure {
	switch res.Outcome {
	case command.Passed:
		return nil
	case command.NotStarted:
		return &Failure{Role: role, Result: res, Fault: errors.New(string(role) + ": " + res.Detail)}
	}
	return &Failure{Role: role, Result: res}
}

// run gives the command's output only if a report may quote that.
func (j *Job) run(role command.Role, argv []string) command.Result {
	recipe, env := j.work.Recipe, j.environment()
	if slices.ContainsFunc(recipe.Env, func(v string) bool { return strings.HasPrefix(v, "PATH=") }) {
		env = env[1:]
	}
	env = append(env, recipe.Env...)
	res := j.host.Runner.Run(command.Spec{Role: role, Argv: argv, Env: env, Dir: j.ws.Tree, Timeout: recipe.Timeout})
	if !recipe.ReportOutput {
		res.Output = nil
	}
	return res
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
