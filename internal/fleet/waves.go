package fleet

import (
	"cmp"
	"slices"
	"time"
)

// grace is how long a host that may miss has for its first answer.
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
	for ro.Running() && !ro.Thinned {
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
		if p.Missed { // its order was taken back
			p.Since = now
		}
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
	case seat.Twin && !p.Result.Good(): // one that is too old may have been upgraded since, and is waited for
		return Refused, seat.unfit()
	case seat.Move != move:
		return Ordered, seat.trouble()
	}
	return seat.State, cmp.Or(seat.Detail, seat.trouble())
}

// review notes each ordered host's result, and reports whether any is waited for.
// One that the commit does not change holds nobody up.
func (l *Lead) review(r Rules, now time.Time) (waits bool) {
	ro := l.Rollout
	for i := range ro.Places {
		p, seat := &ro.Places[i], l.Seats[ro.Places[i].Host]
		if p.Missed && seat.started(Move{Commit: ro.Commit, Attempt: p.Attempt}) { // at the last moment
			p.Ordered = true
		}
		if !p.Ordered || p.LeftOut {
			continue
		}
		state, _ := l.answer(*p)
		limit, mayMiss := r.WaveTimeout, r.MayMiss.Match(p.Host) || !p.Touched
		if state == Soaked && now.Sub(p.Since) < ro.Soak.duration() { // by the lead's clock too
			state = Soaking
		}
		if state == Soaking {
			limit += ro.Soak.duration()
		}
		if state == Waiting { // only the time since it could have started counts
			p.Waited = min(p.Waited, max(now.Sub(seat.Until), 0))
		}
		patience := min(grace, limit)
		if p.Untried {
			patience = limit
		}
		// One that has changed is the canary, even if it cannot soak.
		absent := !state.underWay() && (!p.Touched || seat.Applied != ro.Commit || ro.Rollback)
		switch {
		case state.Bad() && (seat.unfit() == "" || !mayMiss):
			l.stopFor(p)
		case state.Good():
			p.Result, p.Blamed = state, false
		case p.Result.Good() || !p.Touched && (!p.Untried || seat.Paused):
		case mayMiss && absent && (state.Bad() || seat.silent(now) || p.Waited >= patience):
			p.Missed, p.Ordered = true, ro.Proven || ro.Rollback || !p.Touched // or the next canary would be a second one
		case p.Waited <= limit:
			waits = true
		case !mayMiss || !ro.Proven && p.Touched:
			l.stopFor(p)
		}
		ro.Proven = ro.Proven || (p.Touched || p.Untried) && p.Result == Soaked
	}
	return waits
}

// stopFor blames a host. The message then names its no, and in a rollback what it
// has found, so that Try again covers that.
func (l *Lead) stopFor(p *Place) {
	seat := l.Seats[p.Host]
	p.Result, p.Detail = l.answer(*p)
	p.Blamed, p.Unseen = true, p.Result == Refused && seat.Unseen != "" && seat.unfit() == ""
	switch back := l.Rollout.Rollback; {
	case back && seat.Unseen == UnseenEdits:
		p.Cover.Edits = seat.Profile.Edits
	case back && seat.Unseen == UnseenFiles:
		p.Cover.Files = seat.Profile.Files
	case !p.Unseen:
		p.Cover.No = seat.No.ID
	}
	if p.Result.Bad() {
		seat.ToldMove = seat.Move
	} else if p.Result == Ordered {
		p.Result = Silent
	}
}

// next is the hosts to order now: the rest of the lowest wave. But until one host has
// changed and soaked, those that change go one at a time; and past the first wave,
// one that may miss only if there is no other.
func (l *Lead) next(r Rules, now time.Time) []*Place {
	ro := l.Rollout
	var rest []*Place
	for i, p := range ro.Places {
		if !p.Ordered && !p.LeftOut && (ro.Proven || !p.Missed) {
			rest = append(rest, &ro.Places[i])
		}
	}
	if len(rest) == 0 || ro.Proven {
		return lowestWave(rest)
	}
	mayMiss := func(p *Place) bool { return p.Touched && r.MayMiss.Match(p.Host) }
	if sure := slices.DeleteFunc(slices.Clone(rest), mayMiss); len(sure) > 0 && rest[0].Wave > 0 {
		rest = sure
	}
	wave := lowestWave(rest)
	if quiet := slices.DeleteFunc(slices.Clone(wave), func(p *Place) bool { return p.Touched }); len(quiet) > 0 {
		return quiet
	}
	fit := slices.IndexFunc(wave, func(p *Place) bool {
		seat := l.Seats[p.Host]
		return !mayMiss(p) && !seat.silent(now) && !seat.Paused && !seat.Unclean && seat.unfit() == ""
	})
	return wave[max(fit, 0):][:1]
}

func lowestWave(places []*Place) []*Place {
	if i := slices.IndexFunc(places, func(p *Place) bool { return p.Wave != places[0].Wave }); i >= 0 {
		return places[:i]
	}
	return places
}
