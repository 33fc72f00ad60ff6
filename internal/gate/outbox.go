package gate

import (
	"slices"
	"time"

	"pullgate/internal/message"
	"pullgate/internal/spool"
)

// say words this instance's messages.
func (st *State) say() message.Writer {
	w := message.Writer{Host: st.Host, Instance: st.Instance, Applied: st.Applied.SHA, Held: st.Held, Subjects: st.Subjects}
	if st.Chat {
		w.Words, w.ChatPause = st.Words, st.Paused == PausedByChat
	}
	return w
}

// Owed is a message with the name that it will have in the outbox.
type Owed struct {
	Seq     spool.Seq     `json:"seq"`
	Message spool.Message `json:"message"`
}

// maxPending bounds what the state holds while the outbox takes nothing.
const maxPending = 100

// queue holds a message under the name that it will have in the outbox.
func (st *State) queue(m spool.Message, now time.Time) spool.Seq {
	if len(st.Pending) >= maxPending {
		i := slices.IndexFunc(st.Pending, func(o Owed) bool { return o.Message.Kind == spool.Notice })
		st.Pending = slices.Delete(st.Pending, max(i, 0), max(i, 0)+1)
	}
	if m.Kind == spool.Edit { // an ask that is closed before it was sent is never sent
		st.Pending = slices.DeleteFunc(st.Pending, func(o Owed) bool { return o.Message.Kind.Opens() && o.Message.Question == m.Question })
	}
	if m.Kind.Opens() {
		m.Voters = st.Approvers.Narrowed()
	}
	st.noteShown(m, now)
	st.LastSeq = st.LastSeq.Next(now)
	st.Pending = append(st.Pending, Owed{st.LastSeq, m})
	return st.LastSeq
}

func (st *State) notice(m spool.Message, now time.Time) {
	m.Kind = spool.Notice
	st.queue(m, now)
}

// reply posts m under a question.
func (st *State) reply(id spool.QuestionID, m spool.Message, now time.Time) {
	m.Kind, m.Question = spool.Reply, id
	st.queue(m, now)
}

// close takes a question's buttons away, and leaves m's ending under it.
func (st *State) close(id spool.QuestionID, m spool.Message, now time.Time) {
	m.Kind, m.Question = spool.Edit, id
	st.queue(m, now)
}

// maxOutbox bounds the files that wait for a listener that is down.
const maxOutbox = 1000

func (p *process) sendOwed() error {
	st := p.st
	for ; len(st.Withdrawn) > 0; st.Withdrawn = st.Withdrawn[1:] {
		if err := p.Spool.Withdraw(st.Withdrawn[0]); err != nil {
			return err
		}
	}
	if !st.Chat {
		for _, o := range st.Pending {
			p.Log(o.Message.Level, message.Plain(o.Message.Text))
		}
		st.Pending = nil
	}
	if len(st.Pending) == 0 {
		return nil
	}
	outbox, err := p.Spool.Outbox()
	if err != nil {
		return err
	}
	for room := maxOutbox - len(outbox); room > 0 && len(st.Pending) > 0; room-- {
		if err := p.Spool.Put(st.Pending[0].Seq, st.Pending[0].Message); err != nil {
			return err
		}
		st.Pending = st.Pending[1:]
	}
	return nil
}
