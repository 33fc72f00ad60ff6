package drive

import (
	"cmp"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
	"pullgate/internal/spool"
)

// Steer is a button of the rollout, at the terminal.
func Steer(w turn.World, action spool.Action, by string) error {
	err := asOwner(w, func(p *process) error {
		if p.sections.Lead == nil {
			return p.Deny("it is not the lead of a fleet", "run this for the lead's instance, on its host")
		}
		switch fits, why := p.terminal.Steer(action, by); {
		case why != "":
			return cmp.Or(p.active(), p.Deny("that is not done, as "+string(why), "see the fleet: pullgate status %s", p.Name))
		case fits:
			return nil
		case action == spool.ActionStop:
			return p.Deny("no rollout is running", "see the fleet: pullgate status %s", p.Name)
		case p.State().Rolling.Running():
			return p.Deny("the rollout is still running", "stop it first: pullgate rollout %s stop", p.Name)
		case action == spool.ActionRollBack:
			return p.Deny("no rollout is stopped", "to undo a finished one: pullgate rollback %s", p.Name)
		case action == spool.ActionTryAgain:
			return p.lead.TryStandingAgain(gate.AtTerminal(by))
		}
		return p.lead.GoOnCatchingUp(gate.AtTerminal(by))
	})
	if err != nil {
		return err
	}
	return w.Store.Nudge()
}

// SignAfresh follows a new signing key: the next run publishes under it.
func SignAfresh(w turn.World) error {
	return asOwner(w, func(p *process) error {
		if p.Rules() != nil {
			p.lead.Reconfigure()
			p.member.Reconfigure()
		}
		return p.Refusal()
	})
}

// SteerMember pauses or resumes one member from its lead, and gives what to tell the person.
func SteerMember(w turn.World, word spool.Word, host string, who gate.Answerer) (said string, err error) {
	err = asOwner(w, func(p *process) (err error) {
		if word == spool.WordPause {
			said, err = p.lead.PauseMember(host, who)
		} else {
			said, err = p.lead.ResumeMember(host, who)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return said, w.Store.Nudge()
}

// Members are those of a lead. Any other instance has none.
func Members(w turn.World) (rows []fleet.Row, leads bool) {
	p, err := peekConfigured(w)
	if err != nil || p.sections.Lead == nil {
		return nil, false
	}
	return p.sections.Lead.Rows(p.Rules().Fleet, p.Now()), true
}
