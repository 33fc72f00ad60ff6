package tg

import (
	"context"
	"net/http"
	"time"
)

const (
	// idleRound is how soon Send wants to run again when nothing is due, to
	// see a changed config or a disk that works again.
	idleRound = 10 * time.Second
	// slowRetry is for a refusal that only the owner can mend.
	slowRetry     = time.Minute
	maxRetryAfter = time.Hour
)

// sender is what Send keeps between rounds.
type sender struct {
	notes, menu lane
	flood       lane          // holds all the others, after a 429 on a message
	due         time.Duration // what the running round will return
	// The question that is on its way to the chat, since when, and the message
	// that it replaces or updates, if any.
	posting   *offer
	posted    time.Time
	replacing int64
}

// lane is a queue that keeps its order: after a failure, all of it waits.
type lane struct {
	failures int
	since    time.Time
	pause    time.Duration
}

// Send is one round of sending: it delivers all that can be delivered now. It
// returns how soon it should run again, even if no outbox changes.
func (l *Listener) Send(ctx context.Context) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reload()
	l.due = idleRound
	for moved := true; moved && ctx.Err() == nil; {
		moved = l.sendRound(ctx)
	}
	return l.due
}

// sendRound reads every outbox before it calls the network, and then gives each
// instance one turn. It reports whether anything moved.
func (l *Listener) sendRound(ctx context.Context) (moved bool) {
	var readable []*instanceState
	for _, name := range l.set.Instances {
		in := l.st.instance(name)
		l.askForResend(in)
		err := l.scanOutbox(in)
		l.logTrouble(string(name)+": reading the outbox", err)
		if err == nil {
			readable = append(readable, in)
		}
	}
	l.save()
	for sent := true; sent; {
		sent = l.tryLane(ctx, &l.notes, "sending", l.sendNote)
		moved = moved || sent
	}
	for _, in := range readable {
		l.removeHandled(in)
		next := func(ctx context.Context) (bool, error) { return l.sendNext(ctx, in) }
		sent := l.tryLane(ctx, &in.lane, string(in.Name)+": sending", next)
		if sent {
			l.removeHandled(in)
			moved = true
		}
	}
	return moved || l.tryLane(ctx, &l.menu, "setting the command menu", l.sendMenu)
}

// tryLane lets a lane take one step unless it has to wait, and saves the result.
func (l *Listener) tryLane(ctx context.Context, ln *lane, activity string, step func(context.Context) (bool, error)) bool {
	if l.mustWait(l.flood.since, l.flood.pause) || l.mustWait(ln.since, ln.pause) || ctx.Err() != nil {
		return false
	}
	moved, err := step(ctx)
	l.save()
	if err == nil && !moved || err != nil && ctx.Err() != nil {
		return false
	}
	l.logTrouble(activity, err)
	if err == nil {
		*ln = lane{}
		return true
	}
	ln.failures++
	pause := backoff(ln.failures)
	if e := refusal(err); e.floodWait() > 0 {
		pause = min(e.floodWait(), maxRetryAfter)
		// The menu and uploads have limits of their own.
		if e.is(http.StatusTooManyRequests) && ln != &l.menu {
			ln = &l.flood
		}
	} else if needsOwner(err) != nil {
		pause = min(5*pause, slowRetry)
	}
	ln.since, ln.pause, l.due = l.w.Now(), pause, min(l.due, pause)
	return false
}

// mustWait reports whether a pause is still on, and asks for a round at its end.
func (l *Listener) mustWait(since time.Time, pause time.Duration) bool {
	now := l.w.Now()
	if !recent(since, pause, now) {
		return false
	}
	l.due = min(l.due, pause-now.Sub(since))
	return true
}

func (l *Listener) post(ctx context.Context, p Post) (m Message, err error) {
	err = l.call(func(set Settings) (err error) {
		p.Chat, p.Topic = set.Chat, set.Topic
		m, err = set.Bot.Send(ctx, p)
		return err
	})
	return m, err
}

// edit gives no message back if it already was as asked.
func (l *Listener) edit(ctx context.Context, id int64, p Post) (m Message, err error) {
	err = l.call(func(set Settings) (err error) {
		p.Chat = set.Chat
		m, err = set.Bot.Edit(ctx, id, p)
		return err
	})
	if refusal(err).is(http.StatusBadRequest, "not modified") {
		return Message{}, nil
	}
	return m, err
}
