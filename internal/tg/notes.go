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
		l.warn("%s", message.Plain(text))
		l.tell(text)
	}
}

// ended is a closed question's text.
func (q *question) ended(ending spool.HTML) spool.HTML {
	return message.Ended(q.Title, q.Body, q.Answered, ending)
}

// queueEdit takes the buttons off a message, and gives it its last text.
func (l *Listener) queueEdit(id int64, text spool.HTML) {
	if id != 0 {
		l.dropEdits(id)
		l.queueNote(note{Text: text, Edit: id})
	}
}

// dropEdits keeps a queued edit from overwriting a later one.
func (l *Listener) dropEdits(id int64) {
	l.st.Notes = slices.DeleteFunc(l.st.Notes, func(n note) bool { return n.Edit == id && id != 0 })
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
	send := func(text spool.HTML) (err error) {
		if n.Edit != 0 {
			_, err = l.edit(ctx, n.Edit, Post{Text: text})
		} else {
			_, err = l.post(ctx, Post{Text: text})
		}
		return err
	}
	err = send(n.Text)
	if permanent(err) { // root's markup may be the cause
		err = send(message.Verbatim(message.Plain(n.Text)))
	}
	if permanent(err) {
		l.warn("dropping a message of the listener's own: %v", err)
	} else if err != nil {
		return false, err
	}
	l.st.Notes, l.dirty = slices.DeleteFunc(l.st.Notes, func(o note) bool { return o == n }), true
	return true, nil
}
