package gate

import (
	"errors"
	"fmt"

	"pullgate/internal/command"
	"pullgate/internal/fleet"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review"
)

// soakDue reports a member whose health is to run once more.
func (p *process) soakDue() bool {
	m := p.st.Member
	return m != nil && p.rules != nil && p.rules.Recipe.Health != nil && m.Target.Soak > 0 &&
		m.SoakDue(p.memberFacts(), p.now()) && !p.now().Before(p.st.Retry.at())
}

// soak runs health on the applied commit. It changes nothing on the host, so
// after a crash it simply runs again, and a failure is left to the lead's owner.
func (p *process) soak() error {
	st, m, recipe := p.st, p.st.Member, p.rules.Recipe
	j, err := p.prepareSoak()
	if err != nil {
		st.backOff(err, p.now())
		return errors.Join(err, p.finish())
	}
	recipe.HealthWait, recipe.HealthSoak = bootTime-p.Clock.Uptime(), 0
	res, done := p.watchHealth(j, recipe)
	switch now := p.now(); {
	case !done:
		return nil
	case res.Outcome == command.NotStarted:
		err = errors.New("health: " + res.Detail)
		st.backOff(err, now)
	case res.Outcome == command.Passed:
		m.Judged(fleet.Soaked, now)
		st.Retry = Retry{}
		st.record(Event{Event: EventSoaked, SHA: j.sha}, now)
	default:
		err = fmt.Errorf("health failed on %s after the soak: %s\n  fix: see its output above", j.sha, res.Detail)
		m.Conclude(m.Target.Commit, fleet.Failed, message.FailedAfterSoak(res))
		st.record(Event{Event: EventFailed, SHA: j.sha, Detail: "after the soak"}, now)
	}
	return errors.Join(err, p.finish())
}

// prepareSoak gives health the trees and the changed files that it had the first time.
func (p *process) prepareSoak() (*job, error) {
	st, trees := p.st, review.NewWalker(p.Repo)
	j := &job{sha: st.Applied.SHA, tag: st.Applied.Tag.Name}
	tree, err := trees.Read(j.sha, st.Applied.Scope, review.NoLimits())
	var old *repo.Tree
	if last := len(st.Past) - 1; err == nil && last >= 0 {
		j.old = st.Past[last].SHA
		old, err = trees.Read(j.old, st.Past[last].Scope, review.NoLimits())
	}
	if err != nil {
		return nil, err
	}
	changes, err := review.Between(old, tree)
	if err != nil {
		return nil, err
	}
	j.ws, err = p.Runner.Export(tree, old, review.Paths(changes))
	return j, err
}
