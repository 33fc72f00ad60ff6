package sim

import (
	"context"
	"log/slog"

	"pullgate/internal/instance"
	"pullgate/internal/tg"
	"pullgate/test/fakebot"
	"pullgate/test/fakebot/direct"
	"pullgate/test/sim/fake"
)

// listener is the listener's service: its process, if one lives, and its outages.
type listener struct {
	*tg.Listener
	process *fake.Process
	refusal error // of its config
	down    bool
	busy    bool
}

// listen is one round of each of the listener's loops. systemd restarts a
// listener that has crashed.
func (w *world) listen() {
	l := &w.listener
	if l.down || l.busy || !w.Rules.Chat {
		return
	}
	w.depth, l.busy = w.depth+1, true
	if l.Listener == nil {
		l.process = w.Start()
	}
	crashed := l.process.Live(func() {
		if l.Listener == nil {
			l.Listener, _ = tg.Open(w.listenerWorld())
			if l.Listener == nil {
				return
			}
		}
		// Within half a second of a poll, Telegram gives one update at a time.
		for more := 4; more > 0; more-- {
			l.Poll(context.Background())
			if len(w.bot.Pending()) == 0 {
				break
			}
		}
		l.Send(context.Background())
	})
	w.depth, l.busy = w.depth-1, false
	if crashed {
		l.Listener = nil
	}
}

func (w *world) listenerWorld() tg.World {
	disk := fake.ListenerDisk{Process: w.listener.process, Approved: w.model.passedOn}
	bot := direct.Bot{Fake: w.bot, Around: func(method string, do func() error) error {
		return disk.Do("Telegram."+method, true, do)
	}}
	return tg.World{Host: w.Rules.Host, Now: w.Time, Spool: disk, Store: disk,
		Log: func(_ slog.Level, line string) {
			w.Log = append(w.Log, line)
			w.note("listener: %s", line)
		},
		Config: func() (tg.Settings, error) {
			err := disk.Do("Listener.Config", false, func() error { return w.listener.refusal })
			return tg.Settings{Bot: bot, Owner: fakebot.Owner, Chat: w.chat(), Approvers: w.Rules.Quorum.Team,
				Instances: []instance.Name{w.Name}, Commands: true}, err
		}}
}
