package fleet

import (
	"cmp"
	"slices"
	"time"
)

// grace is how long a host that may miss has for its first answer, where later
// hosts would else go with no host of its wave before them.
const grace = 3 * time.Minute

// Hold keeps the time until the next look from counting against any host: the
// lead is paused, or the board is down.
func (l *Lead) Hold() {
	if l.Rollout.Running() {
		l.Rollout.Looked = time.Time{}
	}
}

// Advance takes a running rollout as far as the reports allow. more says that the
// gate lets it order more hosts.
func (l *Lead) Advance(r Rules, more bool, now time.Time) {
	ro := l.Rollout
	l.countWait(now)
	for ro.Running() {
		waits := l.review(r, now)
		blamed := slices.ContainsFunc(ro.Places, func(p Place) bool { return p.Blamed })
		next := l.next(r, now)
		switch {
		case blamed && (!ro.Rollback || !waits): // one host does not keep the others from going back
			ro.Phase = Stopped
		case waits:
			return
		case len(next) == 0:
			l.finish()
		case !more:
			return
		default:
			l.order(next, now)
		}
	}
}

// countWait adds up the spans between looks, so that neither a step of the clock
// back nor a time without a live order counts.
func (l *Lead) countWait(now time.Time) {
	ro := l.Rollout
	span := max(now.Sub(ro.Looked), 0)
	if ro.Looked.IsZero() || !now.Before(l.Sent.Expires) {
		span = 0
	}
	ro.Looked = now
	for i := range ro.Places {
		p := &ro.Places[i]
		if p.Ordered && !p.Result.Good() {
			p.Waited += span
		}
		if p.Since.After(now) {
			p.Since = now
		}
	}
}

func (l *Lead) order(places []*Place, now time.Time) {
	for _, p := range places {
		p.Ordered, p.Since = true, cmp.Or(p.Since, now)
		seat := l.Seats[p.Host]
		seat.Reached, seat.Owes = true, false
	}
}

// answer is what the host has said of its place in the rollout.
func (l *Lead) answer(p Place) (State, string) {
	ro, seat := l.Rollout, l.Seats[p.Host]
	move := Move{Commit: ro.Commit, Attempt: p.Attempt}
	if ro.Rollback {
		move = seat.moveBack(ro.Target)
	}
	switch {
	case ro.Rollback && !seat.Owes:
		return RolledBack, ""
	case ro.Rollback && move.Commit.IsZero():
		return Refused, "It has run no earlier commit that it could go back to."
	case seat.Move != move:
		return Ordered, seat.trouble()
	}
	return seat.State, cmp.Or(seat.Detail, seat.trouble())
}

// review notes each ordered host's result, and reports whether any is waited for.
func (l *Lead) review(r Rules, now time.Time) (waits bool) {
	ro := l.Rollout
	var absent []*Place
	for i := range ro.Places {
		p := &ro.Places[i]
		if !p.Ordered || p.LeftOut {
			continue
		}
		state, _ := l.answer(*p)
		limit := r.WaveTimeout
		if state == Soaked && now.Sub(p.Since) < ro.Soak.duration() { // by the lead's clock too
			state = Soaking
		}
		if state == Soaking {
			limit += ro.Soak.duration()
		}
		if state == Waiting && now.Before(l.Seats[p.Host].Until) {
			p.Waited = 0
		}
		switch {
		case state.Bad():
			l.stopFor(p)
		case state.Good():
			p.Result, p.Blamed = state, false
		case p.Result.Good():
		case r.MayMiss.Match(p.Host) && (!state.underWay() || p.Waited > limit):
			absent = append(absent, p)
		case p.Waited > limit:
			l.stopFor(p)
		default:
			waits = true
		}
	}
	return waits || !ro.Rollback && l.awaitAbsent(r, absent, now)
}

func (l *Lead) stopFor(p *Place) {
	p.Result, p.Detail = l.answer(*p)
	p.Blamed = true
	if seat := l.Seats[p.Host]; p.Result.Bad() {
		seat.ToldMove = seat.Move
	} else if p.Result == Ordered {
		p.Result = Silent
	}
}

// awaitAbsent decides about the hosts that may miss and have not answered.
func (l *Lead) awaitAbsent(r Rules, absent []*Place, now time.Time) (waits bool) {
	ro := l.Rollout
	absent = slices.DeleteFunc(absent, func(p *Place) bool { return !p.Touched })
	more := slices.ContainsFunc(ro.Places, func(p Place) bool { return p.Touched && !p.Ordered && !p.LeftOut })
	soaked := ro.soakedWaves()
	if more {
		return slices.ContainsFunc(absent, func(p *Place) bool {
			return !soaked[p.Wave] && !l.Seats[p.Host].silent(now) && p.Waited < min(grace, r.WaveTimeout)
		})
	}
	// A lone host is its own canary. Several would catch up with none.
	if len(soaked) > 0 || len(absent) < 2 {
		return false
	}
	if slices.ContainsFunc(absent, func(p *Place) bool { return p.Waited <= r.WaveTimeout }) {
		return true
	}
	for _, p := range absent {
		l.stopFor(p)
	}
	return false
}

// soakedWaves are the waves in which a host has changed and soaked.
func (ro *Rollout) soakedWaves() map[int]bool {
	waves := map[int]bool{}
	for _, p := range ro.Places {
		if p.Touched && p.Result == Soaked {
			waves[p.Wave] = true
		}
	}
	return waves
}

// next is the hosts to order now: the rest of the lowest wave. But past the
// first wave, and until some host has soaked, those that change go one at a
// time, and those that may miss only if there is no other.
func (l *Lead) next(r Rules, now time.Time) []*Place {
	var rest []*Place
	for i, p := range l.Rollout.Places {
		if !p.Ordered && !p.LeftOut {
			rest = append(rest, &l.Rollout.Places[i])
		}
	}
	if len(rest) == 0 || rest[0].Wave == 0 || len(l.Rollout.soakedWaves()) > 0 {
		return lowestWave(rest)
	}
	if sure := slices.DeleteFunc(slices.Clone(rest), func(p *Place) bool { return p.Touched && r.MayMiss.Match(p.Host) }); len(sure) > 0 {
		rest = sure
	}
	wave := lowestWave(rest)
	fit := func(p *Place) bool {
		seat := l.Seats[p.Host]
		return p.Touched && !seat.silent(now) && !seat.Paused && !seat.Unclean
	}
	i := slices.IndexFunc(wave, fit)
	if i < 0 {
		i = slices.IndexFunc(wave, func(p *Place) bool { return p.Touched })
	}
	if i < 0 {
		return wave
	}
	return wave[i : i+1]
}

func lowestWave(places []*Place) []*Place {
	if i := slices.IndexFunc(places, func(p *Place) bool { return p.Wave != places[0].Wave }); i >= 0 {
		return places[:i]
	}
	return places
}
