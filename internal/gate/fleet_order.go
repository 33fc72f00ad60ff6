package gate

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"pullgate/internal/fleet"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// An order stands in for the owner's tap, and for nothing else: its commit goes
// through the whole gate, and apply judges it once more.

// ordered is the release that a target stands for on this host.
func (r *Rules) ordered(t fleet.Target) Release {
	release := r.release(t.Commit)
	if r.Tags.On() {
		release.Tag.Name = t.Tag
	}
	return release
}

// errAhead is an order that would take the host back, and is no rollback.
var errAhead = errors.New("the host is past the ordered commit")

// refusedOrder is a finding against an order that is none against its commit.
type refusedOrder string

func (why refusedOrder) Error() string { return string(why) }

// considerOrder judges the target, and approves it for as long as the order holds.
func (p *process) considerOrder(look fleet.Look) error {
	var c *candidate
	var err error
	if target := p.st.Member.Target; target.Rollback {
		c, err = p.judgeWayBack(target)
	} else {
		tip, fetchErr := p.fetchOrdered(target)
		if unsaved(fetchErr) || p.rules == nil || p.st.Member == nil {
			return fetchErr
		}
		// The lock was away, and time has passed.
		p.followOrder()
		if m := p.st.Member; m.Target.Move != target.Move || m.Answer(p.memberFacts()).State != fleet.Pending {
			return nil
		}
		if fetchErr != nil {
			return p.declineOrder(fetchErr)
		}
		c, err = p.judgeOrder(target, tip)
	}
	st, m := p.st, p.st.Member
	if err == nil {
		err = seenByLead(c, m.Target)
	}
	if err == nil && !c.back {
		err = p.notUndone(c)
	}
	if err == nil && !c.back {
		err = p.check(c)
	}
	if err != nil {
		return p.declineOrder(err)
	}
	q, _, err := p.describe(c, p.forChat(c))
	if err != nil {
		return err
	}
	switch now := p.now(); {
	case m.Fresh(p.rules.Fleet, look, now) != nil:
		return nil // the next round says why
	case !p.memberFacts().Opens.IsZero():
		m.Judged(fleet.Waiting, now) // and no approval is saved
	default:
		q = st.issue(q, p.Clock.NewCode(), min(p.rules.ApprovalTTL, m.Expires.Sub(now)), now)
		if !q.Return {
			st.Asks = append(within(day, st.Asks, now), now)
		}
		m.Start()
		st.approve(q, Answerer{By: strings.Join(m.Target.By, ", "), Via: ViaFleet}, now)
	}
	return p.commit()
}

// fetchOrdered also brings the files of the ordered commit, if it is on the branch.
func (p *process) fetchOrdered(target fleet.Target) (tip repo.SHA, err error) {
	if p.now().Before(p.st.Link.at()) {
		return tip, fetchError{errors.New(p.st.Link.Cause)}
	}
	if p.rules.Tags.On() {
		return target.Commit, p.fetchOrderedTag(target)
	}
	return p.fetch(target.Commit)
}

// judgeOrder is judge for a commit that need not be the tip.
func (p *process) judgeOrder(target fleet.Target, tip repo.SHA) (*candidate, error) {
	st, m, release := p.st, p.st.Member, p.rules.release(target.Commit)
	var err error
	if p.rules.Tags.On() {
		release, err = st.release(target.Commit, p.rules), p.placeTag(target.Commit)
	} else {
		err = p.placeOrder(release.SHA, tip)
	}
	if err != nil {
		return nil, err
	}
	st.Tip = release.SHA
	p.noteSubjects()
	if m.Again() {
		st.unmark(func(mark Mark) bool {
			return mark.SHA == release.SHA && (mark.Why != verdict.Unfinished || mark.blocks(p.rules))
		})
	}
	if mark, blocked := st.blocked(release.SHA, p.rules); blocked && !mark.Why.ByConfig() && mark.Why != verdict.Expired {
		st.concludeOrder(mark.SHA, mark.Why, "")
		return nil, refusedOrder("It " + message.Mark(mark.Why) + ".")
	}
	c, err := p.judge(release)
	if v, found := errors.AsType[*verdict.Verdict](err); found && v.Kind == verdict.Alike && m.Again() {
		st.narrowMarks(func(mark Mark) bool { return mark.Content == v.Content })
		return p.judge(release)
	}
	return c, err
}

// placeOrder finds the commit on the branch, and past the host. It reads nothing
// by the order's word alone: an unknown object would count as damage.
func (p *process) placeOrder(sha, tip repo.SHA) error {
	st := p.st
	if sha == st.Applied.SHA {
		return nil
	}
	since, err := p.Repo.Range(st.Applied.SHA, tip, 0)
	if err != nil {
		return p.explainLost(st.Applied.SHA, err)
	}
	onBranch := slices.Contains(since, sha)
	if !st.Newest.IsZero() {
		if onBranch {
			descends, err := p.Repo.IsAncestor(st.Newest, sha)
			if err != nil || descends {
				return err
			}
		}
		// Not even allow_older lets an order take the host back, or undo a later order.
		before, err := p.Repo.Range(repo.SHA{}, st.Newest, 0)
		if err != nil || slices.Contains(before, sha) || st.Member.Superseded() {
			return cmp.Or(err, errAhead)
		}
	}
	if !onBranch {
		return refusedOrder(message.NotOnBranch)
	}
	return nil
}

// placeTag keeps a higher version on an older commit from taking the host back,
// as placeOrder does on a branch.
func (p *process) placeTag(sha repo.SHA) error {
	applied := p.st.Applied.SHA
	if applied.IsZero() || sha == applied {
		return nil
	}
	older, err := p.Repo.IsAncestor(sha, applied)
	if err == nil && older {
		return errAhead
	}
	return p.explainLost(applied, err)
}

// judgeWayBack takes only a commit that this host ran, and has not left.
func (p *process) judgeWayBack(target fleet.Target) (*candidate, error) {
	if !p.rules.Fleet.AllowRollback {
		return nil, refusedOrder(message.NoRollbackAllowed)
	}
	release, err := p.wayBack(repo.Prefix(target.Commit.String()))
	if err != nil || release.Left {
		return nil, refusedOrder(message.NeverRan)
	}
	return p.compareBack(p.goingBack(release))
}

// seenByLead refuses a change in this host's scope that the question did not cover.
func seenByLead(c *candidate, target fleet.Target) error {
	own, leads := c.Scope.Matcher(), target.Scope.Matcher()
	for _, change := range c.changes {
		if own.Match(change.Path) && !leads.Match(change.Path) {
			return refusedOrder(message.OutsideLeadsScope(change.Path))
		}
	}
	return nil
}

// notUndone refuses to bring back what was undone here, if no person approved that.
func (p *process) notUndone(c *candidate) error {
	if m := p.st.Member; m.Again() || !m.Target.ByAuto() {
		return nil
	}
	if err := p.findUndone(c); err != nil || len(c.undone.Paths) == 0 {
		return err
	}
	return refusedOrder(message.BringsBackUndone)
}

// declineOrder records why the target is not applied; a fault passes through.
func (p *process) declineOrder(err error) error {
	st, m, now := p.st, p.st.Member, p.now()
	sha := m.Target.Commit
	why, refused := errors.AsType[refusedOrder](err)
	v, judged := errors.AsType[*verdict.Verdict](err)
	switch {
	case errors.Is(err, errAhead):
		m.Judged(fleet.Ahead, now)
	case refused:
		m.Conclude(sha, fleet.Refused, string(why))
		st.record(Event{Event: EventRefused, SHA: sha, Detail: string(why)}, now)
	case !judged:
		return err
	case v.Kind == verdict.Unchanged:
		m.Judged(fleet.Unchanged, now)
		st.refuse(sha, v, now)
	case v.Kind == verdict.Unfinished && st.tries(sha, v.Kind)+1 < checkTries:
		return p.refuseTip(p.withoutOutput(v))
	default:
		detail := st.say().VerdictText(p.withoutOutput(v))
		st.concludeOrder(sha, v.Kind, detail)
		m.Conclude(sha, fleet.Refused, detail)
		st.refuse(sha, v, now)
	}
	return p.commit()
}

// withoutOutput is a verdict as it may stand on the board.
func (p *process) withoutOutput(v *verdict.Verdict) *verdict.Verdict {
	bare := *v
	if !p.rules.Recipe.ReportOutput {
		bare.Check.Output = nil
	}
	return &bare
}
