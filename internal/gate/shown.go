package gate

import (
	"slices"
	"time"

	"pullgate/internal/spool"
)

// State.Shown is the latest ask of each question that has buttons in the chat.
// It decides nothing: it is there to be updated, or to be sent again.

const maxShown = 16

// noteShown follows every message that is queued.
func (st *State) noteShown(m spool.Message, now time.Time) {
	if !m.Kind.Opens() && m.Kind != spool.Edit && m.Ending == "" {
		return
	}
	st.Shown = slices.DeleteFunc(st.Shown, func(old spool.Message) bool {
		return old.Question == m.Question || !now.Before(old.Expires)
	})
	if m.Kind.Opens() {
		m.Kind, m.Attachment = spool.Update, nil
		st.Shown = append(st.Shown[max(0, len(st.Shown)+1-maxShown):], m)
	}
}

// shown is a question's latest ask, for st.update to change.
func (st *State) shown(id spool.QuestionID) (spool.Message, bool) {
	if i := slices.IndexFunc(st.Shown, func(m spool.Message) bool { return m.Question == id }); i >= 0 {
		return st.Shown[i], true
	}
	return spool.Message{}, false
}

// update puts a whole ask in the place of its question's message.
func (st *State) update(m spool.Message, now time.Time) {
	m.Kind = spool.Update
	st.queue(m, now)
}

// spendShown keeps the ask of a question that got its answer from being sent again.
func (st *State) spendShown(id spool.QuestionID) {
	for i, m := range st.Shown {
		if m.Question == id {
			st.Shown[i].Expires = time.Time{}
		}
	}
}

// toResend lists the open asks for a listener that has lost its state. They keep
// their codes and deadlines, so it gains nothing by asking.
func toResend(w World) (asks []spool.Message, err error) {
	p, err := peek(w)
	if err != nil || p.st.Serial < p.witness {
		return nil, err
	}
	for _, m := range p.st.Shown {
		queued := slices.ContainsFunc(p.st.Pending, func(o Owed) bool { return o.Message.Question == m.Question })
		if p.now().Before(m.Expires) && !queued {
			asks = append(asks, m)
		}
	}
	return asks, nil
}
