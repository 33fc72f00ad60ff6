package fleetsim

import (
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/spool"
)

// missesARollout has db1 left out of a rollout that one tap approves, and then resumes it.
func missesARollout(s *scene, paths ...string) (question string) {
	s.t.Helper()
	s.must(s.steerMember(spool.WordPause, "db1", root))
	s.rounds(2, driftLook)
	s.pushPaths(good, paths...)
	question = s.asked()
	s.press(spool.ActionApply)
	s.minutes(6)
	s.must(s.steerMember(spool.WordResume, "db1", root))
	s.minutes(6)
	return question
}

func TestAResumedMemberGetsNoWatchedPathForOneTap(t *testing.T) {
	s := syncedScene(t, func(s *scene) {
		s.lead.Edit(approvers(2))
		s.edit("db1", func(r *gate.Rules) { r.Watch = pattern.Globs{"db/conf"} })
	}, "web1", "db1")
	missesARollout(s, "common/conf", "db/conf")
	s.wantFileOf("db1", "db/conf", s.first)
}

func TestAResumedMemberKeepsAnEditThatNoQuestionNamed(t *testing.T) {
	s := syncedScene(t, nil, "web1", "db1")
	edit := s.editByHand(s.member("db1"), "db/conf")
	if !hasLine(missesARollout(s, "common/conf"), "db1", "db/conf") {
		s.wantFile("db1", "db/conf", edit)
	}
}

func TestAResumedMemberGetsNoWiderScopeThatNoQuestionShowed(t *testing.T) {
	s := syncedScene(t, func(s *scene) {
		s.lead.Edit(approvers(2))
		s.lead.Edit(func(r *gate.Rules) { r.Watch = pattern.Globs{"pi/**"} })
	}, "web1", "db1")
	s.must(s.steerMember(spool.WordPause, "db1", root))
	s.edit("db1", widens("pi"))
	missesARollout(s, "common/conf")
	s.wantFile("db1", "pi/conf", "")
}

func TestAnOldAutoOrderBringsNoWiderScopeUnnamed(t *testing.T) {
	for name, asks := range map[string]bool{"in auto mode": false, "back in ask mode": true} {
		t.Run(name, func(t *testing.T) {
			s := syncedScene(t, nil, "web1", "db1")
			s.autoLead()
			s.push(good, "web") // which does not change db1
			s.minutes(8)
			s.wantSaid("rolled out")
			if asks {
				s.lead.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAsk })
			}
			s.rounds(4, ttl/2)
			s.chat = nil
			s.edit("db1", widens("pi"))
			s.minutes(8)
			if s.member("db1").file("pi/conf") != "" && (asks || !hasLine(s.said(), "pi/conf")) {
				t.Fatalf("db1 got pi/conf, and the chat has only: %q", s.said())
			}
		})
	}
}

func TestTryAgainOfARollbackCoversNoWiderScope(t *testing.T) {
	s := syncedScene(t, func(s *scene) {
		s.lead.Edit(approvers(2))
		s.lead.Edit(func(r *gate.Rules) { r.Watch = pattern.Globs{"pi/**"} })
	}, "web1", "db1")
	s.approve(good, "db") // which does not change web1
	s.minutes(8)
	s.wantSaid("rolled out")
	s.approve(good, "common")
	s.minutes(1)
	s.press(spool.ActionStop)
	s.edit("web1", widens("pi"))
	s.editByHand(s.member("web1"), "web/conf")
	s.press(spool.ActionRollBack)
	s.minutes(4)
	s.wantSaid("the rollback has stopped", "web1", "web/conf")
	s.press(spool.ActionTryAgain)
	s.minutes(8)
	s.wantFile("web1", "pi/conf", "")
}

func TestACoverOfAnEditEndsWithThatEdit(t *testing.T) {
	s := syncedScene(t, nil, "web1", "db1")
	s.editByHand(s.member("web1"), "web/conf")
	s.rounds(2, driftLook)
	s.approve(good, "common")
	s.minutes(8)
	s.wantSaid("rolled out")
	s.approve(good, "common")
	s.minutes(1)
	s.press(spool.ActionStop)
	edit := s.editByHand(s.member("web1"), "web/conf")
	s.press(spool.ActionRollBack)
	s.minutes(4)
	s.wantFile("web1", "web/conf", edit)
}

func TestTheLeadsCheckQuotesNothingThatAMemberHides(t *testing.T) {
	hide := func(r *gate.Rules) { r.Hide = pattern.Globs{"common/secret"} }
	for name, who := range map[string]func(*scene) *node{
		"control, the lead hides": func(s *scene) *node { return s.lead }, "a member hides": func(s *scene) *node { return s.members[0] },
	} {
		t.Run(name, func(t *testing.T) {
			s := syncedScene(t, func(s *scene) { who(s).Edit(hide) }, "web1")
			s.lead.Edit(func(r *gate.Rules) { r.Check = []string{"/bin/check"} })
			s.pushPaths(failsCheck, "common/secret")
			s.minutes(2)
			s.wantNoLine(s.said(), "hunter2")
		})
	}
}

func TestHostsThatRefusedAnUnprovenCommitStillGoOneAtATime(t *testing.T) {
	s := newScene(t, "pi1", "pi2")
	for _, n := range s.members {
		n.offline = true
		n.Edit(func(r *gate.Rules) { r.Check = []string{"/bin/check"} })
	}
	sha := s.approve(failsCheck, "common")
	s.minutes(12)
	for _, n := range s.members {
		n.offline = false
	}
	s.minutes(12)
	s.wantStates("pi1 refused, pi2 refused")
	for _, n := range s.members { // the check was at fault, and is mended everywhere
		n.Edit(func(r *gate.Rules) { r.Check = nil })
	}
	s.minutes(2)
	if want := s.server.Files(sha); s.model.host(s.members[0]).on == sha && s.model.host(s.members[1]).on == sha {
		t.Fatalf("both have %s (%d files), and neither has soaked", sha.Short(), len(want))
	}
}

func TestAHostShownAsUnchangedDoesNotLoseAnEdit(t *testing.T) {
	s := syncedScene(t, nil, "web1", "db1")
	old := s.backUp(s.member("db1"))
	s.approve(good, "db")
	s.minutes(8)
	s.wantSaid("rolled out")
	s.editByHand(s.member("db1"), "common/conf")
	s.rounds(2, driftLook)
	s.push(good, "web")
	s.wantNoLine(s.asked(), "db1", "common/conf")
	s.press(spool.ActionApply)
	s.minutes(8)
	s.restoreMachine(s.member("db1"), old)
	edit := s.editByHand(s.member("db1"), "common/conf")
	s.minutes(8)
	s.wantFile("db1", "common/conf", edit)
}

func TestAWatchedPathTakesItsQuorumOnAHostThatMovedSinceItsReport(t *testing.T) {
	s := syncedScene(t, func(s *scene) {
		s.lead.Edit(approvers(2))
		s.edit("web1", func(r *gate.Rules) { r.Watch = pattern.Globs{"web/conf"} })
	}, "web1")
	web1 := s.member("web1")
	x := s.push(good, "web")
	s.tick(s.lead)
	s.approveAll()
	s.must(s.run(web1))
	s.must(s.apply(web1))
	web1.offline = true // before it could report
	s.wantFileOf("web1", "web/conf", x)
	s.minutes(1)
	s.press(spool.ActionStop)
	s.pushFile("web/conf", s.server.Files(s.first)["web/conf"])
	s.push(good, "common")
	s.asked()
	s.press(spool.ActionApply)
	web1.offline = false
	s.minutes(6)
	s.wantFileOf("web1", "web/conf", x)
}
