package fleetsim

import (
	"errors"
	"maps"

	"pullgate/internal/fleet"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// lieAboutARollout picks the moments at which a lie would gain the most.
func (s *story) lieAboutARollout() {
	s.approveAChange()
	ordered := maps.Clone(s.board.Branches)
	if s.oneIn(3) {
		s.forge()
		return
	}
	_ = s.steer(spool.ActionStop)
	s.units(s.lead)
	if s.oneIn(2) {
		s.note("the board hides the Stop for longer than the order holds")
		s.now = s.now.Add(ttl + fleet.MaxSkew)
	} else {
		s.note("the board shows the Stop, and then the order from before")
		s.tickMembers()
	}
	s.board.Branches = ordered
	s.tickMembers()
}

// lie is whoever holds the board, and the key of a host that is no member.
func (s *story) lie() {
	if len(s.model.posts) == 0 {
		return
	}
	old := pick(s, s.model.posts...)
	switch s.dice.IntN(6) {
	case 0:
		s.note("the board is emptied")
		clear(s.board.Branches)
	case 1, 2:
		s.note("the board goes back")
		for _, p := range s.model.posts[:s.dice.IntN(len(s.model.posts))] {
			s.board.Branches[p.ref] = p.files
		}
	case 3:
		s.note("the board swaps branches")
		s.board.Branches[pick(s, s.model.posts...).ref] = old.files
	case 4:
		s.note("the board forges an order, and the reports that answer the true one")
		s.forge()
	case 5:
		s.note("the board goes down, or comes back")
		s.board.Down = pick(s, nil, errors.New("connection refused"))
	}
	s.tickMembers() // before the lead can mend it
}

func (s *story) forge() {
	stranger, header := fake.Keys{Own: "stranger"}, fleet.Header{Version: 1, Fleet: fleetName}
	real, receipt, _ := fleet.OpenOrder(fleet.Post{Files: s.board.Branches[fleetName.OrderRef()]}, fleetName,
		s.lead.keys.VerifyOwn)
	hosts := map[fleet.Host]fleet.Move{}
	for _, n := range s.members {
		hosts[n.name] = fleet.Move{Commit: s.server.Tip, Attempt: 1 << 60}
		report := fleet.Report{Header: header, Host: n.name, Counter: 1 << 60, Seen: receipt,
			News: fleet.News{Move: real.For(n.name).Move, State: fleet.Soaked}}
		s.board.Branches[fleetName.ReportRef(n.name)], _ = report.Seal(stranger)
	}
	s.tick(s.lead)
	forged := fleet.Order{Header: header, Serial: 1 << 60, Expires: s.now.Add(ttl / 2), TTL: 3600,
		Grants: []fleet.Grant{{Hosts: hosts}}}
	s.board.Branches[fleetName.OrderRef()], _ = forged.Seal(pick(s, stranger, s.members[0].keys))
}
