package ask

import (
	"slices"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/tell"
	"pullgate/internal/gate/turn"
	"pullgate/internal/problem"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Stall is what lies in the spool for too long.
type Stall struct{ Outbox, Apply error }

// Expire comes before the fetch, so that it goes on while the server is down.
func (d *Driver) Expire() (s Stall, err error) {
	outbox, inbox, err := d.Spooled()
	if err != nil {
		return s, err
	}
	now := d.Now()
	old := func(t time.Time) bool { return now.Sub(t) >= turn.StallAfter }
	var tapped []spool.Code
	for _, file := range inbox {
		if a, err := spool.ParseApproval(file.Data); err == nil {
			tapped = append(tapped, a.Code)
		}
	}
	for _, q := range d.State().Questions {
		switch {
		case slices.ContainsFunc(tapped, q.Code.Equal): // it is left for apply
		case !now.Before(q.Expires):
			d.expire(q, outbox)
		case !q.Open && old(q.Replaced) && !d.Owes(q.ID):
			// No honest tap can come any more, and a listener that was taken over could
			// else pick among the superseded questions until they expire.
			d.Withdraw(reason.Superseded, func(o gate.Offer) bool { return o.ID == q.ID })
		}
	}
	d.FollowHours()

	st := d.State()
	for _, w := range outbox {
		switch q := st.Open(); {
		case slices.Contains(d.Withdrawn, w.Seq):
		case w.Refused && (q == nil || d.Tell.Of(q.ID).File != w.Seq):
			d.Withdrawn = append(d.Withdrawn, w.Seq)
		case !w.Refused && d.Chat && old(w.Since):
			s.Outbox = problem.New("the outbox", "the listener is not sending, so no new question is asked",
				"systemctl status pullgate-listen")
		}
	}
	// An approval that a refused config held up has had no chance yet.
	a := st.Approved
	untaken := a != nil && !a.Waits() && a.Repair == "" && old(a.At) && !d.Fault.Refusal()
	if untaken || slices.ContainsFunc(inbox, func(r gate.Received) bool { return old(r.Since) }) {
		s.Apply = d.NotTaken("an approval")
	}
	return s, d.Commit()
}

// NotTaken is the fault of an apply unit that does not start.
func (d *Driver) NotTaken(what string) error {
	return problem.New(what, "it waits, but pullgate apply does not take it", "systemctl status pullgate-apply@"+string(d.Name))
}

// expire ends a question whose time is up. One that never reached the chat gets no mark.
func (d *Driver) expire(q gate.Question, outbox []turn.Waiting) {
	remark := *d.Tell.Of(q.ID)
	unsent := func(o turn.Owed) bool { return o.Seq == remark.File }
	switch {
	case !q.Open:
	case slices.ContainsFunc(d.Pending, unsent), slices.ContainsFunc(outbox, func(w turn.Waiting) bool { return w.Seq == remark.File }):
		d.Pending, d.Withdrawn = slices.DeleteFunc(d.Pending, unsent), append(d.Withdrawn, remark.File)
		d.Withdraw(reason.NeverSent, func(o gate.Offer) bool { return o.ID == q.ID })
	default:
		if q.Intent == gate.Forward {
			d.Marks.Mark(marks.Mark{SHA: q.SHA, Why: verdict.Expired})
			if remark.Covers == d.Tip && !d.Tip.IsZero() {
				d.Marks.Mark(marks.Mark{SHA: d.Tip, Why: verdict.Expired})
			}
		}
		d.Record(tell.Event(history.Expired, q.Offer, gate.Answerer{}, ""))
		d.CloseQuestion(q.ID, d.Say().Expired(tell.About(q.Offer)))
	}
	d.Discard(q.ID)
}
