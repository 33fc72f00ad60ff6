package gate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// The owner's commands. None runs apply or health itself: they leave that to
// "pullgate apply", so that a dropped login cannot cut it off.

// ownerWait is how long a command waits for the lock.
const ownerWait = 5 * time.Second

// asOwner runs one transition for the owner, and commits it.
func asOwner(w World, transition func(*process) error) error {
	err := locked(w, ownerWait, func(p *process) error {
		if err := transition(p); err != nil {
			return err
		}
		return p.commit()
	})
	if !errors.Is(err, ErrBusy) {
		return err
	}
	holder := "pullgate run is fetching or checking"
	if p := (&process{World: w}); p.load() == nil && p.st.InProgress != nil {
		holder = fmt.Sprintf("the %s of %s is running", p.st.InProgress.Phase, p.st.InProgress.SHA.Short())
	}
	return fmt.Errorf("%w: %s\n  fix: try again when it has ended", err, holder)
}

func (p *process) deny(cause, fix string, args ...any) error {
	return problem.New(string(p.Name), cause, fmt.Sprintf(fix, args...))
}

// ready refuses what needs a good config and an instance at rest.
func (p *process) ready() error {
	switch {
	case p.refusal != nil:
		return p.refusal
	case p.st.window() != nil:
		return p.deny("the last apply waits for Keep or Revert", "pullgate keep %s, or: pullgate revert %[1]s", p.Name)
	case p.st.InProgress != nil:
		return p.deny("an apply has a step due", "let it end: pullgate apply %s", p.Name)
	}
	return nil
}

// active is ready, and neither paused nor off.
func (p *process) active() error {
	switch {
	case p.paused != "":
		return p.deny("the instance is paused", "pullgate status %s --resume", p.Name)
	case p.idle() != "":
		return p.deny("the instance is off", `set mode = "ask" in its config`)
	}
	return p.ready()
}

// Answer gives Apply or Skip to the open question, which must be about sha.
func Answer(w World, action spool.Action, sha repo.Prefix, by string) (answered repo.SHA, err error) {
	err = asOwner(w, func(p *process) error {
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
			return p.deny("the question has expired", "pullgate status %s --ask-again", p.Name)
		case st.Approved != nil:
			return p.deny("another approval waits", "pullgate apply %s", p.Name)
		}
		answered = q.SHA
		st.edit(q, now, format("answered at the terminal with %s", action), "A report follows.")
		st.answer(spool.Approval{q.Code, action}, Answerer{by, ViaTerminal}, "", now)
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
		if !p.st.answerWindow(spool.Approval{window.Code, action}, Answerer{by, ViaTerminal}, p.now()) {
			return p.deny("the time for Keep is up", "the revert starts with: pullgate apply %s", p.Name)
		}
		return nil
	})
}

// AskAgain clears what blocks the last fetched tip.
func AskAgain(w World, who Answerer) error {
	return asOwner(w, func(p *process) error {
		if p.st.Tip.IsZero() {
			return p.deny("nothing has been fetched yet", "pullgate run %s", p.Name)
		}
		var content digest.Sum
		if r := p.rules; r != nil && len(r.Scope) > 0 {
			tree, err := newWalker(p.Repo).read(r.release(p.st.Tip), r.treeLimits())
			if err == nil {
				content = tree.Digest()
			} else if _, refused := errors.AsType[*finding](err); !refused {
				return err
			}
		}
		p.st.askAgain(content, who, p.now())
		return nil
	})
}

// Resume lifts any pause. A cut-off apply has been recorded by then, so its
// warning stays. With no pause to lift, it gives up a step that cannot go on:
// nothing is fetched while one is due, so it may never become possible.
func Resume(w World) error {
	return asOwner(w, func(p *process) error {
		if pr := p.st.InProgress; pr != nil && pr.Stuck && p.paused == "" {
			p.st.giveUp(p.now())
		}
		if err := p.Store.Unpause(""); err != nil {
			return err
		}
		p.paused, p.st.Retry, p.st.Reminded = "", Retry{}, time.Time{}
		p.lagging = errors.Join(p.lagging, p.Store.Wake(p.wantsApply()))
		return nil
	})
}

// Retire voids every question and approval of an instance that is being removed.
func Retire(w World) error {
	return asOwner(w, func(p *process) error {
		p.st.voidAll("the instance was removed", p.now())
		return nil
	})
}

// Rollback asks whether to go back to a commit that was applied on this host;
// without sha, to the previous one. It is the one way round "forward only", and
// asks in auto mode too.
func Rollback(w World, sha repo.Prefix) (asked repo.SHA, err error) {
	err = asOwner(w, func(p *process) error {
		if err := p.active(); err != nil {
			return err
		}
		st, r := p.st, p.rules
		target, err := p.wayBack(sha)
		if err != nil {
			return err
		}
		if target.Sync.To != r.Sync.To {
			target.Edits = 0
		}
		target.Sync, target.Left = r.Sync, false
		c, err := p.compareBack(target)
		if err == nil {
			err = p.describe(c, r.patchRoom())
		}
		if err != nil {
			return err
		}
		q := c.question(st, p.Clock.NewCode(), r, p.now())
		st.ask(q, c.message(st, r, &q), p.now())
		asked = q.SHA
		return nil
	})
	return asked, err
}

func (p *process) wayBack(sha repo.Prefix) (Release, error) {
	st := p.st
	past := st.Past
	if st.unclean() && !st.Applied.SHA.IsZero() { // after a failure, the last good commit is the previous one
		past = append(slices.Clip(past), st.Applied)
	}
	for _, r := range slices.Backward(past) {
		if sha == "" && !r.Left || sha.Names(r.SHA) {
			return r, nil
		}
	}
	cause := "no earlier commit was applied on this host"
	if sha.Names(st.Applied.SHA) {
		cause = fmt.Sprintf("%s is the applied commit already", sha)
	} else if sha != "" {
		cause = fmt.Sprintf("%s is not one of the last %d commits applied on this host", sha, maxPast)
	}
	return Release{}, p.deny(cause, "see which were: pullgate history %s", p.Name)
}

// compareBack is judge for a release that passed once.
func (p *process) compareBack(r Release) (*candidate, error) {
	c, err := p.compare(r, true)
	if err != nil {
		return nil, err
	}
	if c.back = true; len(p.st.Applied.Scope) > 0 {
		c.content = c.old(p.st).Digest() // of what is left, for its mark
	}
	return c, c.inScope()
}

// Adopt records that the host is already at a commit. It is also the way on
// after the state was lost. resolve finds the commit once the fetch is done.
func Adopt(w World, by string, resolve func() (repo.SHA, error)) (adopted repo.SHA, err error) {
	unlock, err := w.Store.Lock(ownerWait)
	if err != nil {
		return repo.SHA{}, err
	}
	defer unlock()
	p := &process{World: w}
	if err = p.load(); errors.Is(err, errVanished) {
		// Nothing is saved before the commit is, lest this become a first apply.
		p.configure()
		p.st.Serial = p.witness
		p.st.LastEvent, err = p.Store.Recorded()
	} else if err == nil {
		err = p.recover()
	}
	if err == nil {
		err = p.ready()
	}
	if err != nil {
		return repo.SHA{}, err
	}
	st := p.st
	if !st.Applied.SHA.IsZero() {
		return repo.SHA{}, p.deny("a commit is applied already: "+st.Applied.SHA.String(), "adopt is only for a host before its first apply")
	}
	keep := st.pins()
	keep.Applied, _ = p.Repo.Pinned() // a damaged ref is the fetch's to repair
	if _, err := p.Repo.Fetch(keep); err != nil {
		return repo.SHA{}, err
	}
	if adopted, err = resolve(); err != nil {
		return repo.SHA{}, err
	}
	release := p.rules.release(adopted)
	if _, err := newWalker(p.Repo).read(release, p.rules.treeLimits()); err != nil {
		return repo.SHA{}, err
	}
	st.voidAll("a commit was adopted since", p.now())
	st.unmark(func(m Mark) bool { return m.SHA == adopted || !m.Why.ByOwner() })
	st.Applied, st.Newest = release, adopted
	st.record(Event{Event: EventAdopted, SHA: adopted, Answerer: Answerer{by, ViaTerminal}}, p.now())
	if err := p.commit(); err != nil {
		return repo.SHA{}, err
	}
	return adopted, p.lagging
}
