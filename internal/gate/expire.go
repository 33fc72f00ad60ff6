package gate

import (
	"slices"
	"time"

	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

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
	p.st.voidUnanswered(tapped, now)
	p.followHours(now)

	if p.st.Chat && slices.ContainsFunc(outbox, func(w Waiting) bool {
		return !w.Refused && old(w.Since) && !slices.Contains(p.st.Withdrawn, w.Seq)
	}) {
		s.outbox = problem.New("the outbox", "the listener is not sending, so no new question is asked", "systemctl status pullgate-listen")
	}
	// An approval that a refused config held up has had no chance yet.
	if a := p.st.Approved; a != nil && a.Repair == "" && old(a.At) && !p.st.Fault.refusal() || slices.ContainsFunc(inbox, func(r Received) bool { return old(r.Since) }) {
		s.apply = p.notTaken("an approval")
	}
	return s, p.commit()
}

// voidUnanswered voids the superseded questions on which no honest tap can come any
// more, as the listener has had their close for a while. A compromised one
// could else pick among them until they expire.
func (st *State) voidUnanswered(tapped []spool.Code, now time.Time) {
	for i, q := range st.Questions {
		closing := slices.ContainsFunc(st.Pending, func(o Owed) bool { return o.Message.Question == q.ID })
		if !q.Open && q.Void == "" && now.Sub(q.Replaced) >= stallAfter && !closing && !slices.ContainsFunc(tapped, q.Code.Equal) {
			st.void(&st.Questions[i], message.Superseded, now)
		}
	}
}

// expire ends the questions whose time is up. One with a tap in the inbox is
// left for apply, and one that never reached the chat gets no mark.
func (st *State) expire(outbox []Waiting, tapped []spool.Code, now time.Time) {
	if a := st.Approved; a != nil && !a.live(now) {
		st.dropApproval(message.ApplyTooLate, "", now)
	}
	st.Questions = slices.DeleteFunc(st.Questions, func(q Question) bool {
		if now.Before(q.Expires) || slices.ContainsFunc(tapped, q.Code.Equal) {
			return false
		}
		switch {
		case !q.Open:
		case slices.ContainsFunc(outbox, func(w Waiting) bool { return w.Seq == q.File }),
			slices.ContainsFunc(st.Pending, func(o Owed) bool { return o.Seq == q.File }):
			st.Pending = slices.DeleteFunc(st.Pending, func(o Owed) bool { return o.Seq == q.File })
			st.Withdrawn = append(st.Withdrawn, q.File)
			st.void(&q, message.NeverSent, now)
		default:
			st.expired(&q, now)
		}
		return true
	})
	for _, w := range outbox {
		if q := st.open(); w.Refused && (q == nil || q.File != w.Seq) && !slices.Contains(st.Withdrawn, w.Seq) {
			st.Withdrawn = append(st.Withdrawn, w.Seq)
		}
	}
}

func (st *State) expired(q *Question, now time.Time) {
	if !q.Return {
		st.mark(Mark{SHA: q.SHA, Why: verdict.Expired})
		if q.Covers == st.Tip && !st.Tip.IsZero() {
			st.mark(Mark{SHA: q.Covers, Why: verdict.Expired})
		}
	}
	st.record(Event{Event: EventExpired, SHA: q.SHA, Question: q.ID}, now)
	st.close(q.ID, st.say().Expired(q.about()), now)
}
