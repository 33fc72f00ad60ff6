package gate

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// consider decides about the tip.
func (p *process) consider(tip repo.SHA, stalled error) error {
	st, r := p.st, p.rules
	if why := st.nothingToAsk(r, p.now()); why != "" {
		p.Log(slog.LevelInfo, why)
		return nil
	}
	c, err := p.judge(st.release(tip, r))
	if err == nil {
		err = p.takenBack(c.Release)
	}
	if err != nil {
		return p.refuseTip(err)
	}
	if q := st.covering(c.content); q != nil && len(r.Scope) > 0 {
		q.Covers = tip
		return p.commit()
	}
	if next := st.nextAsk(r, p.now()); !next.IsZero() {
		p.Log(slog.LevelWarn, "the daily limit of questions is reached")
		st.noteLimit(r, next, p.now())
		return p.commit()
	}
	if err := p.findUndone(c); err != nil {
		return err
	}
	if stalled != nil && (r.Mode == ModeAsk || st.mustAsk(c)) {
		return stalled
	}
	if err := p.check(c); err != nil {
		return p.refuseTip(err)
	}
	q, shown, err := p.describe(c, p.forChat(c))
	if err != nil {
		return err
	}
	q = st.issue(q, p.Clock.NewCode(), r.ApprovalTTL, p.now())
	shown.Buttons = p.buttons(&q, p.now())
	st.offer(q, shown, r.Mode, p.now())
	p.holdForHours()
	return p.commit()
}

// followTip records a new tip, and voids the questions that it leaves behind.
func (p *process) followTip(tip repo.SHA) error {
	st := p.st
	if tip == st.Tip {
		if _, known := st.Subjects[tip]; !known { // the first release kept none
			p.noteSubjects()
		}
		return nil
	}
	gone, err := p.leftBehind(tip)
	if err != nil {
		return err
	}
	st.Tip = tip
	p.noteSubjects()
	if m, _ := st.blocked(tip, p.rules); tip == st.Applied.SHA || m.Why == verdict.Unchanged {
		st.backAtApplied(p.now())
	}
	st.voidIf(message.LeftBranch, p.now(), func(q Question) bool { return !q.Return && slices.Contains(gone, q.SHA) })
	return p.commit()
}

// leftBehind lists the offered commits that are not in the tip's history.
func (p *process) leftBehind(tip repo.SHA) (gone []repo.SHA, err error) {
	if p.rules.Tags.On() { // a release need not descend from the one before
		return nil, nil
	}
	for _, sha := range p.st.offered() {
		on, err := p.Repo.IsAncestor(sha, tip)
		if err != nil && !p.lost(err) {
			return nil, err
		}
		if !on {
			gone = append(gone, sha)
		}
	}
	return gone, nil
}

// offered lists the commits from the branch that a tap could still apply.
func (st *State) offered() (shas []repo.SHA) {
	all := st.Questions
	if st.Approved != nil {
		all = append(slices.Clip(all), st.Approved.Question)
	}
	if st.Scheduled != nil {
		all = append(slices.Clip(all), st.Scheduled.Question)
	}
	for _, q := range all {
		if q.Void == "" && !q.Return {
			shas = append(shas, q.SHA)
		}
	}
	return shas
}

func (st *State) backAtApplied(now time.Time) {
	st.voidIf(message.BackAtApplied, now, func(q Question) bool { return !q.Return && q.SHA != st.Tip })
}

// nothingToAsk says why the tip needs no closer look, if so.
func (st *State) nothingToAsk(r *Rules, now time.Time) string {
	q, a := st.open(), st.Approved
	mark, blocked := st.blocked(st.Tip, r)
	switch {
	case q != nil && (q.Return || q.SHA == st.Tip || q.Covers == st.Tip):
		return "the question is open"
	case a != nil && (a.Via != ViaAuto || a.SHA == st.Tip):
		return "an approval waits for apply"
	case st.Scheduled != nil && (st.Scheduled.SHA == st.Tip || st.Scheduled.Covers == st.Tip):
		return "an approval waits for the hours"
	case r.Hours.NoWaiting && now.Before(st.Freeze.Until):
		return "the instance is frozen"
	case st.upToDate(st.Tip, r):
		return "up to date"
	case blocked:
		return st.Subjects.Name(st.Tip) + " " + message.Mark(mark.Why)
	case now.Before(st.Retry.at()):
		return "waiting to try again after a fault"
	}
	return ""
}

// refuseTip records err against the tip if it is a verdict; a fault passes through.
func (p *process) refuseTip(err error) error {
	v, ok := errors.AsType[*verdict.Verdict](err)
	if !ok {
		return err
	}
	st, now := p.st, p.now()
	if v.Kind == verdict.Unfinished {
		if tries := st.tries(st.Tip, v.Kind) + 1; tries < checkTries {
			st.mark(Mark{SHA: st.Tip, Why: v.Kind})
			return errors.Join(p.commit(), fmt.Errorf("try %d of %d: %s", tries, checkTries, st.say().VerdictText(v)))
		}
	}
	if v.Kind == verdict.Unchanged {
		st.backAtApplied(now)
		if st.Tip == st.Applied.SHA && sameTag(st.lastFollowed(st.Tip).Name, st.Applied.Tag.Name) { // the same files, by the scope's new meaning
			st.Applied.Scope = p.rules.Scope
			return p.commit()
		}
	}
	st.refuse(st.Tip, v, now)
	p.Log(slog.LevelInfo, st.Subjects.Name(st.Tip)+" "+message.Mark(v.Kind))
	return p.commit()
}
