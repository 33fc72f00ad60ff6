package fleetsim

import (
	"errors"
	"slices"
	"testing"
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/review/change"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

func TestOneTapGoesThroughTheWavesAsEachHasSoaked(t *testing.T) {
	s := newScene(t, "web1", "web2", "web3", "db1")
	sha := s.approve(good, "common")
	s.wantSaid("changes 4 of 4 members", "wave 1: web1", "wave 2: web2, web3", "wave 3: db1")
	live := s.wantSaid("rolling out")
	s.minutes(11)
	s.wantOn(sha, "web1")
	s.minutes(3)
	s.wantOn(sha, "web1", "web2", "web3")
	s.wantStates("db1 soaked, web1 soaked, web2 soaking, web3 soaking")
	s.wantQuiet()
	if !slices.ContainsFunc(s.chat, func(m spool.Message) bool { return m.Kind == spool.Update && m.Question == live.Question }) {
		t.Error("the live message was never edited")
	}
	s.minutes(26)
	s.wantOn(sha, "web1", "web2", "web3", "db1")
	s.wantSaid("rolled out", "Applied and healthy (4)")
	if len(s.buttons) > 0 {
		t.Errorf("buttons are left: %v", s.buttons)
	}
}

func TestWithNoSoakTheFirstHealthCheckCounts(t *testing.T) {
	s := newScene(t, "web1", "db1")
	s.lead.Edit(func(r *gate.Rules) { r.Fleet.Soak = 0 })
	before := len(s.member("web1").Runner.Ran)
	sha := s.approve(good, "common")
	s.minutes(2)
	s.wantOn(sha, "web1", "db1")
	if got := len(s.member("web1").Runner.Ran) - before; got != 2 {
		t.Errorf("web1 ran %d commands, want apply and health", got)
	}
}

func TestTheCanaryStopsABadCommit(t *testing.T) {
	for t1, cause := range map[trait]string{failsCheck: "refused", failsApply: "apply: exit status 1", failsHealth: "health: exit status 1", failsLater: "after the soak"} {
		t.Run(string(t1), func(t *testing.T) {
			s := newScene(t, "web1", "web2")
			s.edit("web1", func(r *gate.Rules) { r.Check, r.MaxFailedTries = []string{"/bin/check"}, 5 })
			sha := s.approve(t1, "common")
			s.minutes(15)
			s.wantSaid("has stopped", "web1", cause)
			s.rounds(6, ttl/2)
			s.wantApplies("web2", sha, 0)
			s.wantQuiet()
			s.wantWaiting(s.lead, "has stopped at web1")
		})
	}
}

func TestOutputReachesTheLeadOnlyUnderReportOutput(t *testing.T) {
	s := newScene(t, "web1")
	s.edit("web1", func(r *gate.Rules) { r.Recipe.ReportOutput = true })
	s.approve(failsApply, "common")
	s.minutes(2)
	s.wantSaid("has stopped", "password=hunter2 <b>")
	s.broken = "" // the model's promise is for the default
}

func TestWhereTheFirstWaveIsNoCanaryOneHostThatChangesGoesFirst(t *testing.T) {
	t.Run("nothing changes in it", func(t *testing.T) {
		s := newScene(t, "web1", "db1", "db2", "db3")
		sha := s.approve(good, "db")
		s.wantSaid("changes 3 of 4", "No change: web1")
		s.minutes(10)
		s.wantOn(sha, "db1")
		s.wantApplies("web1", sha, 0)
		s.minutes(5)
		s.wantOn(sha, "db1", "db2", "db3")
	})
	t.Run("it is offline", func(t *testing.T) {
		s := newScene(t, "web1", "web2", "web3")
		s.member("web1").offline = true
		sha := s.approve(good, "web")
		s.minutes(32)
		s.wantSaid("has stopped", "web1 ran out of time")
		s.press(spool.ActionGoOn)
		s.minutes(10)
		s.wantOn(sha, "web2")
	})
}

func TestAnUnchangedCanaryThatNeverSoakedItsFilesSoaksThemNow(t *testing.T) {
	s := newScene(t, "web1", "web2", "db1")
	s.approve(failsLater, "web")
	s.minutes(15)
	s.wantSaid("has stopped")
	sha := s.approve(good, "db")
	s.minutes(15)
	s.wantSaid("has stopped", "web1", "after the soak")
	s.wantOn(sha)
}

func TestAHostThatMayMissHoldsNobodyUpAndCatchesUp(t *testing.T) {
	s := newScene(t, "web1", "pi1")
	s.member("pi1").offline = true
	sha := s.approve(good, "common")
	s.minutes(16)
	s.wantSaid("rolled out", "Missed", "pi1")
	s.rounds(30, ttl/2)
	s.wantQuiet()
	s.wantStates("pi1 silent, web1 soaked")
	s.member("pi1").offline = false
	s.minutes(1)
	s.wantOn(sha, "web1", "pi1")
}

func TestTheFailureOfAHostThatMayMissCounts(t *testing.T) {
	s := newScene(t, "web1", "pi1", "db1")
	s.member("pi1").sick = true
	s.approve(good, "common")
	s.minutes(16)
	s.wantSaid("has stopped", "pi1 failed")
}

func TestSeveralOfflineHostsDoNotCatchUpWithNoCanary(t *testing.T) {
	s := newScene(t, "web1", "pi1", "pi2")
	s.member("pi1").offline, s.member("pi2").offline = true, true
	sha := s.approve(good, "pi")
	s.minutes(40)
	s.wantSaid("rolled out", "Missed", "pi1, pi2")
	s.member("pi1").offline, s.member("pi2").offline = false, false
	s.minutes(5)
	if first, second := s.model.host(s.member("pi1")).on, s.model.host(s.member("pi2")).on; first == second {
		t.Fatalf("both are on %s, want one on each commit", first.Short())
	}
	s.minutes(10)
	s.wantOn(sha, "pi1", "pi2")
}

func TestANewMemberCatchesUpWithNoQuestion(t *testing.T) {
	s := newScene(t, "web1")
	s.join("db1")
	s.minutes(2)
	s.wantOn(s.first, "web1", "db1")
	s.wantQuiet()
}

func TestAFailureWhileCatchingUpIsToldOnceAndRepeatedOnlyOnRequest(t *testing.T) {
	s := newScene(t, "web1")
	s.join("db1").sick = true
	s.rounds(8, ttl/2)
	s.wantSaid("db1 was ordered to", "failed", "retry")
	s.wantQuiet()
	s.wantApplies("db1", s.first, 1)
	s.member("db1").sick = false
	s.must(s.steer(spool.ActionTryAgain))
	s.minutes(2)
	s.wantStates("db1 soaking, web1 soaked")
}

func TestTheLeadAsksOnlyWhenAMemberWouldChange(t *testing.T) {
	s := newScene(t, "web1")
	sha := s.push(good, "db")
	s.minutes(3)
	s.wantQuiet()
	s.join("db1").offline = true
	s.minutes(1)
	s.wantSaid(sha.String(), "Silent: db1")
}

func TestTheQuestionNamesMembersThatNeedALook(t *testing.T) {
	s := newScene(t, "web1", "web2", "db1")
	s.edit("web1", func(r *gate.Rules) { r.Recipe.OnFailure = install.FailurePause })
	s.approve(failsApply, "web")
	s.pause(s.member("web2"))
	s.member("db1").offline = true
	s.rounds(3, fleet.Heartbeat)
	s.wantOn(s.first, "web2", "db1") // and the standing order has not taken web1 back
	s.push(good, "common")
	s.minutes(1)
	s.wantSaid("Silent: db1", "Paused: web2", "part way to a commit: web1")
}

func TestAMemberRefusesAChangeThatTheLeadsScopeHid(t *testing.T) {
	s := newScene(t, "web1")
	s.lead.Edit(func(r *gate.Rules) { r.Scope = pattern.List{"common/**"} })
	s.push(good, "web")
	sha := s.approve(good, "common")
	s.minutes(2)
	s.wantSaid("has stopped", "web/conf", "outside the lead's")
	s.wantOn(sha)
}

func TestAMemberJudgesTheOrderedCommitAndNotTheTip(t *testing.T) {
	s := newScene(t, "web1")
	sha := s.approve(good, "web")
	s.push(failsApply, "web")
	s.minutes(1)
	s.wantOn(sha, "web1")
}

func TestAMemberHoldsAnOrderToItsOwnGate(t *testing.T) {
	for cause, spoil := range map[string]func(*scene){
		"not on the branch": func(s *scene) { s.reset(s.first) },
		"signature":         func(s *scene) { s.edit("web1", func(r *gate.Rules) { r.Signed = change.RequireTip }) },
		"too large":         func(s *scene) { s.edit("web1", func(r *gate.Rules) { r.MaxFiles = 1 }) },
		"is paused":         func(s *scene) { s.pause(s.member("web1")) },
		"no route to host":  func(s *scene) { s.member("web1").Repo.Down = errors.New("no route to host") },
		"skip it":           func(s *scene) { s.must(s.answer(s.member("web1"), spool.ActionSkip, s.server.Tip)) },
	} {
		t.Run(cause, func(t *testing.T) {
			s := newScene(t, "web1")
			sha := s.approve(good, "web")
			spoil(s)
			s.rounds(5, 10*time.Minute)
			s.wantSaid("has stopped", "web1", cause)
			s.wantOn(sha)
		})
	}
}

func TestAMemberKeepsAChangeOnlyIfItStillReachesTheBoard(t *testing.T) {
	s := newScene(t, "web1")
	web1 := s.member("web1")
	web1.Edit(func(r *gate.Rules) { r.Recipe.KeepWithin = 5 * time.Minute })
	kept := s.approve(good, "web")
	s.minutes(15)
	s.wantSaid("rolled out")

	cuts := s.approve(good, "web")
	s.way = func(n *node, c fake.Call) fake.Way {
		if c.Name == "Board.List" && s.model.host(n).on == cuts {
			return fake.ErrorLost
		}
		return fake.Works
	}
	s.minutes(9)
	s.wantOn(kept, "web1")
	s.wantSaid("has stopped", "could not reach the board")
}

func TestAPausedLeadOpensNoWaveAndBlamesNobody(t *testing.T) {
	s := newScene(t, "web1", "web2")
	sha := s.approve(good, "web")
	s.wantSaid("rolling out")
	s.pause(s.lead)
	s.rounds(8, 15*time.Minute)
	s.wantOn(sha, "web1")
	s.wantSaid("paused on the host")
	s.wantQuiet()
	s.must(s.resume(s.lead))
	s.minutes(1)
	s.wantOn(sha, "web1", "web2")
}

func TestTheOwnerHearsOnceOfADeadHostAndOfAFault(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.member("web2").offline = true
	s.rounds(48, ttl/2)
	s.wantSaid("web2 has not reported")
	s.wantQuiet()
	s.member("web2").offline = false
	s.member("web1").keys.Lead = nil
	s.rounds(8, ttl/2)
	s.wantSaid("web2 is in order")
	s.wantSaid("web1 cannot go on", "not signed by a key")
	s.wantQuiet()
	s.wantWaiting(s.member("web1"), "not signed by a key")
}

func TestAnIdleRoundListsTheBoardAndWritesNothing(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.rounds(2, ttl/2) // a renewal has just been read
	for _, n := range s.nodes() {
		clear(s.calls)
		s.must(s.run(n))
		fetches := 0
		if n == s.lead {
			fetches = 1
		}
		for call, want := range map[string]int{"Board.List": 1, "Board.Read": 0, "Board.Publish": 0, "Store.Save": 0, "Repo.Fetch": fetches} {
			if s.calls[call] != want {
				t.Errorf("%s made %d calls of %s, want %d", n.name, s.calls[call], call, want)
			}
		}
	}
}
