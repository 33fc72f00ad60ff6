package tg

import (
	"context"
	"errors"
	"net/http"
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

func newOffer(m spool.Message) *offer {
	return &offer{Code: m.Code, Expires: m.Expires, Text: m.Text, Window: m.Window, Buttons: m.Buttons, Link: m.Link, Voters: m.Voters}
}

// sendAsk posts a question and then its attachment, with a save between them.
func (l *Listener) sendAsk(ctx context.Context, in *instanceState, f *file, m spool.Message) error {
	q := in.question(m.Question)
	if q == nil || q.File != f.File {
		q = &question{ID: m.Question, File: f.File, Title: m.Title, Body: message.WithoutPrompt(m.Text)}
		if !in.followedBy(f, spool.Edit) { // else it goes out with no buttons, for its edit to end
			q.Open = newOffer(m)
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
		l.info("%s: question %d is in the chat", in.Name, q.ID)
	}
	if m.Attachment == nil || q.Open == nil {
		return nil
	}
	l.save()
	_, err := l.post(ctx, Post{Text: q.Title, ReplyTo: q.Message, File: m.Attachment})
	if err == nil || ctx.Err() != nil || refusal(err).floodWait() > 0 {
		return err
	}
	f.uploads++
	// The question got through, so a 400 is about the file, or the right to send one.
	if !permanent(err) && !refusal(err).is(http.StatusBadRequest) && f.uploads < maxUploads {
		return err
	}
	l.warn("%s: giving up on the diff of question %d: %v", in.Name, q.ID, err)
	l.tell(l.about(in, q).NoDiff(err))
	return nil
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
	p.Buttons = o.keyboard()
	sent, err := l.post(ctx, p)
	if refused := err; permanent(refused) && o.Link != "" {
		p.Buttons = p.Buttons[:len(p.Buttons)-1]
		sent, err = l.post(ctx, p)
		if err == nil {
			l.tell(l.about(in, q).NoLink(o.Link, refused))
			o.Link = ""
		}
	}
	if err == nil {
		o.Seen, o.Updates, o.Outdated = fingerprint(&sent), nil, false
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
		l.warn("%s: giving up on a fresh copy of question %d: %v", in.Name, q.ID, err)
		l.tell(l.about(in, q).Unsent(spool.Message{Kind: spool.Ask, Window: o.Window}, err))
	case err != nil:
		return err
	case q.Open == nil: // tapped or closed during the call
		l.queueEdit(sent, q.ended(message.TapOnClosed))
	default:
		l.queueEdit(q.Message, message.Lines(q.Title, message.ReplacedByCopy))
		q.Message = sent
	}
	o.Stale, o.Outdated, o.Copied, l.dirty = false, false, l.w.Now(), true
	return nil
}
