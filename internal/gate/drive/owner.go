package drive

import (
	"errors"
	"fmt"

	"pullgate/internal/gate"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/tell"
	"pullgate/internal/gate/turn"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/tags"
	"pullgate/internal/spool"
)

// The owner's commands. None runs apply or health itself: they leave that to
// "pullgate apply", so that a dropped login cannot cut it off.

// asOwner runs one transition for the owner, and commits it.
func asOwner(w turn.World, transition func(*process) error) error {
	return newProcess(w).forOwner(transition)
}

// fetchingForOwner is forOwner for a transition that fetches.
func (p *process) fetchingForOwner(transition func(*process) error) error {
	unlock, err := p.w.Store.LockFetch(turn.OwnerWait)
	if errors.Is(err, gate.ErrBusy) {
		return busy("pullgate run is fetching or checking")
	} else if err != nil {
		return err
	}
	defer unlock()
	return p.forOwner(transition)
}

func busy(holder string) error {
	return &problem.Problem{Place: gate.ErrBusy.Error(), Cause: holder, Fix: "try again when it has ended", Err: gate.ErrBusy}
}

func (p *process) forOwner(transition func(*process) error) error {
	err := p.locked(turn.OwnerWait, func(p *process) error {
		if err := transition(p); err != nil {
			return err
		}
		return p.Commit()
	})
	if !errors.Is(err, gate.ErrBusy) {
		return err
	}
	if p, err := peek(p.w); err == nil && p.State().InProgress != nil {
		pr := p.State().InProgress
		return busy(fmt.Sprintf("the %s of %s is running", pr.Phase, pr.SHA.Short()))
	}
	return busy("pullgate run is checking a commit")
}

// ready refuses what needs a good config and an instance at rest.
func (p *process) ready() error {
	switch st := p.State(); {
	case p.Refusal() != nil:
		return p.Refusal()
	case st.Window() != nil:
		return p.Deny("the last apply waits for Keep or Revert", "pullgate keep %s, or: pullgate revert %[1]s", p.Name)
	case st.Rolling.Running():
		return p.Deny("a rollout is running", "let it end, or stop it: pullgate rollout %s stop", p.Name)
	case st.InProgress != nil:
		return p.Deny("an apply has a step due", "let it end: pullgate apply %s", p.Name)
	}
	return nil
}

// active is ready, and neither paused nor off.
func (p *process) active() error {
	switch p.Idle() {
	case reason.IsPaused:
		return p.Deny("the instance is paused", "pullgate resume %s", p.Name)
	case reason.IsOff:
		return p.Deny("the instance is off", `set mode = "ask" in its config`)
	}
	return p.ready()
}

// Answer gives Apply or Skip to the open question, which must be about sha.
func Answer(w turn.World, action spool.Action, sha repo.Prefix, by string) (answered repo.SHA, err error) {
	err = asOwner(w, func(p *process) error {
		st, skips := p.State(), action == spool.ActionSkip
		switch a := st.Approved; {
		case action == spool.ActionApplyNow && p.Rules() != nil && !p.Rules().Hours.Override:
			return p.Deny("its config lets nobody pass the hours",
				"leave --now out; or set schedule.allow_override = true, and answer the fresh question")
		case a != nil && sha.Names(a.SHA) && (skips || a.Waits()):
			answered = a.SHA
			return p.answerApproved(a, action, by)
		case p.sections.Member != nil && st.Open() == nil && skips:
			if answered, err = p.member.ToSkip(sha); err == nil {
				p.terminal.Skip(answered, by)
			}
			return err
		}
		if err := p.active(); err != nil {
			return err
		}
		q := st.Open()
		switch {
		case q == nil:
			return p.Deny("no question is open", "see what it waits for: pullgate status %s", p.Name)
		case !sha.Names(q.SHA):
			return p.Deny(fmt.Sprintf("the open question is about %s, not %s", q.SHA, sha), "read it first: pullgate plan %s", p.Name)
		case !q.Live(p.Now()):
			return p.Deny("the question has expired", "pullgate ask-again %s", p.Name)
		case st.Approved != nil && !st.Approved.Waits():
			return p.Deny("another approval waits", "pullgate apply %s", p.Name)
		}
		answered = q.SHA
		if action != spool.ActionApply || !p.OutsideHours(q.Offer) { // else it stays, with a Cancel button
			p.CloseQuestion(q.ID, p.Say().AnsweredAtTerminal(tell.About(q.Offer), action, by))
		}
		p.terminal.Answer(q.Code, action, by)
		return nil
	})
	return answered, err
}

// answerApproved cancels an approval, or ends its wait for the hours.
func (p *process) answerApproved(a *gate.Approval, action spool.Action, by string) error {
	if action == spool.ActionSkip {
		action = spool.ActionCancel
	} else if err := p.active(); err != nil {
		return err
	}
	if !p.terminal.Answer(a.CancelCode(), action, by) {
		return p.Deny(a.SHA.Short()+" is approved already, and waits for the hours", "see until when: pullgate status %s", p.Name)
	}
	return nil
}

// AnswerWindow gives Keep or Revert.
func AnswerWindow(w turn.World, action spool.Action, by string) error {
	return asOwner(w, func(p *process) error {
		window := p.State().Window()
		if window == nil {
			return p.Deny("no apply waits for Keep or Revert", "to undo the last one: pullgate rollback %s", p.Name)
		}
		if !p.terminal.Answer(window.Code, action, by) {
			return p.Deny("the time for Keep is up", "the revert starts with: pullgate apply %s", p.Name)
		}
		return nil
	})
}

// AskAgain clears what blocks the last fetched tip, or on a member its order.
func AskAgain(w turn.World, who gate.Answerer) error {
	return asOwner(w, func(p *process) error {
		if p.sections.Member == nil {
			return p.ask.Again(who)
		}
		p.terminal.Forgive()
		return p.member.TryAgain(who)
	})
}

// Rollback asks whether to go back to a commit that was applied on this host; without
// sha, to the previous one. It is the one way round "forward only".
func Rollback(w turn.World, sha repo.Prefix) (asked repo.SHA, err error) {
	err = asOwner(w, func(p *process) (err error) {
		if err = p.active(); err == nil {
			asked, err = p.ask.Rollback(sha)
		}
		return err
	})
	return asked, err
}

// Reapply asks whether to apply the applied commit again.
func Reapply(w turn.World) (asked repo.SHA, err error) {
	err = asOwner(w, func(p *process) (err error) {
		if err = p.active(); err == nil {
			asked, err = p.ask.Reapply()
		}
		return err
	})
	return asked, err
}

// Retire voids every question and approval of an instance that is being removed.
func Retire(w turn.World) error {
	return asOwner(w, func(p *process) error {
		p.WithdrawAll(reason.InstanceRemoved)
		return nil
	})
}

// Adopt records that the host is already at a commit. It is also the way on after
// the state was lost. resolve finds the commit once the fetch is done.
func Adopt(w turn.World, by string, resolve func() (repo.SHA, error)) (adopted repo.SHA, err error) {
	p := newProcess(w)
	p.Adopting = true
	err = p.fetchingForOwner(func(p *process) error {
		err := p.fetchToAdopt()
		if err == nil {
			adopted, err = resolve()
		}
		if err != nil {
			return err
		}
		if err := p.adopt(adopted, by); !errors.Is(err, repo.ErrNotFetched) {
			return err
		}
		if err := p.fetchToAdopt(adopted); err != nil {
			return err
		}
		return p.adopt(adopted, by)
	})
	return adopted, err
}

func (p *process) fetchToAdopt(more ...repo.SHA) error {
	mayAdopt := func() error {
		applied := p.State().Applied.SHA
		if err := p.ready(); err != nil || applied.IsZero() {
			return err
		}
		return p.Deny("a commit is applied already: "+applied.String(), "adopt is only for a host before its first apply")
	}
	if err := mayAdopt(); err != nil {
		return err
	}
	if _, err := p.source.Fetch(more...); err != nil {
		return err
	}
	return mayAdopt()
}

func (p *process) adopt(sha repo.SHA, by string) error {
	release := p.Rules().Release(sha, tags.Tag{})
	if _, err := change.NewTrees(p.Repo).Read(release, p.Rules().TreeLimits()); err != nil {
		return p.ask.InWords(err)
	}
	p.terminal.Adopt(release, by)
	p.Follow()
	return p.source.NameIfApplied(sha)
}
