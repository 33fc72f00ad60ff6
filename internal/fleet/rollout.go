package fleet

import (
	"cmp"
	"slices"
	"time"

	"pullgate/internal/repo"
	"pullgate/internal/spool"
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
	// Proven says that a host has changed to the commit and soaked, and Thinned that the
	// one which was to is no member any more.
	Proven  bool `json:"proven,omitempty"`
	Thinned bool `json:"thinned,omitempty"`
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
	Touched bool `json:"touched,omitempty"`
	// Untried says that it has the files already, from a rollout that did not finish. It
	// is then the canary if it can be, so that no second host gets them first.
	Untried bool   `json:"untried,omitempty"`
	Attempt uint64 `json:"attempt"`
	Cover   Cover  `json:"cover,omitzero"`

	Ordered bool      `json:"ordered,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// Waited is how long it has had an order that it could have read.
	Waited time.Duration `json:"waited,omitempty"`
	// Result is its good end, or what stopped the rollout.
	Result State `json:"result,omitempty"`
	// Blamed says that the rollout stopped for it, and Detail why.
	Blamed bool   `json:"blamed,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Unseen says that it has found more than was shown, and Missed that it did not
	// answer within the grace.
	Unseen bool `json:"unseen,omitempty"`
	Missed bool `json:"missed,omitempty"`
	// LeftOut says that the owner went on without it or has paused it, or that it is new.
	LeftOut bool `json:"left_out,omitempty"`
}

// Running also takes a nil rollout.
func (ro *Rollout) Running() bool { return ro != nil && ro.Phase == Running }

// Stopped also takes a nil rollout.
func (ro *Rollout) Stopped() bool { return ro != nil && ro.Phase == Stopped }

// StoppedForUnseen reports a rollout that a question about what its hosts have found
// can take further.
func (ro *Rollout) StoppedForUnseen() bool {
	return ro.Stopped() && !ro.Rollback && slices.ContainsFunc(ro.Places, func(p Place) bool { return p.Blamed }) &&
		!slices.ContainsFunc(ro.Places, func(p Place) bool { return p.Blamed && !p.Unseen })
}

func (ro *Rollout) byHost() map[Host]Place {
	places := map[Host]Place{}
	if ro != nil {
		for _, p := range ro.Places {
			places[p.Host] = p
		}
	}
	return places
}

// reconfigure lets new waves and a new soak hold from now on, for the members that are left.
func (ro *Rollout) reconfigure(r Rules, seats Seats) {
	changes := func(p Place) bool { return p.Touched && !p.LeftOut }
	gone := func(p Place) bool { return seats[p.Host] == nil }
	had := slices.ContainsFunc(ro.Places, changes)
	canaryGone := slices.ContainsFunc(ro.Places, func(p Place) bool { return gone(p) && changes(p) && p.Ordered })
	ro.Places = slices.DeleteFunc(ro.Places, gone)
	if ro.Rollback {
		return
	}
	ro.Thinned = ro.Thinned || ro.Running() && !ro.Proven && (canaryGone || had && !slices.ContainsFunc(ro.Places, changes))
	ro.Soak = Seconds(r.Soak.Seconds())
	for i, p := range ro.Places {
		ro.Places[i].Wave = r.WaveOf(p.Host)
	}
	ro.sort()
}

func (ro *Rollout) sort() {
	slices.SortFunc(ro.Places, func(a, b Place) int { return cmp.Or(cmp.Compare(a.Wave, b.Wave), cmp.Compare(a.Host, b.Host)) })
}

const maxCommits = 64

// Start begins the rollout that a question has shown. It orders nobody yet: Advance does.
func (l *Lead) Start(r Rules, commit repo.SHA, terms Terms, question spool.QuestionID) {
	terms.Soak = Seconds(r.Soak.Seconds())
	ro := &Rollout{Target: Target{Move: Move{Commit: commit, Attempt: l.nextAttempt()}, Terms: terms}, Phase: Running}
	ro.Proven = l.Rollout.StoppedForUnseen() && l.Rollout.Commit == commit && l.Rollout.Proven ||
		l.Standing.Commit == commit && !l.CatchUp.Unproven
	if terms.ByAuto() {
		ro.Unasked = ro.Attempt
	}
	// A member that has never reported may be invited and not yet built. It catches up
	// later, unless there is nobody whom it could hold up.
	anyThere := slices.ContainsFunc(l.hosts(), func(h Host) bool { return l.Seats[h].Reported() && l.Seats[h].Excused == "" })
	for _, host := range l.hosts() {
		seat := l.Seats[host]
		cover := seat.takeCover(question)
		unfinished := seat.Applied != l.Standing.Commit && (seat.Applied == commit || seat.Reached && l.since(seat.Applied))
		ro.Places = append(ro.Places, Place{Host: host, Wave: r.WaveOf(host), Attempt: ro.Attempt, Cover: cover,
			Touched: !cover.Quiet, Untried: cover.Quiet && unfinished && !ro.Proven,
			LeftOut: seat.Excused != "" || anyThere && !seat.Reported()})
	}
	ro.sort()
	l.Rollout = ro
	l.Commits = slices.DeleteFunc(l.Commits, func(c repo.SHA) bool { return c == commit })
	l.Commits = append(l.Commits[max(0, len(l.Commits)+1-maxCommits):], commit)
}

// since reports a commit that was rolled out after the standing one.
func (l *Lead) since(commit repo.SHA) bool {
	return slices.Index(l.Commits, commit) > slices.Index(l.Commits, l.Standing.Commit)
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
	l.resume(func(p *Place) {
		p.Attempt, p.Result, p.Since = attempt, "", time.Time{}
		if seat := l.Seats[p.Host]; l.Rollout.Rollback {
			seat.Cover.Edits, seat.Cover.No = cmp.Or(p.Cover.Edits, seat.Cover.Edits), max(p.Cover.No, seat.Cover.No)
			seat.BackFiles = cmp.Or(p.Cover.Files, seat.BackFiles)
		}
	})
	if l.Rollout.Rollback {
		l.Rollout.Attempt, l.Back.Attempt = attempt, attempt
	}
}

// resume takes back the order of each host that is not through, so that the
// waves and the hours hold for it as they did the first time.
func (l *Lead) resume(blamed func(*Place)) {
	ro := l.Rollout
	ro.Phase, ro.Looked, ro.Thinned = Running, time.Time{}, false
	for i := range ro.Places {
		p := &ro.Places[i]
		if p.Blamed {
			blamed(p)
		}
		if p.Result == Soaked && l.Seats[p.Host].Applied != ro.Commit { // perhaps undone meanwhile
			p.Result = ""
		}
		p.Blamed, p.Missed, p.Waited, p.Ordered = false, false, 0, p.Result.Good() || ro.Rollback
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
		seat := l.Seats[host]
		bad := sources[host] == FromStanding && seat.Move == moves[host] && seat.State.Bad() && seat.Unseen == ""
		if bad || l.failedOn(seat) && seat.Excused == "" && !l.Standing.IsZero() {
			seat.Again, seat.Cover.No, hosts = l.nextAttempt(), seat.No.ID, append(hosts, host)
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
	l.Standing, l.Back, l.CatchUp = ro.Target, Target{}, CatchUp{Unproven: !ro.Proven}
	for _, seat := range l.Seats {
		seat.Again, seat.Reached, seat.Owes, seat.Cover = 0, false, false, Cover{}
	}
	for _, p := range ro.Places {
		seat := l.Seats[p.Host]
		if seat.Cover = p.Cover; p.Attempt > ro.Attempt {
			seat.Again = p.Attempt
		}
		if p.LeftOut && p.Result == Failed {
			seat.Passed = p.Attempt + 1
		}
	}
}
