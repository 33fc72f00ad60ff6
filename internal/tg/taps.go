package tg

import (
	"log/slog"
	"slices"

	"pullgate/internal/message"
	"pullgate/internal/spool"
)

// overtookPost reports a tap that has overtaken Telegram's reply to the question, and
// so cannot be judged yet.
func (l *Listener) overtookPost(tap *Tap) bool {
	if l.posting == nil {
		return false
	}
	_, ok := l.posting.chosen(tap.Data)
	return ok && (tap.Message.ID != l.replacing || l.posting.doubt(&tap.Message) == message.DoubtUpdating)
}

// judgeTap decides about a tap by one of the team in the chat.
func (l *Listener) judgeTap(tap *Tap) Answer {
	now := l.w.Now()
	if l.refused {
		return Answer{Tap: tap.ID, Text: message.TapWhileRefused, Alert: true}
	}
	text, known := message.TapOnClosed, false
	for _, name := range l.set.Instances {
		in := l.st.instance(name)
		for _, q := range in.Questions {
			known = known || q.Message == tap.Message.ID
			if !q.live(now) {
				continue
			}
			if q.Message != 0 && q.Message == tap.Message.ID {
				return l.passTapOn(in, q, tap)
			}
			if _, ok := q.Open.chosen(tap.Data); ok {
				text = message.TapOnOtherCopy
			}
		}
	}
	if !known && text == message.TapOnClosed { // the state may be older than the chat
		for _, in := range l.st.Instances {
			in.Unknown = true
		}
	}
	l.info("ignoring a tap on message %d, which is not an open question", tap.Message.ID)
	return Answer{Tap: tap.ID, Text: text}
}

// passTapOn writes the approval for a tap on the message of a live question.
func (l *Listener) passTapOn(in *instanceState, q *question, tap *Tap) Answer {
	lost := func(err error) Answer {
		l.logf(slog.LevelError, "%s: a tap on question %d could not be passed on: %v", in.Name, q.ID, err)
		l.tell(l.about(in, q).TapLost(err))
		return Answer{Tap: tap.ID, Text: message.TapMayBeLost, Alert: true}
	}
	// Root may have closed the question while Send is stuck in the network.
	if err := l.scanOutbox(in); err != nil {
		return lost(err)
	}
	o := q.Open
	if o == nil {
		return Answer{Tap: tap.ID, Text: message.TapOnClosed}
	}
	if !o.admits(tap) {
		l.warn("%s: ignoring a tap on question %d by %s, who does not count there", in.Name, q.ID, tap.user())
		return Answer{Tap: tap.ID, Text: message.TapByOutsider, Alert: true}
	}
	if why := o.doubt(&tap.Message); why != "" {
		l.warn("%s: a tap on question %d does not count: %s", in.Name, q.ID, why)
		if !o.Stale {
			o.Stale = true
			l.tell(l.about(in, q).TapUnverified(why))
		}
		return Answer{Tap: tap.ID, Text: message.TapNotCounted(why), Alert: true}
	}
	button, ok := o.chosen(tap.Data)
	if !ok {
		l.warn("%s: ignoring a tap on question %d that names none of its buttons", in.Name, q.ID)
		return Answer{Tap: tap.ID, Text: message.TapOnClosed}
	}
	if err := l.w.Spool.Approve(in.Name, l.nextSeq(), spool.Approval{Code: o.Code, Action: button.Action, User: tap.user()}); err != nil {
		o.unsure = true
		return lost(err)
	}
	l.info("%s: %s tapped %s on question %d", in.Name, tap.user(), button.Label, q.ID)
	if !button.Stays {
		in.close(q)
		q.Answered = message.Tapped(button, tap.From.Name())
		l.queueEdit(q.Message, q.ended(message.AwaitsHost))
	}
	return Answer{Tap: tap.ID, Text: message.TapTaken(button)}
}

// unanswered reports whether an edit of the message has to wait, so that the
// tap on it is answered first.
func (l *Listener) unanswered(id int64) bool {
	return id != 0 && slices.Contains(l.answering, id)
}
