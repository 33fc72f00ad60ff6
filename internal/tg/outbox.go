package tg

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"

	"pullgate/internal/message"
	"pullgate/internal/safefs"
	"pullgate/internal/spool"
)

// file is what the listener remembers of an outbox file. The text is read
// again when its turn comes, so a long queue takes little memory.
type file struct {
	done
	seq      spool.Seq
	kind     spool.Kind // empty for what cannot be read as a message
	question spool.QuestionID
	// handled says that only the unlink or the rename is left to do.
	handled bool
	uploads int
}

// nextFile is the first that is not handled, if any.
func (in *instanceState) nextFile() *file {
	if i := slices.IndexFunc(in.outbox, func(f *file) bool { return !f.handled }); i >= 0 {
		return in.outbox[i]
	}
	return nil
}

// followedBy reports a later file of a kind about the same question.
func (in *instanceState) followedBy(f *file, kind spool.Kind) bool {
	return slices.ContainsFunc(in.outbox, func(later *file) bool {
		return later.seq > f.seq && later.kind == kind && later.question == f.question
	})
}

// scanOutbox looks at the files that are new, and forgets the code of every question
// that an edit closes, wherever in the queue that edit stands.
func (l *Listener) scanOutbox(in *instanceState) error {
	seqs, err := l.w.Spool.Outbox(in.Name)
	if err != nil {
		return err
	}
	files := make([]*file, 0, len(seqs))
	for _, seq := range seqs {
		f, err := l.outboxFile(in, seq)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if q := in.question(f.question); f.kind == spool.Edit && !f.handled && q != nil && q.Open != nil {
			in.close(q)
			l.dirty = true
		}
		files = append(files, f)
	}
	in.outbox = files
	return nil
}

// outboxFile reads a file only the first time.
func (l *Listener) outboxFile(in *instanceState, seq spool.Seq) (*file, error) {
	bySeq := func(f *file, seq spool.Seq) int { return cmp.Compare(f.seq, seq) }
	if i, known := slices.BinarySearchFunc(in.outbox, seq, bySeq); known {
		return in.outbox[i], nil
	}
	data, err := l.w.Spool.Read(in.Name, seq)
	if err != nil && !unreadable(err) {
		return nil, err
	}
	m, _ := spool.ParseMessage(data) // its error is reported at the file's turn
	f := &file{done: done{File: identify(seq, data)}, seq: seq, kind: m.Kind, question: m.Question}
	if i := slices.IndexFunc(in.Done, func(d done) bool { return d.File == f.File }); i >= 0 {
		f.done, f.handled = in.Done[i], true
	}
	return f, nil
}

func unreadable(err error) bool {
	_, ok := errors.AsType[*safefs.Error](err)
	return ok
}

// removeHandled takes the handled files away, but only once the state knows of them.
func (l *Listener) removeHandled(in *instanceState) {
	if l.dirty {
		return
	}
	in.outbox = slices.DeleteFunc(in.outbox, func(f *file) bool {
		if !f.handled {
			return false
		}
		away := l.w.Spool.Remove
		if f.Refused {
			away = l.w.Spool.Refuse
		}
		err := away(in.Name, f.seq)
		l.logTrouble(string(in.Name)+": clearing the outbox", err)
		return err == nil
	})
}

// sendNext takes one step for an instance. Its error asks for another try.
func (l *Listener) sendNext(ctx context.Context, in *instanceState) (moved bool, err error) {
	if q := l.copyDue(in); q != nil {
		return true, l.sendCopy(ctx, in, q)
	}
	if q := l.updateDue(in); q != nil {
		return true, l.showUpdate(ctx, q)
	}
	f := in.nextFile()
	if f == nil {
		return false, nil
	}
	if q := in.question(f.question); f.kind == spool.Edit && q != nil && l.unanswered(q.Message) {
		return false, nil
	}
	switch data, err := l.w.Spool.Read(in.Name, f.seq); {
	case errors.Is(err, fs.ErrNotExist):
		in.outbox = slices.DeleteFunc(in.outbox, func(other *file) bool { return other == f })
		return true, nil
	case unreadable(err):
		f.Refused = true // it may be an ask
		l.giveUp(in, f, spool.Message{}, err)
	case err != nil:
		return false, err
	default:
		if err := l.deliver(ctx, in, f, data); err != nil {
			return false, err
		}
	}
	f.handled, l.dirty = true, true
	in.Done = newest(append(in.Done, f.done), maxDone)
	return true, nil
}

// deliver sends a message, or tells the owner that it never will.
func (l *Listener) deliver(ctx context.Context, in *instanceState, f *file, data []byte) error {
	m, err := spool.ParseMessage(data)
	if err != nil {
		l.giveUp(in, f, m, err)
		return nil
	}
	m.Title = l.own().About(in.Name, m.Title).Title
	q := in.question(m.Question)
	if q != nil {
		q.Answered = cmp.Or(m.Answered, q.Answered)
	}
	switch {
	case m.Kind == spool.Ask || m.Kind == spool.Update && (q == nil || q.File == f.File):
		err = l.sendAsk(ctx, in, f, m)
	case m.Kind == spool.Notice || q == nil:
		_, err = l.post(ctx, Post{Text: m.Text})
	case m.Kind == spool.Update:
		l.takeUpdate(in, q, f, m)
	case m.Kind == spool.Edit:
		err = l.sendEdit(ctx, in, q, m)
	default:
		err = l.sendReply(ctx, in, q, m)
	}
	if !permanent(err) && !errors.Is(err, errExpired) {
		return err
	}
	f.Refused = m.Kind == spool.Ask
	l.giveUp(in, f, m, err)
	return nil
}

func (l *Listener) giveUp(in *instanceState, f *file, m spool.Message, cause error) {
	l.logf(slog.LevelError, "%s: giving up on %s: %v", in.Name, f.seq.File(), cause)
	about := l.own().About(in.Name, m.Title)
	if errors.Is(cause, errExpired) {
		l.tell(about.ExpiredUnsent())
	} else {
		l.tell(about.Unsent(m, cause))
	}
}

// sendReply posts a report, and queues the edit that ends its question.
func (l *Listener) sendReply(ctx context.Context, in *instanceState, q *question, m spool.Message) error {
	ending := m.Ending
	// Where every tap closes, any reply shows that root did get the unsure one.
	if ending == "" && q.Open != nil && q.Open.unsure && q.Open.Buttons == nil {
		ending = message.TapOnClosed
	}
	if ending != "" {
		in.close(q)
		l.queueEdit(q.Message, q.ended(ending))
	}
	_, err := l.post(ctx, Post{Text: m.Text, ReplyTo: q.Message})
	return err
}

// sendEdit closes a question in the chat, by a new message if the old one
// cannot be changed.
func (l *Listener) sendEdit(ctx context.Context, in *instanceState, q *question, m spool.Message) error {
	in.close(q) // in case the scan could not read the file
	l.dirty = true
	text := m.Text
	if m.Ending != "" {
		text = q.ended(m.Ending)
	}
	if q.Message != 0 {
		l.dropEdits(q.Message)
		_, err := l.edit(ctx, q.Message, Post{Text: text})
		if !permanent(err) {
			return err
		}
		// The text may be to blame, and the buttons can still go.
		l.queueEdit(q.Message, message.Lines(q.Title, message.TapOnClosed))
	}
	_, err := l.post(ctx, Post{Text: m.Text, ReplyTo: q.Message})
	return err
}
