package fleetsim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// rollOut approves the tip, and waits at most so many rounds for every member to have it.
func (w *world) rollOut(rounds int) (done bool) {
	for range rounds {
		w.rounds(1, soak/2+time.Second)
		w.tapAll(spool.ActionApply, 2)
		if w.lead.Store.State().Applied.SHA == w.server.Tip && len(w.behind(w.server.Tip)) == 0 {
			return true
		}
	}
	return false
}

func (w *world) behind(sha repo.SHA) (hosts []fleet.Host) {
	for _, n := range w.members {
		lacks := func(path string) bool { return inScope(n.Rules, path) }
		if slices.ContainsFunc(w.model.differ(w.model.host(n).on, sha), lacks) {
			hosts = append(hosts, n.name)
		}
	}
	return hosts
}

// settle ends the faults. An owner who resumes what is paused, and pushes a commit
// on top of all that came before, must get it to every member with one question.
func (s *story) settle() {
	s.note("--- the faults stop")
	s.way, s.board.Down = nil, nil
	for _, n := range s.nodes() {
		n.offline, n.sick, n.Repo.Down, n.skew, n.Refusal = false, false, nil, 0, nil
		if n.Rules.Mode == gate.ModeOff {
			n.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAsk })
		}
		if n != s.lead && !s.listed(n) {
			s.list(n)
		}
	}
	s.lead.Edit(func(r *gate.Rules) { r.Scope = nil })
	s.rounds(2, fleet.Heartbeat)
	for _, n := range s.nodes() {
		_ = s.resume(n)
		_ = s.steerMember(spool.WordResume, string(n.name), root)
	}
	_ = s.exec(s.lead, "thaw", func(w turn.World) error { return drive.Thaw(w, "root") })
	s.model.frozen = time.Time{}
	s.lead.Edit(func(r *gate.Rules) { r.Mode, r.Auto = gate.ModeAsk, nil })
	s.rounds(2, time.Minute)
	s.tap(spool.ActionStop)
	s.rounds(2, driftLook)
	if q := s.status(s.lead).Question; q != nil { // one about a rollback would hold the next up
		_ = s.answer(s.lead, spool.ActionSkip, q.SHA)
	}
	merge := fake.Commit{Files: s.server.Files(s.server.Tip).With("common/conf", fake.Text("the last\n")),
		Parents: slices.SortedFunc(maps.Keys(s.traits),
			func(a, b repo.SHA) int { return strings.Compare(a.String(), b.String()) })}
	tip := s.server.PushCommit(merge)
	for _, n := range s.nodes() {
		n.Repo.PushCommit(merge)
	}
	s.traits[tip] = good
	s.buttons = nil
	s.note("push %s on all", tip.Short())
	most := 1
	for _, n := range s.members {
		// A new place gives an edited file another name, and after a failed first apply only an order finds an edit.
		late := len(n.Rules.Sync) > 1 || !s.model.host(n).healthy
		if late && slices.ContainsFunc(slices.Collect(maps.Values(n.Files.At)), byHand) {
			most++
		}
	}
	if !s.rollOut(40) {
		s.require(false,
			"the last commit did not reach %v; the lead says: %s", s.behind(tip), s.status(s.lead).WaitingFor)
	}
	asked := len(s.model.commit(tip).yeses)
	s.require(asked >= 1 && asked <= most, "the last commit took %d questions", asked)
	s.rounds(2, time.Minute)
	s.model.allReported()
	for _, row := range s.status(s.lead).Fleet.Members {
		s.require(row.Applied != nil && *row.Applied == tip && row.Detail == nil, "the lead shows %s", fmt.Sprint(row))
	}
}
