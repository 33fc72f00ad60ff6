package member

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/ask"
	"pullgate/internal/gate/fault"
	"pullgate/internal/gate/follow"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/turn"
	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
)

// errAhead is an order that would take the host back, and is no rollback.
var errAhead = errors.New("the host is past the ordered commit")

// refusedOrder is a finding against an order that is none against its commit.
type refusedOrder string

func (why refusedOrder) Error() string { return string(why) }

// obey acts on the order that this very look has shown, and on no other.
func (d *Driver) obey(look fleet.Look) error {
	m, r := d.Member, d.Rules().Fleet
	before := d.Answer().Move
	m.Hear(r, look, d.Keys, d.machine(), d.Now())
	stale := m.Fresh(r, look, d.Now())
	if a := d.State().Approved; a != nil && a.Via == gate.ViaFleet && (stale != nil || m.Target.Move != before) {
		d.Withdraw(reason.OrderWithdrawn, func(o gate.Offer) bool { return o.ID == a.ID })
	}
	if err := d.liftHalt(stale == nil); err != nil {
		return err
	}
	state := d.Answer().State
	// Only a new target is a transition: a backup that lacks a renewal is as good as the original.
	write := d.Save
	if m.Target.Move != before {
		write = d.Commit
	}
	if err := write(); err != nil {
		return err
	}
	order := look.Posts[r.Name.OrderRef()].Files
	switch {
	case !m.Twin.IsZero():
		return fault.Of(fault.Board, problem.New("this member", "another host reports under its name and key, so it applies nothing",
			"give one of them a name and a key of its own, then run: pullgate resume "+string(d.Name)))
	case errors.Is(stale, fleet.ErrNoOrder):
		d.Log(slog.LevelInfo, "the board has no order")
		return nil
	case stale != nil:
		fix := "check the lead, its key and both clocks: pullgate doctor " + string(d.Name)
		return fault.Of(fault.Board, problem.New("the lead's order", "it "+stale.Error(), fix))
	case state != fleet.Pending || order == nil || d.Now().Before(d.State().Retry.At()):
		d.Log(slog.LevelInfo, "this member is "+string(state))
		return d.fetchAhead()
	case len(d.Events) > 0: // the history cannot be written, and must have no gaps
		return d.FlushErr
	}
	return d.WithRepair(func() error { return d.consider(order) })
}

// consider judges the target, and has the core approve it for as long as the order holds.
func (d *Driver) consider(order fleet.Files) error {
	var c *ask.Candidate
	var err error
	target := d.Member.Target
	if target.Rollback {
		c, err = d.judgeWayBack(target)
	} else {
		tip, fetchErr := d.fetchOrdered(target)
		if gate.Unsaved(fetchErr) || d.Rules() == nil || d.Member == nil {
			return fetchErr
		}
		if news := d.Answer(); news.Move != target.Move || news.State != fleet.Pending { // the lock was away
			return nil
		}
		if fetchErr != nil {
			return d.decline(fetchErr)
		}
		c, err = d.judgeForward(target, tip)
	}
	if err == nil && !c.Back {
		err = d.Ask.Check(c)
	}
	if err != nil {
		return d.decline(err)
	}
	shown, err := d.Ask.Describe(c, d.Ask.ForChat(c))
	if err != nil {
		return err
	}
	m, why, told := d.Member, reason.OutsideHours, &d.Drift.DriftTold
	found := c.Effect.Drift
	if fleet.SumOf(told.Digest) == target.Cover.Edits && told.Covers(found) { // some may be mended since
		c.Effect.Drift = *told
	}
	if d.facts().Opens.IsZero() {
		why = d.Obey(c.Change, c.Effect, order, strings.Join(target.By, ", "), m.Expires)
	}
	switch why {
	case "":
		if a := d.State().Approved; a != nil {
			d.Ask.Remark(a.ID, c, shown)
		}
		if !c.Back {
			d.Ask.Count()
		}
		m.Start()
	case reason.OutsideHours:
		m.Judged(fleet.Waiting, d.Now()) // and no approval is saved
	case reason.OutsideOrder, reason.NeedsPerson, reason.UnseenNo:
		if why == reason.NeedsPerson && c.Effect.Dormant {
			return d.decline(refusedOrder(message.DormantTag))
		}
		if path := target.Uncovered(c.Scope, c.Paths()); path != "" {
			return d.decline(refusedOrder(message.OutsideLeadsScope(path)))
		}
		unseen := cmp.Or(target.Unseen(c.Change, d.Rules().Scope, d.Rules().Watched(), c.Effect.Drift), fleet.UnseenNo)
		*told = found // which has the host's own files that the commit would take over, too
		detail := message.Unseen(unseen, c.Paths(), found)
		m.Block(unseen, detail)
		d.Record(history.Event{Event: history.Refused, SHA: c.SHA, Detail: detail})
	default: // the order has run out meanwhile, or the host is paused; the next run says so
		return nil
	}
	return d.Commit()
}

// fetchOrdered also brings the files of the ordered commit, if it is on the branch.
func (d *Driver) fetchOrdered(target fleet.Target) (tip repo.SHA, err error) {
	if err := d.Ask.Source.BackingOff(); err != nil {
		return tip, err
	}
	if d.Rules().Tags.On() {
		return target.Commit, d.fetchOrderedTag(target)
	}
	return d.Ask.Source.Fetch(target.Commit)
}

// fetchOrderedTag is placeOrder and its fetch for a member that follows tags: the
// order's tag must be above the applied one, and lead to the order's commit.
func (d *Driver) fetchOrderedTag(target fleet.Target) error {
	rule, applied, again := d.Rules().Tags, d.State().Applied, d.Member.Again()
	switch same := applied.SHA == target.Commit && applied.Tag.Name == target.Tag; {
	case !rule.Takes()(target.Tag):
		return refusedOrder(message.NoSuchTag)
	case applied.Tag.Name == target.Tag && !same:
		return refusedOrder(message.TagElsewhere)
	case !same && !rule.Higher(target.Tag, applied.Tag.Name):
		return errAhead
	}
	var refusal error
	tip, err := d.Ask.Source.FetchBy(func(releases []tags.Tag) (follow.Followed, error) {
		i := slices.IndexFunc(releases, func(t tags.Tag) bool { return t.Name == target.Tag })
		switch {
		case i < 0:
			refusal = refusedOrder(message.NoSuchTag)
		case d.Ask.Source.PassedOver(releases[i]) == verdict.TagMoved && !again:
			refusal = refusedOrder(message.TagElsewhere)
		default:
			return follow.Followed{Tag: releases[i]}, nil
		}
		return follow.Followed{}, refusal
	})
	switch {
	case gate.Unsaved(err) || errors.Is(err, turn.ErrOvertaken):
		return err
	case refusal != nil:
		return refusal
	case err == nil && tip != target.Commit:
		return refusedOrder(message.TagElsewhere)
	}
	return err
}

// judgeForward judges a commit that need not be the tip.
func (d *Driver) judgeForward(target fleet.Target, tip repo.SHA) (_ *ask.Candidate, err error) {
	again, known, release := d.Member.Again(), d.Ask.Marks, d.Release(target.Commit)
	if d.Rules().Tags.On() {
		err = d.placeTag(release.SHA)
	} else {
		err = d.placeOrder(release.SHA, tip)
	}
	if err != nil {
		return nil, err
	}
	d.Tip = release.SHA
	d.NoteSubjects()
	if again {
		known.Unmark(func(m marks.Mark) bool {
			return m.SHA == release.SHA && (m.Why != verdict.Unfinished || m.Blocks(d.Rules()))
		})
	}
	if mark, blocked := known.Blocked(release.SHA); blocked && !mark.Why.ByConfig() && mark.Why != verdict.Expired {
		d.Marked(mark)
		return nil, refusedOrder("It " + message.Mark(mark.Why) + ".")
	}
	c, err := d.Ask.Forward(release)
	if v, found := errors.AsType[*verdict.Verdict](err); found && v.Kind == verdict.Alike && again {
		known.Narrow(func(m marks.Mark) bool { return m.Content == v.Content })
		return d.Ask.Forward(release)
	}
	return c, err
}

// placeOrder finds the commit on the branch, and past the host. It reads nothing
// by the order's word alone: an unknown object would count as damage.
func (d *Driver) placeOrder(sha, tip repo.SHA) error {
	st := d.State()
	if sha == st.Applied.SHA {
		return nil
	}
	since, err := d.Repo.Range(st.Applied.SHA, tip, 0)
	if err != nil {
		return d.Judge().ExplainLost(st.Applied.SHA, err)
	}
	onBranch := slices.Contains(since, sha)
	if !st.Newest.IsZero() {
		if onBranch {
			descends, err := d.Repo.IsAncestor(st.Newest, sha)
			if err != nil || descends {
				return err
			}
		}
		// Not even allow_older lets an order take the host back, or undo a later order.
		before, err := d.Repo.Range(repo.SHA{}, st.Newest, 0)
		if err != nil || slices.Contains(before, sha) || d.Member.Superseded() {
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
func (d *Driver) placeTag(sha repo.SHA) error {
	applied := d.State().Applied.SHA
	if applied.IsZero() || sha == applied {
		return nil
	}
	older, err := d.Repo.IsAncestor(sha, applied)
	if err == nil && older {
		return errAhead
	}
	return d.Judge().ExplainLost(applied, err)
}

// judgeWayBack takes only a commit that this host ran, and has not left.
func (d *Driver) judgeWayBack(target fleet.Target) (*ask.Candidate, error) {
	if !d.Rules().Fleet.AllowRollback {
		return nil, refusedOrder(message.NoRollbackAllowed)
	}
	release, err := d.Ask.WayBack(repo.Prefix(target.Commit.String()))
	if err != nil || release.Left {
		return nil, refusedOrder(message.NeverRan)
	}
	return d.Ask.Back(d.Ask.GoingBack(release))
}

// decline records why the target is not applied; a fault passes through.
func (d *Driver) decline(err error) error {
	m, sha := d.Member, d.Member.Target.Commit
	why, refused := errors.AsType[refusedOrder](err)
	v, judged := errors.AsType[*verdict.Verdict](err)
	switch {
	case errors.Is(err, errAhead):
		m.Judged(fleet.Ahead, d.Now())
	case refused:
		m.Conclude(sha, fleet.Refused, string(why))
		d.Record(history.Event{Event: history.Refused, SHA: sha, Detail: string(why)})
	case !judged:
		return err
	case v.Kind == verdict.Unchanged:
		m.Judged(fleet.Unchanged, d.Now())
		d.Ask.Marks.Refuse(sha, v)
	case v.Kind == verdict.Unfinished && d.Ask.Marks.Tries(sha, v.Kind)+1 < marks.CheckTries:
		return d.Ask.Refuse(d.withoutOutput(v))
	default:
		detail := d.Say().VerdictText(d.withoutOutput(v))
		d.conclude(sha, v.Kind, detail)
		m.Conclude(sha, fleet.Refused, detail)
		d.Ask.Marks.Refuse(sha, v)
	}
	return d.Commit()
}

// withoutOutput is a verdict as it may stand on the board.
func (d *Driver) withoutOutput(v *verdict.Verdict) *verdict.Verdict {
	bare := *v
	if !d.Rules().Recipe.ReportOutput {
		bare.Check.Output = nil
	}
	return &bare
}
