package fleetsim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

// A rollout does not stall, and what the owner reads is so.

func (s *scene) wantText(words ...string) string {
	s.t.Helper()
	return message.Plain(s.wantSaid(words...).Text)
}

func TestTheLeadSaysThatAMemberWaitsForItsDailyLimit(t *testing.T) {
	s := syncedScene(t, nil, "web1")
	s.edit("web1", func(r *gate.Rules) { r.QuestionsPerDay = 1 })
	sha := s.approve(good, "web")
	s.rounds(4, timeout/2)
	s.wantOn(sha)
	s.wantLine(s.said(), "web1", "daily limit")
	s.wantNoLine(s.said(), "hours")
	s.rounds(50, ttl/2)
	s.wantOn(sha, "web1")
}

func TestAMemberThatTheCommitDoesNotChangeHoldsNobodyUp(t *testing.T) {
	for name, trouble := range map[string]func(*scene, *node){
		"paused":  func(s *scene, n *node) { s.pause(n) },
		"offline": func(_ *scene, n *node) { n.offline = true },
		"refused": func(s *scene, n *node) { s.refuse(n) },
	} {
		t.Run(name, func(t *testing.T) {
			s := syncedScene(t, nil, "web1", "db1")
			trouble(s, s.member("web1"))
			sha := s.approve(good, "db")
			s.minutes(4)
			s.wantOn(sha, "db1")
			s.wantSaid("rolled out")
		})
	}
}

func TestAMemberWhoseConfigIsRefusedAppliesNothingAndSaysWhy(t *testing.T) {
	for when, taken := range map[string]bool{"before the order": false, "with the order taken": true} {
		t.Run(when, func(t *testing.T) {
			s := syncedScene(t, nil, "web1")
			sha := s.approve(good, "web")
			if taken {
				s.must(s.run(s.member("web1")))
			}
			s.refuse(s.member("web1"))
			s.rounds(8, 5*time.Minute)
			s.wantOn(sha)
			s.wantNoLine(s.wantText("has stopped", "web1", "soke"), "is applying")
			s.rounds(20, ttl/2)
			s.wantNoLine(s.said(), "has not reported")
		})
	}
}

func TestTheOwnerReadsWhatAFailedHostRunsNow(t *testing.T) {
	for name, c := range map[string]struct {
		on         install.OnFailure
		sick       bool
		want, lies string
	}{
		"rolled back":     {install.FailureRollback, false, "back on", "failed too"},
		"rollback failed": {install.FailureRollback, true, "rollback failed", "back on"},
		"left as it is":   {install.FailurePause, false, "only a part", "back on"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "web1", "web2")
			s.edit("web1", func(r *gate.Rules) { r.Recipe.OnFailure = c.on })
			s.member("web1").sick = c.sick
			s.approve(failsHealth, "web")
			s.minutes(3)
			text := s.wantText("has stopped")
			s.wantLine(text, "web1", c.want)
			s.wantNoLine(text, c.lies)
			if c.want == "back on" {
				s.wantLine(text, "web1", s.first.Short())
			}
		})
	}
}

func TestAHostThatFailsTheSoakOfFilesThatItHadIsNotSaidToHaveGoneBack(t *testing.T) {
	s := newScene(t, "web1", "db1")
	had := s.approve(failsLater, "web")
	s.minutes(15)
	s.wantSaid("has stopped")
	s.approve(good, "db")
	s.minutes(15)
	s.wantSaid("has stopped", "web1 failed, and still runs "+had.Short())
}

func TestOnlyAHostWithAHealthCheckIsCalledHealthy(t *testing.T) {
	s := syncedScene(t, func(s *scene) { s.edit("db1", func(r *gate.Rules) { r.Recipe.Health = nil }) }, "web1", "db1")
	s.approve(good, "common")
	s.minutes(4)
	text := s.wantText("rolled out", "db1")
	s.wantLine(text, "healthy", "web1")
	s.wantNoLine(text, "healthy", "db1")
}

func TestTheReportListsAHostOnce(t *testing.T) {
	s := syncedScene(t, nil, "web1", "db1")
	s.must(s.steerMember(spool.WordPause, "web1", root))
	s.approve(good, "db")
	s.minutes(4)
	if text := s.wantText("rolled out"); strings.Count(text, "web1") != 1 {
		t.Error(text)
	}
}

func forbidsRollback(r *gate.Rules) { r.Fleet.AllowRollback = false }

func TestARollbackPromisesNoHostThatDoesNotAllowIt(t *testing.T) {
	s := syncedScene(t, func(s *scene) { s.edit("web2", forbidsRollback) }, "web1", "web2")
	s.approve(good, "web")
	s.minutes(4)
	_, err := s.askRollback(s.lead)
	s.must(err)
	text := s.asked()
	s.wantLine(text, "web2", "allow_rollback")
	if !changes(text, "web1") || changes(text, "web2") {
		t.Errorf("web1 alone would go back:\n%s", text)
	}
}

func TestAFleetInWhichNoHostWentBackIsNotCalledRolledBack(t *testing.T) {
	s := syncedScene(t, func(s *scene) { s.edit("web1", forbidsRollback) }, "web1")
	sha := s.approve(good, "web")
	s.minutes(4)
	if _, err := s.askRollback(s.lead); err == nil {
		s.press(spool.ActionApply)
		s.minutes(3)
		s.tap(spool.ActionGoOn)
		s.minutes(3)
	}
	s.wantOn(sha, "web1")
	s.wantNoLine(s.said(), "is rolled back")
}

func TestTheQuestionPutsTheHostsThatChangeFirst(t *testing.T) {
	s := syncedScene(t, nil, "web1", "web2", "db1", "pi1")
	s.push(good, "db")
	text := s.asked()
	for _, host := range []fleet.Host{"web1", "web2", "pi1"} {
		if changes(text, host) || strings.Index(text, string(host)) < strings.Index(text, "db1") {
			t.Errorf("%s is listed as changing, or before db1:\n%s", host, text)
		}
	}
	if !changes(text, "db1") {
		t.Errorf("db1 is not listed as changing:\n%s", text)
	}
}

func TestTheQuestionListsForAHostOnlyFilesThatItGets(t *testing.T) {
	s := syncedScene(t, nil, "web1", "pi1")
	s.member("pi1").offline = true
	s.pushPaths(good, "pi/conf", "web/conf")
	s.tick(s.lead)
	s.press(spool.ActionApply)
	s.minutes(8)
	s.wantSaid("rolled out", "Missed")
	s.push(good, "common")
	_, own, _ := strings.Cut(s.asked(), "On pi1:")
	s.wantLine(own, "pi/conf")
	s.wantNoLine(own, "web/conf")
}

func TestRetryIsNotAdvisedWhereItCannotHelp(t *testing.T) {
	s := newScene(t, "web1")
	s.join("db1").Edit(func(r *gate.Rules) { r.MaxTreeBytes = 1 })
	s.minutes(4)
	s.wantNoLine(s.wantText("db1", "refused"), "To order it again")
}

func TestResumeOnTheLeadNamesTheMembersThatStayPaused(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.pause(s.member("web2"))
	s.lead.Store.Pause = gate.PausedByChat
	s.minutes(2)
	s.chat = nil
	s.lead.Request(spool.WordResume)
	s.must(s.exec(s.lead, "requests", drive.Requests))
	s.wantLine(s.said(), "web2", "paused")
	s.wantNoLine(s.said(), "web1", "paused")
}

// clone starts a copy of a member's whole disk on another machine.
func (s *scene) clone(host fleet.Host) *node {
	n := s.twin(s.member(host))
	s.members = append(s.members, n)
	s.tick(n) // fetches what the disk would have
	s.restoreMachine(n, s.backUp(s.member(host)))
	return n
}

func TestTwoHostsWithOneNameAndKeyAreNamedOnceAndDoNotFlap(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.clone("web1")
	s.pause(s.member("web1")) // so that their news differs
	s.rounds(12, 5*time.Minute)
	s.wantSaid("web1", "this name and key")
	posts := len(s.model.posts)
	s.minutes(60)
	s.wantQuiet()
	if pushes := len(s.model.posts) - posts; pushes > 20 {
		t.Errorf("the board got %d pushes in 60 polls", pushes)
	}
}

func TestNeitherCloneOpensAWaveOrTakesOnTheOthersFailure(t *testing.T) {
	for name, sick := range map[string]bool{"one fails": true, "both are healthy": false} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "web1", "web2")
			s.clone("web1").sick = sick
			s.rounds(6, 5*time.Minute)
			sha := s.approve(good, "web")
			s.minutes(50)
			s.wantApplies("web2", sha, 0)
			s.wantSaid("has stopped", "web1")
			if says := s.status(s.member("web1")).WaitingFor; strings.Contains(says, "failed") {
				t.Errorf("the healthy one says: %s", says)
			}
		})
	}
}

func TestTheFleetGoesOnOnceTheCloneIsGone(t *testing.T) {
	s := newScene(t, "web1", "web2")
	clone := s.clone("web1")
	s.rounds(12, 5*time.Minute)
	s.members = slices.DeleteFunc(s.members, func(n *node) bool { return n == clone })
	s.must(s.resume(s.member("web1")))
	s.minutes(2)
	sha := s.approve(good, "web")
	s.minutes(15)
	s.wantOn(sha, "web1", "web2")
}

func TestAMemberThatRebootsIsNoClone(t *testing.T) {
	s := newScene(t, "web1", "web2")
	sha := s.approve(good, "web")
	for range 15 {
		s.reboot(s.member("web1"))
		s.minutes(1)
	}
	s.wantOn(sha, "web1", "web2")
	s.wantNoLine(s.said(), "this name and key")
}

func TestOneCommandTakesTheFleetBackFromASecondLead(t *testing.T) {
	for name, key := range map[string]string{"with the same key": "lead",
		"with another key that the members list": "spare"} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "web1", "web2")
			for _, n := range s.members {
				n.keys.Lead = []string{"lead", "spare"}
			}
			second := s.twin(s.lead)
			second.keys.Own, s.model.leadRestored = key, true
			s.now = s.now.Add(time.Minute)
			_ = s.run(second)
			_ = s.resume(second)
			_ = s.run(second)
			s.tickMembers()
			s.minutes(3)
			s.wantSaid("second lead", "resume")
			s.must(s.resume(s.lead))
			sha := s.push(good, "web")
			if !s.rollOut(10) {
				t.Fatal("the first lead has not got the fleet back")
			}
			s.wantOn(sha, "web1", "web2")
		})
	}
}
