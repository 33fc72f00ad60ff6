package fleetsim

import (
	"errors"
	"maps"
	"testing"
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

func TestStopTakesTheOrderBackAndGoOnGivesItAgain(t *testing.T) {
	s := newScene(t, "web1", "web2", "web3")
	s.member("web3").offline = true
	sha := s.approve(good, "web")
	s.minutes(14)
	s.press(spool.ActionStop)
	s.wantSaid("has stopped", "Stopped by")
	s.member("web3").offline = false
	s.minutes(3)
	s.wantOn(sha, "web1", "web2")
	s.wantStates("web1 ahead, web2 ahead, web3 soaked")
	s.press(spool.ActionGoOn)
	s.minutes(13)
	s.wantSaid("rolled out", "Applied and healthy (3)")
	s.wantApplies("web2", sha, 1)
}

func TestAStopReachesAnApprovalThatApplyHasNotTaken(t *testing.T) {
	s := newScene(t, "web1")
	sha := s.approve(good, "web")
	s.must(s.run(s.member("web1")))
	s.must(s.steer(spool.ActionStop))
	s.minutes(2)
	s.wantOn(sha)
}

func TestTheBoardCanHideAStopOnlyUntilTheOrderExpires(t *testing.T) {
	s := newScene(t, "web1")
	sha := s.approve(good, "web")
	hidden := maps.Clone(s.board.Branches)
	s.press(spool.ActionStop)
	s.now = s.now.Add(ttl)
	s.board.Branches = hidden
	s.tick(s.member("web1"))
	s.wantOn(sha)
	s.wantWaiting(s.member("web1"), "expired")
}

func TestOnlyTryAgainRepeatsAFailedCommit(t *testing.T) {
	s := newScene(t, "web1", "web2", "db1")
	s.member("web2").sick = true
	s.edit("web2", func(r *gate.Rules) { r.Recipe.OnFailure = install.FailurePause })
	sha := s.approve(good, "common")
	s.minutes(16)
	s.wantStates("db1 soaked, web1 ahead, web2 failed")
	s.press(spool.ActionTryAgain)
	s.minutes(3)
	s.wantApplies("web2", sha, 2)
	s.press(spool.ActionGoOn)
	s.member("web2").sick = false
	s.minutes(14)
	s.wantSaid("rolled out", "Left out (1): web2")
	s.rounds(6, ttl/2)
	s.wantApplies("web2", sha, 2)
	s.wantApplies("web1", sha, 1)
	s.wantQuiet()
}

func TestACommitUndoneAtAMembersTerminalStaysUndone(t *testing.T) {
	s := newScene(t, "web1")
	sha := s.approve(good, "web")
	s.minutes(13)
	s.undo(s.member("web1"))
	s.rounds(6, ttl/2)
	s.wantOn(s.first, "web1")
	s.wantStates("web1 undone")
	s.must(s.steer(spool.ActionTryAgain))
	s.minutes(1)
	s.wantOn(sha, "web1")
}

func TestTheQuestionAfterAStopShowsTheChangeFromEachCommitThatRuns(t *testing.T) {
	s := newScene(t, "web1", "web2")
	stopped := s.approve(failsLater, "web")
	s.minutes(15)
	revert := s.commit(stopped, s.server.Files(s.first), good)
	s.minutes(1)
	s.wantSaid(revert.String(), "changes 1 of 2", "Changes, wave 1: web1", "web/conf")
	s.press(spool.ActionApply)
	s.minutes(14)
	s.wantSaid("rolled out")
	s.wantOn(revert, "web1")
	if s.tap(spool.ActionGoOn) {
		t.Error("the stopped rollout still has its buttons")
	}
}

func TestAStoppedRolloutIsRolledBackAndTheFleetCountsForwardFromThere(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.approve(failsLater, "web")
	s.minutes(15)
	s.press(spool.ActionRollBack)
	s.minutes(3)
	s.wantSaid("is rolled back", "web1")
	s.wantOn(s.first, "web1", "web2")
	s.rounds(4, ttl/2)
	s.wantQuiet()
	s.reset(s.first)
	sha := s.approve(good, "web")
	s.minutes(26)
	s.wantOn(sha, "web1", "web2")
}

func TestAFinishedRolloutIsRolledBackToWhatEachHostRan(t *testing.T) {
	s := newScene(t, "web1", "db1", "pi1")
	second := s.approve(good, "web")
	s.minutes(15)
	s.approve(good, "common")
	s.minutes(26)
	s.member("pi1").offline = true
	_, err := s.askRollback(s.lead)
	s.must(err)
	s.press(spool.ActionApply)
	s.minutes(3)
	s.wantSaid("is rolled back", "Missed", "pi1")
	s.member("pi1").offline = false
	s.join("web2")
	s.minutes(4)
	s.wantOn(second, "web1", "web2")
	s.wantOn(s.first, "db1", "pi1")
}

func TestOnlyAllowRollbackLetsTheLeadSendAHostBack(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.edit("web1", func(r *gate.Rules) { r.Fleet.AllowRollback, r.AllowOlder = false, true })
	sha := s.approve(good, "web")
	s.minutes(14)
	s.press(spool.ActionStop)
	s.press(spool.ActionRollBack)
	s.minutes(3)
	s.wantSaid("the rollback has stopped", "web1 refused", "allow_rollback")
	s.wantOn(sha, "web1")
	s.edit("web1", func(r *gate.Rules) { r.Fleet.AllowRollback = true })
	s.press(spool.ActionTryAgain)
	s.minutes(3)
	s.wantOn(s.first, "web1", "web2")
}

func TestTheButtonsOfAStoppedRolloutAreVoidWhenAQuestionWouldBe(t *testing.T) {
	for name, spoil := range map[string]func(*scene){
		"a new config": func(s *scene) { s.lead.Edit(func(r *gate.Rules) { r.MaxFiles++ }) },
		"expiry":       func(s *scene) { s.now = s.now.Add(s.lead.Rules.ApprovalTTL) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "web1")
			sha := s.approve(good, "web")
			s.press(spool.ActionStop)
			spoil(s)
			s.press(spool.ActionGoOn)
			s.minutes(2)
			s.wantOn(sha)
			s.must(s.steer(spool.ActionGoOn))
			s.minutes(1)
			s.wantOn(sha, "web1")
		})
	}
}

func TestABoardThatIsDownEmptiedOrRolledBackOnlyDelays(t *testing.T) {
	s := newScene(t, "web1", "web2")
	old := maps.Clone(s.board.Branches)
	sha := s.approve(good, "web")
	s.board.Down = errors.New("connection refused")
	s.rounds(16, 30*time.Minute)
	s.board.Down = nil
	s.minutes(3)
	clear(s.board.Branches)
	s.minutes(9)
	s.board.Branches = old
	s.minutes(16)
	s.wantOn(sha, "web1", "web2")
	s.wantSaid("board", "connection refused")
	s.wantSaid("working again")
	s.wantSaid("rolled out")
	s.wantQuiet()
}

func TestARestoredLeadOrdersNothingUntilItIsResumed(t *testing.T) {
	for name, restore := range map[string]func(*scene, backup){
		"its state":   func(s *scene, b backup) { s.restoreState(s.lead, b) },
		"all of it":   func(s *scene, b backup) { s.restoreMachine(s.lead, b) },
		"reinstalled": func(s *scene, _ backup) { s.reinstall(s.lead) },
		"with the board, so that only a report shows it": func(s *scene, b backup) {
			s.restoreMachine(s.lead, b)
			delete(s.board.Branches, fleetName.OrderRef())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "web1", "web2")
			sha := s.approve(good, "web")
			s.minutes(5)
			b := s.backUp(s.lead)
			s.press(spool.ActionStop)
			s.minutes(2)
			restore(s, b)
			s.rounds(4, 10*time.Minute)
			s.wantSaid("paused", "resume")
			s.wantOn(sha, "web1")
			s.must(s.resume(s.lead))
			if !s.rollOut(10) {
				t.Fatal("it did not recover")
			}
		})
	}
}

func TestARestoredOrReinstalledMemberRecoversByItself(t *testing.T) {
	for name, restore := range map[string]func(*scene, *node, backup){
		"restored":    func(s *scene, n *node, b backup) { s.restoreMachine(n, b) },
		"reinstalled": func(s *scene, n *node, _ backup) { s.reinstall(n) },
		"reinstalled, with a slow clock and an empty board": func(s *scene, n *node, _ backup) {
			s.reinstall(n)
			n.skew = -fleet.MaxSkew
			clear(s.board.Branches)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "web1")
			b := s.backUp(s.member("web1"))
			sha := s.approve(good, "web")
			s.minutes(13)
			restore(s, s.member("web1"), b)
			s.minutes(2)
			s.wantOn(sha, "web1")
			s.approve(good, "web")
			s.chat = nil
			s.minutes(13)
			s.wantSaid("rolled out")
		})
	}
}

func TestACutOffApplyIsNotRepeatedWhenTheMemberIsResumed(t *testing.T) {
	s := newScene(t, "web1")
	sha := s.approve(good, "web")
	s.way = func(_ *node, c fake.Call) fake.Way {
		if c.Name == "Runner.Run" {
			return fake.CrashAfter
		}
		return fake.Works
	}
	s.minutes(3)
	s.wantSaid("has stopped", "web1 failed", "cut off")
	s.wantSaid("web1 cannot go on", "pullgate resume")
	s.way = nil
	s.must(s.resume(s.member("web1")))
	s.press(spool.ActionGoOn)
	s.rounds(4, ttl/2)
	s.wantApplies("web1", sha, 1)
}

func TestAutoModeBringsBackNothingThatWasStoppedOrUndone(t *testing.T) {
	for name, takeBack := range map[string]func(*scene){
		"stopped":            func(s *scene) { s.press(spool.ActionStop) },
		"rolled back":        func(s *scene) { s.press(spool.ActionStop); s.press(spool.ActionRollBack) },
		"undone on a member": func(s *scene) { s.minutes(12); s.undo(s.member("web1")) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "web1")
			s.lead.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAuto })
			s.push(good, "web")
			s.minutes(2)
			takeBack(s)
			s.minutes(3)
			next := s.push(good, "common")
			s.minutes(3)
			s.wantOn(next)
			if !s.tap(spool.ActionApply) {
				s.press(spool.ActionTryAgain)
			}
			s.minutes(2)
			s.wantOn(next, "web1")
		})
	}
}
