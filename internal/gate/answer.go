package gate

import (
	"cmp"
	"slices"
	"time"

	"pullgate/internal/message"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Via is the way by which an answer came.
type Via string

const (
	ViaTelegram Via = "telegram"
	ViaTerminal Via = "terminal"
	ViaAuto     Via = "auto"
	ViaFleet    Via = "fleet" // the lead's order
)

// Answerer is who gave an answer, and through what.
type Answerer struct {
	By string `json:"by,omitempty"`
	// Name is what the listener's config called them then.
	Name string `json:"name,omitempty"`
	Via  Via    `json:"via,omitempty"`
}

func atTerminal(by string) Answerer { return Answerer{By: by, Via: ViaTerminal} }

// name is whom a message names; in auto mode, nobody.
func (a Answerer) name() string {
	if a.Via == ViaAuto {
		return ""
	}
	return cmp.Or(a.Name, a.By)
}

// Approved is a question that got its yes and waits for "pullgate apply".
type Approved struct {
	Question
	Answerer
	At time.Time `json:"at"`
	// Urgent is an Apply now, which passes the hours.
	Urgent bool `json:"urgent,omitempty"`
	// Repair is set once apply has met a damaged store.
	Repair Repair `json:"repair,omitempty"`
	// Warnings, and what changes, go into the report when no question showed them.
	Warnings spool.HTML `json:"warnings,omitempty"`
}

// answer spends a code, and reports whether it was one that root gave out.
// idle says why the instance takes no answer now, if so.
func (st *State) answer(a spool.Approval, who Answerer, idle message.Reason, now time.Time) bool {
	if a.Action == spool.ActionKeep || a.Action == spool.ActionRevert {
		return st.answerWindow(a, who, now)
	}
	i := slices.IndexFunc(st.Questions, func(q Question) bool { return q.Code.Equal(a.Code) })
	if i < 0 || !slices.Contains([]spool.Action{spool.ActionApply, spool.ActionApplyNow, spool.ActionSkip}, a.Action) {
		return st.skipApproved(a, who, now)
	}
	whyNot := cmp.Or(idle, st.Questions[i].whyClosed(now))
	// Root's terminal stands for the whole quorum.
	if whyNot == "" && a.Action != spool.ActionSkip && who.Via == ViaTelegram {
		more := st.vote(&st.Questions[i], a, who, now)
		if more {
			return true
		}
	}
	q := st.Questions[i]
	st.Questions = slices.Delete(st.Questions, i, i+1)
	switch {
	case whyNot != "":
		st.ignore(&q, whyNot, "", now)
	case a.Action == spool.ActionSkip:
		st.skip(&q, who, now)
	case st.Approved != nil:
		st.ignore(&q, message.OtherApproval, "", now)
	default:
		st.approve(q, who, now)
		st.Approved.Urgent = a.Action == spool.ActionApplyNow && (who.Via == ViaTerminal || !q.KeepsHours)
	}
	return true
}

// whyClosed says why q takes no answer, if so.
func (q *Question) whyClosed(now time.Time) message.Reason {
	switch {
	case q.Void != "":
		return message.WasVoid(q.Void)
	case !q.live(now):
		return message.TapTooLate
	}
	return ""
}

func (st *State) approve(q Question, who Answerer, now time.Time) {
	q.Open = false
	st.spendShown(q.ID)
	st.Approved = &Approved{Question: q, Answerer: who, At: now, Warnings: q.Incomplete}
	st.record(Event{Event: EventApproved, SHA: q.SHA, Question: q.ID, Answerer: who, Policy: st.Policy,
		Detail: st.Approved.quorumDetail()}, now)
}

func (st *State) skip(q *Question, who Answerer, now time.Time) {
	st.record(Event{Event: EventSkipped, SHA: q.SHA, Question: q.ID, Answerer: who}, now)
	if !q.Return {
		st.mark(Mark{SHA: q.SHA, Why: verdict.Skipped, Content: q.Content})
		st.voidIf(message.CommitSkipped, now, func(o Question) bool { return o.SHA == q.SHA && !o.Return })
		st.voidIf(message.EarlierSkipped, now, func(o Question) bool { return o.ID > q.ID && !o.Return })
	}
	st.reply(q.ID, st.say().Skipped(q.about()), now)
}

// dropApproval ends an approval that came to nothing, with no mark.
func (st *State) dropApproval(why message.Reason, detail spool.HTML, now time.Time) {
	q := st.Approved.Question
	st.Approved = nil
	st.ignore(&q, why, detail, now)
}

func (st *State) ignore(q *Question, why message.Reason, detail spool.HTML, now time.Time) {
	st.record(Event{Event: EventIgnored, SHA: q.SHA, Question: q.ID, Detail: string(why)}, now)
	st.reply(q.ID, st.say().Ignored(q.about(), why, detail), now)
}
