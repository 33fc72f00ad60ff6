package gate

import (
	"fmt"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/message"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// The buttons of a rollout. Any one approver may stop it, or take back what it has
// done. To go on, in spite of a failure or of another's Stop, takes its quorum again.

// Steer is one of them at the terminal.
func Steer(w World, action spool.Action, by string) error {
	err := asOwner(w, func(p *process) error {
		l, who := p.st.Lead, atTerminal(by)
		if l == nil {
			return p.deny("it is not the lead of a fleet", "run this for the lead's instance, on its host")
		}
		steered := p.steer(action, who)
		switch {
		case steered:
			return nil
		case action == spool.ActionStop:
			return p.deny("no rollout is running", "see the fleet: pullgate status %s", p.Name)
		case l.Rollout.Running():
			return p.deny("the rollout is still running", "stop it first: pullgate rollout %s stop", p.Name)
		case action == spool.ActionRollBack:
			return p.deny("no rollout is stopped", "to undo a finished one: pullgate rollback %s", p.Name)
		case action == spool.ActionTryAgain:
			return p.tryStandingAgain(who)
		}
		return p.nothingToSteer()
	})
	if err != nil {
		return err
	}
	return w.Store.Nudge()
}

// tapRollout spends a tap, and reports whether its code was a rollout's.
func (p *process) tapRollout(a spool.Approval, who Answerer) bool {
	st := p.st
	if st.Rollout == nil || st.Rollout.Buttons == nil || !st.Rollout.Buttons.Code.Equal(a.Code) {
		return false
	}
	if !st.rollingOut() && !st.Rollout.Buttons.live(p.now()) {
		st.voidChoices(message.TapTooLate, p.now())
		return true
	}
	if st.Lead.Rollout.Stopped() {
		more := st.voteToGoOn(a, who, p.now())
		if more {
			return true
		}
	}
	return p.steer(a.Action, who)
}

// voteToGoOn counts a Go on or a Try again, and reports whether more are needed.
// All must choose the same.
func (st *State) voteToGoOn(a spool.Approval, who Answerer, now time.Time) (more bool) {
	ro, ballot := st.Rollout, &st.Rollout.Buttons.Ballot
	if ro.Need < 2 || a.Action != spool.ActionGoOn && a.Action != spool.ActionTryAgain {
		return false
	}
	if ballot.Need == 0 || ro.Chosen != a.Action {
		*ballot, ro.Chosen = quorum.Ballot{Need: ro.Need}, a.Action
	}
	person, _ := st.Approvers.Who(a.User)
	if ballot.Has(person) {
		return true
	}
	*ballot = ballot.With(person)
	if ballot.Missing() == 0 {
		return false
	}
	detail := fmt.Sprintf("%s, %d of %d", a.Action, len(ballot.Votes), ballot.Need)
	st.record(Event{Event: EventVoted, SHA: ro.SHA, Question: ro.Question, Answerer: who, Policy: st.Policy, Detail: detail}, now)
	if m, ok := st.shown(ro.Buttons.ID); ok {
		m.Text = message.WithPrompt(m.Text, st.tally(ro.Buttons).ToGoOn(a.Action))
		st.update(m, now)
	}
	return true
}

// steer reports whether the action fits the rollout as it stands.
func (p *process) steer(action spool.Action, who Answerer) bool {
	st, l, now := p.st, p.st.Lead, p.now()
	if action == spool.ActionStop && l.Rollout.Running() {
		if p.rules != nil && p.rules.Mode == ModeAuto && !st.Applied.SHA.IsZero() { // or the next push would bring it back unasked
			st.noteUndone(st.Rollout.Release, st.Applied)
		}
		l.Stop()
		p.noteRolloutStopped(who, now)
		return true
	}
	if !l.Rollout.Stopped() {
		return false
	}
	sha := st.Rollout.SHA
	e := Event{SHA: sha, Question: st.Rollout.Question, Answerer: who, Detail: st.rolloutFacts().Culprits(), Policy: st.Policy}
	switch {
	case action == spool.ActionGoOn:
		e.Event = EventWentOn
		l.GoOn()
	case action == spool.ActionTryAgain:
		e.Event = EventTriedAgain
		l.TryAgain()
	case action == spool.ActionRollBack && !l.Rollout.Rollback:
		e.Event, e.Detail = EventReverted, ""
		st.Rollout.Release, st.Rollout.Need = st.Applied, 0
		st.rollBack(digest.Sum{}, []string{who.name()}, now)
	default:
		return false
	}
	st.unmark(func(m Mark) bool { return m.SHA == sha && m.Why == verdict.Stopped })
	st.record(e, now)
	st.closeButtons(st.say().Chosen(sha, action, who.name()), now)
	st.voidAll(message.ApplyStarted, now)
	p.showRollout(now)
	return true
}

// tryStandingAgain is Try again for hosts that failed while they caught up.
func (p *process) tryStandingAgain(who Answerer) error {
	hosts := p.st.Lead.TryStandingAgain()
	if len(hosts) == 0 {
		return p.nothingToSteer()
	}
	p.st.record(Event{Event: EventTriedAgain, SHA: p.st.Lead.Standing.Commit, Answerer: who, Detail: message.Hosts(hosts)}, p.now())
	return nil
}

func (p *process) nothingToSteer() error {
	return p.deny("no rollout is stopped, and no member has failed", "see the fleet: pullgate status %s", p.Name)
}
