package gate

import (
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/verdict"
)

// Question offers one release. It is open, superseded (closed, but a tap taken
// before still counts) or void (kept only to explain a tap).
type Question struct {
	ID   spool.QuestionID `json:"id"`
	Code spool.Code       `json:"code"`
	Release
	Asked   time.Time  `json:"asked"`
	Expires time.Time  `json:"expires"`
	Open    bool       `json:"open"`
	Void    spool.HTML `json:"void,omitempty"` // why
	// Replaced is when it was superseded.
	Replaced time.Time `json:"replaced,omitzero"`
	// File is the ask in the outbox; while it lies there, nobody has seen it.
	File spool.Seq `json:"file,omitempty"`

	// Return marks the question of "pullgate rollback".
	Return bool `json:"return,omitempty"`
	// Content is the digest of the files in scope. With a scope, Covers is a
	// later tip with the same files.
	Content digest.Sum `json:"content,omitzero"`
	Covers  repo.SHA   `json:"covers,omitzero"`
	// Drift is what the question showed as edited on the host.
	Drift Drift `json:"drift,omitzero"`
}

// live reports whether an answer is in time.
func (q *Question) live(now time.Time) bool { return !now.Before(q.Asked) && now.Before(q.Expires) }

// Via is the way by which an answer came.
type Via string

const (
	ViaTelegram Via = "telegram"
	ViaTerminal Via = "terminal"
	ViaAuto     Via = "auto"
)

// Answerer is who gave an answer, and through what.
type Answerer struct {
	By  string `json:"by,omitempty"`
	Via Via    `json:"via,omitempty"`
}

// Approved is a question that got its yes and waits for "pullgate apply".
type Approved struct {
	Question
	Answerer
	At time.Time `json:"at"`
	// Warnings go into the report when no question showed them.
	Warnings spool.HTML `json:"warnings,omitempty"`
}

const maxQuestions = 64

func (st *State) open() *Question {
	return st.question(func(q Question) bool { return q.Open })
}

func (st *State) question(match func(Question) bool) *Question {
	if i := slices.IndexFunc(st.Questions, match); i >= 0 {
		return &st.Questions[i]
	}
	return nil
}

func (st *State) newQuestion(r Release, code spool.Code, ttl time.Duration, now time.Time) Question {
	st.LastQuestion = st.LastQuestion.Next(now)
	return Question{ID: st.LastQuestion, Code: code, Release: r, Asked: now, Expires: now.Add(ttl)}
}

// ask opens q, in place of the open question if there is one.
func (st *State) ask(q Question, m spool.Message, now time.Time) {
	if q.Return {
		st.voidAll("a rollback was asked for", now)
	}
	st.supersede(now)
	m.Kind, m.Question, m.Code, m.Expires, m.Title = spool.Ask, q.ID, q.Code, q.Expires, st.title(q.SHA)
	q.Open, q.File = true, st.owe(m, now)
	st.Questions = append(st.Questions, q)
	st.Questions = st.Questions[max(0, len(st.Questions)-maxQuestions):]
	e := Event{Event: EventAsked, SHA: q.SHA, Question: q.ID}
	if q.Return {
		e.Detail = "rollback"
	}
	st.record(e, now)
}

func (st *State) supersede(now time.Time) {
	if q := st.open(); q != nil {
		q.Open, q.Replaced, q.Drift.Paths = false, now, nil
		st.record(Event{Event: EventSuperseded, SHA: q.SHA, Question: q.ID}, now)
		st.edit(q, now, "a newer commit replaced this question", "A tap made before now still counts. Else look for the newer question.")
	}
}

func (st *State) void(q *Question, why spool.HTML, now time.Time) {
	if q.Open {
		st.record(Event{Event: EventVoid, SHA: q.SHA, Question: q.ID, Detail: Plain(why)}, now)
		st.edit(q, now, "this question is void, as "+why, st.afresh(q))
	}
	q.Open, q.Void, q.Drift = false, why, Drift{}
}

// voidIf voids the questions that match, the approved one included.
func (st *State) voidIf(why spool.HTML, now time.Time, match func(Question) bool) {
	for i, q := range st.Questions {
		if q.Void == "" && match(q) {
			st.void(&st.Questions[i], why, now)
		}
	}
	if a := st.Approved; a != nil && match(a.Question) {
		st.dropApproval(why, "", now)
	}
}

func (st *State) voidAll(why spool.HTML, now time.Time) {
	st.voidIf(why, now, func(Question) bool { return true })
}

const tooLate = "the approval expired before the host could apply it"

// dropApproval ends an approval that came to nothing, with no mark.
func (st *State) dropApproval(why, detail spool.HTML, now time.Time) {
	q := st.Approved.Question
	st.Approved = nil
	st.ignore(&q, why, detail, now)
}

func (st *State) ignore(q *Question, why, detail spool.HTML, now time.Time) {
	st.record(Event{Event: EventIgnored, SHA: q.SHA, Question: q.ID, Detail: Plain(why)}, now)
	st.reply(q.ID, now, "ignored: "+why, q.SHA, detail, "Nothing was changed.", st.afresh(q))
}

// outwait voids the superseded questions on which no honest tap can come any
// more, as the listener has had their close for a while. A compromised one
// could else pick among them until they expire.
func (st *State) outwait(tapped []spool.Code, now time.Time) {
	for i, q := range st.Questions {
		closing := slices.ContainsFunc(st.Pending, func(o Owed) bool { return o.Message.Question == q.ID })
		if !q.Open && q.Void == "" && now.Sub(q.Replaced) >= stallAfter && !closing && !slices.ContainsFunc(tapped, q.Code.Equal) {
			st.void(&st.Questions[i], "a newer commit replaced it", now)
		}
	}
}

// expire ends the questions whose time is up. One with a tap in the inbox is
// left for apply, and one that never reached the chat gets no mark.
func (st *State) expire(outbox []Waiting, tapped []spool.Code, now time.Time) {
	if a := st.Approved; a != nil && !a.live(now) {
		st.dropApproval(tooLate, "", now)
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
			st.void(&q, "it did not reach the chat in time", now)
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
	way := st.afresh(q)
	if !q.Return {
		way = st.toAskAgain()
		st.mark(Mark{SHA: q.SHA, Why: verdict.Expired})
		if q.Covers == st.Tip && !st.Tip.IsZero() {
			st.mark(Mark{SHA: q.Covers, Why: verdict.Expired})
		}
	}
	st.record(Event{Event: EventExpired, SHA: q.SHA, Question: q.ID}, now)
	st.edit(q, now, "this question expired", "Nothing was changed.", way)
}

// answer spends a code, and reports whether it was one that root gave out.
// idle says why the instance takes no answer now, if so.
func (st *State) answer(a spool.Approval, who Answerer, idle spool.HTML, now time.Time) bool {
	if a.Action == spool.ActionKeep || a.Action == spool.ActionRevert {
		return st.answerWindow(a, who, now)
	}
	i := slices.IndexFunc(st.Questions, func(q Question) bool { return q.Code.Equal(a.Code) })
	if i < 0 {
		return false
	}
	q := st.Questions[i]
	st.Questions = slices.Delete(st.Questions, i, i+1)
	switch {
	case idle != "":
		st.ignore(&q, idle, "", now)
	case q.Void != "":
		st.ignore(&q, "the question was void, as "+q.Void, "", now)
	case !q.live(now):
		st.ignore(&q, "the question expired before the host read the tap", "", now)
	case a.Action == spool.ActionSkip:
		st.skip(&q, who, now)
	case st.Approved != nil:
		st.ignore(&q, "another approval came first", "", now)
	default:
		st.approve(q, who, now)
	}
	return true
}

func (st *State) approve(q Question, who Answerer, now time.Time) {
	q.Open = false
	st.Approved = &Approved{Question: q, Answerer: who, At: now}
	st.record(Event{Event: EventApproved, SHA: q.SHA, Question: q.ID, Answerer: who, Policy: st.Policy}, now)
}

func (st *State) skip(q *Question, who Answerer, now time.Time) {
	st.record(Event{Event: EventSkipped, SHA: q.SHA, Question: q.ID, Answerer: who}, now)
	if q.Return {
		st.reply(q.ID, now, "skipped the rollback", q.SHA, "Nothing was changed, and there is nothing to do.")
		return
	}
	st.mark(Mark{SHA: q.SHA, Why: verdict.Skipped, Content: q.Content})
	st.voidIf("its commit was skipped", now, func(o Question) bool { return o.SHA == q.SHA && !o.Return })
	st.voidIf("it does not say that an earlier commit was skipped", now, func(o Question) bool { return o.ID > q.ID && !o.Return })
	st.reply(q.ID, now, "skipped", q.SHA, "Nothing was changed. A newer commit will be asked about.", st.toAskAgain())
}

// offer puts a commit that passed every test to the owner, or in auto mode
// straight to apply. Either counts toward the daily limit, which in auto mode
// is the only brake.
func (st *State) offer(q Question, m spool.Message, warnings spool.HTML, mode Mode, now time.Time) {
	st.Asks = append(within(day, st.Asks, now), now)
	if mode != ModeAuto {
		st.ask(q, m, now)
		return
	}
	if a := st.Approved; a != nil {
		st.record(Event{Event: EventSuperseded, SHA: a.SHA, Question: a.ID}, now)
	}
	st.approve(q, Answerer{By: "auto", Via: ViaAuto}, now)
	st.Approved.Warnings = warnings
}

// nextAsk is when the daily limit allows a question, or zero if it does now.
func (st *State) nextAsk(r *Rules, now time.Time) time.Time {
	asks := within(day, st.Asks, now)
	if len(asks) < r.QuestionsPerDay {
		return time.Time{}
	}
	return asks[len(asks)-r.QuestionsPerDay].Add(day)
}
