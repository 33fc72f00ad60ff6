package gate

import (
	"fmt"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/gate/schedule"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

// An approval that is given outside the hours waits as State.Scheduled, where
// it is voided as a question is. Only takeDue and an override make it the
// approved one again, and begin then judges it like any other.

// Scheduled is an approval for one span of hours. It lapses when they end.
type Scheduled struct {
	Approved
	Hours schedule.Span `json:"hours"`
	// Stale is set by a pause, until a fetch shows that the commit is still on offer.
	Stale bool `json:"stale,omitempty"`
}

// cancelCode is on the buttons of the waiting approval. The question's own code
// is spent, so a second tap on the question does nothing.
func (a *Approved) cancelCode() (code spool.Code) {
	sum := digest.Of(a.Code[:])
	copy(code[:], sum[:])
	return code
}

func (p *process) nextHours(now time.Time) schedule.Span {
	return p.rules.Hours.Next(now, p.st.Freeze.Until)
}

// opens is when the hours and the freeze let an apply start, or zero if they do now.
func (p *process) opens(now time.Time) time.Time {
	if from := p.nextHours(now).From; from.After(now) {
		return from
	}
	return time.Time{}
}

// outsideHours reports whether q may not be applied now. A rollback always may.
func (p *process) outsideHours(q *Question, now time.Time) bool {
	return p.rules != nil && !q.Return && !p.opens(now).IsZero()
}

// holdForHours follows each new approval, in the same transition. That takes
// the place of one that waits, and waits itself if the hours are closed.
func (p *process) holdForHours() {
	st, a, now := p.st, p.st.Approved, p.now()
	if a == nil {
		return
	}
	closed := p.outsideHours(&a.Question, now)
	a.Urgent = a.Urgent && closed && p.rules.Hours.Override
	m, _ := st.shown(a.ID) // before another message clears it away
	switch {
	case st.Scheduled != nil && st.Scheduled.ID > a.ID:
		st.dropApproval(message.OtherApproval, "", now)
		return
	case closed && !a.Urgent && p.rules.Hours.NoWaiting:
		st.dropApproval(message.OutsideHours, "", now)
		return
	case st.Scheduled != nil:
		old := st.unschedule()
		st.record(Event{Event: EventIgnored, SHA: old.SHA, Question: old.ID, Detail: string(message.Superseded)}, now)
		st.close(old.ID, st.say().ApprovalReplaced(old.about()), now)
	}
	if a.Urgent {
		st.record(Event{Event: EventOverride, SHA: a.SHA, Question: a.ID, Answerer: a.Answerer}, now)
	} else if closed {
		st.Approved, st.Scheduled = nil, &Scheduled{Approved: *a, Hours: p.nextHours(now)}
		st.record(Event{Event: EventScheduled, SHA: a.SHA, Question: a.ID, Detail: "for " + st.Scheduled.Hours.From.Format(time.RFC3339)}, now)
		p.showScheduled(m, now)
	}
}

// covering is the question, open or approved for later, that stands for a tip
// with these files in scope, if there is one.
func (st *State) covering(content digest.Sum) *Question {
	q := st.open()
	if q == nil && st.Scheduled != nil {
		q = &st.Scheduled.Question
	}
	if q == nil || q.Content != content {
		return nil
	}
	return q
}

func (st *State) unschedule() *Scheduled {
	s := st.Scheduled
	st.Scheduled = nil
	return s
}

// showScheduled puts the promised hours and a Cancel button under the question m.
func (p *process) showScheduled(m spool.Message, now time.Time) {
	s, h := p.st.Scheduled, p.rules.Hours
	if !p.st.Chat {
		m = spool.Message{} // the log has the question already
	}
	m = p.st.say().Scheduled(m, message.Promise{SHA: s.SHA, By: s.name(), From: h.In(s.Hours.From, now), Until: h.In(s.Hours.Until, now),
		Override: p.mayOverride(ViaTelegram), Terminal: !p.st.Chat})
	m.Question, m.Code, m.Expires = s.ID, s.cancelCode(), s.Hours.Until
	p.st.update(m, now)
}

// mayOverride reports whether an answer by that way ends the wait. One tap does
// not overrule what several people agreed to.
func (p *process) mayOverride(via Via) bool {
	return p.rules != nil && p.rules.Hours.Override && (via == ViaTerminal || !p.st.Scheduled.Ballot.Shared())
}

// answerScheduled takes Cancel or Apply now, and reports whether it did.
func (p *process) answerScheduled(a spool.Approval, who Answerer) bool {
	st, now := p.st, p.now()
	switch {
	case a.Action == spool.ActionCancel && st.Approved != nil && st.Approved.cancelCode().Equal(a.Code): // its wait has just ended
		st.cancel(st.Approved.Question, who, now)
	case st.Scheduled == nil || !st.Scheduled.cancelCode().Equal(a.Code):
		return false
	case a.Action == spool.ActionCancel:
		st.cancel(st.Scheduled.Question, who, now)
	case a.Action == spool.ActionApplyNow && p.mayOverride(who.Via):
		st.endWait(now)
		st.Approved.Urgent = true
		st.record(Event{Event: EventOverride, SHA: st.Approved.SHA, Question: st.Approved.ID, Answerer: who}, now)
	default:
		return false
	}
	return true
}

// cancel takes back the approval of q, whose apply has not begun.
func (st *State) cancel(q Question, who Answerer, now time.Time) {
	st.Approved, st.Scheduled = nil, nil // there is never one of each
	st.record(Event{Event: EventCancelled, SHA: q.SHA, Question: q.ID, Answerer: who}, now)
	st.skip(&q, who, now) // or the next run would ask again, and auto mode approve
}

// confirmScheduled follows a fetch that has left the waiting approval standing.
func (p *process) confirmScheduled() error {
	if s := p.st.Scheduled; s != nil && s.Stale && p.paused == "" {
		s.Stale = false
		return p.commit()
	}
	return nil
}

// due reports whether the waiting approval's hours have come.
func (p *process) due(now time.Time) bool {
	s := p.st.Scheduled
	return s != nil && !s.Stale && p.rules != nil && p.idle() == "" &&
		!now.Before(s.Hours.From) && now.Before(s.Hours.Until) && p.opens(now).IsZero()
}

// takeDue comes after the taps, so that a Cancel or a newer approval wins.
func (p *process) takeDue(now time.Time) {
	if p.due(now) {
		p.st.endWait(now)
	}
}

func (st *State) endWait(now time.Time) {
	s := st.unschedule()
	s.At, s.Expires = now, s.Hours.Until
	st.Approved = &s.Approved
	st.close(s.ID, st.say().WaitEnded(s.about(), s.name()), now)
}

// followHours ends an approval whose hours are over, and keeps the time on the
// open question's button true.
func (p *process) followHours(now time.Time) {
	st := p.st
	if s := st.Scheduled; s != nil && !now.Before(s.Hours.Until) {
		st.lapse(message.HoursEnded, now)
	}
	if q := st.open(); q != nil && q.live(now) && p.rules != nil && st.Chat {
		m, ok := st.shown(q.ID)
		if buttons := q.forVotes(p.buttons(q, now)); ok && !slices.Equal(m.Buttons, buttons) {
			m.Buttons = buttons
			st.update(m, now)
		}
	}
}

// lapse leaves no mark, so the tip is asked about afresh.
func (st *State) lapse(why message.Reason, now time.Time) {
	s := st.unschedule()
	st.record(Event{Event: EventLapsed, SHA: s.SHA, Question: s.ID, Detail: string(why)}, now)
	st.reply(s.ID, st.say().Ignored(s.about(), why, ""), now)
}

// buttons are those of a question outside the hours; within them, none of its own.
func (p *process) buttons(q *Question, now time.Time) []spool.Button {
	if !p.outsideHours(q, now) {
		return nil
	}
	return message.Later{Opens: p.opens(now), Now: now, Override: p.rules.Hours.Override}.Buttons()
}

// answerScheduledAtTerminal is Answer for the commit that waits.
func (p *process) answerScheduledAtTerminal(action spool.Action, who Answerer) error {
	s := p.st.Scheduled
	if action == spool.ActionSkip {
		action = spool.ActionCancel
	} else if err := p.active(); err != nil {
		return err
	}
	taken := p.answerScheduled(spool.Approval{Code: s.cancelCode(), Action: action}, who)
	if !taken {
		return p.deny(fmt.Sprintf("%s is approved already, and waits for the hours", s.SHA.Short()), "see until when: pullgate status %s", p.Name)
	}
	return nil
}
