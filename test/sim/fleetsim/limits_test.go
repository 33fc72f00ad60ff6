package fleetsim

import (
	"testing"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// How far an approval, and a member's word, reach.

func TestAHigherTagOnAnOlderCommitTakesNoMemberBack(t *testing.T) {
	s := taggedScene(t, "web1", "web2")
	for _, n := range s.nodes() {
		n.Edit(func(r *gate.Rules) { r.AllowOlder, r.Fleet.AllowRollback = true, false })
	}
	s.member("web2").offline = true
	older := s.push(good, "common")
	newer := s.release("v1.1.0")
	s.minutes(1)
	s.press(spool.ActionStop)
	s.member("web2").offline = false
	s.tag("v1.2.0", older, s.nodes()...)
	s.minutes(2)
	s.press(spool.ActionApply)
	s.minutes(4)
	s.wantOn(newer, "web1")
	s.wantOn(older, "web2")
	s.wantStates("web1 ahead, web2 soaked")
}

func TestALeadThatHasForgottenAllStillAsksAboutWhatAMemberUndid(t *testing.T) {
	s := newScene(t, "web1")
	s.lead.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAuto })
	sha := s.push(good, "web")
	s.minutes(14)
	s.undo(s.member("web1"))
	s.reinstall(s.lead)
	s.minutes(2)
	s.must(s.resume(s.lead))
	s.minutes(3)
	s.wantOn(s.first, "web1")
	s.wantSaid("Apply this commit?", "which you undid on web1")
	s.press(spool.ActionApply)
	s.minutes(2)
	s.wantOn(sha, "web1")
}

func TestAQuorumThatIsRaisedDuringARolloutCountsForGoingOn(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.approve(good, "web")
	s.withQuorumOfTwo()
	s.minutes(1)
	s.by(ops, spool.ActionStop)
	s.by(dba, spool.ActionGoOn)
	s.wantWaiting(s.lead, "has stopped")
}

func TestGoingOnWithARollbackTakesTheQuorumThatItsQuestionTook(t *testing.T) {
	s := newScene(t, "web1")
	s.approve(good, "web")
	s.minutes(14)
	s.withQuorumOfTwo()
	s.member("web1").offline = true
	_, err := s.askRollback(s.lead)
	s.must(err)
	s.by(ops, spool.ActionApply)
	s.by(dba, spool.ActionApply)
	s.by(ops, spool.ActionStop)
	s.by(dba, spool.ActionGoOn)
	s.wantWaiting(s.lead, "has stopped")
}

func TestApplyNowStopsPassingTheHoursWhenTheConfigForbidsIt(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.lead.Edit(func(r *gate.Rules) { r.Hours = notAtTen(); r.Hours.Override = true })
	s.at(10, 0)
	sha := s.push(good, "web")
	s.tick(s.lead)
	s.press(spool.ActionApplyNow)
	s.lead.Edit(func(r *gate.Rules) { r.Hours.Override = false })
	s.rounds(5, 5*time.Minute)
	s.wantOn(sha, "web1")
}

func TestAnOldReportShowsNoDeadHostAsAlive(t *testing.T) {
	s := newScene(t, "web1")
	s.member("web1").offline = true
	s.now = s.now.Add(30 * 24 * time.Hour)
	s.reinstall(s.lead)
	s.minutes(1)
	s.wantStates("web1 silent")
	s.wantSaid("web1 has not reported")
}

func TestAMemberThatFlapsLeavesNoticesForTheOthers(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.member("web1").offline, s.member("web2").offline = true, true
	seen := s.member("web1").Store.State().Member.Seen
	for i := range 45 {
		report := fleet.Report{Header: fleet.Header{Version: fleet.ReportVersion, Fleet: fleetName}, Host: "web1", Counter: 1<<60 + uint64(i),
			Time: s.now, Seen: seen, News: fleet.News{State: fleet.Idle, Edited: i % 2}}
		s.board.Branches[fleetName.ReportRef("web1")], _ = report.Seal(fake.Keys{Own: "web1"})
		s.rounds(1, 10*time.Minute)
	}
	s.wantSaid("web2 has not reported")
}
