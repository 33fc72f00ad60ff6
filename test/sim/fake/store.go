package fake

import (
	"encoding/json"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/gate"
	"pullgate/internal/gate/ask"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/saved"
	"pullgate/internal/gate/turn"
	"pullgate/internal/instance"
	"pullgate/internal/review/change"
	"pullgate/internal/spool"
)

// Store is the state directory.
type Store struct {
	Data    []byte // state.json; nil if there is none
	Pause   gate.Pause
	Woken   bool // the file that starts apply exists
	Nudged  bool // a run was asked for
	History []history.Event
	Served  []time.Time
	Poll    turn.Poll
}

// State is the saved state, or an empty one if none can be read.
func (s *Store) State() *saved.File {
	st := new(saved.File)
	if json.Unmarshal(s.Data, st) != nil {
		return new(saved.File)
	}
	return st
}

// AsFirstRelease rewrites the state as version 1 had it, and reports whether it could:
// it must have no approval and no apply, and nothing that version 1 did not know.
func (s *Store) AsFirstRelease() bool {
	type question struct {
		ID   spool.QuestionID `json:"id"`
		Code spool.Code       `json:"code"`
		change.Release
		Asked   time.Time  `json:"asked"`
		Expires time.Time  `json:"expires"`
		Open    bool       `json:"open"`
		Content digest.Sum `json:"content"`
	}
	st := s.State()
	var questions []question
	for _, q := range st.Questions {
		if !q.Open {
			continue
		} else if q.Intent != gate.Forward || q.Ballot.Shared() {
			return false
		}
		questions = append(questions, question{q.ID, q.Code, q.Release, q.Asked, q.Expires, true, q.Shown.Content})
	}
	if st.Version != gate.StateVersion || st.Approved != nil || st.InProgress != nil || st.Freeze != (gate.Frozen{}) {
		return false
	}
	s.Data = encode(struct {
		Version      int              `json:"version"`
		Serial       uint64           `json:"serial"`
		Instance     instance.Name    `json:"instance"`
		Config       digest.Sum       `json:"config"`
		Paused       gate.Pause       `json:"paused"`
		Questions    []question       `json:"questions"`
		LastQuestion spool.QuestionID `json:"last_question"`
		change.Host
		turn.Common
		marks.Verdicts
		ask.Asking
	}{1, st.Serial, st.Instance, st.Config, st.Paused, questions, st.LastQuestion, st.Host, st.Common, st.Verdicts, st.Asking})
	return true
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

func (s store) LastPoll() (turn.Poll, error) { return value(s.p, "Store.LastPoll", &s.disk.Poll) }

func (s store) SetPoll(poll turn.Poll) error {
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

func (s store) Record(events []history.Event) error {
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

func (s store) History() ([]history.Event, error) {
	return read(s.p, "Store.History", func() ([]history.Event, error) { return slices.Clone(s.disk.History), nil })
}

func (s store) Served() ([]time.Time, error) { return value(s.p, "Store.Served", &s.disk.Served) }

func (s store) SetServed(times []time.Time) error {
	return s.p.write("Store.SetServed", func() { s.disk.Served = slices.Clone(times) })
}
