package fleet

import (
	"slices"
	"time"
)

// CatchUp holds the standing order to the rule of the canary: until one host has
// changed to its commit and soaked, it goes to one at a time. A failure while
// catching up starts that afresh, and stops the others until the owner has chosen.
type CatchUp struct {
	Unproven bool      `json:"unproven,omitempty"`
	Canary   Host      `json:"canary,omitempty"`
	Since    time.Time `json:"since,omitzero"`
}

func (l *Lead) standingMove(seat *Seat) Move {
	return Move{Commit: l.Standing.Commit, Attempt: max(l.Standing.Attempt, seat.Again)}
}

// behind reports a host that the standing order would change, and that has not started on it.
func (l *Lead) behind(seat *Seat) bool {
	return seat.Excused == "" && !seat.Cover.Quiet && seat.Base() != l.Standing.Commit && !seat.started(l.standingMove(seat))
}

func (s *Seat) started(move Move) bool {
	return s.Move == move && s.State != Pending && s.State != Paused && s.State != Waiting
}

// CatchesUp reports a host that is on its way to the standing commit, or is to be.
func (l *Lead) CatchesUp(host Host) bool {
	seat := l.Seats[host]
	return !l.Standing.IsZero() && seat.Base() != l.Standing.Commit && (seat.Move != l.standingMove(seat) || !seat.State.Good()) &&
		!seat.Reached
}

// heldBack reports a host that must wait for the canary.
func (l *Lead) heldBack(host Host) bool {
	return l.CatchUp.Unproven && host != l.CatchUp.Canary && l.behind(l.Seats[host])
}

// Stumbled lists the hosts on which the standing order has failed, unless the owner
// has gone on without them.
func (l *Lead) Stumbled() (hosts []Host) {
	for host, seat := range l.Seats {
		if l.failedOn(seat) && seat.Excused == "" && seat.Passed != seat.Stumble {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return hosts
}

// failedOn holds whatever the host has reported since.
func (l *Lead) failedOn(seat *Seat) bool { return seat.Stumble == l.standingMove(seat).Attempt+1 }

// GoOnCatchingUp lets the others catch up without those hosts, and lists them.
func (l *Lead) GoOnCatchingUp() []Host {
	hosts := l.Stumbled()
	for _, host := range hosts {
		l.Seats[host].Passed = l.Seats[host].Stumble
	}
	return hosts
}

// ChooseCanary comes before Give. One that does not start within the grace gives way
// to the next. One that has started never does: its silence may be the commit's doing.
func (l *Lead) ChooseCanary(now time.Time) {
	c := &l.CatchUp
	for _, seat := range l.Seats {
		if seat.State == Failed && seat.Move == l.standingMove(seat) {
			seat.Stumble = seat.Attempt + 1
		}
	}
	if failed := l.Stumbled(); len(failed) > 0 {
		if c.Canary != failed[0] {
			*c = CatchUp{true, failed[0], now}
		}
		return
	}
	if !c.Unproven {
		return
	}
	c.Since = earlier(c.Since, now)
	if seat := l.Seats[c.Canary]; seat != nil && seat.Excused == "" {
		switch answers, waited := seat.Move == l.standingMove(seat), now.Sub(c.Since); {
		case answers && seat.State == Soaked && !seat.Twin && waited >= l.Standing.Soak.duration():
			*c = CatchUp{}
			return
		case answers && (seat.State.underWay() || seat.Applied == l.Standing.Commit && !seat.State.Bad()),
			l.behind(seat) && waited < grace:
			return
		}
	}
	behind := slices.DeleteFunc(l.hosts(), func(host Host) bool { return !l.behind(l.Seats[host]) })
	if i := slices.IndexFunc(behind, func(host Host) bool { return host > c.Canary }); len(behind) > 0 && behind[max(i, 0)] != c.Canary {
		c.Canary, c.Since = behind[max(i, 0)], now
	}
}
