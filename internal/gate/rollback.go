package gate

import (
	"fmt"
	"slices"

	"pullgate/internal/repo"
	"pullgate/internal/review"
)

// Rollback asks whether to go back to a commit that was applied on this host;
// without sha, to the previous one. It is the one way round "forward only", and
// asks in auto mode too.
func Rollback(w World, sha repo.Prefix) (asked repo.SHA, err error) {
	err = asOwner(w, func(p *process) error {
		if err := p.active(); err != nil {
			return err
		}
		target, err := p.wayBack(sha)
		if err != nil {
			return err
		}
		if p.st.Lead != nil && target.Left { // hosts that never had it would get it with no canary
			return p.deny(target.SHA.Short()+" was rolled back", "to roll it out again: pullgate ask-again %s", p.Name)
		}
		asked = target.SHA
		return p.askToReturn(p.goingBack(target))
	})
	return asked, err
}

// askToReturn asks about a release that was applied before.
func (p *process) askToReturn(target Release) error {
	st, r := p.st, p.rules
	c, err := p.compareBack(target)
	if err != nil {
		return p.inWords(err)
	}
	q, shown, err := p.describe(c, p.forChat(c))
	if err != nil {
		return err
	}
	q = st.issue(q, p.Clock.NewCode(), r.ApprovalTTL, p.now())
	st.ask(q, shown, p.now())
	return nil
}

// goingBack is a past release under today's config.
func (p *process) goingBack(to Release) Release {
	if to.SHA != p.st.Applied.SHA { // only undoing a failed apply restores hand edits
		to.Edits = 0
	}
	to.Sync, to.Left = p.rules.Sync, false
	return to
}

func (p *process) wayBack(sha repo.Prefix) (Release, error) {
	st := p.st
	past := st.Past
	if st.unclean() && !st.Applied.SHA.IsZero() { // after a failure, the last good commit is the previous one
		past = append(slices.Clip(past), st.Applied)
	}
	named := slices.DeleteFunc(slices.Clone(past), func(r Release) bool { return !sha.Names(r.SHA) })
	named = slices.CompactFunc(named, func(a, b Release) bool { return a.SHA == b.SHA }) // under several tags
	if len(named) > 1 {
		return Release{}, p.deny(fmt.Sprintf("%s starts both %s and %s", sha, named[0].SHA, named[1].SHA), "give more digits")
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
	c, err := p.compare(r, review.NoLimits())
	if err != nil {
		return nil, err
	}
	c.back = true
	if len(p.st.Applied.Scope) > 0 {
		c.content = c.old(p.st).Digest() // of what is left, for its mark
	}
	if err := c.inScope(); err != nil {
		return nil, err
	}
	return c, p.survey(c)
}
