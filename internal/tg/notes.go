package tg

import (
	"context"
	"slices"
	"time"

	"pullgate/internal/message"
	"pullgate/internal/spool"
)

// note is a message that the listener itself owes: an edit, or else a new one.
type note struct {
	Text spool.HTML `json:"text"`
	Edit int64      `json:"edit,omitempty"`
}

func (l *Listener) own() message.Listener {
	return message.Listener{Host: l.w.Host, Instances: l.set.Instances}
}

func (l *Listener) about(in *instanceState, q *question) message.Relayed {
	return l.own().About(in.Name, q.Title)
}

func (l *Listener) tell(text spool.HTML) { l.queueNote(note{Text: text}) }

// tellDaily reports that something else uses the token.
func (l *Listener) tellDaily(told *time.Time, text spool.HTML) {
	if now := l.w.Now(); !recent(*told, remindAfter, now) {
		*told = now
		l.logf("%s", message.Plain(text))
		l.tell(text)
	}
}

// removeButtons queues the edit that takes the buttons off a message of a question.
func (l *Listener) removeButtons(q *question, id int64, why string) {
	if id != 0 {
		l.queueNote(note{Text: message.Relayed{Title: q.Title}.Closed(why), Edit: id})
	}
}

func (l *Listener) queueNote(n note) {
	if !slices.Contains(l.st.Notes, n) {
		l.st.Notes = newest(append(l.st.Notes, n), maxNotes)
	}
	l.dirty = true
}

func (l *Listener) sendNote(ctx context.Context) (moved bool, err error) {
	if len(l.st.Notes) == 0 || l.unanswered(l.st.Notes[0].Edit) {
		return false, nil
	}
	n := l.st.Notes[0]
	if n.Edit != 0 {
		err = l.edit(ctx, n.Edit, n.Text)
	} else {
		_, err = l.post(ctx, Post{Text: n.Text})
	}
	if n.Edit == 0 && permanent(err) { // root's title may be the cause
		_, err = l.post(ctx, Post{Text: message.Verbatim(message.Plain(n.Text))})
	}
	if permanent(err) {
		l.logf("dropping a message of the listener's own: %v", err)
	} else if err != nil {
		return false, err
	}
	l.st.Notes, l.dirty = slices.DeleteFunc(l.st.Notes, func(o note) bool { return o == n }), true
	return true, nil
}
