package tg

import (
	"context"
	"slices"

	"pullgate/internal/digest"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

// takeUpdate changes what a question offers. The chat follows in showUpdate.
func (l *Listener) takeUpdate(in *instanceState, q *question, f *file, m spool.Message) {
	if q.Spent == digest.Of(m.Code[:]) { // root wrote it before it knew of the tap
		return
	}
	o, old := newOffer(m), q.Open
	o.Outdated, o.Stale = true, q.Message == 0
	if old != nil && old.Code.Equal(o.Code) {
		o.Seen, o.Updates, o.Stale, o.Copied, o.unsure = old.Seen, old.Updates, old.Stale, old.Copied, old.unsure
		o.Link = old.Link // Telegram may have refused it
		o.Outdated = old.Outdated || o.Text != old.Text || !slices.Equal(o.choices(), old.choices())
	}
	q.Open, q.Title, q.Body, q.Answered = o, m.Title, message.WithoutPrompt(m.Text), ""
	if in.followedBy(f, spool.Edit) {
		in.close(q)
	}
	l.dropEdits(q.Message)
}

// updateDue finds a question whose message may be edited now. Of several
// updates in a row, only the last is shown.
func (l *Listener) updateDue(in *instanceState) *question {
	next := in.nextFile()
	for _, q := range in.Questions {
		another := next != nil && next.kind == spool.Update && next.question == q.ID
		if q.live(l.w.Now()) && q.Open.Outdated && !q.Open.Stale && !another && !l.unanswered(q.Message) {
			return q
		}
	}
	return nil
}

// showUpdate edits a question's message, and keeps how the result looks. If
// that cannot be learnt, a fresh copy takes its place.
func (l *Listener) showUpdate(ctx context.Context, q *question) error {
	o := q.Open
	l.posting, l.posted, l.replacing = o, l.w.Now(), q.Message
	defer func() { l.posting = nil }()
	shown, err := l.edit(ctx, q.Message, Post{Text: o.Text, Buttons: o.keyboard()})
	switch {
	case err != nil && !permanent(err):
		return err
	case err != nil || shown.ID == 0:
		o.Stale = true
	default:
		o.Updates = newest(append(o.Updates, version{fingerprint(&shown), shown.EditDate}), maxVersions)
		o.Outdated = false
	}
	l.dirty = true
	return nil
}
