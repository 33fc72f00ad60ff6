package gate

import (
	"errors"
	"fmt"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// The owner's commands. None runs apply or health itself: they leave that to
// "pullgate apply", so that a dropped login cannot cut it off.

// ownerWait is how long a command waits for the lock.
const ownerWait = 5 * time.Second

// asOwner runs one transition for the owner, and commits it.
func asOwner(w World, transition func(*process) error) error {
	return (&process{World: w}).forOwner(transition)
}

// fetchingForOwner is forOwner for a transition that fetches.
func (p *process) fetchingForOwner(transition func(*process) error) error {
	unlock, err := p.Store.LockFetch(ownerWait)
	if errors.Is(err, ErrBusy) {
		return busy("pullgate run is fetching or checking")
	} else if err != nil {
		return err
	}
	defer unlock()
	return p.forOwner(transition)
}

func busy(holder string) error {
	return &problem.Problem{Place: ErrBusy.Error(), Cause: holder, Fix: "try again when it has ended", Err: ErrBusy}
}

func (p *process) forOwner(transition func(*process) error) error {
	err := p.locked(ownerWait, func(p *process) error {
		if err := transition(p); err != nil {
			return err
		}
		return p.commit()
	})
	if !errors.Is(err, ErrBusy) {
		return err
	}
	holder := "pullgate run is checking a commit"
	if p.load() == nil && p.st.InProgress != nil {
		holder = fmt.Sprintf("the %s of %s is running", p.st.InProgress.Phase, p.st.InProgress.SHA.Short())
	}
	return busy(holder)
}

func (p *process) deny(cause, fix string, args ...any) error {
	return problem.New(string(p.Name), cause, fmt.Sprintf(fix, args...))
}

// inWords makes a verdict an error that a person can read.
func (p *process) inWords(err error) error {
	if v, ok := errors.AsType[*verdict.Verdict](err); ok {
		return errors.New(p.st.say().VerdictText(v))
	}
	return err
}

// ready refuses what needs a good config and an instance at rest.
func (p *process) ready() error {
	switch {
	case p.refusal != nil:
		return p.refusal
	case p.st.window() != nil:
		return p.deny("the last apply waits for Keep or Revert", "pullgate keep %s, or: pullgate revert %[1]s", p.Name)
	case p.st.rollingOut():
		return p.deny("a rollout is running", "let it end, or stop it: pullgate rollout %s stop", p.Name)
	case p.st.InProgress != nil:
		return p.deny("an apply has a step due", "let it end: pullgate apply %s", p.Name)
	}
	return nil
}

// active is ready, and neither paused nor off.
func (p *process) active() error {
	switch {
	case p.paused != "":
		return p.deny("the instance is paused", "pullgate resume %s", p.Name)
	case p.idle() != "":
		return p.deny("the instance is off", `set mode = "ask" in its config`)
	}
	return p.ready()
}

// Answer gives Apply or Skip to the open question, which must be about sha.
func Answer(w World, action spool.Action, sha repo.Prefix, by string) (answered repo.SHA, err error) {
	err = asOwner(w, func(p *process) error {
		if action == spool.ActionApplyNow && p.rules != nil && !p.rules.Hours.Override {
			return p.deny("its config lets nobody pass the hours", "leave --now out; or set schedule.allow_override = true, and answer the fresh question")
		}
		if p.st.Member != nil && p.st.open() == nil && action == spool.ActionSkip {
			answered, err = p.skipOrdered(sha, atTerminal(by))
			return err
		}
		if s := p.st.Scheduled; s != nil && sha.Names(s.SHA) {
			answered = s.SHA
			return p.answerScheduledAtTerminal(action, atTerminal(by))
		}
		if a := p.st.Approved; a != nil && sha.Names(a.SHA) && action == spool.ActionSkip {
			answered = a.SHA
			p.st.cancel(a.Question, atTerminal(by), p.now())
			return nil
		}
		if err := p.active(); err != nil {
			return err
		}
		st, now := p.st, p.now()
		q := st.open()
		switch {
		case q == nil:
			return p.deny("no question is open", "see what it waits for: pullgate status %s", p.Name)
		case !sha.Names(q.SHA):
			return p.deny(fmt.Sprintf("the open question is about %s, not %s", q.SHA, sha), "read it first: pullgate plan %s", p.Name)
		case !q.live(now):
			return p.deny("the question has expired", "pullgate ask-again %s", p.Name)
		case st.Approved != nil:
			return p.deny("another approval waits", "pullgate apply %s", p.Name)
		}
		answered = q.SHA
		if action != spool.ActionApply || !p.outsideHours(q, now) { // else it stays, with a Cancel button
			st.close(q.ID, st.say().AnsweredAtTerminal(q.about(), action, by), now)
		}
		st.answer(spool.Approval{Code: q.Code, Action: action}, atTerminal(by), "", now)
		p.holdForHours()
		return nil
	})
	return answered, err
}

// AnswerWindow gives Keep or Revert.
func AnswerWindow(w World, action spool.Action, by string) error {
	return asOwner(w, func(p *process) error {
		window := p.st.window()
		if window == nil {
			return p.deny("no apply waits for Keep or Revert", "to undo the last one: pullgate rollback %s", p.Name)
		}
		inTime := p.st.answerWindow(spool.Approval{Code: window.Code, Action: action}, atTerminal(by), p.now())
		if !inTime {
			return p.deny("the time for Keep is up", "the revert starts with: pullgate apply %s", p.Name)
		}
		return nil
	})
}

// AskAgain clears what blocks the last fetched tip. Only root may pass the daily
// limit: it is the brake on a listener that was taken over.
func AskAgain(w World, who Answerer) error {
	return asOwner(w, func(p *process) error {
		if p.st.Member != nil {
			return p.tryOrderAgain(who)
		}
		if p.st.Tip.IsZero() {
			return p.deny("nothing has been fetched yet", "pullgate run %s", p.Name)
		}
		var content digest.Sum
		if r := p.rules; r != nil && len(r.Scope) > 0 {
			tree, err := review.NewWalker(p.Repo).Read(p.st.Tip, r.Scope, r.treeLimits())
			if err == nil {
				content = tree.Digest()
			} else if _, refused := errors.AsType[*verdict.Verdict](err); !refused {
				return err
			}
		}
		p.st.askAgain(content, who, p.now())
		if who.Via == ViaTerminal && p.rules != nil && !p.st.nextAsk(p.rules, p.now()).IsZero() {
			p.st.PassLimit = true
		}
		return nil
	})
}

// Retire voids every question and approval of an instance that is being removed.
func Retire(w World) error {
	return asOwner(w, func(p *process) error {
		p.st.voidAll(message.InstanceRemoved, p.now())
		return nil
	})
}
