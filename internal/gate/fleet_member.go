package gate

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"pullgate/internal/fleet"
	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// pollAsMember is a member's round: read the order, put its commit to the gate,
// and report. It reports whether it reached the board.
func (p *process) pollAsMember() (reached bool, err error) {
	window := p.st.window() // a look that began before the apply ended proves nothing
	look, err := p.lookAtBoard(p.st.Member)
	if err != nil {
		return false, err
	}
	if window != nil {
		p.st.answerWindow(spool.Approval{Code: window.Code, Action: spool.ActionKeep}, Answerer{By: "the board", Via: ViaFleet}, p.now())
		if err := p.commit(); err != nil {
			return true, err
		}
	}
	fault := p.obeyOrder(look)
	if unsaved(fault) || errors.Is(fault, errOvertaken) || p.rules == nil {
		return true, fault
	}
	if p.st.InProgress != nil {
		fault = errors.Join(fault, p.overdue())
	}
	out, err := p.st.Member.Report(p.rules.Fleet, p.memberNews(fault), look, p.Board, p.Keys, p.now())
	if err == nil {
		err = p.publish(out)
	}
	return true, errors.Join(fault, err)
}

// obeyOrder acts on the order that this very look has shown, and on no other.
func (p *process) obeyOrder(look fleet.Look) error {
	st, m, r := p.st, p.st.Member, p.rules.Fleet
	p.followOrder()
	before := m.Target.Move
	m.Hear(r, look, p.Keys)
	stale := m.Fresh(r, look, p.now())
	if a := st.Approved; a != nil && a.Via == ViaFleet && (stale != nil || m.Target.Move != before) {
		st.dropApproval(message.OrderWithdrawn, "", p.now())
	}
	p.followOrder()
	// Only a new target is a transition: a backup that lacks a renewal is as good as the original.
	write := p.save
	if m.Target.Move != before || len(st.Events) > 0 {
		write = p.commit
	}
	if err := write(); err != nil {
		return err
	}
	switch state := m.Answer(p.memberFacts()).State; {
	case errors.Is(stale, fleet.ErrNoOrder):
		p.Log(slog.LevelInfo, "the board has no order")
		return nil
	case stale != nil:
		return boardError{problem.New("the lead's order", "it "+stale.Error(), "check the lead, its key and both clocks: pullgate doctor "+string(p.Name))}
	case state != fleet.Pending || p.now().Before(st.Retry.at()):
		p.Log(slog.LevelInfo, "this member is "+string(state))
		return nil
	case len(st.Events) > 0: // the history cannot be written, and must have no gaps
		return p.flushErr
	}
	return errors.Join(p.withRepair(func() error { return p.considerOrder(look) }), p.Runner.Clear())
}

// memberFacts is what package fleet needs to know of the host.
func (p *process) memberFacts() fleet.Facts {
	st, r, target, now := p.st, p.rules, p.st.Member.Target, p.now()
	f := fleet.Facts{Applied: st.Applied.SHA, Held: st.Held, Unclean: st.unclean(), Paused: p.idle() != "",
		AtTarget: st.Applied.same(r.ordered(target)), HasHealth: r.Recipe.Health != nil}
	if st.InProgress != nil {
		f.Busy = st.InProgress.SHA
	} else if st.Approved != nil {
		f.Busy = st.Approved.SHA
	}
	if !target.Rollback {
		f.Opens = cmp.Or(p.opens(now), st.nextAsk(r, now))
	}
	return f
}

// followOrder takes note of what the host has done about its order.
func (p *process) followOrder() {
	st, m := p.st, p.st.Member
	m.Follow(p.memberFacts(), p.now())
	if !p.rules.Fleet.AllowRollback || m.Answer(p.memberFacts()).State != fleet.RolledBack || !slices.Contains(m.Target.Undo, st.Newest) {
		return
	}
	// It counts forward from here. Whether the undone files may return is for the lead to ask.
	st.Newest, st.Tip = st.Applied.SHA, st.Applied.SHA
	st.narrowMarks(func(mark Mark) bool { return slices.Contains(m.Target.Undo, mark.SHA) })
}

// memberNews is what the member has to say. fault is that of this round.
func (p *process) memberNews(fault error) fleet.News {
	st := p.st
	p.followOrder()
	news := st.Member.Answer(p.memberFacts())
	news.Applied, news.Scope = st.Applied.SHA, p.rules.Scope
	news.Unclean, news.Paused, news.Edited = st.unclean(), p.paused != "", st.DriftTold.Count
	for _, r := range slices.Backward(st.Past) {
		if !r.Left {
			news.Past = append(news.Past, r.SHA)
		}
	}
	switch {
	case fault != nil:
		news.Fault = causeOf(fault)
		news.Lasting = st.Fault.Kind != "" && p.now().Sub(st.Fault.Since) >= st.AlertAfter
	case p.paused == PausedByFailure:
		news.Fault, news.Lasting = st.say().PausedMember(), true
	case st.Retry.Count > 0 && (news.State == fleet.Pending || news.State == fleet.Soaking):
		news.Fault, news.Lasting = st.Retry.Cause, st.Retry.Count > lastingTries
	}
	return news
}

// lastingTries is how many tries after a fault at apply take about an hour.
const lastingTries = 6

// concludeOrder keeps a renewed order from repeating a commit that failed here,
// or that the owner turned down here.
func (st *State) concludeOrder(sha repo.SHA, why verdict.Kind, detail string) {
	if st.Member == nil {
		return
	}
	switch why {
	case verdict.Failed, verdict.Held, verdict.CutOff:
		st.Member.Conclude(sha, fleet.Failed, cmp.Or(detail, message.ApplyDidNotEnd))
	case verdict.Skipped:
		st.Member.Conclude(sha, fleet.Skipped, detail)
	case verdict.Reverted:
		st.Member.Conclude(sha, fleet.Failed, message.NotKept)
	case verdict.Left, verdict.Alike:
		st.Member.Conclude(sha, fleet.Undone, detail)
	}
}

// skipOrdered is Skip on a member, which has an order in place of a question. A
// full SHA also turns down a commit that is not ordered yet.
func (p *process) skipOrdered(prefix repo.Prefix, who Answerer) (repo.SHA, error) {
	st := p.st
	sha, err := repo.ParseSHA(string(prefix))
	if target := st.Member.Target.Commit; prefix.Names(target) {
		sha, err = target, nil
	}
	switch {
	case err != nil:
		return sha, p.deny(fmt.Sprintf("this host is not ordered to %s", prefix), "give all 40 digits, or see the order: pullgate status %s", p.Name)
	case sha == st.Applied.SHA || st.InProgress != nil && sha == st.InProgress.SHA:
		return sha, p.deny(sha.Short()+" is applied, or being applied", "to undo it: pullgate rollback %s", p.Name)
	}
	st.skip(&Question{Release: Release{SHA: sha}}, who, p.now())
	return sha, nil
}

// tryOrderAgain is ask-again on a member.
func (p *process) tryOrderAgain(who Answerer) error {
	st := p.st
	if st.Member.Target.IsZero() {
		return p.deny("this host has no order", "see the fleet with pullgate status on its lead")
	}
	st.Member.TryAgain()
	st.Retry = Retry{}
	st.record(Event{Event: EventAskAgain, SHA: st.Member.Target.Commit, Answerer: who}, p.now())
	return nil
}
