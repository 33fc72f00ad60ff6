package gate

import (
	"errors"

	"pullgate/internal/command"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
)

// check runs check and summary, which alone need trees before the tap.
func (p *process) check(c *candidate) error {
	r := p.rules
	if r.Check == nil && r.Summary == nil {
		return nil
	}
	if _, err := p.trySync(c); err != nil { // or they would run at every poll until that is mended
		return err
	}
	ws, err := p.Runner.Export(c.tree, c.old(p.st), review.Paths(c.changes))
	if err != nil {
		return err
	}
	env := p.environment(&job{sha: c.SHA, tag: c.Tag.Name, old: p.st.Applied.SHA, ws: ws})
	run := func(role command.Role, argv []string) (command.Result, error) {
		if argv == nil {
			return command.Result{Outcome: command.Passed}, nil
		}
		res := p.Runner.Run(command.Spec{Role: role, Argv: argv, Env: env, Dir: ws.Tree, Timeout: r.CheckTimeout})
		if res.Outcome == command.Interrupted || res.Outcome != command.Passed && p.Clock.Stopping() {
			return res, errors.New("told to stop while " + string(role) + " ran")
		}
		return res, nil
	}

	res, err := run(command.Check, r.Check)
	if err != nil {
		return err
	}
	switch res.Outcome {
	case command.Passed:
	case command.NotStarted:
		return problem.New("commands.check", plain.Clean(res.Detail), "see that check_user can run it: pullgate doctor "+string(p.Name))
	case command.Failed:
		return &verdict.Verdict{Kind: verdict.CheckFailed, Check: res}
	default:
		return &verdict.Verdict{Kind: verdict.Unfinished, Check: res}
	}

	res, err = run(command.Summary, r.Summary)
	if res.Outcome == command.Passed {
		c.summary = res.Output
	} else {
		c.noSummary = res.Detail
	}
	return err
}
