package fleet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
)

// Seat is what the lead knows of one member.
type Seat struct {
	// Read is its branch as last read, and Flaw why that does not count.
	Read repo.SHA `json:"read,omitzero"`
	Flaw string   `json:"flaw,omitempty"`
	// Of its newest good report. Heard is by the lead's clock, unless the report was
	// old by then; until there is one, it is when the member was listed.
	News    `json:"-"` // Seats stores it
	Serial  uint64     `json:"serial,omitempty"`
	Counter uint64     `json:"counter,omitempty"`
	Heard   time.Time  `json:"heard"`

	// Given is its move in the order, and zero if it has none.
	Given Move `json:"-"` // Seats stores it
	// Cover is what the last finished rollout's question showed of it, and Asked what
	// the questions since have.
	Cover Cover   `json:"-"` // Seats stores both
	Asked []Asked `json:"-"`
	// BackFiles is a shape that Try again has covered, for the rollback alone.
	BackFiles Sum `json:"back_files,omitempty"`
	// Stumble is one above the attempt in which the standing order failed on it, and
	// Passed one above the failed attempt that the owner went on without.
	Stumble uint64 `json:"stumble,omitempty"`
	Passed  uint64 `json:"passed,omitempty"`
	// Again, if higher, stands in for the standing order's attempt.
	Again uint64 `json:"again,omitempty"`
	// Reached says that it was ordered to a commit past the standing one.
	Reached bool `json:"reached,omitempty"`
	// Owes says that it has yet to answer the rollback.
	Owes bool `json:"owes,omitempty"`
	// Excused is where the owner has paused it, if so, and Lift the pause on the host
	// itself that the owner has lifted.
	Excused Excuse  `json:"excused,omitempty"`
	Lift    PauseID `json:"lift,omitempty"`
	// LastError outlasts the report that had it.
	LastError LastError `json:"last_error,omitzero"`
	// What the owner has been told of.
	ToldOf     Trouble `json:"told_of,omitempty"`
	ToldMove   Move    `json:"told_move,omitzero"`
	ToldCopies Sum     `json:"told_copies,omitempty"`
	// Told is when, within the last day.
	Told []time.Time `json:"told,omitempty"`
}

// Reported reports whether the member was ever heard.
func (s *Seat) Reported() bool { return s.Counter > 0 }

func (s *Seat) silent(now time.Time) bool { return !s.Reported() || now.Sub(s.Heard) >= SilentAfter }

// unfit says why the member's word on an order cannot be had, if so.
func (s *Seat) unfit() string {
	switch {
	case s.Twin:
		return "Two hosts have this name and key. Give one of them its own, then run there: pullgate resume NAME"
	case s.Reported() && s.Profile.Files == "":
		return "Its last report is from a pullgate that is too old for this lead's orders. Upgrade it."
	}
	return ""
}

func (s *Seat) take(report Report, now time.Time) {
	known := Report{Counter: s.Counter, Seen: Receipt{Serial: s.Serial}}
	switch {
	case report.after(known):
		s.noteError(report.News, now)
		s.News, s.Serial, s.Counter, s.Heard = report.News, report.Seen.Serial, report.Counter, now
		// The board may have kept it for long, or shown it to a lead that is new.
		if latest := report.Time.UTC().Add(MaxSkew); latest.Before(now) {
			s.Heard = latest
		}
	case known.after(report):
		s.Flaw = "is replayed: the lead has seen a newer one"
	}
}

// LastError is the start of a member's latest failure, refusal or fault.
type LastError struct {
	Text string    `json:"text"`
	Time time.Time `json:"time"`
}

const maxLastError = 200 // characters

// noteError comes before the seat takes the news.
func (s *Seat) noteError(next News, now time.Time) {
	var text string
	switch {
	case next.State.Bad() && next.Detail != "" && (next.Move != s.Move || next.Detail != s.Detail):
		text = next.Detail
	case next.Fault != s.Fault && next.Halt == 0: // the fault of a halted member only says so
		text = next.Fault
	}
	if text = strings.Join(strings.Fields(text), " "); text != "" {
		s.LastError = LastError{plain.Shorten(text, maxLastError), now.UTC().Truncate(time.Second)}
	}
}

// Seats are stored in groups that have the same news, as most members do: every
// run reads the lead's state, and compares it several times.
type Seats map[Host]*Seat

type group struct {
	News  News        `json:"news"`
	Given Move        `json:"given,omitzero"`
	Cover Cover       `json:"cover,omitzero"`
	Asked []Asked     `json:"asked,omitempty"`
	Seats []namedSeat `json:"seats"`
}

type namedSeat struct {
	Host Host `json:"host"`
	*Seat
}

func (s Seats) MarshalJSON() ([]byte, error) {
	var groups []group
	type groupKey struct {
		newsKey
		given Move
		cover Cover
		asked string
	}
	places := map[groupKey]int{}
	for _, host := range slices.Sorted(maps.Keys(s)) {
		seat := s[host]
		key := groupKey{newsKey: seat.key(), given: seat.Given, cover: seat.Cover}
		if seat.Asked != nil {
			key.asked = fmt.Sprint(seat.Asked)
		}
		i, known := places[key]
		if !known {
			i = len(groups)
			places[key], groups = i, append(groups, group{seat.News, seat.Given, seat.Cover, seat.Asked, nil})
		}
		groups[i].Seats = append(groups[i].Seats, namedSeat{host, seat})
	}
	return json.Marshal(groups)
}

func (s *Seats) UnmarshalJSON(data []byte) error {
	var groups []group
	err := json.Unmarshal(data, &groups)
	*s = Seats{}
	for _, g := range groups {
		for _, named := range g.Seats {
			named.Seat = cmp.Or(named.Seat, &Seat{})
			named.News, named.Given, (*s)[named.Host] = g.News, g.Given, named.Seat
			named.Cover, named.Asked = g.Cover, slices.Clip(g.Asked)
		}
	}
	return err
}
