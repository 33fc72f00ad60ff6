// Package ask puts the tip to the core, and the core's question to the owner.
package ask

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/follow"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/tell"
	"pullgate/internal/gate/turn"
	"pullgate/internal/message"
	"pullgate/internal/review/change"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Asking is its section of the state.
type Asking struct {
	// Asks are the last day's offers, for their limit. PassLimit passes that once,
	// on root's word.
	Asks      []time.Time `json:"asks,omitempty"`
	PassLimit bool        `json:"pass_limit,omitempty"`
	LimitTold time.Time   `json:"limit_told,omitzero"`
	// Drift is what apply found edited and run could not see.
	Drift syncplan.Drift `json:"drift,omitzero"`
}

// Lead is a fleet's part in a question.
type Lead interface {
	// Survey adds what the candidate means for the members.
	Survey(*Candidate) error
	// Offered follows the offer of a candidate.
	Offered(spool.QuestionID, *Candidate)
	// Lacking reports members that need the applied commit, and have no order for it.
	Lacking() bool
}

// Driver asks.
type Driver struct {
	*turn.Turn
	*Asking
	Marks  *marks.Driver
	Source *follow.Driver
	Tell   *tell.Driver
	Lead   Lead
}

// Hear takes one outcome.
func (d *Driver) Hear(o gate.Outcome) {
	switch {
	case o.Kind == gate.Started:
		d.Drift = syncplan.Drift{}
		d.Tell.Of(o.ID).LastTry = d.Marks.Tries(o.SHA, verdict.Failed)+1 >= d.Rules().MaxFailedTries
	case o.Kind == gate.Ignored && o.Why == reason.UnseenDrift:
		d.Drift = o.Notes.Survey.Drift
	case o.Kind == gate.Voided && o.Why == reason.ConfigChanged && d.Rules() != nil &&
		d.Rules().Fleet.Role == fleet.RoleLead:
		// Each member that joins withdraws the question, and a dozen must not use up the day's.
		d.Asks = d.Asks[:max(len(d.Asks)-1, 0)]
	}
}

// Consider decides about the tip. stalled is the fault of an outbox that takes no question.
func (d *Driver) Consider(stalled error) error {
	if wait, holds := d.HoldsTip(); holds {
		d.Log(slog.LevelInfo, d.Say().Waiting(wait))
		return nil
	}
	c, err := d.Forward(d.Release(d.Tip))
	if err == nil {
		err = d.Source.TakenBack(c.Change)
	}
	if err != nil {
		return d.Refuse(err)
	}
	if o := d.covering(c); o != nil {
		d.Tell.Of(o.ID).Covers = d.Tip
		return d.Commit()
	}
	routine := c.Effect.Routine && !d.needsPerson(c) // which is no question, and takes none of the day's
	if next := d.NextAsk(); !next.IsZero() && !routine {
		d.noteLimit(next)
		return d.Commit()
	}
	if stalled != nil && d.needsPerson(c) {
		return stalled
	}
	if err := d.Check(c); err != nil {
		return d.Refuse(d.discreet(c, err))
	}
	if err := d.offer(c); err != nil {
		return d.Refuse(err)
	}
	if !routine {
		d.Count()
	}
	return d.Commit()
}

// covering is the offer, open or approved for later, that stands for a tip with the
// same files in scope, if there is one.
func (d *Driver) covering(c *Candidate) (o *gate.Offer) {
	if st := d.State(); st.Open() != nil {
		o = &st.Open().Offer
	} else if st.Approved.Waits() {
		o = &st.Approved.Offer
	}
	if o == nil || len(c.Scope) == 0 || o.Shown.Content != c.Content {
		return nil
	}
	return o
}

func (d *Driver) needsPerson(c *Candidate) bool {
	return gate.NeedsPerson(gate.IntentOf(c.Change), c.Effect, d.Rules())
}

// offer hands a candidate to the core, and shows the question that comes of it. If
// nobody is asked, the report shows what that would have.
func (d *Driver) offer(c *Candidate) error {
	shown, err := d.Describe(c, d.ForChat(c))
	if err != nil {
		return err
	}
	o, asks := d.Offer(c.Change, c.Effect)
	if c.Fleet != nil {
		d.Lead.Offered(o.ID, c)
	}
	remark := d.Remark(o.ID, c, shown)
	if !asks {
		remark.Notes = d.Say().Unasked(shown)
		if c.Effect.Routine {
			remark.Notes = message.Lines(message.OnlyRoutine, remark.Notes)
		}
		return nil
	}
	shown.Expires, shown.Buttons = o.Expires, d.laterButtons(o)
	m := d.Say().Ask(shown)
	m.Buttons = d.buttons(o)
	remark.File = d.Ask(o, m)
	d.Record(tell.Event(history.Asked, o, gate.Answerer{}, string(o.Intent)))
	return nil
}

// Remark keeps what the report on an offer repeats.
func (d *Driver) Remark(id spool.QuestionID, c *Candidate, shown message.Question) *tell.Remark {
	remark := d.Tell.Of(id)
	remark.Renames, remark.Notes = len(c.Files)-len(shown.Changes), shown.Incomplete()
	return remark
}

// laterButtons are those of a question outside the hours; within them, none of its own.
func (d *Driver) laterButtons(o gate.Offer) []spool.Button {
	if !d.OutsideHours(o) {
		return nil
	}
	return message.Later{Opens: d.Opens(), Now: d.Now(), Override: d.Rules().Hours.Override}.Buttons()
}

// buttons lets a tap that approves leave them, if the offer takes several.
func (d *Driver) buttons(o gate.Offer) []spool.Button {
	buttons := d.laterButtons(o)
	if !o.Ballot.Shared() {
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

// FollowHours keeps the time on the open question's button true.
func (d *Driver) FollowHours() {
	d.Follow()
	q := d.State().Open()
	if q == nil || !q.Live(d.Now()) || d.Rules() == nil || !d.Chat {
		return
	}
	if m, buttons := d.LastAsk(q.ID), d.buttons(q.Offer); m != nil && !slices.Equal(m.Buttons, buttons) {
		m.Buttons = buttons
		d.Update(*m)
	}
}

// Refuse records err against the tip if it is a verdict; a fault passes through.
func (d *Driver) Refuse(err error) error {
	v, ok := errors.AsType[*verdict.Verdict](err)
	if !ok {
		return err
	}
	if tries := d.Marks.Tries(d.Tip, v.Kind) + 1; v.Kind == verdict.Unfinished && tries < marks.CheckTries {
		d.Marks.Mark(marks.Mark{SHA: d.Tip, Why: v.Kind})
		return errors.Join(d.Commit(), fmt.Errorf("try %d of %d: %s", tries, marks.CheckTries, d.Say().VerdictText(v)))
	}
	if v.Kind == verdict.Unchanged {
		d.Source.BackAtApplied()
	}
	d.Marks.Refuse(d.Tip, v)
	d.Log(slog.LevelInfo, d.Subjects.Name(d.Tip)+" "+message.Mark(v.Kind))
	return d.Commit()
}

// Count counts an offer toward the daily limit, which in auto mode is the only brake.
func (d *Driver) Count() {
	d.Asks, d.PassLimit = append(turn.Within(turn.Day, d.Asks, d.Now()), d.Now()), false
}

// NextAsk is when the daily limit allows a question, or zero if it does now.
func (d *Driver) NextAsk() time.Time {
	perDay, now := d.Rules().QuestionsPerDay, d.Now()
	for i, t := range d.Asks {
		d.Asks[i] = turn.NotAfter(t, now)
	}
	asks := turn.Within(turn.Day, d.Asks, now)
	if len(asks) < perDay || d.PassLimit {
		return time.Time{}
	}
	return asks[len(asks)-perDay].Add(turn.Day)
}

// noteLimit tells the owner, once a day, that the daily limit holds up the tip.
// The open question is outdated, and its commit may be what the tip mends.
func (d *Driver) noteLimit(next time.Time) {
	r, now, outdated := d.Rules(), d.Now(), d.State().Open() != nil
	d.Log(slog.LevelWarn, "the daily limit of questions is reached")
	d.Supersede()
	if d.LimitTold = turn.NotAfter(d.LimitTold, now); outdated || now.Sub(d.LimitTold) >= turn.Day {
		d.LimitTold = now
		limit := message.Limit{Tip: d.Tip, PerDay: r.QuestionsPerDay, Next: next, Auto: r.Mode == gate.ModeAuto}
		d.Notice(d.Say().LimitReached(limit))
	}
}

// Again clears whatever keeps the tip from being asked about. The warning that the
// last apply failed stays, and so does every no. Only root may pass the daily limit:
// it is the brake on a listener that was taken over.
func (d *Driver) Again(who gate.Answerer) error {
	if d.Tip.IsZero() {
		return d.Deny("nothing has been fetched yet", "pullgate run %s", d.Name)
	}
	r := d.Rules()
	if r != nil && len(r.Scope) > 0 {
		tree, err := change.NewTrees(d.Repo).Read(r.Release(d.Tip, tags.Tag{}), r.TreeLimits())
		if err == nil {
			content := tree.Digest()
			d.Marks.Narrow(func(m marks.Mark) bool { return m.Content == content })
		} else if _, refused := errors.AsType[*verdict.Verdict](err); !refused {
			return err
		}
	}
	d.Source.AskAgain()
	d.Marks.Unmark(func(m marks.Mark) bool { return d.Marks.Counts(m, d.Tip) })
	if q := d.State().Open(); q != nil && q.Intent == gate.Forward {
		d.Withdraw(reason.AskedAgain, func(o gate.Offer) bool { return o.ID == q.ID })
	}
	d.BackOff(nil)
	d.Record(history.Event{Event: history.AskAgain, SHA: d.Tip, Answerer: who})
	if who.Via == gate.ViaTerminal && r != nil && !d.NextAsk().IsZero() {
		d.PassLimit = true
	}
	return nil
}
