package tg

import (
	"context"
	"errors"
	"slices"
	"time"

	"pullgate/internal/message"
	"pullgate/internal/spool"
)

const (
	// copyEvery is the least time between two fresh copies of a question.
	copyEvery = time.Minute
	// maxUploads keeps a diff that will not go up from holding up its instance.
	maxUploads = 5
)

// errExpired sets an ask aside. Sent so late, it would count as seen, and root
// would mark its commit.
var errExpired = errors.New("it expired before it could be sent")

// sendAsk posts a question and then its attachment, with a save between them.
func (l *Listener) sendAsk(ctx context.Context, in *instanceState, f *file, m spool.Message) error {
	overtaken := slices.ContainsFunc(in.outbox, func(later *file) bool {
		return later.seq > f.seq && later.kind == spool.Edit && later.question == m.Question
	})
	q := in.question(m.Question)
	if q == nil || q.File != f.File {
		q = &question{ID: m.Question, File: f.File, Title: m.Title}
		if !overtaken { // else it goes out with no buttons, for its edit to replace
			q.Open = &offer{Code: m.Code, Expires: m.Expires, Text: m.Text, Window: m.Window, Link: m.Link}
			if !q.live(l.w.Now()) {
				return errExpired
			}
		}
		sent, err := l.postQuestion(ctx, in, q, Post{Text: m.Text})
		if err != nil {
			return err
		}
		q.Message, l.dirty = sent, true
		in.add(q)
		l.logf("%s: question %d is in the chat", in.Name, q.ID)
	}
	if m.Attachment == nil || overtaken {
		return nil
	}
	l.save()
	_, err := l.post(ctx, Post{Text: q.Title, ReplyTo: q.Message, File: m.Attachment})
	if refusal(err).RetryAfter == 0 && ctx.Err() == nil {
		f.uploads++
	}
	if permanent(err) || err != nil && f.uploads >= maxUploads {
		l.logf("%s: giving up on the diff of question %d: %v", in.Name, q.ID, err)
		l.tell(l.about(in, q).NoDiff(err))
		return nil
	}
	return err
}

// postQuestion adds the buttons of an open question, and keeps how the result
// looks. Telegram refuses a link to a host that is not public; the question
// matters more.
func (l *Listener) postQuestion(ctx context.Context, in *instanceState, q *question, p Post) (id int64, err error) {
	o := q.Open
	if o == nil {
		sent, err := l.post(ctx, p)
		return sent.ID, err
	}
	l.posting, l.posted, l.replacing = o, l.w.Now(), q.Message
	defer func() { l.posting = nil }()
	p.Buttons = o.buttons()
	sent, err := l.post(ctx, p)
	if refused := err; permanent(refused) && o.Link != "" {
		p.Buttons = p.Buttons[:1]
		sent, err = l.post(ctx, p)
		if err == nil {
			l.tell(l.about(in, q).NoLink(o.Link, refused))
			o.Link = ""
		}
	}
	if err == nil {
		o.Seen = fingerprint(&sent)
	}
	return sent.ID, err
}

// copyDue finds a question whose fresh copy may go out now.
func (l *Listener) copyDue(in *instanceState) *question {
	for _, q := range in.Questions {
		if q.live(l.w.Now()) && q.Open.Stale && !l.mustWait(q.Open.Copied, copyEvery) {
			return q
		}
	}
	return nil
}

// sendCopy posts a question again. From then on only the copy counts.
func (l *Listener) sendCopy(ctx context.Context, in *instanceState, q *question) error {
	o := q.Open
	sent, err := l.postQuestion(ctx, in, q, Post{Text: o.Text, ReplyTo: q.Message})
	switch {
	case permanent(err):
		l.logf("%s: giving up on a fresh copy of question %d: %v", in.Name, q.ID, err)
		l.tell(l.about(in, q).Unsent(spool.Message{Kind: spool.Ask, Window: o.Window}, err))
	case err != nil:
		return err
	case q.Open == nil: // tapped or closed during the call
		l.removeButtons(q, sent, message.TapOnClosed)
	default:
		l.removeButtons(q, q.Message, message.ReplacedByCopy)
		q.Message = sent
	}
	o.Stale, o.Copied, l.dirty = false, l.w.Now(), true
	return nil
}
