package fleet

import (
	"slices"
	"time"

	"pullgate/internal/repo"
)

// The pace says when a host looks at the board ahead of its timer. It only saves
// time: no host applies anything by it.
const (
	// quickest is the least time between two looks of one host.
	quickest = 2 * time.Second
	// perMember spreads a wave. A member reads six times on its way through a
	// rollout, and the lead once a second, which makes under ten reads a second.
	perMember = 700 * time.Millisecond
	// soon is how near something must be for a host to keep looking until then.
	soon = 30 * time.Second
	// patience is how long something may be overdue before the looks grow rarer,
	// down to slowest.
	patience = 2 * time.Minute
	slowest  = time.Minute
)

// Course is the part of an order that says a rollout is running.
type Course struct {
	Commit repo.SHA `json:"commit"`
	Tag    string   `json:"tag,omitempty"`
	// Due is the earliest that the hosts which are ordered can be through.
	Due time.Time `json:"due"`
	// Waves are those that have yet to finish.
	Waves [][]Host `json:"waves"`
}

// Turn is one member's part of a course. The zero value is none.
type Turn struct {
	Commit repo.SHA  `json:"commit"`
	Tag    string    `json:"tag,omitempty"`
	Due    time.Time `json:"due"`
	// Place counts from 0 among the Crowd: the hosts of its wave and of those before.
	Place int `json:"place"`
	Crowd int `json:"crowd"`
}

// course changes only from wave to wave, since each change is a push, and a read
// by every member. A rollback has none: it orders all hosts at once.
func (l *Lead) course() *Course {
	ro := l.Rollout
	if !ro.Running() || ro.Rollback {
		return nil
	}
	c := &Course{Commit: ro.Commit, Tag: ro.Tag, Due: ro.Due}
	first := slices.IndexFunc(ro.Places, func(p Place) bool { return !p.Ordered && !p.LeftOut || l.awaits(p) })
	last := -1
	for _, p := range ro.Places {
		if first < 0 || p.Wave < ro.Places[first].Wave || p.LeftOut {
			continue
		}
		if p.Wave != last {
			c.Waves, last = append(c.Waves, nil), p.Wave
		}
		c.Waves[len(c.Waves)-1] = append(c.Waves[len(c.Waves)-1], p.Host)
	}
	return c
}

func (l *Lead) awaits(p Place) bool {
	return p.Ordered && (p.Touched || p.Untried) && !p.LeftOut && !p.Result.Good()
}

// Expect notes the earliest that the running rollout can move on. opens is when the
// lead's own hours next let it order more hosts; zero means now.
func (l *Lead) Expect(opens time.Time) {
	ro, due := l.Rollout, time.Time{}
	for _, p := range ro.Places {
		at := p.Since
		switch state, _ := l.answer(p); {
		case p.LeftOut:
			continue
		case !p.Ordered:
			at = opens
		case state == Waiting:
			at = l.Seats[p.Host].Until
		case p.Touched:
			at = at.Add(ro.Soak.duration())
		}
		due = later(due, at)
	}
	ro.Due = due.UTC()
}

// TurnOf takes a nil course too.
func (c *Course) TurnOf(host Host) Turn {
	if c == nil {
		return Turn{}
	}
	before := 0
	for _, wave := range c.Waves {
		if i := slices.Index(wave, host); i >= 0 {
			return Turn{c.Commit, c.Tag, c.Due, before + i, before + len(wave)}
		}
		before += len(wave)
	}
	return Turn{}
}

// NextLook is when the lead is to look again. Zero leaves that to its timer.
func (l *Lead) NextLook(now time.Time) time.Time {
	ro := l.Rollout
	if !ro.Running() {
		return time.Time{}
	}
	next := nextLook(ro.Due, quickest, now)
	for _, p := range ro.Places {
		if state, _ := l.answer(p); l.awaits(p) && state != Soaking && state != Waiting { // it may answer at any time
			next = earlier(next, nextLook(p.Since, quickest, now))
		}
	}
	return next
}

// NextLook is when the member is to look again. Zero leaves that to its timer.
func (m *Member) NextLook(f Facts, now time.Time) (next time.Time) {
	turn, news := m.Turn, m.Answer(f)
	if f.Paused || !now.Before(m.Expires) {
		turn = Turn{}
	}
	every := max(quickest, time.Duration(turn.Crowd)*perMember)
	switch {
	case turn.Commit.IsZero():
	case turn.Commit != m.Target.Commit: // its wave is yet to come, and is not to come all at once
		next = nextLook(turn.Due.Add(time.Duration(turn.Place)*every/time.Duration(turn.Crowd)), every, now)
	case news.State == Pending:
		next = nextLook(earlier(turn.Due, now), every, now)
	}
	switch news.State {
	case Applying: // under keep_within, the change needs a look to stay
		next = now.Add(every)
	case Waiting:
		next = earlier(next, news.Until)
	case Soaking:
		end := m.try(m.Target.Commit).Since.Add(m.Target.Soak.duration())
		if next = earlier(next, nextLook(end, every, now)); end.After(now) {
			next = earlier(next, end)
		}
	}
	return next
}

// nextLook waits for what is far off, keeps the pace while it is near, and slows
// down once it is long overdue.
func nextLook(due time.Time, every time.Duration, now time.Time) time.Time {
	if due.Sub(now) > max(soon, every) {
		return due
	}
	return now.Add(max(every, min((now.Sub(due)-patience)/10, slowest)))
}

// BackOff is the next look while the server refuses. Waiting for as long as that
// has lasted doubles the pause each time.
func BackOff(next, failingSince, now time.Time) time.Time {
	return later(next, now.Add(max(2*quickest, now.Sub(failingSince))))
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
