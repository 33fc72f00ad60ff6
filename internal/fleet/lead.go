package fleet

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/gate/reason"
	"pullgate/internal/repo"
)

// Lead is what a lead remembers of its fleet.
type Lead struct {
	Fleet Name `json:"fleet"`
	// Serial is that of the last order, and Attempt the last that was given out.
	Serial  uint64 `json:"serial,omitempty"`
	Attempt uint64 `json:"attempt,omitempty"`
	Sent    Sent   `json:"sent,omitzero"`
	// Lost says that the state was restored: nothing is published until the
	// owner resumes the instance.
	Lost bool `json:"lost,omitempty"`

	// Standing is the last finished rollout, by which hosts catch up.
	Standing Target  `json:"standing,omitzero"`
	CatchUp  CatchUp `json:"catch_up,omitzero"`
	// Rival is the highest serial that a second lead is said to have given out.
	Rival uint64 `json:"rival,omitempty"`
	// Back is the last rollback. Each host that owes it has a commit of its own.
	Back Target `json:"back,omitzero"`
	// Rollout is the latest, while it runs or is stopped.
	Rollout *Rollout `json:"rollout,omitempty"`
	// Commits were rolled out, to the end or not; oldest first.
	Commits []repo.SHA `json:"commits,omitempty"`
	Seats   Seats      `json:"seats,omitempty"`
}

// Sent is enough of the last order to make it again, or to know it.
type Sent struct {
	Content digest.Sum `json:"content"` // all but the serial and the expiry
	Expires time.Time  `json:"expires"`
	Order   digest.Sum `json:"order"`
	As      repo.SHA   `json:"as,omitzero"` // its commit on the board
}

// Reconfigure follows a new config, whose members and keys may differ.
func (l *Lead) Reconfigure(r Rules, now time.Time) {
	seats := make(Seats, len(r.Members))
	for _, host := range r.Members {
		seats[host] = l.Seats[host]
		if seats[host] == nil {
			seats[host] = &Seat{Heard: now}
		}
		seats[host].Read = repo.SHA{}
	}
	l.Seats, l.Sent.Content = seats, digest.Sum{}
	if ro := l.Rollout; ro != nil {
		ro.reconfigure(r, seats)
	}
}

func (l *Lead) hosts() []Host { return slices.Sorted(maps.Keys(l.Seats)) }

// Unread are the branches to read: the lead's own if it was changed, and the new reports.
func (l *Lead) Unread(r Rules, look Look) (orders, reports map[Ref]repo.SHA) {
	orders, reports = map[Ref]repo.SHA{}, map[Ref]repo.SHA{}
	look.unread(orders, r.Name.OrderRef(), l.Sent.As)
	for host, seat := range l.Seats {
		look.unread(reports, r.Name.ReportRef(host), seat.Read)
	}
	return orders, reports
}

// Heard is what a look at the board has shown.
type Heard struct {
	// Forgotten is the highest serial that the lead has signed and does not remember.
	Forgotten uint64
	// Moved says that a member runs something else, or has another scope.
	Moved bool
}

// Hear takes in what the board holds. A bad report hides no other.
func (l *Lead) Hear(r Rules, look Look, keys Keys, now time.Time) (h Heard) {
	if post, read := look.Posts[r.Name.OrderRef()]; read {
		if _, receipt, err := OpenOrder(post, r.Name, keys.VerifyOwn); err == nil && !l.remembers(receipt) {
			h.Forgotten = receipt.Serial
		} else if err != nil {
			var foreign struct{ Serial uint64 }
			_ = json.Unmarshal(post.Files[OrderFile], &foreign) // junk is no order
			l.noteRival(foreign.Serial)
		}
	}
	for host, seat := range l.Seats {
		if seat.Heard.After(now) {
			seat.Heard = now
		}
		ref := r.Name.ReportRef(host)
		post, read := look.Posts[ref]
		if !read {
			continue
		}
		seat.Read, seat.Flaw = look.Branches[ref], ""
		report, err := OpenReport(post, r.Name, host, keys)
		if err != nil {
			seat.Flaw = err.Error()
			continue
		}
		switch {
		case l.remembers(report.Seen):
		case report.Seen.verify(r.Name, keys.VerifyOwn) == nil:
			h.Forgotten = max(h.Forgotten, report.Seen.Serial)
		default: // a member's word alone raises nothing
			l.noteRival(report.Seen.Serial)
			report.Seen = Receipt{Serial: seat.Serial}
		}
		before := seat.News
		seat.take(report, now)
		h.Moved = h.Moved || before.Base() != seat.Base() || before.Unclean != seat.Unclean || before.Unseen != seat.Unseen ||
			before.Profile.Files != seat.Profile.Files || before.Profile.Reshaped != seat.Profile.Reshaped
		if seat.Owes && seat.State == RolledBack && seat.Move == seat.moveBack(l.Back) {
			seat.Owes = false
		}
	}
	return h
}

// noteRival only remembers: anyone who can write the board may have made the serial up.
func (l *Lead) noteRival(serial uint64) {
	if l.Serial > 0 && serial > l.Serial {
		l.Rival = max(l.Rival, serial)
	}
}

// TakeOver is the owner's word to pass a second lead's orders. An honest serial is
// near the clock, and a false one must not use up all numbers.
func (l *Lead) TakeOver(now time.Time) {
	if l.Rival > 0 {
		l.Serial = max(l.Serial, min(l.Rival, millis(now.AddDate(1, 0, 0)))) + 1
		l.Rival, l.Sent.Content = 0, digest.Sum{}
	}
}

func (l *Lead) remembers(r Receipt) bool {
	return r.Serial == 0 || r.Serial < l.Serial || r.Serial == l.Serial && r.Order == l.Sent.Order
}

// Forget follows the finding that the state was restored. What it would order
// may have been stopped or rolled back since, so it orders nothing before the
// next approval. The clock passes serials that have not shown yet.
func (l *Lead) Forget(serial uint64, now time.Time) {
	l.Serial = max(l.Serial, serial, millis(now)) + 1
	l.Lost, l.Sent, l.Standing, l.Back, l.Rollout = true, Sent{}, Target{}, Target{}, nil
	l.CatchUp = CatchUp{}
	for _, seat := range l.Seats {
		seat.Stumble = 0
	}
}

// nextAttempt is above the attempts of every order so far, also of those that a
// restore has lost: no order has a serial below its attempts.
func (l *Lead) nextAttempt() uint64 {
	l.Attempt = max(l.Attempt, l.Serial) + 1
	return l.Attempt
}

// Source is the approval that a host's move comes from.
type Source int

const (
	FromRollout Source = iota
	FromBack
	FromStanding
)

// wanted is what each host should do. Those with nothing to do have a zero Move.
func (l *Lead) wanted() (moves map[Host]Move, sources map[Host]Source) {
	moves, sources = make(map[Host]Move, len(l.Seats)), make(map[Host]Source, len(l.Seats))
	for host, seat := range l.Seats {
		if seat.Excused != "" {
			continue
		}
		if back := seat.moveBack(l.Back); !back.Commit.IsZero() {
			moves[host], sources[host] = back, FromBack
		} else if !l.Standing.IsZero() && !l.heldBack(host) {
			moves[host], sources[host] = l.standingMove(seat), FromStanding
		}
	}
	if ro := l.Rollout; ro.Running() && !ro.Rollback {
		for _, p := range ro.Places {
			if p.Ordered && !p.LeftOut && l.Seats[p.Host].Excused == "" {
				moves[p.Host], sources[p.Host] = Move{Commit: ro.Commit, Attempt: p.Attempt}, FromRollout
			}
		}
	}
	return moves, sources
}

// Give is the one place where a host's commit, attempt or direction changes, and
// only if the gate has no reason against its source. A host that has not started
// on its order loses it once that approval can never hold again.
func (l *Lead) Give(against map[Source]reason.Reason) {
	moves, sources := l.wanted()
	for host, seat := range l.Seats {
		move, why := moves[host], against[sources[host]]
		if why == "" || move == seat.Given && (!why.Lasts() || seat.started(move)) {
			seat.Given = move
		} else {
			seat.Given = Move{}
		}
	}
}

// moves is what the order says: what is wanted, and was given.
func (l *Lead) moves() (moves map[Host]Move, sources map[Host]Source) {
	moves, sources = l.wanted()
	maps.DeleteFunc(moves, func(host Host, move Move) bool { return l.Seats[host].Given != move })
	return moves, sources
}

// Lacking reports a host that has neither the standing commit nor an order.
func (l *Lead) Lacking() bool {
	for _, seat := range l.Seats {
		if seat.Given == (Move{}) && seat.Excused == "" && !l.Standing.IsZero() && seat.Base() != l.Standing.Commit {
			return true
		}
	}
	return false
}

// Blocked reports a host that has more to get than the standing order's question showed:
// it has found that, or it has the commit and a new scope or new places.
func (l *Lead) Blocked() bool {
	for _, seat := range l.Seats {
		reshaped := seat.Profile.Reshaped && seat.Profile.Files != seat.Cover.Files && seat.State.Good() && seat.State != Ahead
		if (seat.Unseen != "" || reshaped) && seat.Excused == "" && seat.Move == l.standingMove(seat) {
			return true
		}
	}
	return false
}

// Refused reports that somebody on a member has said no to a commit.
func (l *Lead) Refused(commit repo.SHA) bool {
	for _, seat := range l.Seats {
		if seat.No.Commit == commit && !commit.IsZero() {
			return true
		}
	}
	return false
}

func (l *Lead) grants() []Grant {
	grants := []Grant{FromRollout: {}, FromBack: {Terms: l.Back.Terms}, FromStanding: {Terms: l.Standing.Terms}}
	if l.Rollout != nil {
		grants[FromRollout].Terms = l.Rollout.Terms
	}
	moves, sources := l.moves()
	for host, move := range moves {
		g := &grants[sources[host]]
		if g.Hosts == nil {
			g.Hosts = map[Host]Move{}
		}
		g.Hosts[host] = move
	}
	return slices.DeleteFunc(grants, func(g Grant) bool { return g.Hosts == nil })
}

// Order gives the branch to publish, unless the board has it. An order is renewed
// after a third of its time; one that the board has lost goes out again as it was.
func (l *Lead) Order(r Rules, look Look, board Board, keys Keys, now time.Time) (*Outgoing, error) {
	if l.Lost {
		return nil, nil
	}
	ref := r.Name.OrderRef()
	order := Order{Header: Header{OrderVersion, r.Name}, TTL: Seconds(r.OrderTTL.Seconds()), Grants: l.grants(),
		Bounds: l.bounds(keys), Course: l.course(), Lifts: l.lifts()}
	content, err := json.Marshal(order)
	if err != nil {
		return nil, err
	}
	sent := l.Sent
	order.Serial = l.Serial
	if left := sent.Expires.Sub(now); sent.Content != digest.Of(content) || left < r.OrderTTL*2/3 || left > r.OrderTTL {
		sent.Content, sent.Expires = digest.Of(content), now.Add(r.OrderTTL).UTC().Truncate(time.Millisecond)
		order.Serial = max(l.Serial+1, l.Attempt)
		if l.Serial == 0 { // a new lead starts above any that it replaces
			order.Serial += millis(now)
		}
	} else if look.Branches[ref] == sent.As {
		return nil, nil
	}
	order.Expires = sent.Expires
	files, err := order.Seal(keys)
	if err != nil {
		return nil, err
	}
	if files.size() > MaxOrderBytes {
		return nil, fmt.Errorf("the order would be larger than %d KiB\n  fix: shorten repo.paths, or split the fleet", MaxOrderBytes>>10)
	}
	sent.Order, sent.As = digest.Of(files[OrderFile]), board.ID(files)
	l.Serial, l.Sent = order.Serial, sent
	return &Outgoing{ref, files}, nil
}
