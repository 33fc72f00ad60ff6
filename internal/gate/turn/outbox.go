package turn

import (
	"slices"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

// Outbox is what the state owes the chat.
type Outbox struct {
	Pending   []Owed      `json:"pending,omitempty"`
	Withdrawn []spool.Seq `json:"withdrawn,omitempty"`
	LastSeq   spool.Seq   `json:"last_seq,omitempty"`
	// Shown is the latest ask of each question that has buttons in the chat. It
	// decides nothing: it is there to be updated, or to be sent again.
	Shown []spool.Message `json:"shown,omitempty"`
}

// Owed is a message with the name that it will have in the outbox, so that writing
// it twice is harmless.
type Owed struct {
	Seq     spool.Seq     `json:"seq"`
	Message spool.Message `json:"message"`
}

const (
	// maxPending bounds what the state holds while the outbox takes nothing.
	maxPending = 100
	// MaxOutbox bounds the files that wait for a listener that is down.
	MaxOutbox = 1000
	maxShown  = 16
)

// Say words this instance's messages.
func (t *Turn) Say() message.Writer {
	t.Follow()
	st := t.State()
	w := message.Writer{Host: t.Hostname, Instance: t.Name, Applied: st.Applied.SHA, Held: st.Held, Subjects: t.Subjects}
	if t.Chat {
		w.Words, w.ChatPause = t.Words, st.Paused == gate.PausedByChat
	}
	return w
}

// Queue holds a message until the state that owes it is saved.
func (t *Turn) Queue(m spool.Message) spool.Seq {
	t.Follow()
	now := t.Now()
	if len(t.Pending) >= maxPending {
		i := max(0, slices.IndexFunc(t.Pending, func(o Owed) bool { return o.Message.Kind == spool.Notice }))
		t.Pending = slices.Delete(t.Pending, i, i+1)
	}
	if m.Kind == spool.Edit { // an ask that is closed before it was sent is never sent
		t.Pending = slices.DeleteFunc(t.Pending, func(o Owed) bool {
			return o.Message.Kind.Opens() && o.Message.Question == m.Question
		})
	}
	if m.Kind.Opens() {
		m.Voters = t.State().Approvers.Narrowed()
	}
	t.noteShown(m, now)
	t.LastSeq = t.LastSeq.Next(now)
	t.Pending = append(t.Pending, Owed{t.LastSeq, m})
	return t.LastSeq
}

// Notice posts m by itself.
func (t *Turn) Notice(m spool.Message) {
	m.Kind = spool.Notice
	t.Queue(m)
}

// Reply posts m under a question.
func (t *Turn) Reply(id spool.QuestionID, m spool.Message) {
	m.Kind, m.Question = spool.Reply, id
	t.Queue(m)
}

// CloseQuestion takes a question's buttons away, and leaves m's ending under it.
func (t *Turn) CloseQuestion(id spool.QuestionID, m spool.Message) {
	m.Kind, m.Question = spool.Edit, id
	t.Queue(m)
}

// Ask posts m with buttons that carry an offer's code.
func (t *Turn) Ask(o gate.Offer, m spool.Message) spool.Seq {
	m.Kind, m.Question, m.Code, m.Expires = spool.Ask, o.ID, o.Code, o.Expires
	return t.Queue(m)
}

// Update puts a whole ask in the place of its question's message.
func (t *Turn) Update(m spool.Message) {
	m.Kind = spool.Update
	t.Queue(m)
}

// Owes reports a message about a question that has yet to reach the outbox.
func (o *Outbox) Owes(id spool.QuestionID) bool {
	return slices.ContainsFunc(o.Pending, func(o Owed) bool { return o.Message.Question == id })
}

func (o *Outbox) noteShown(m spool.Message, now time.Time) {
	if !m.Kind.Opens() && m.Kind != spool.Edit && m.Ending == "" {
		return
	}
	o.Shown = slices.DeleteFunc(o.Shown, func(old spool.Message) bool {
		return old.Question == m.Question || !now.Before(old.Expires)
	})
	if m.Kind.Opens() {
		m.Kind, m.Attachment = spool.Update, nil
		o.Shown = append(o.Shown[max(0, len(o.Shown)+1-maxShown):], m)
	}
}

// LastAsk is a question's message as the chat shows it, or nil.
func (o *Outbox) LastAsk(id spool.QuestionID) *spool.Message {
	if i := slices.IndexFunc(o.Shown, func(m spool.Message) bool { return m.Question == id }); i >= 0 {
		return &o.Shown[i]
	}
	return nil
}

// Spooled lists the messages that the listener has not taken, and the taps that
// root has not.
func (t *Turn) Spooled() ([]Waiting, []gate.Received, error) {
	outbox, err := t.w.Spool.Outbox()
	if err != nil {
		return nil, nil, err
	}
	inbox, err := t.w.Spool.Inbox()
	return outbox, inbox, err
}

func (t *Turn) sendOwed() error {
	for ; len(t.Withdrawn) > 0; t.Withdrawn = t.Withdrawn[1:] {
		if err := t.w.Spool.Withdraw(t.Withdrawn[0]); err != nil {
			return err
		}
	}
	if !t.Chat {
		for _, o := range t.Pending {
			t.Log(o.Message.Level, message.Plain(o.Message.Text))
		}
		t.Pending = nil
	}
	if len(t.Pending) == 0 {
		return nil
	}
	outbox, err := t.w.Spool.Outbox()
	if err != nil {
		return err
	}
	for room := MaxOutbox - len(outbox); room > 0 && len(t.Pending) > 0; room-- {
		if err := t.w.Spool.Put(t.Pending[0].Seq, t.Pending[0].Message); err != nil {
			return err
		}
		t.Pending = t.Pending[1:]
	}
	return nil
}
