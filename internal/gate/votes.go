package gate

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"pullgate/internal/gate/quorum"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

// A question keeps its own votes, so they go when it does. The listener only
// says who tapped: who counts, and whether that is enough, is decided here.

// tapper is who made a tap or sent a command, and whether they count.
func tapper(panel quorum.Panel, user quorum.UserID) (who Answerer, counts bool) {
	person, counts := panel.Who(user)
	who = Answerer{By: "the owner", Name: person.Name, Via: ViaTelegram}
	if person.ID != 0 {
		who.By = person.ID.String()
	}
	return who, counts
}

// turnAway follows a tap that the listener should not have passed on. It may
// have taken the buttons for that, so the question is asked afresh.
func (st *State) turnAway(a spool.Approval, now time.Time) {
	if q := st.open(); q != nil && q.Code.Equal(a.Code) {
		st.void(q, message.NotAnApprover, now)
	}
}

// vote counts an Apply from the chat, and reports whether more are needed. A
// second one by the same person changes nothing.
func (st *State) vote(q *Question, a spool.Approval, who Answerer, now time.Time) (more bool) {
	person, _ := st.Approvers.Who(a.User)
	if !q.Ballot.Shared() || q.Ballot.Has(person) {
		return q.Ballot.Shared()
	}
	q.Ballot = q.Ballot.With(person)
	q.KeepsHours = q.KeepsHours || a.Action != spool.ActionApplyNow
	if q.Ballot.Missing() == 0 {
		return false
	}
	detail := fmt.Sprintf("%d of %d", len(q.Ballot.Votes), q.Ballot.Need)
	st.record(Event{Event: EventVoted, SHA: q.SHA, Question: q.ID, Answerer: who, Policy: st.Policy, Detail: detail}, now)
	if m, ok := st.shown(q.ID); ok && q.Open {
		m.Text = message.WithPrompt(m.Text, st.tally(q).Prompt(q.Expires))
		st.update(m, now)
	}
	return true
}

// closeVote takes the buttons from a question whose quorum is reached, as the
// listener leaves them for the next person.
func (st *State) closeVote(now time.Time) {
	if a := st.Approved; a != nil && a.Ballot.Shared() {
		st.close(a.ID, st.say().QuorumReached(a.about(), st.tally(&a.Question)), now)
	}
}

// skipApproved takes a Skip that was tapped while the last vote was on its way.
func (st *State) skipApproved(a spool.Approval, who Answerer, now time.Time) bool {
	skips := func(q *Question) bool {
		return a.Action == spool.ActionSkip && q.Ballot.Shared() && q.Code.Equal(a.Code)
	}
	switch approved := st.Approved; {
	case approved != nil && skips(&approved.Question):
		st.Approved = nil
		st.skip(&approved.Question, who, now)
	case st.Scheduled != nil && skips(&st.Scheduled.Question):
		st.skip(&st.unschedule().Question, who, now)
	default:
		return false
	}
	return true
}

func (st *State) tally(q *Question) message.Tally {
	if !q.Ballot.Shared() {
		return message.Tally{}
	}
	return message.Tally{Need: q.Ballot.Need, Approved: quorum.Names(q.Ballot.Votes), Awaited: quorum.Names(q.Ballot.Awaited(st.Approvers))}
}

// forVotes lets a tap that approves leave the buttons, if q takes several.
func (q *Question) forVotes(buttons []spool.Button) []spool.Button {
	if !q.Ballot.Shared() {
		return buttons
	}
	if buttons == nil {
		buttons = message.ApplyButtons()
	}
	for i, b := range buttons {
		buttons[i].Stays = b.Action != spool.ActionSkip
	}
	return buttons
}

// Names lists who approved: the voters, or whoever stood for them.
func (a *Approved) Names() []string {
	if a.Ballot.Shared() && a.Via == ViaTelegram {
		return quorum.Names(a.Ballot.Votes)
	}
	return []string{cmp.Or(a.Name, a.By)}
}

// name is whom a message names; in auto mode, nobody.
func (a *Approved) name() string {
	if a.Via == ViaAuto {
		return ""
	}
	return strings.Join(a.Names(), ", ")
}

// quorumDetail tells the history how the quorum was met.
func (a *Approved) quorumDetail() string {
	switch {
	case !a.Ballot.Shared():
		return ""
	case a.Via == ViaTelegram:
		return fmt.Sprintf("%d of %[1]d: %s", a.Ballot.Need, a.name())
	}
	return fmt.Sprintf("in place of the quorum of %d", a.Ballot.Need)
}
