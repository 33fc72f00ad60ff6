package fleetsim

import (
	"errors"
	"strings"
	"testing"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/turn"
	"pullgate/internal/spool"
)

const ops, dba quorum.UserID = 11, 12

func (s *scene) withQuorumOfTwo() {
	team := quorum.NewTeam(10, []quorum.Person{{Name: "ops", ID: ops}, {Name: "dba", ID: dba}})
	s.lead.Edit(func(r *gate.Rules) { r.Quorum = quorum.Rule{Panel: quorum.Panel{Team: team}, Need: 2} })
}

// by is one person's tap on the newest message that has buttons.
func (s *scene) by(user quorum.UserID, action spool.Action) {
	s.tapOn(s.buttons[len(s.buttons)-1], user, action)
	s.units(s.lead)
	s.minutes(2)
}

func TestAnOrderWaitsForTheQuorumAndNamesIt(t *testing.T) {
	s := newScene(t, "web1")
	s.withQuorumOfTwo()
	sha := s.push(good, "web")
	s.minutes(1)
	s.by(ops, spool.ActionApply)
	s.wantOn(sha)
	s.by(dba, spool.ActionApply)
	s.wantOn(sha, "web1")
	for _, e := range s.member("web1").Store.History {
		if e.Event == history.Approved && e.SHA == sha && e.By == "ops, dba" && e.Via == gate.ViaFleet {
			return
		}
	}
	t.Errorf("the member's history does not name both: %v", s.member("web1").Store.History)
}

func TestOneApproverStopsAndRollsBackButGoingOnTakesTheQuorum(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.withQuorumOfTwo()
	sha := s.push(good, "web")
	s.minutes(1)
	s.by(ops, spool.ActionApply)
	s.by(dba, spool.ActionApply)
	s.by(ops, spool.ActionStop)
	s.wantSaid("Stopped by ops", "2 people")
	for _, tap := range []struct {
		quorum.UserID
		spool.Action
	}{{dba, spool.ActionGoOn}, {dba, spool.ActionGoOn}, {99, spool.ActionGoOn}, {ops, spool.ActionTryAgain}, {dba, spool.ActionGoOn}} {
		s.by(tap.UserID, tap.Action)
		s.wantWaiting(s.lead, "has stopped")
	}
	s.by(ops, spool.ActionGoOn)
	s.minutes(4)
	s.wantOn(sha, "web1", "web2")
	s.by(dba, spool.ActionStop)
	s.by(dba, spool.ActionRollBack)
	s.wantOn(s.first, "web1", "web2")
}

func (s *scene) at(hour, minute int) {
	s.now = s.now.Truncate(24 * time.Hour).Add(time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute)
}

func TestAWaveWaitsForAMembersHoursAndThatIsNoSilence(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.edit("web1", func(r *gate.Rules) { r.Hours = notAtTen() })
	s.at(10, 0)
	sha := s.approve(good, "web")
	s.wantSaid("rolling out")
	s.rounds(5, 10*time.Minute)
	s.wantQuiet()
	if row := s.status(s.lead).Fleet.Members[0]; row.State != fleet.Waiting || row.Until.Hour() != 11 {
		t.Errorf("the lead shows %v, want waiting until 11:00", row)
	}

	s.board.Down = errors.New("connection refused") // and no approval was saved
	s.rounds(2, 10*time.Minute)
	s.wantOn(sha)
	s.board.Down = nil
	s.minutes(15)
	s.wantOn(sha, "web1", "web2")
}

func TestARollbackAndAnOrderThatChangesNothingWaitForNoHours(t *testing.T) {
	s := newScene(t, "web1", "db1")
	s.approve(good, "web")
	s.minutes(3)
	s.press(spool.ActionStop)
	for _, n := range []*node{s.lead, s.member("web1")} {
		n.Edit(func(r *gate.Rules) { r.Hours = notAtTen() })
	}
	s.at(10, 0)
	s.must(s.steer(spool.ActionRollBack))
	s.minutes(3)
	s.wantOn(s.first, "web1", "db1")

	s.lead.Edit(func(r *gate.Rules) { r.Hours.Allow = nil })
	s.reset(s.first)
	sha := s.approve(good, "db")
	s.minutes(3)
	s.wantOn(sha, "db1")
}

func TestTheLeadOpensNoWaveOutsideItsHoursOrInAFreeze(t *testing.T) {
	s := newScene(t, "web1", "web2", "db1")
	s.lead.Edit(func(r *gate.Rules) { r.Hours = notAtTen() })
	s.at(9, 55)
	sha := s.approve(good, "common")
	s.rounds(12, 5*time.Minute)
	s.wantOn(sha, "web1")
	s.wantWaiting(s.lead, "the lead's hours")
	s.rounds(2, 5*time.Minute)
	s.wantOn(sha, "web1", "web2")
	s.must(s.exec(s.lead, "freeze", func(w turn.World) error { return drive.Freeze(w, "2026-03-05", "", root.By) }))
	s.rounds(12, 5*time.Minute)
	s.wantOn(sha, "web1", "web2")
}

func TestInAutoModeTheLeadOrdersAStoppedCommitOnlyOnce(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.lead.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAuto })
	sha := s.push(failsApply, "web")
	s.rounds(20, 5*time.Minute)
	s.wantApplies("web1", sha, 1)
	s.wantSaid("has stopped")
}

func TestWhatMembersClaimNeitherBreaksAMessageNorStartsARepair(t *testing.T) {
	s := emptyScene(t)
	s.push(good, "common")
	long := strings.Repeat("<&>\u202e", 500)
	s.crowd(300, fleet.News{State: fleet.Undone, Detail: long, Fault: long, Lasting: true, Applied: [20]byte{1}, Paused: true, Unclean: true, Edited: 3})
	s.lead.Edit(func(r *gate.Rules) {
		r.Fleet.Waves = nil
		for _, host := range r.Fleet.Members[:100] {
			r.Fleet.Waves = append(r.Fleet.Waves, fleet.Globs{fleet.Glob(host)})
		}
	})
	s.tick(s.lead)
	s.wantSaid("members need a look")
	s.wantSaid("changes 300 of 300", "Silent: web0000")
	s.press(spool.ActionApply)
	s.rounds(3, 20*time.Minute)
	s.wantSaid("has stopped")
	s.lead.Request(spool.WordStatus)
	s.must(s.exec(s.lead, "requests", drive.Requests))
	s.wantSaid("Members (300)")
	for _, line := range s.trace {
		if strings.Contains(line, "repairing") || strings.Contains(line, "CHAT") && strings.Contains(line, "\u202e") {
			t.Error(line)
		}
	}
}
