package tg

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/spool"
)

// remindAfter is how long the listener keeps quiet about a trouble it has told.
const remindAfter = 24 * time.Hour

// Listener serves the instances of one bot. One Poll and one Send may run at
// the same time.
type Listener struct {
	// mu guards all below. It is let go for every call to the bot, so neither
	// round ever waits for the other's network.
	mu sync.Mutex
	w  World
	st state
	// dirty says that st is ahead of the disk.
	dirty bool

	set     Settings // the last good ones
	refused bool

	// turnedAway is when a command was refused, within the last minute.
	turnedAway []time.Time

	poller
	sender
	// troubles holds the last error of each activity, to log only changes.
	troubles map[string]string
}

// Open reads the config and the state, and writes nothing.
func Open(w World) (*Listener, error) {
	set, err := w.Config()
	if err != nil {
		return nil, err
	}
	data, err := w.Store.Load()
	if err != nil {
		return nil, err
	}
	l := &Listener{w: w, st: state{Version: stateVersion}, troubles: map[string]string{}}
	if data != nil {
		l.st, err = parseState(data)
		if err != nil {
			path := w.Store.Path()
			return nil, problem.New(path, err.Error(),
				"run the pullgate that wrote it; or start afresh, and answer open questions at the terminal: rm "+safefs.Quote(path))
		}
	}
	l.useSettings(set)
	return l, nil
}

// reload takes a changed config, or keeps the last good one for sending.
func (l *Listener) reload() {
	set, err := l.w.Config()
	l.logTrouble("reading the config", err)
	l.refused = err != nil
	switch now := l.w.Now(); {
	case err == nil:
		l.useSettings(set)
	case !recent(l.st.Refusal, remindAfter, now):
		l.st.Refusal = now
		l.tell(l.own().Refused(err))
	}
}

func (l *Listener) useSettings(set Settings) {
	moved := set.Bot.ID() != l.st.Bot || set.Chat != l.st.Chat
	if moved {
		l.st.move(set.Bot.ID(), set.Chat)
		l.dirty, l.started = true, false
	}
	set.Topic = thread(set.Topic)
	l.set = set
	// An instance that left the config may be back before its question expires.
	l.st.Instances = slices.DeleteFunc(l.st.Instances, func(in *instanceState) bool {
		return !slices.Contains(set.Instances, in.Name) &&
			!slices.ContainsFunc(in.Questions, func(q *question) bool { return q.live(l.w.Now()) })
	})
	if !l.st.Refusal.IsZero() {
		l.st.Refusal = time.Time{}
		l.tell(l.own().Recovered())
	}
}

// save leaves dirty set if it fails. The listener then goes on from memory: on
// a full disk the owner needs its messages most.
func (l *Listener) save() {
	if !l.dirty {
		return
	}
	data, err := json.Marshal(&l.st)
	if err == nil {
		err = l.w.Store.Save(data)
	}
	l.logTrouble("saving the state", err)
	l.dirty = err != nil
}

func (l *Listener) nextSeq() spool.Seq {
	l.st.LastSeq, l.dirty = l.st.LastSeq.Next(l.w.Now()), true
	return l.st.LastSeq
}

var errMoved = errors.New("the bot or the chat was changed during the call")

// call runs f without the lock, so any of the state may have changed after it.
func (l *Listener) call(f func(Settings) error) (err error) {
	set := l.set
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		if set.Bot.ID() != l.st.Bot || set.Chat != l.st.Chat {
			err = errMoved
		}
	}()
	return f(set)
}

func (l *Listener) logf(level slog.Level, format string, args ...any) {
	l.w.Log(level, plain.Clean(strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " ")))
}

func (l *Listener) info(format string, args ...any) { l.logf(slog.LevelInfo, format, args...) }
func (l *Listener) warn(format string, args ...any) { l.logf(slog.LevelWarn, format, args...) }

// logTrouble logs when an activity starts to fail, fails differently, or works again.
func (l *Listener) logTrouble(activity string, err error) {
	last, failed := l.troubles[activity]
	switch {
	case err == nil && failed:
		delete(l.troubles, activity)
		l.info("%s works again", activity)
	case err != nil && explain(err).Error() != last:
		l.troubles[activity] = explain(err).Error()
		l.logf(slog.LevelError, "%s failed: %s", activity, explain(err))
	}
}
