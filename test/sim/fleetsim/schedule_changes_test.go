package fleetsim

import (
	"fmt"
	"time"

	"pullgate/internal/gate/quorum"
	"pullgate/internal/pattern"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/spool"
)

// changesBesideTheRepo has some twice, as they have more to go wrong.
var changesBesideTheRepo = []func(*story){
	(*story).editAFile, (*story).editAFile, (*story).editUnderAutoMode, (*story).reshapeAMember,
	(*story).reshapeAMember,
	(*story).guardAPath, (*story).holdAMember, (*story).changeTheLead, (*story).changeTheQuorum, (*story).changeTheList,
	(*story).changeTheList, (*story).holdTheLead, (*story).holdTheLead, (*story).sayNo, (*story).undoOnAMember,
	(*story).catchUpTogether,
}

// inMidRollout makes a change at one of the moments between a push and its last wave.
// People then answer some of what they are asked.
func (s *story) inMidRollout(change func(*story)) {
	steps := []func(){
		func() { s.rounds(1, pick(s, time.Minute, driftLook)) },
		func() { s.change(); s.tick(s.lead) },
		func() { s.vote(spool.ActionApply) },
		func() { _ = s.run(pick(s, s.members...)) },
		s.someRounds,
	}
	at := s.dice.IntN(len(steps))
	for i, step := range steps {
		if i == at {
			change(s)
		}
		step()
	}
	for range s.dice.IntN(4) {
		s.vote(pick(s, spool.ActionApply, spool.ActionApply, spool.ActionApply, spool.ActionTryAgain, spool.ActionGoOn,
			spool.ActionSkip))
		s.someRounds()
	}
}

func (s *story) editAFile() {
	n := pick(s, s.members...)
	if path := pick(s, "common/conf", "common/secret", kindOf(n.name)+"/conf"); n.file(path) != "" {
		s.editByHand(n, path)
	}
}

func (s *story) someWatch(n *node) pattern.Globs {
	return pick(s, nil, nil, nil, pattern.Globs{"common/secret"}, pattern.Globs{pattern.Glob(kindOf(n.name) + "/**")})
}

// edit changes a config, and says how in the trace.
func (s *story) edit(n *node, change func(*gate.Rules)) {
	n.Edit(change)
	r := n.Rules
	s.note("%s now has mode %s, scope %v, %d places, watch %v, hide %v, quorum %v", n.name, r.Mode, r.Scope,
		len(r.Sync), r.Watch, r.Hide, r.Quorum)
}

func (s *story) editUnderAutoMode() {
	s.edit(s.lead, func(r *gate.Rules) { r.Mode = gate.ModeAuto })
	s.editAFile()
}

// reshapeAMember changes which files a member gets, or where.
func (s *story) reshapeAMember() {
	n, dir := pick(s, s.members...), pick(s, "web", "db", "pi")
	switch {
	case s.oneIn(3):
		s.edit(n, pick(s, addsPlace, addsPlace, syncs))
	case inScope(n.Rules, dir+"/conf"):
		s.edit(n, func(r *gate.Rules) { r.Scope = r.Scope[:2] })
	default:
		s.edit(n, widens(dir))
	}
}

func (s *story) guardAPath() {
	n := pick(s, s.members...)
	s.edit(n, func(r *gate.Rules) {
		r.Watch = pick(s, pattern.Globs{"common/**"}, s.someWatch(n))
		r.Hide = pick(s, nil, pattern.Globs{"common/secret"}, pattern.Globs{"common/conf"})
	})
}

func (s *story) holdAMember() {
	n := pick(s, s.members...)
	if s.oneIn(2) {
		s.refuse(n)
	} else {
		s.edit(n, func(r *gate.Rules) { r.Mode = gate.ModeOff })
	}
	s.someRounds()
	n.Refusal = nil
	s.edit(n, func(r *gate.Rules) { r.Mode = gate.ModeAsk })
}

func (s *story) changeTheLead() {
	s.edit(s.lead, pick(s,
		func(r *gate.Rules) { r.Mode = pick(s, gate.ModeAsk, gate.ModeAuto) },
		func(r *gate.Rules) { r.Watch = pick(s, nil, pattern.Globs{"db/**"}, pattern.Globs{"common/**"}) },
		func(r *gate.Rules) { r.Scope = pick(s, nil, pattern.List{"common/**", "web/**"}) },
		func(r *gate.Rules) { r.Show = pick(s, gate.ShowStat, gate.ShowPatch) },
	))
}

// changeTheQuorum asks for other numbers, or puts another person in the owner's place.
func (s *story) changeTheQuorum() {
	s.edit(s.lead, pick(s,
		func(r *gate.Rules) { r.Quorum.Need, r.Quorum.NeedWatched = pick(s, 1, 2), pick(s, 0, 2) },
		func(r *gate.Rules) {
			owner := quorum.Person{Name: "ops", ID: r.Quorum.Team[0].ID + 100}
			r.Quorum.Team = quorum.NewTeam(owner.ID, []quorum.Person{owner, r.Quorum.Team[1]})
		},
	))
}

// maxHosts keeps every list of hosts in a message whole.
const maxHosts = 6

func (s *story) changeTheList() {
	n := pick(s, s.members...)
	switch s.dice.IntN(4) {
	case 0, 1:
		for range min(pick(s, 1, 2), maxHosts-len(s.members)) {
			s.configure(s.join(fleet.Host(fmt.Sprint(pick(s, "web", "db", "pi"), len(s.members)+1))))
		}
	case 2:
		if s.listed(n) {
			s.unlist(n)
		} else {
			s.list(n)
		}
	case 3:
		for _, n := range s.members {
			s.unlist(n)
		}
		s.tick(s.lead)
		for _, n := range s.members {
			s.list(n)
		}
	}
}

// holdTheLead keeps it from giving orders for a while, in which people go on asking for some.
func (s *story) holdTheLead() {
	mode := s.lead.Rules.Mode
	switch s.dice.IntN(4) {
	case 0:
		s.refuse(s.lead)
	case 1:
		s.edit(s.lead, func(r *gate.Rules) { r.Mode = gate.ModeOff })
	case 2:
		s.pause(s.lead)
	case 3:
		_ = s.freeze(40 * time.Minute)
	}
	for range 2 {
		s.vote(pick(s, spool.ActionStop, spool.ActionStop, spool.ActionRollBack, spool.ActionTryAgain,
			spool.ActionGoOn))
		s.someRounds()
	}
	s.lead.Refusal = nil
	s.edit(s.lead, func(r *gate.Rules) { r.Mode = mode })
	_ = s.resume(s.lead)
}

// sayNo refuses what is under way, and then lets auto mode try its luck.
func (s *story) sayNo() {
	if !s.tap(spool.ActionStop) {
		s.tap(spool.ActionSkip)
	}
	s.units(s.lead)
	s.edit(s.lead, func(r *gate.Rules) { r.Mode = gate.ModeAuto })
	s.change()
	s.someRounds()
}

// undoOnAMember is sayNo at a member's terminal, of which the lead may not have heard.
func (s *story) undoOnAMember() {
	s.edit(s.lead, func(r *gate.Rules) { r.Mode = gate.ModeAuto })
	s.push(good, "common")
	s.rollOut(8)
	s.undo(pick(s, s.members...))
	s.push(good, "common")
	s.someRounds()
}

// catchUpTogether finishes a rollout that may change no host, and then brings up two that it does change.
func (s *story) catchUpTogether() {
	for range min(2, maxHosts-len(s.members)) {
		s.configure(s.join(fleet.Host(fmt.Sprint("pi", len(s.members)+1))))
	}
	s.push(pick(s, good, failsHealth), "pi")
	for range 4 {
		s.tick(s.lead)
		s.tapAll(spool.ActionApply, 2)
		s.now = s.now.Add(4 * time.Minute)
	}
	s.rounds(4, 4*time.Minute)
}
