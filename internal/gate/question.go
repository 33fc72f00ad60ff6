package gate

import (
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// Question offers one release. It is open, superseded (closed, but a tap taken
// before still counts) or void (kept only to explain a tap).
type Question struct {
	ID   spool.QuestionID `json:"id"`
	Code spool.Code       `json:"code"`
	Release
	Asked   time.Time      `json:"asked"`
	Expires time.Time      `json:"expires"`
	Open    bool           `json:"open"`
	Void    message.Reason `json:"void,omitempty"` // why
	// Replaced is when it was superseded.
	Replaced time.Time `json:"replaced,omitzero"`
	// File is the ask in the outbox; while it lies there, nobody has seen it.
	File spool.Seq `json:"file,omitempty"`

	// Return marks the question of "pullgate rollback", and with Again that of
	// "pullgate reapply".
	Return bool `json:"return,omitempty"`
	Again  bool `json:"again,omitempty"`
	// Content is the digest of the files in scope. With a scope, Covers is a
	// later tip with the same files.
	Content digest.Sum `json:"content,omitzero"`
	Covers  repo.SHA   `json:"covers,omitzero"`
	// Renames is how many pairs of changed paths were shown as one file.
	Renames int `json:"renames,omitempty"`
	// Incomplete is the warnings that the report repeats.
	Incomplete spool.HTML `json:"incomplete,omitempty"`
	// Ballot has the votes, if it takes several. KeepsHours says that one of them
	// was no Apply now.
	Ballot     quorum.Ballot `json:"ballot,omitzero"`
	KeepsHours bool          `json:"keeps_hours,omitempty"`
	// Drift is what the question showed as edited on the host.
	Drift syncplan.Drift `json:"drift,omitzero"`
}

func (q *Question) about() message.About {
	return message.About{SHA: q.SHA, Rollback: q.Return, Again: q.Again}
}

// live reports whether an answer is in time.
func (q *Question) live(now time.Time) bool { return !now.Before(q.Asked) && now.Before(q.Expires) }

const maxQuestions = 64

func (st *State) open() *Question {
	if i := slices.IndexFunc(st.Questions, func(q Question) bool { return q.Open }); i >= 0 {
		return &st.Questions[i]
	}
	return nil
}

// issue gives q its number, its code and its time.
func (st *State) issue(q Question, code spool.Code, ttl time.Duration, now time.Time) Question {
	st.LastQuestion = st.LastQuestion.Next(now)
	q.ID, q.Code, q.Asked, q.Expires = st.LastQuestion, code, now, now.Add(ttl)
	return q
}

// ask opens q, in place of the open question if there is one.
func (st *State) ask(q Question, shown message.Question, now time.Time) {
	shown.Expires = q.Expires
	m := st.say().Ask(shown)
	if q.Again {
		st.voidAll(message.ReapplyAsked, now)
	} else if q.Return {
		st.voidAll(message.RollbackAsked, now)
	}
	st.supersede(now)
	m.Buttons = q.forVotes(shown.Buttons)
	m.Kind, m.Question, m.Code, m.Expires = spool.Ask, q.ID, q.Code, q.Expires
	q.Open, q.File = true, st.queue(m, now)
	st.Questions = append(st.Questions, q)
	st.Questions = st.Questions[max(0, len(st.Questions)-maxQuestions):]
	e := Event{Event: EventAsked, SHA: q.SHA, Question: q.ID}
	if q.Again {
		e.Detail = "reapply"
	} else if q.Return {
		e.Detail = "rollback"
	}
	st.record(e, now)
}

func (st *State) supersede(now time.Time) {
	if q := st.open(); q != nil {
		q.Open, q.Replaced, q.Drift.Paths = false, now, nil
		st.record(Event{Event: EventSuperseded, SHA: q.SHA, Question: q.ID}, now)
		st.close(q.ID, st.say().Replaced(q.about()), now)
	}
}

func (st *State) void(q *Question, why message.Reason, now time.Time) {
	if q.Open {
		st.record(Event{Event: EventVoid, SHA: q.SHA, Question: q.ID, Detail: string(why)}, now)
		st.close(q.ID, st.say().Void(q.about(), why), now)
	}
	q.Open, q.Void, q.Drift = false, why, syncplan.Drift{}
}

// voidIf voids the questions that match, the approved one included.
func (st *State) voidIf(why message.Reason, now time.Time, match func(Question) bool) {
	for i, q := range st.Questions {
		if q.Void == "" && match(q) {
			st.void(&st.Questions[i], why, now)
		}
	}
	if a := st.Approved; a != nil && match(a.Question) {
		st.dropApproval(why, "", now)
	}
	if s := st.Scheduled; s != nil && match(s.Question) {
		st.Scheduled = nil
		st.ignore(&s.Question, why, "", now)
	}
}

func (st *State) voidAll(why message.Reason, now time.Time) {
	st.voidIf(why, now, func(Question) bool { return true })
	st.voidChoices(why, now)
}

// offer puts a commit that passed every test to the owner, or in auto mode
// straight to apply. Either counts toward the daily limit, which in auto mode
// is the only brake.
func (st *State) offer(q Question, shown message.Question, mode Mode, now time.Time) {
	st.Asks, st.PassLimit = append(within(day, st.Asks, now), now), false
	if a := st.Approved; a != nil { // auto mode's own, or there would be no offer
		st.record(Event{Event: EventSuperseded, SHA: a.SHA, Question: a.ID}, now)
		st.Approved = nil
	}
	if mode != ModeAuto || shown.Widened || len(shown.Undone.Paths) > 0 || shown.Skipped.Count > 0 || q.Ballot.Shared() {
		st.ask(q, shown, now)
		return
	}
	st.supersede(now)
	st.approve(q, Answerer{By: "auto", Via: ViaAuto}, now)
	st.Approved.Warnings = st.say().Unasked(shown)
}

// nextAsk is when the daily limit allows a question, or zero if it does now.
func (st *State) nextAsk(r *Rules, now time.Time) time.Time {
	asks := within(day, st.Asks, now)
	if len(asks) < r.QuestionsPerDay || st.PassLimit {
		return time.Time{}
	}
	return asks[len(asks)-r.QuestionsPerDay].Add(day)
}

// noteLimit tells the owner, once a day, that the daily limit holds up the tip.
// The open question is outdated, and its commit may be what the tip mends.
func (st *State) noteLimit(r *Rules, next, now time.Time) {
	outdated := st.open() != nil
	st.supersede(now)
	if outdated || now.Sub(st.LimitTold) >= day {
		st.LimitTold = now
		st.notice(st.say().LimitReached(message.Limit{Tip: st.Tip, PerDay: r.QuestionsPerDay, Next: next, Auto: r.Mode == ModeAuto}), now)
	}
}
