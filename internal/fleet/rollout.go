package fleet

import (
	"cmp"
	"slices"
	"time"

	"pullgate/internal/repo"
)

// Phase is where a rollout stands.
type Phase string

const (
	Running  Phase = "running"
	Stopped  Phase = "stopped"
	Finished Phase = "finished"
)

// Rollout is one approved commit on its way through the waves. In a rollback,
// Commit is the one that stands again, and zero if there is none.
type Rollout struct {
	Target
	Phase  Phase   `json:"phase"`
	Places []Place `json:"places"` // by wave, then by name
	// Looked is the last look at the board from which on waiting counts.
	Looked time.Time `json:"looked,omitzero"`
	// Due is that of its [Course].
	Due time.Time `json:"due,omitzero"`
}

// Place is one member's part in a rollout.
type Place struct {
	Host Host `json:"host"`
	Wave int  `json:"wave,omitempty"`
	// Touched says that the commit is expected to change it.
	Touched bool   `json:"touched,omitempty"`
	Attempt uint64 `json:"attempt"`

	Ordered bool      `json:"ordered,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// Waited is how long it has had an order that it could have read.
	Waited time.Duration `json:"waited,omitempty"`
	// Result is its good end, or what stopped the rollout.
	Result State `json:"result,omitempty"`
	// Blamed says that the rollout stopped for it, and Detail why.
	Blamed bool   `json:"blamed,omitempty"`
	Detail string `json:"detail,omitempty"`
	// LeftOut says that the owner went on without it or has paused it, or that it is new.
	LeftOut bool `json:"left_out,omitempty"`
}

// Running also takes a nil rollout.
func (ro *Rollout) Running() bool { return ro != nil && ro.Phase == Running }

// Stopped also takes a nil rollout.
func (ro *Rollout) Stopped() bool { return ro != nil && ro.Phase == Stopped }

const maxCommits = 64

// Start begins a rollout. It orders nobody yet: Advance does.
func (l *Lead) Start(r Rules, commit repo.SHA, terms Terms, touched map[Host]bool) {
	terms.Soak = Seconds(r.Soak.Seconds())
	ro := &Rollout{Target: Target{Move{Commit: commit, Attempt: l.nextAttempt()}, terms}, Phase: Running}
	if terms.ByAuto() {
		ro.Unasked = ro.Attempt
	}
	// A member that has never reported may be invited and not yet built. It catches up
	// later, unless there is nobody whom it could hold up.
	anyThere := slices.ContainsFunc(l.hosts(), func(h Host) bool { return l.Seats[h].Reported() && l.Seats[h].Excused == "" })
	for _, host := range l.hosts() {
		ro.Places = append(ro.Places, Place{Host: host, Wave: r.WaveOf(host), Touched: touched[host], Attempt: ro.Attempt,
			LeftOut: l.Seats[host].Excused != "" || anyThere && !l.Seats[host].Reported()})
	}
	slices.SortStableFunc(ro.Places, func(a, b Place) int { return cmp.Compare(a.Wave, b.Wave) })
	l.Rollout = ro
	l.Commits = slices.DeleteFunc(l.Commits, func(c repo.SHA) bool { return c == commit })
	l.Commits = append(l.Commits[max(0, len(l.Commits)+1-maxCommits):], commit)
}

// Stop is the owner's: every host gets the order from before again.
func (l *Lead) Stop() {
	l.Rollout.Phase = Stopped
	if l.Rollout.Rollback {
		l.Back = Target{}
	}
}

// ApprovedBy follows a new approval of a stopped rollout. One that auto mode began
// stays nobody's, lest a Go on lift what was refused on a member.
func (l *Lead) ApprovedBy(names []string) {
	if !l.Rollout.ByAuto() {
		l.Rollout.By = names
	}
}

// GoOn resumes a stopped rollout, without the hosts that stopped it.
func (l *Lead) GoOn() {
	l.resume(func(p *Place) { p.LeftOut = true })
}

// TryAgain resumes a stopped rollout, with a new attempt for the hosts that stopped it.
func (l *Lead) TryAgain() {
	attempt := l.nextAttempt()
	l.resume(func(p *Place) { p.Attempt, p.Result, p.Since = attempt, "", time.Time{} })
	if l.Rollout.Rollback {
		l.Rollout.Attempt, l.Back.Attempt = attempt, attempt
	}
}

// resume takes back the order of each host that is not through, so that the
// waves and the hours hold for it as they did the first time.
func (l *Lead) resume(blamed func(*Place)) {
	ro := l.Rollout
	ro.Phase, ro.Looked = Running, time.Time{}
	for i := range ro.Places {
		p := &ro.Places[i]
		if p.Blamed {
			blamed(p)
		}
		if p.Result == Soaked && l.Seats[p.Host].Applied != ro.Commit { // perhaps undone meanwhile
			p.Result = ""
		}
		p.Blamed, p.Waited, p.Ordered = false, 0, p.Result.Good() || ro.Rollback
	}
	if ro.Rollback {
		l.Back = ro.Target
	}
}

// TryStandingAgain gives a new attempt to the hosts on which the standing order
// came to a bad end, and lists them.
func (l *Lead) TryStandingAgain() (hosts []Host) {
	moves, sources := l.moves()
	for _, host := range l.hosts() {
		if seat := l.Seats[host]; sources[host] == FromStanding && seat.Move == moves[host] && seat.State.Bad() {
			seat.Again, hosts = l.nextAttempt(), append(hosts, host)
		}
	}
	return hosts
}

// finish makes the rollout the standing order. Its hosts keep their attempts.
func (l *Lead) finish() {
	ro := l.Rollout
	ro.Phase = Finished
	if ro.Rollback {
		return
	}
	l.Standing, l.Back = ro.Target, Target{}
	for _, seat := range l.Seats {
		seat.Again, seat.Reached, seat.Owes = 0, false, false
	}
	for _, p := range ro.Places {
		if p.Attempt > ro.Attempt {
			l.Seats[p.Host].Again = p.Attempt
		}
	}
}
