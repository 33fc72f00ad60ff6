package sim

import (
	"context"
	"encoding/json"
	"io/fs"
	"slices"

	"pullgate/internal/gate"
	"pullgate/internal/tg"
	"pullgate/test/fakebot"
	"pullgate/test/fakebot/direct"
	"pullgate/test/sim/fake"
)

// listener is the listener's service: its process, if one lives, and its disk.
type listener struct {
	*tg.Listener
	process *fake.Process
	saved   []byte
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
			if l.Listener, _ = tg.Open(w.listenerWorld()); l.Listener == nil {
				return
			}
		}
		// Within half a second of a poll, Telegram gives one update at a time.
		for more := 4; more > 0; more-- {
			if l.Poll(context.Background()); len(w.bot.Pending()) == 0 {
				break
			}
		}
		l.Send(context.Background())
	})
	if w.depth, l.busy = w.depth-1, false; crashed {
		l.Listener = nil
	}
}

func (w *world) listenerWorld() tg.World {
	disk := listenerDisk{w, w.listener.process}
	bot := direct.Bot{Fake: w.bot, Around: func(method string, do func() error) error {
		return disk.Do("Telegram."+method, true, do)
	}}
	return tg.World{Host: w.Rules.Host, Now: w.Time, Spool: disk, Store: disk,
		Log: func(line string) {
			w.Log = append(w.Log, line)
			w.note("listener: %s", line)
		},
		Config: func() (tg.Settings, error) {
			err := disk.Do("Listener.Config", false, func() error { return w.listener.refusal })
			return tg.Settings{Bot: bot, Owner: fakebot.Owner, Chat: fakebot.Owner, Instances: []gate.Name{w.Name}, Commands: true}, err
		}}
}

// listenerDisk is the listener's side of the host's spool, and its state file.
type listenerDisk struct {
	w *world
	*fake.Process
}

func (d listenerDisk) letter(seq gate.Seq) *fake.Letter {
	outbox := d.w.Spool.Outbox
	if i := slices.IndexFunc(outbox, func(l fake.Letter) bool { return l.Seq == seq && !l.Refused }); i >= 0 {
		return &outbox[i]
	}
	return nil
}

func (d listenerDisk) Outbox(gate.Name) (seqs []gate.Seq, _ error) {
	err := d.Do("Listener.Outbox", false, func() error {
		for _, l := range d.w.Spool.Outbox {
			if !l.Refused {
				seqs = append(seqs, l.Seq)
			}
		}
		return nil
	})
	return seqs, err
}

func (d listenerDisk) Read(_ gate.Name, seq gate.Seq) (data []byte, _ error) {
	err := d.Do("Listener.Read", false, func() (err error) {
		l := d.letter(seq)
		if l == nil {
			return fs.ErrNotExist
		}
		data, err = json.Marshal(l.Message)
		return err
	})
	return data, err
}

func (d listenerDisk) Remove(_ gate.Name, seq gate.Seq) error {
	return d.Do("Listener.Remove", true, func() error {
		if d.letter(seq) != nil {
			d.w.Spool.Drop(seq)
		}
		return nil
	})
}

func (d listenerDisk) Refuse(_ gate.Name, seq gate.Seq) error {
	return d.Do("Listener.Refuse", true, func() error {
		if l := d.letter(seq); l != nil {
			l.Refused = true
		}
		return nil
	})
}

func (d listenerDisk) Approve(_ gate.Name, seq gate.Seq, a gate.Approval) error {
	return d.Do("Listener.Approve", true, func() error {
		d.w.model.passedOn(a)
		data, err := json.Marshal(a)
		d.w.Receive(gate.Received{Name: seq.File(), Data: data})
		return err
	})
}

func (d listenerDisk) Request(_ gate.Name, seq gate.Seq, r gate.Request) error {
	return d.Do("Listener.Request", true, func() error {
		data, err := json.Marshal(r)
		d.w.Receive(gate.Received{Name: seq.File(), Request: true, Data: data})
		return err
	})
}

func (d listenerDisk) Load() ([]byte, error) {
	return d.w.listener.saved, d.Do("Listener.Load", false, func() error { return nil })
}

func (d listenerDisk) Save(data []byte) error {
	return d.Do("Listener.Save", true, func() error { d.w.listener.saved = data; return nil })
}

func (listenerDisk) Path() string { return "/var/lib/pullgate-listener/state.json" }
