package install

import (
	"errors"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
)

// Trial is the part of a Host that may be used before the tap: it writes no
// file of the host's, and runs only confined commands.
type Trial struct{ host Host }

// Trial hides the rest of h.
func (h Host) Trial() Trial { return Trial{h} }

// Sync plans the sync of a change, and says which of the hooks it would run. Nobody
// is asked about what could not be done.
func (t Trial) Sync(c *change.Change, hooks Hooks) (s syncplan.Survey, due Hooks, err error) {
	w := Work{Change: c, Places: c.Sync, Recipe: Recipe{Hooks: hooks}, Rollback: c.Back && !c.Again()}
	s, err = t.host.plan(w)
	if err == nil {
		err = s.Obstacle
	}
	if err == nil && len(c.Sync) > 0 {
		err = t.host.Files.Try(s.Plan)
	}
	if due = w.due(s.Plan); err == nil && due.Validates() != nil {
		_, err = t.host.Runner.Rehearse(s.Plan, nil)
	}
	if o, ok := errors.AsType[*syncplan.Obstacle](err); ok {
		err = &problem.Problem{Place: "the sync of " + c.SHA.Short(), Cause: o.Cause, Fix: o.Fix, Err: o}
	}
	return s, due, err
}

// Checks are the host's own commands that read a commit before the tap.
type Checks struct {
	Check, Summary []string
	Timeout        time.Duration
	Hooks          Hooks // only so that their obstacles come first
}

// Check gives the verdict of a check that did not pass, and else how the summary
// ended. These two alone need trees before the tap.
func (t Trial) Check(c *change.Change, checks Checks) (summary command.Result, err error) {
	passed := command.Result{Outcome: command.Passed}
	if checks.Check == nil && checks.Summary == nil {
		return passed, nil
	}
	if _, _, err := t.Sync(c, checks.Hooks); err != nil { // or they would run at every poll until that is mended
		return summary, err
	}
	j := &Job{host: t.host, work: Work{Change: c, From: change.Base{Release: c.Host.Applied}}}
	j.ws, err = t.host.Runner.Export(c.Tree, c.Old(), c.Paths())
	if err != nil {
		return summary, err
	}
	run := func(role command.Role, argv []string) (command.Result, error) {
		if argv == nil {
			return passed, nil
		}
		spec := command.Spec{Role: role, Argv: argv, Env: j.environment(), Dir: j.ws.Tree, Timeout: checks.Timeout}
		res := t.host.Runner.Run(spec)
		if res.Outcome == command.Interrupted || res.Outcome != command.Passed && t.host.Clock.Stopping() {
			return res, errors.New("told to stop while " + string(role) + " ran")
		}
		return res, nil
	}
	switch res, err := run(command.Check, checks.Check); {
	case err != nil:
		return summary, err
	case res.Outcome == command.NotStarted:
		fix := "see that check_user can run it: pullgate doctor " + string(t.host.Name)
		return summary, problem.New("commands.check", plain.Clean(res.Detail), fix)
	case res.Outcome == command.Failed:
		return summary, &verdict.Verdict{Kind: verdict.CheckFailed, Check: res}
	case res.Outcome != command.Passed:
		return summary, &verdict.Verdict{Kind: verdict.Unfinished, Check: res}
	}
	return run(command.Summary, checks.Summary)
}
