package fake

import (
	"slices"
	"time"

	"pullgate/internal/gate"
)

// Store is the state directory.
type Store struct {
	Data    []byte // state.json; nil if there is none
	Pause   gate.Pause
	Woken   bool // the file that starts apply exists
	Nudged  bool // a run was asked for
	History []gate.Event
	Served  []time.Time
	Poll    gate.Poll
}

// State is the saved state, or an empty one if none can be read.
func (s *Store) State() *gate.State {
	if st, err := gate.ParseState(s.Data); err == nil {
		return st
	}
	return new(gate.State)
}

func (s *Store) lastEvent() uint64 {
	if len(s.History) == 0 {
		return 0
	}
	return s.History[len(s.History)-1].N
}

// Locked reports whether a process holds the instance's lock.
func (h *Host) Locked() bool { return h.holder != nil }

type store struct {
	p    *Process
	disk *Store
}

// Lock never waits: the holder is further up the same stack.
func (s store) Lock(time.Duration) (func(), error) {
	unlock, err := read(s.p, "Store.Lock", func() (func(), error) {
		if s.p.host.Locked() {
			return nil, gate.ErrBusy
		}
		return s.p.unlock, nil
	})
	if err == nil {
		s.p.host.holder = s.p
	}
	return unlock, err
}

func (s store) LockFetch(time.Duration) (func(), error) {
	unlock, err := read(s.p, "Store.LockFetch", func() (func(), error) {
		if s.p.host.fetcher != nil {
			return nil, gate.ErrBusy
		}
		return s.p.unlockFetch, nil
	})
	if err == nil {
		s.p.host.fetcher = s.p
	}
	return unlock, err
}

func (s store) Writable() error { return s.p.Do("Store.Writable", false, func() error { return nil }) }

func (s store) LastPoll() (gate.Poll, error) { return value(s.p, "Store.LastPoll", &s.disk.Poll) }

func (s store) SetPoll(poll gate.Poll) error {
	return s.p.write("Store.SetPoll", func() { s.disk.Poll = poll })
}

func (s store) Locked() (bool, error) {
	return read(s.p, "Store.Locked", func() (bool, error) { return s.p.host.Locked(), nil })
}

func (s store) Load() ([]byte, error) { return value(s.p, "Store.Load", &s.disk.Data) }

func (s store) Save(data []byte) error {
	return s.p.write("Store.Save", func() { s.disk.Data = slices.Clone(data) })
}

func (s store) Path() string { return "/var/lib/pullgate/" + string(s.p.host.Name) + "/state.json" }

func (s store) Paused() (gate.Pause, error) { return value(s.p, "Store.Paused", &s.disk.Pause) }

func (s store) Pause(why gate.Pause) error {
	return s.p.write("Store.Pause", func() {
		if why.Replaces(s.disk.Pause) {
			s.disk.Pause = why
		}
	})
}

func (s store) Unpause(only gate.Pause) error {
	return s.p.write("Store.Unpause", func() {
		if only == "" || only == s.disk.Pause {
			s.disk.Pause = ""
		}
	})
}

func (s store) Wake(on bool) error { return s.p.write("Store.Wake", func() { s.disk.Woken = on }) }
func (s store) Nudge() error       { return s.p.write("Store.Nudge", func() { s.disk.Nudged = true }) }

func (s store) Record(events []gate.Event) error {
	return s.p.write("Store.Record", func() {
		for _, e := range events {
			if e.N > s.disk.lastEvent() {
				s.disk.History = append(s.disk.History, e)
			}
		}
	})
}

func (s store) Recorded() (uint64, error) {
	return read(s.p, "Store.Recorded", func() (uint64, error) { return s.disk.lastEvent(), nil })
}

func (s store) History() ([]gate.Event, error) {
	return read(s.p, "Store.History", func() ([]gate.Event, error) { return slices.Clone(s.disk.History), nil })
}

func (s store) Served() ([]time.Time, error) { return value(s.p, "Store.Served", &s.disk.Served) }

func (s store) SetServed(times []time.Time) error {
	return s.p.write("Store.SetServed", func() { s.disk.Served = slices.Clone(times) })
}
