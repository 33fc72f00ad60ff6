package tg

import (
	"crypto/subtle"
	"fmt"
	"slices"

	"pullgate/internal/digest"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

// choice is a button of a question.
type choice struct {
	action spool.Action
	style  string
}

func (o *offer) choices() []choice {
	if o.Window {
		return []choice{{spool.ActionKeep, "success"}, {spool.ActionRevert, "danger"}}
	}
	return []choice{{spool.ActionApply, "success"}, {spool.ActionSkip, ""}}
}

// data is what a button carries: the action's first letter, and the code.
func (o *offer) data(c choice) string { return string(c.action[:1]) + ":" + o.Code.Reveal() }

func (o *offer) chosen(data string) (choice, bool) {
	for _, c := range o.choices() {
		if subtle.ConstantTimeCompare([]byte(data), []byte(o.data(c))) == 1 {
			return c, true
		}
	}
	return choice{}, false
}

func (o *offer) buttons() [][]Button {
	rows := [][]Button{nil}
	for _, c := range o.choices() {
		rows[0] = append(rows[0], Button{Text: message.Label(c.action), Data: o.data(c), Style: c.style})
	}
	if o.Link != "" {
		rows = append(rows, []Button{{Text: message.LinkLabel, URL: o.Link}})
	}
	return rows
}

// fingerprint covers what the owner reads and what each button does. It is
// stored, so its form must never change.
func fingerprint(m *Message) digest.Sum {
	seen := fmt.Appendf(nil, "%d:%s", len(m.Text), m.Text)
	for _, row := range m.Keyboard.Rows {
		seen = append(seen, '\n')
		for _, b := range row {
			seen = fmt.Appendf(seen, "%d:%s%d:%s%d:%s", len(b.Text), b.Text, len(b.Data), b.Data, len(b.URL), b.URL)
		}
	}
	return digest.Of(seen)
}

// doubt says why a tapped message may not be what was sent, if so.
func (o *offer) doubt(m *Message) message.Doubt {
	switch {
	case m.Date == 0:
		return message.DoubtUnloaded
	case fingerprint(m) != o.Seen:
		return message.DoubtChanged
	case m.EditDate != 0:
		return message.DoubtMarked
	}
	return ""
}

// overtookPost reports a tap that has overtaken Telegram's reply to the question, and
// so cannot be judged yet.
func (l *Listener) overtookPost(tap *Tap) bool {
	if l.posting == nil {
		return false
	}
	_, ok := l.posting.chosen(tap.Data)
	return ok && tap.Message.ID != l.replacing
}

// judgeTap decides about a tap by the owner in the chat.
func (l *Listener) judgeTap(tap *Tap) Answer {
	now := l.w.Now()
	if l.refused {
		return Answer{Tap: tap.ID, Text: message.TapWhileRefused, Alert: true}
	}
	text := message.TapOnClosed
	for _, name := range l.set.Instances {
		in := l.st.instance(name)
		for _, q := range in.Questions {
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
	l.logf("ignoring a tap on message %d, which is not an open question", tap.Message.ID)
	return Answer{Tap: tap.ID, Text: text}
}

// passTapOn writes the approval for a tap on the message of a live question.
func (l *Listener) passTapOn(in *instanceState, q *question, tap *Tap) Answer {
	lost := func(err error) Answer {
		l.logf("%s: a tap on question %d could not be passed on: %v", in.Name, q.ID, err)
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
	if why := o.doubt(&tap.Message); why != "" {
		l.logf("%s: a tap on question %d does not count: %s", in.Name, q.ID, why)
		if !o.Stale {
			o.Stale = true
			l.tell(l.about(in, q).TapUnverified(why))
		}
		return Answer{Tap: tap.ID, Text: message.TapNotCounted(why), Alert: true}
	}
	c, ok := o.chosen(tap.Data)
	if !ok {
		l.logf("%s: ignoring a tap on question %d that names none of its buttons", in.Name, q.ID)
		return Answer{Tap: tap.ID, Text: message.TapOnClosed}
	}
	if err := l.w.Spool.Approve(in.Name, l.nextSeq(), spool.Approval{Code: o.Code, Action: c.action}); err != nil {
		o.unsure = true
		return lost(err)
	}
	l.logf("%s: the owner tapped %s on question %d", in.Name, message.Label(c.action), q.ID)
	q.Open = nil
	l.removeButtons(q, q.Message, message.TapTaken(c.action))
	return Answer{Tap: tap.ID, Text: message.TapTaken(c.action)}
}

// unanswered reports whether an edit of the message has to wait, so that the
// tap on it is answered first.
func (l *Listener) unanswered(id int64) bool {
	return id != 0 && slices.Contains(l.answering, id)
}
