package tg

import (
	"context"
	"net/http"
	"time"
)

const (
	pollWait = 25 * time.Second
	// maxBackoff stays well under the 150 s for which Telegram keeps a tap.
	maxBackoff = 30 * time.Second
	// minPoll keeps a server that does not wait from making the listener spin.
	minPoll = 100 * time.Millisecond
	// rivalRepeat is how soon a second conflict must follow to be reported.
	rivalRepeat = time.Hour
)

// poller is what Poll keeps between rounds.
type poller struct {
	started  bool   // no webhook is in the way
	username string // the bot's own, once commands need it
	failures int
	conflict time.Time
	// answering lists the messages with a tap that is not answered yet.
	answering []int64
}

// backoff doubles from a second with each failure in a row.
func backoff(failures int) time.Duration { return min(time.Second<<min(failures-1, 10), maxBackoff) }

// Poll is one round of polling: it waits for taps and commands, and handles
// them. It returns how long to pause before the next. A Send should follow it.
func (l *Listener) Poll(ctx context.Context) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reload()
	l.save()
	began := l.w.Now()
	updates, err := l.updates(ctx)
	if ctx.Err() != nil {
		return 0 // nothing is confirmed, so it all comes again
	}
	l.logTrouble("polling", err)
	if err != nil {
		l.noteConflict(refusal(err))
		l.save()
		l.failures++
		return min(max(backoff(l.failures), refusal(err).RetryAfter), maxBackoff)
	}
	l.failures = 0
	if len(updates) > 0 {
		return l.handleUpdates(ctx, updates)
	}
	if recent(began, minPoll, l.w.Now()) {
		return minPoll
	}
	return 0
}

func (l *Listener) updates(ctx context.Context) (updates []Update, err error) {
	if err := l.prepareBot(ctx); err != nil {
		return nil, err
	}
	offset := l.st.Offset
	err = l.call(func(set Settings) (err error) {
		updates, err = set.Bot.Updates(ctx, Poll{Offset: offset, Wait: pollWait, Messages: set.Commands})
		return err
	})
	if err != nil || len(updates) == 0 {
		return nil, err
	}
	// The wait may have been long, and a tap is judged by the files of now.
	bot := l.st.Bot
	l.reload()
	if l.st.Bot != bot {
		return nil, nil
	}
	return updates, nil
}

// prepareBot does what must be done once for a bot before it is polled.
func (l *Listener) prepareBot(ctx context.Context) error {
	if !l.started {
		var existed bool
		err := l.call(func(set Settings) (err error) {
			existed, err = set.Bot.DeleteWebhook(ctx)
			return err
		})
		if err != nil {
			return err
		}
		l.started, l.username = true, ""
		if existed {
			l.tellDaily(&l.st.Webhook, l.own().Webhook())
			l.save()
		}
	}
	if !l.set.Commands || l.username != "" {
		return nil
	}
	var me User
	err := l.call(func(set Settings) (err error) {
		me, err = set.Bot.Me(ctx)
		return err
	})
	l.username = me.Username
	return err
}

// noteConflict tells the owner when something else uses the token.
func (l *Listener) noteConflict(e *Error) {
	switch now := l.w.Now(); {
	case e.is(http.StatusConflict, "webhook"):
		l.started = false
		l.tellDaily(&l.st.Webhook, l.own().Webhook())
	case e.is(http.StatusConflict):
		if recent(l.conflict, rivalRepeat, now) {
			l.tellDaily(&l.st.Rival, l.own().Rival())
		}
		l.conflict = now
	}
}

// handleUpdates writes all approvals before it answers any tap.
func (l *Listener) handleUpdates(ctx context.Context, updates []Update) (wait time.Duration) {
	var team, others []Answer
	for _, u := range updates {
		byTeam := u.Tap != nil && l.fromTeam(u.Tap)
		if byTeam && l.overtookPost(u.Tap) { // unconfirmed, it comes again
			wait = min(max(l.w.Now().Sub(l.posted), 10*time.Millisecond), time.Second)
			break
		}
		// Not a maximum: after a quiet week the IDs may start lower. The offset
		// reaches the disk only with a save, which for a tap follows its approval.
		l.st.Offset = u.ID + 1
		switch {
		case byTeam:
			l.answering = append(l.answering, u.Tap.Message.ID)
			team = append(team, l.judgeTap(u.Tap))
		case u.Tap != nil:
			others = append(others, l.turnAway(u.Tap))
		case u.Message != nil:
			l.command(u.Message)
		}
		l.save()
	}
	for _, a := range append(team, others...) {
		// An answer is a courtesy: a tap counts without it, and polling must go on.
		err := l.call(func(set Settings) error { return set.Bot.Answer(ctx, a) })
		if permanent(err) {
			continue
		}
		if ctx.Err() == nil {
			l.logTrouble("answering a tap", err)
		}
		if err != nil {
			break
		}
	}
	l.answering = nil
	return wait
}
