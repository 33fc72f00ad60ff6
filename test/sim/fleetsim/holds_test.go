package fleetsim

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// A Stop holds, and so does the canary.

// touchedBy lists the hosts on which apply ever ran for a commit.
func (s *scene) touchedBy(sha repo.SHA) (hosts []fleet.Host) {
	for _, n := range s.members {
		if slices.Contains(s.model.host(n).tried, sha) {
			hosts = append(hosts, n.name)
		}
	}
	return hosts
}

func (s *scene) wantTouched(sha repo.SHA, want int) {
	s.t.Helper()
	if got := s.touchedBy(sha); len(got) != want {
		s.t.Fatalf("%s went to %v, want %d hosts", sha.Short(), got, want)
	}
}

// idlers are the ways in which a lead gives no new order.
var idlers = map[string]func(*scene){
	"refused": func(s *scene) { s.refuse(s.lead) },
	"off":     func(s *scene) { s.lead.Edit(func(r *gate.Rules) { r.Mode = gate.ModeOff }) },
	"paused":  func(s *scene) { s.pause(s.lead) },
}

func TestALeadThatGivesNoOrdersStillPublishesAStop(t *testing.T) {
	for name, idle := range idlers {
		for how, stop := range map[string]func(*scene){
			"a tap":     func(s *scene) { s.press(spool.ActionStop) },
			"a command": func(s *scene) { s.must(s.steer(spool.ActionStop)) },
		} {
			t.Run(name+", by "+how, func(t *testing.T) {
				s := newScene(t, "web1")
				sha := s.approve(good, "web")
				idle(s)
				s.tick(s.lead)
				stop(s)
				s.minutes(5)
				s.wantTouched(sha, 0)
				s.wantLine(s.said(), "has stopped")
			})
		}
	}
}

func TestALeadThatGivesNoOrdersOpensNoWaveAndGoesOnOnceItDoes(t *testing.T) {
	for name, idle := range idlers {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "web1", "web2")
			sha := s.approve(good, "web")
			idle(s)
			s.rounds(8, 15*time.Minute)
			s.wantOn(sha, "web1")
			s.lead.Refusal = nil
			s.lead.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAsk })
			s.must(s.resume(s.lead))
			s.minutes(3)
			s.wantOn(sha, "web1", "web2")
		})
	}
}

func TestNothingSaysThatAnOrderIsTakenBackUntilTheBoardHasThat(t *testing.T) {
	s := newScene(t, "web1")
	s.approve(good, "web")
	s.board.Down = errors.New("connection refused")
	s.press(spool.ActionStop)
	s.minutes(3)
	s.wantNoLine(s.said(), takenBack)
	s.wantSaid("has stopped", "may still start")
	s.board.Down = nil
	s.minutes(2)
	s.wantLine(s.said(), takenBack)
}

func TestRemovingAndAddingEveryMemberLetsNoBadCommitPastTheCanary(t *testing.T) {
	for name, between := range map[string]int{"at once": 0, "with runs between": 3} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "web1", "web2", "db1")
			sha := s.approve(failsHealth, "common")
			for _, n := range s.members {
				s.unlist(n)
			}
			for range between + 1 {
				s.tick(s.lead)
			}
			s.minutes(between)
			for _, n := range s.members {
				s.list(n)
			}
			s.rounds(12, 5*time.Minute)
			if got := s.touchedBy(sha); len(got) > 1 {
				t.Errorf("the bad commit went to %v", got)
			}
			s.wantNoLine(s.said(), "rolled out")
			s.wantSaid("has stopped")
		})
	}
}

func TestHostsThatMayMissAndAreOnlineAreWaitedForAndOneFailureStopsTheRest(t *testing.T) {
	s := newScene(t, "web1", "pi1", "pi2", "pi3")
	sha := s.approve(failsHealth, "pi")
	s.rounds(20, 2*time.Minute)
	s.wantTouched(sha, 1)
	s.wantNoLine(s.said(), "Missed")
	s.wantSaid("has stopped", "pi1 failed")
}

func TestALastWaveThatMayMissIsNotMissedBeforeItCouldPoll(t *testing.T) {
	s := newScene(t, "web1", "pi1", "pi2")
	s.member("pi1").sick, s.member("pi2").offline = true, true
	sha := s.approve(good, "common")
	s.minutes(20)
	s.wantNoLine(s.said(), "Missed")
	s.wantSaid("has stopped", "pi1 failed")
	s.member("pi2").offline = false
	s.minutes(5)
	s.wantApplies("pi2", sha, 0)
}

func TestAHostThatMayMissIsWaitedForThreeMinutesAndASilentOneNotAtAll(t *testing.T) {
	for name, c := range map[string]struct {
		away  time.Duration
		waits bool
	}{"just gone": {0, true}, "known to be silent": {fleet.SilentAfter, false}} {
		t.Run(name, func(t *testing.T) {
			s := syncedScene(t, nil, "web1", "pi1")
			s.member("pi1").offline = true
			s.rounds(8, c.away/7)
			s.approve(good, "common")
			s.minutes(3)
			if over := hasLine(s.said(), "rolled out"); over == c.waits {
				t.Fatalf("after three minutes the rollout is over: %v", over)
			}
			s.minutes(4)
			s.wantSaid("rolled out", "Missed", "pi1")
		})
	}
}

func TestAFirstWaveOfSeveralHostsStartsWithOne(t *testing.T) {
	s := newScene(t, "web1", "web2", "web3")
	s.lead.Edit(func(r *gate.Rules) { r.Fleet.Waves = []fleet.Globs{{"*"}} })
	sha := s.approve(good, "web")
	s.minutes(9)
	s.wantTouched(sha, 1)
	s.minutes(6)
	s.wantTouched(sha, 3)
}

func TestHostsCatchUpOneAtATimeWithACommitThatNoneHasSoaked(t *testing.T) {
	for _, fate := range []trait{good, failsHealth} {
		t.Run(string(fate), func(t *testing.T) {
			s := newScene(t, "web1", "pi1")
			s.member("pi1").offline = true
			sha := s.approve(fate, "pi")
			s.minutes(8)
			s.wantSaid("rolled out", "Missed")
			s.member("pi1").offline = false
			for i := range 2 {
				s.join(fleet.Host(fmt.Sprint("pi", i+2)))
			}
			s.minutes(9)
			s.wantTouched(sha, 1)
			s.rounds(12, 5*time.Minute)
			s.wantTouched(sha, map[trait]int{good: 3, failsHealth: 1}[fate])
		})
	}
}

func TestACanaryThatMayMissAndCannotSoakLetsNoOtherHostGo(t *testing.T) {
	for when, away := range map[string]int{"in the rollout": 0, "while catching up": 10} {
		t.Run(when, func(t *testing.T) {
			s := newScene(t, "web1", "pi1", "pi2")
			sha := s.approve(good, "pi")
			for range away {
				s.now = s.now.Add(time.Minute)
				s.tick(s.lead)
			}
			s.minutes(3)
			s.wantTouched(sha, 1)
			s.refuse(s.member(s.touchedBy(sha)[0]))
			s.rounds(12, 5*time.Minute)
			s.wantTouched(sha, 1)
			s.wantLine(s.said(), "config is refused")
		})
	}
}

func TestACanaryThatFallsSilentWhileCatchingUpLetsNoOtherHostGo(t *testing.T) {
	s := newScene(t, "web1", "pi1", "pi2")
	sha := s.approve(good, "pi")
	for range 10 {
		s.now = s.now.Add(time.Minute)
		s.tick(s.lead)
	}
	s.minutes(3)
	canary := s.touchedBy(sha)[0]
	s.member(canary).offline = true
	s.rounds(30, ttl/3)
	s.wantTouched(sha, 1)
	s.must(s.steerMember(spool.WordPause, string(canary), root))
	s.minutes(5)
	s.wantTouched(sha, 2)
}

func TestAutoModeAsksBeforeItRollsOutAgainWhatFailedWhileCatchingUp(t *testing.T) {
	s := newScene(t, "web1")
	s.edit("web1", func(r *gate.Rules) { r.Recipe.OnFailure = install.FailurePause })
	s.autoLead()
	s.minutes(1)
	s.join("db1").sick = true
	s.minutes(3)
	s.push(failsApply, "web")
	s.minutes(3)
	s.reset(s.first)
	s.minutes(3)
	s.wantApplies("web1", s.first, 1)
	s.asked(s.first.String())
}

func TestSoakWavesAndTimeoutThatChangeInMidRolloutHoldFromThenOn(t *testing.T) {
	start := func(t *testing.T, edit func(*fleet.Rules)) (*scene, repo.SHA) {
		s := newScene(t, "web1", "web2", "db1")
		sha := s.approve(good, "common")
		s.minutes(2)
		s.lead.Edit(func(r *gate.Rules) { edit(&r.Fleet) })
		return s, sha
	}
	t.Run("soak", func(t *testing.T) {
		s, sha := start(t, func(r *fleet.Rules) { r.Soak = 2 * soak })
		s.minutes(16)
		s.wantOn(sha, "web1")
		s.minutes(7)
		s.wantOn(sha, "web1", "web2")
	})
	t.Run("waves", func(t *testing.T) {
		s, sha := start(t, func(r *fleet.Rules) { r.Waves = []fleet.Globs{{"web1"}, {"db*"}, {"*"}} })
		s.minutes(13)
		s.wantOn(sha, "web1", "db1")
	})
	t.Run("wave_timeout", func(t *testing.T) {
		s, _ := start(t, func(r *fleet.Rules) { r.WaveTimeout = 5 * time.Minute })
		s.member("web2").offline = true
		s.minutes(19)
		s.wantSaid("has stopped", "web2 ran out of time")
	})
}
