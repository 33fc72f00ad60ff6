package gate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/verdict"
)

const (
	// probeWait outlasts a look at the lock by status.
	probeWait = 100 * time.Millisecond
	// stallAfter is how long a spool file may lie before that is a fault.
	stallAfter = 10 * time.Minute
)

var errKilled = errors.New("the last run was killed before it ended, perhaps for want of memory or time")

// Run is "pullgate run": fetch the branch, and ask about its tip if need be.
func Run(w World) error {
	unlock, err := w.Store.Lock(probeWait)
	if errors.Is(err, ErrBusy) {
		w.Log("busy: another pullgate process is at work on this instance")
		return nil
	} else if err != nil {
		return errors.Join(err, alarm(w, err))
	}
	defer unlock()

	p := &process{World: w}
	if err = p.start(); err == nil {
		if err = p.conclude(p.poll()); !unsaved(err) {
			return err
		}
	}
	return errors.Join(err, alarm(w, err))
}

// poll is one round, and reports whether it fetched.
func (p *process) poll() (fetched bool, err error) {
	if p.st.Attempt {
		p.st.fault(errKilled, p.now())
	}
	stall, err := p.expire()
	switch {
	case err != nil:
		return false, err
	case p.refusal != nil:
		return false, p.refusal
	case p.idle() != "" && !p.st.InProgress.urgent():
		p.Log(Plain(p.idle()))
		return false, nil
	case p.st.InProgress != nil:
		p.Log("an apply is under way")
		return false, p.overdue()
	case len(p.st.Events) > 0: // the history cannot be written, and must have no gaps
		return false, p.lagging
	}

	p.st.Attempt = true
	if err := p.write(false); err != nil {
		return false, err
	}
	err = p.mending(func() error {
		tip, err := p.Repo.Fetch(p.st.pins())
		if fetched = err == nil; err != nil {
			return fetchError{err}
		}
		return p.consider(tip, stall.outbox)
	})
	if err == nil && p.lagging != nil { // the fetch may have mended what failed at the start
		p.flush()
	}
	return fetched, errors.Join(err, stall.apply, p.Runner.Clear())
}

// overdue is the fault of an apply that does not get to its end. No commit is
// asked about until it does, so the owner must hear of it.
func (p *process) overdue() error {
	pr := p.st.InProgress
	place, since := fmt.Sprintf("the %s of %s", pr.Phase, pr.SHA.Short()), pr.Started
	if pr.Window != nil {
		since = pr.Window.Expires
	}
	switch {
	case pr.Stuck:
		return problem.New(place, "it cannot go on: "+plain.FirstLine(p.st.Retry.Cause), "mend that; or give it up: "+Plain(p.st.command("status", "--resume")))
	case p.now().Sub(since) >= stallAfter:
		return p.notTaken(place)
	}
	return nil
}

func (p *process) notTaken(what string) error {
	return problem.New(what, "it waits, but pullgate apply does not take it", fmt.Sprintf("systemctl status pullgate-apply@%s", p.Name))
}

// mending runs work, which starts with a fetch, a second time if it met a
// damaged store: that fetch repairs it.
func (p *process) mending(work func() error) error {
	err := work()
	if errors.Is(err, repo.ErrDamaged) {
		p.Log("repairing the store: " + plain.Clean(err.Error()))
		p.repaired = true
		err = work()
	}
	return err
}

// stall is what lies in the spool for too long.
type stall struct{ outbox, apply error }

// expire comes before the fetch, so that it goes on while the server is down.
func (p *process) expire() (s stall, err error) {
	outbox, err := p.Spool.Outbox()
	if err != nil {
		return s, err
	}
	inbox, err := p.Spool.Inbox()
	if err != nil {
		return s, err
	}
	now := p.now()
	old := func(t time.Time) bool { return now.Sub(t) >= stallAfter }
	var tapped []spool.Code
	for _, file := range inbox {
		if a, err := spool.ParseApproval(file.Data); err == nil {
			tapped = append(tapped, a.Code)
		}
	}
	p.st.expire(outbox, tapped, now)
	p.st.outwait(tapped, now)

	if p.st.Chat && slices.ContainsFunc(outbox, func(w Waiting) bool {
		return !w.Refused && old(w.Since) && !slices.Contains(p.st.Withdrawn, w.Seq)
	}) {
		s.outbox = problem.New("the outbox", "the listener is not sending, so no new question is asked", "systemctl status pullgate-listen")
	}
	// An approval that a refused config held up has had no chance yet.
	if a := p.st.Approved; a != nil && old(a.At) && !p.st.Fault.refusal() || slices.ContainsFunc(inbox, func(r Received) bool { return old(r.Since) }) {
		s.apply = p.notTaken("an approval")
	}
	return s, p.commit()
}

// consider decides about the tip.
func (p *process) consider(tip repo.SHA, stalled error) error {
	if err := p.follow(tip); err != nil {
		return err
	}
	st, r := p.st, p.rules
	if why := st.nothingToAsk(r, p.now()); why != "" {
		p.Log(why)
		return nil
	}
	c, err := p.judge(r.release(tip))
	if err != nil {
		return p.refuse(err)
	}
	if q := st.open(); q != nil && len(r.Scope) > 0 && q.Content == c.content {
		q.Covers = tip
		return p.commit()
	}
	if next := st.nextAsk(r, p.now()); !next.IsZero() {
		p.Log("the daily limit of questions is reached")
		st.tellLimit(r, next, p.now())
		return p.commit()
	}
	if stalled != nil && r.Mode == ModeAsk {
		return stalled
	}
	if err := p.check(c); err != nil {
		return p.refuse(err)
	}
	if err := p.describe(c, r.patchRoom()); err != nil {
		return err
	}
	q := c.question(st, p.Clock.NewCode(), r, p.now())
	st.offer(q, c.message(st, r, &q), c.head(st, r), r.Mode, p.now())
	return p.commit()
}

func (r *Rules) release(sha repo.SHA) Release { return Release{SHA: sha, Scope: r.Scope, Sync: r.Sync} }

// follow records a new tip, and voids the questions that it leaves behind.
func (p *process) follow(tip repo.SHA) error {
	st := p.st
	if tip == st.Tip {
		return nil
	}
	var gone []repo.SHA
	for _, sha := range st.offered() {
		on, err := p.Repo.IsAncestor(sha, tip)
		if err != nil && !p.lost(err) {
			return err
		}
		if !on {
			gone = append(gone, sha)
		}
	}
	st.Tip = tip
	if m, _ := st.blocked(tip, p.rules); tip == st.Applied.SHA || m.Why == verdict.Unchanged {
		st.backAtApplied(p.now())
	}
	st.voidIf("its commit left the branch", p.now(), func(q Question) bool { return !q.Return && slices.Contains(gone, q.SHA) })
	return p.commit()
}

// lost reports an object that not even the repair brought back.
func (p *process) lost(err error) bool { return p.repaired && errors.Is(err, repo.ErrDamaged) }

// offered lists the commits from the branch that a tap could still apply.
func (st *State) offered() (shas []repo.SHA) {
	all := st.Questions
	if st.Approved != nil {
		all = append(slices.Clip(all), st.Approved.Question)
	}
	for _, q := range all {
		if q.Void == "" && !q.Return {
			shas = append(shas, q.SHA)
		}
	}
	return shas
}

func (st *State) backAtApplied(now time.Time) {
	st.voidIf("the branch is back to the applied commit", now, func(q Question) bool { return !q.Return && q.SHA != st.Tip })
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
	case st.Applied.same(r.release(st.Tip)) && !st.unclean():
		return "up to date"
	case blocked:
		return "the tip " + describeMark(mark.Why)
	case now.Before(st.Retry.at()):
		return "waiting to try again after a fault"
	}
	return ""
}

// refuse records err against the tip if it is a verdict; a fault passes through.
func (p *process) refuse(err error) error {
	v, ok := errors.AsType[*finding](err)
	if !ok {
		return err
	}
	st, now := p.st, p.now()
	if v.why == verdict.Unfinished {
		if tries := st.tries(st.Tip, v.why) + 1; tries < checkTries {
			st.mark(Mark{SHA: st.Tip, Why: v.why})
			return errors.Join(p.commit(), fmt.Errorf("try %d of %d: %s", tries, checkTries, v.Error()))
		}
	}
	if v.why == verdict.Unchanged {
		st.backAtApplied(now)
	}
	st.refuse(st.Tip, v, now)
	p.Log("the tip " + describeMark(v.why))
	return p.commit()
}

func (st *State) tries(sha repo.SHA, why verdict.Kind) int {
	if i := slices.IndexFunc(st.Marks, func(m Mark) bool { return m.SHA == sha && m.Why == why }); i >= 0 {
		return st.Marks[i].Tries
	}
	return 0
}

// conclude records how the round went, and passes its error on.
func (p *process) conclude(fetched bool, err error) error {
	if unsaved(err) {
		return err
	}
	alarmed, alarmErr := p.Spool.Alarmed()
	st, now := p.st, p.now()
	if err == nil {
		err = errors.Join(p.lagging, alarmErr)
	}
	if st.Attempt, st.LastRun = false, now; fetched {
		st.LastFetch = now
	}
	switch {
	case err != nil:
		st.fault(err, now)
	case !alarmed.IsZero():
		st.Fault = Fault{}
		st.tellRecovered(now)
	case p.rules != nil:
		st.healthy(fetched, now)
	}
	if p.rules == nil || p.rules.Mode != ModeOff {
		st.remind(p.paused, now)
	}
	if saveErr := p.write(false); saveErr != nil {
		return errors.Join(err, saveErr)
	}
	if len(st.Pending) > 0 {
		p.flush()
	}
	if err == nil && !alarmed.IsZero() {
		err = p.Spool.Calm()
	}
	if err != nil {
		return err
	}
	return p.lagging
}

// alarm tells the owner, daily, of a fault that the state cannot record. If
// the state can at least be read, it waits for alert_after as any fault does.
func alarm(w World, cause error) error {
	now := w.Clock.Now()
	saved, _ := w.Store.Load() // nothing, if it cannot be read
	st, err := ParseState(saved)
	if err != nil {
		rules, err := w.Config()
		if err != nil {
			return nil // no way to know whom to tell; the cause is in the log
		}
		st = &State{Instance: w.Name, Host: rules.Host, Chat: rules.Chat}
	}
	if !st.Chat || now.Sub(st.LastRun).Abs() < st.AlertAfter {
		return nil
	}
	last, err := w.Spool.Alarmed()
	if err != nil || now.Sub(last).Abs() < day {
		return err
	}
	return w.Spool.Alarm(now, st.alarmNotice(cause))
}
