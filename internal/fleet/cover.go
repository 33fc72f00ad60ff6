package fleet

import (
	"cmp"
	"slices"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/pattern"
	"pullgate/internal/review"
	"pullgate/internal/review/change"
	"pullgate/internal/spool"
)

// An order covers only what was shown. The lead notes what each question said of
// each member, the order binds that, and the member compares it with what it finds.

// Cover is what a question showed of one member. The zero value is a host that was
// new, or had not reported: it is covered for all of the lead's scope.
type Cover struct {
	// Files, Watches and Edits are those of its Profile, and No the ID of its latest no.
	Files   Sum              `json:"files,omitempty"`
	Watches Sum              `json:"watches,omitempty"`
	Edits   Sum              `json:"edits,omitempty"`
	No      spool.QuestionID `json:"no,omitempty"`
	// Quiet says that it was shown as not changing. An order has that only until the
	// commit has soaked somewhere, as such a host waits for no canary.
	Quiet bool `json:"no_change,omitempty"`
}

// Bound is one host's part of an order, beside its move.
type Bound struct {
	// Keys stand for those that the lead lists for the host.
	Keys []Sum `json:"keys"`
	Cover
}

// Unseen is what a member has found that no question showed.
type Unseen string

const (
	UnseenChange  Unseen = "change"  // it was shown as not changing
	UnseenFiles   Unseen = "files"   // a wider scope, or a new place
	UnseenEdits   Unseen = "edits"   // by hand
	UnseenWatched Unseen = "watched" // a watched path that lacks its quorum
	UnseenNo      Unseen = "no"      // a no, or a failure, that needs a person
)

// Unseen holds a member's own change to the order. scope and watched are its config's.
// Under auto mode's order it overwrites edits, and reports that. A new shape goes back to
// the lead even then, as only the lead's report can name its files.
func (t Target) Unseen(c *change.Change, scope pattern.List, watched pattern.Globs, edits syncplan.Drift) Unseen {
	// A new host's own files are taken over, and it gets all that the lead's scope showed.
	isNew := c.Host.Applied.SHA.IsZero() && len(c.Host.Dirty) == 0
	strict, known := !isNew && (!t.ByAuto() || t.Strict), t.Cover.Files != ""
	reshaped := known && t.Cover.Files != filesSum(change.Release{Scope: scope, Sync: c.Sync})
	short := t.Short || t.Strict && known // auto.paths covers no watched path, whatever its quorum
	switch {
	case t.Cover.Quiet:
		return UnseenChange
	case strict && edits.Count > 0 && t.Cover.Edits != SumOf(edits.Digest):
		return UnseenEdits
	case !isNew && reshaped && (c.Rescoped() && !c.Back || !c.Sync.Equal(c.Host.Applied.Sync)):
		return UnseenFiles
	case !short || c.Back || known && !reshaped && t.Cover.Watches == watchesSum(watched, c.Host):
		return ""
	}
	// What the lead watches had its quorum when it changed, unless it comes by a new shape.
	had := 0
	if !reshaped {
		had = review.Watched(c.Subject(), t.Watch)
	}
	if review.Watched(c.Subject(), slices.Concat(t.Watch, watched)) > had {
		return UnseenWatched
	}
	return ""
}

// Asked is a member's cover in the questions from one on.
type Asked struct {
	From spool.QuestionID `json:"from"`
	Cover
}

// cover is what a question shows of it now. Of a host that is not to change, that is
// neither its edits, nor its noes, nor what a new shape would bring.
func (s *Seat) cover(quiet bool) Cover {
	p := s.Profile
	if !quiet {
		return Cover{Files: p.Files, Watches: p.Watches, Edits: p.Edits, No: s.No.ID}
	}
	if p.Reshaped {
		p.Files = sumOf("no shape")
	}
	return Cover{Files: p.Files, No: s.Cover.No, Quiet: true}
}

// SpendCovers ends the cover of edits that are overwritten by now. A later edit of the
// same files is a new one.
func (l *Lead) SpendCovers() {
	for _, seat := range l.Seats {
		if seat.Move == l.standingMove(seat) && seat.State.Good() && !seat.Owes {
			seat.Cover.Edits = ""
		}
	}
}

// NoteAsked keeps what a question shows of each member. No question before oldest
// can be approved any more.
func (l *Lead) NoteAsked(id, oldest spool.QuestionID, touched map[Host]bool) {
	for host, seat := range l.Seats {
		if cover := seat.cover(!touched[host]); cover != seat.coverIn(id) {
			seat.Asked = append(seat.Asked, Asked{id, cover})
		}
		for len(seat.Asked) > 1 && seat.Asked[1].From <= oldest {
			seat.Asked = seat.Asked[1:]
		}
	}
}

func (s *Seat) coverIn(id spool.QuestionID) Cover {
	for _, asked := range slices.Backward(s.Asked) {
		if asked.From <= id {
			return asked.Cover
		}
	}
	return Cover{}
}

// takeCover follows the start of a rollout, which ends every other question.
func (s *Seat) takeCover(id spool.QuestionID) Cover {
	cover := s.coverIn(id)
	s.Asked = nil
	return cover
}

// bounds is what the order binds for each host that it names.
func (l *Lead) bounds(keys Keys) map[Host]Bound {
	bounds, places := map[Host]Bound{}, l.Rollout.byHost()
	moves, sources := l.moves()
	for host := range moves {
		seat := l.Seats[host]
		cover := seat.Cover
		switch sources[host] {
		case FromRollout:
			cover = places[host].Cover
			cover.Quiet = cover.Quiet && !l.Rollout.Proven
		case FromBack:
			cover.Files, cover.Quiet = cmp.Or(seat.BackFiles, cover.Files), false
		case FromStanding: // one that has refused may yet think again, and would be a second canary
			cover.Quiet = l.CatchUp.Unproven && (cover.Quiet || seat.State == Refused && host != l.CatchUp.Canary)
		}
		bounds[host] = Bound{keys.MemberIDs(host), cover}
	}
	return bounds
}
