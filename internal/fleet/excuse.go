package fleet

import (
	"slices"
	"strings"
	"time"
)

// Excuse is where the owner has told the lead to leave a member out. The member
// itself is not paused by that: the order just does not name it.
type Excuse string

const (
	ExcusedInChat     Excuse = "chat"
	ExcusedAtTerminal Excuse = "terminal"
)

// PauseID names one pause that a failure has made on a member, so that an order
// lifts that one and no later one, however often it is renewed or replayed.
type PauseID uint64

// Find is the member of that name, in any letter case if just one fits.
func (l *Lead) Find(name string) (Host, bool) {
	if l.Seats[Host(name)] != nil {
		return Host(name), true
	}
	alike := slices.DeleteFunc(l.hosts(), func(h Host) bool { return !strings.EqualFold(string(h), name) })
	if len(alike) != 1 {
		return "", false
	}
	return alike[0], true
}

// Excuse leaves a member out of every order, and out of the rest of this rollout even
// if it is resumed before the end. The chat cannot make the terminal's pause its own.
func (l *Lead) Excuse(host Host, where Excuse) {
	if seat := l.Seats[host]; seat.Excused != ExcusedAtTerminal {
		seat.Excused, seat.Lift = where, 0
	}
	if l.Rollout == nil {
		return
	}
	for i, p := range l.Rollout.Places {
		if p.Host == host && !p.Result.Good() {
			l.Rollout.Places[i].LeftOut = true
		}
	}
}

// Resume lets a member catch up, and lifts the pause after a failure that it has last reported.
func (l *Lead) Resume(host Host) {
	seat := l.Seats[host]
	seat.Excused, seat.Lift = "", seat.Halt
}

func (l *Lead) lifts() map[Host]PauseID {
	lifts := map[Host]PauseID{}
	for host, seat := range l.Seats {
		if seat.Lift != 0 && seat.Lift == seat.Halt {
			lifts[host] = seat.Lift
		}
	}
	return lifts
}

// NoteHalt names a failure's pause, unless that has a name. Whatever changes the
// pause clears the name. The reports' counter keeps it new should the clock have gone back.
func (m *Member) NoteHalt(now time.Time) {
	if m.Halt == 0 {
		m.Halt = PauseID(max(m.Sent.Counter+1, millis(now)))
	}
}
