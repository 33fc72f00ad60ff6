package sim

import (
	"errors"
	"testing"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/digest"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
	"pullgate/test/sim/fake"
)

func TestEveryCallCanGoWrongInEveryWay(t *testing.T) {
	type config = []func(*gate.Rules)
	total := 0
	for _, c := range []struct {
		name   string
		config config
		story  func(*world)
	}{
		{"a question and an apply", config{checked, healthy, signed}, func(w *world) { w.ship(good, "policy/sudoers") }},
		{"a skip and an expiry", nil, func(w *world) {
			w.offer(good)
			w.tapNewest(no)
			w.units()
			w.offer(good)
			w.wait(w.Rules.ApprovalTTL)
			w.tick()
		}},
		{"a failure and its rollback, with an edit", config{auto, healthy, rollsBack, synced}, func(w *world) {
			w.handEdit("conf")
			w.ship(failsHealth, "app/conf", "app/new")
		}},
		{"a hold and the way back", config{auto}, func(w *world) {
			w.ship(failsApply)
			_ = w.rollback(repo.SHA{})
			w.listen()
			w.tapNewest(yes)
			w.units()
		}},
		{"a keep", config{auto, windowed}, func(w *world) {
			w.ship(good)
			w.tapNewest(yes)
			w.units()
		}},
		{"a deadline", config{auto, windowed}, func(w *world) {
			w.ship(good)
			w.wait(window)
			w.units()
		}},
		{"a reboot", config{auto, healthy}, func(w *world) {
			w.push(good)
			_ = w.run()
			_ = w.exec("apply", func(world turn.World) error {
				world.Clock = rebooting{world.Clock, w, len(w.Runner.Ran)}
				return drive.Apply(world)
			})
			w.units()
		}},
		{"a restored backup", config{auto}, func(w *world) {
			backup := w.Store.Data
			w.ship(good)
			if st := w.model.state; backup != nil && st.Serial == w.Spool.Witness {
				w.restore(backup)
			}
			w.tick()
		}},
		{"chat commands", config{allWords}, func(w *world) {
			w.say(spool.WordPause)
			w.units()
			w.say(spool.WordResume)
			w.say(spool.WordAskAgain)
			w.units()
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			total += sweep(t, func(w *world) {
				for _, config := range c.config {
					w.Edit(config)
				}
				_ = w.adopt(w.push(good))
				c.story(w)
			})
		})
	}
	t.Logf("%d runs", total)
}

// rebooting is the clock of an apply whose first command reboots the host.
type rebooting struct {
	turn.Clock
	w      *world
	before int
}

func (r rebooting) Stopping() bool { return len(r.w.Runner.Ran) > r.before }

func TestAMessageThatIsOwedSurvivesACrash(t *testing.T) {
	for _, way := range ways {
		t.Run(way.String(), func(t *testing.T) {
			s := newScene(t)
			b := s.push(good)
			s.failAt("Spool.Put", 1, way)
			s.tick()
			s.tick()
			s.question(b)
			s.failAt("Spool.Put", 1, way)
			s.yes(b)
			s.tick()
			s.wantTold(1, ": applied", b.Short())
		})
	}
}

func TestAMessageThatIsOwedGoesOutWhilePausedOrOff(t *testing.T) {
	for name, stop := range map[string]func(*scene){"paused": (*scene).pause, "off": func(s *scene) { s.configure("off", off) }} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			b := s.push(badPath)
			s.failAt("Spool.Put", 1, fake.CrashBefore)
			s.tick()
			s.wantTold(0, "bad path")
			stop(s)
			s.tick()
			s.wantTold(1, "bad path", b.Short())
		})
	}
}

func TestATapSurvivesACrashAsItsFileGoes(t *testing.T) {
	for _, way := range ways {
		t.Run(way.String(), func(t *testing.T) {
			s := newScene(t)
			b := s.offer(good)
			s.failAt("Spool.Remove", 1, way)
			s.yes(b)
			s.wantRan(apply(b))
			c := s.offer(good)
			s.failAt("Spool.Remove", 1, way)
			s.no(c)
			s.wantMark(c, verdict.Skipped)
		})
	}
}

func TestTheRefsFollowTheState(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	s.failAll("Repo.Pin")
	s.yes(b)
	s.wantApplied(b)
	wantEqual(s, "the applied ref", s.Repo.Pins.Applied, s.base)
	s.way = nil
	s.pause()
	s.must(s.run())
	wantEqual(s, "the applied ref", s.Repo.Pins.Applied, b)
	wantList(s, "the other refs", s.Repo.Pins.Others, s.base)
}

// cutOff kills an apply of a new commit in its command.
func (s *scene) cutOff() repo.SHA {
	s.t.Helper()
	sha := s.offer(good)
	s.tapOnly(sha, yes)
	s.failAt("Runner.Run", 1, fake.CrashAfter)
	s.wantCrash(s.apply())
	s.wantRan(apply(sha))
	return sha
}

func TestACutOffPausesAndIsToldEvenIfTheRecoveryIsCutOff(t *testing.T) {
	for _, call := range []string{"Store.Pause", "Store.Save", "Spool.Put"} {
		for _, way := range ways {
			t.Run(call+"/"+way.String(), func(t *testing.T) {
				s := newScene(t)
				b := s.cutOff()
				s.failAt(call, 1, way)
				_ = s.run()
				s.tick()
				s.wantTold(1, "the apply was cut off", b.Short(), "pullgate resume")
				s.wantRan()
				wantEqual(s, "paused", s.wantStatus("Check the host").Paused, true)
			})
		}
	}
}

func TestAnEarlyResumeKeepsTheCutOffOnRecord(t *testing.T) {
	s := newScene(t)
	b := s.cutOff()
	s.must(s.resume())
	s.tick()
	s.question(b, "The last apply, of "+b.Short())
	s.wantTold(1, "was cut off; the instance is paused")
	c := s.offer(good)
	s.question(c, "The last apply, of "+b.Short())
	s.yes(c)
	wantEqual(s, "PULLGATE_FAILED_SHA", s.wantRan(apply(c))[0].Var("PULLGATE_FAILED_SHA"), b.String())
}

func TestAFailedTryIsCountedOnce(t *testing.T) {
	s := newScene(t, rollsBack, func(r *gate.Rules) { r.MaxFailedTries = 2 })
	b := s.offer(failsApply)
	s.failAt("Runner.Export", 2, fake.CrashBefore) // between the failure and its rollback
	s.yes(b)
	s.wantRan(apply(b), apply(s.base))
	s.tick()
	s.question(b)
}

func TestTheListenerLosesNothingInACrash(t *testing.T) {
	for _, call := range []string{"Telegram.sendMessage", "Listener.Save", "Listener.Remove", "Listener.Approve", "Telegram.answerCallbackQuery", "Telegram.editMessageText"} {
		for _, way := range []fake.Way{fake.CrashBefore, fake.CrashAfter} {
			t.Run(call+"/"+way.String(), func(t *testing.T) {
				s := newScene(t)
				b := s.push(good)
				s.failAt(call, 1, way)
				s.tick()
				s.listen()
				s.tapNewest(yes)
				s.listen()
				s.units()
				s.wantRan(apply(b))
			})
		}
	}
}

func TestAFailedExportLeavesTheHostUntouched(t *testing.T) {
	s := newScene(t, rollsBack)
	b := s.offer(good)
	s.failAll("Runner.Export")
	s.yes(b)
	s.wantTold(1, "could not start", "Nothing was changed")
	s.deploy()
	s.tick()
	s.wantNoQuestion()
	wantEqual(s, "paused", s.wantStatus("try again after this fault").Paused, false)
	s.wantMark(b)
	s.wantRan()
	s.way = nil
	s.wait(2 * time.Minute)
	s.deploy()
	s.wantApplied(b)
}

// fullWhileTreesLie is a disk that the trees fill.
func (s *scene) fullWhileTreesLie() {
	s.way = func(c fake.Call) fake.Way {
		if s.Runner.Exported != nil && needsRoom(c.Name) && c.Name != "Runner.Export" {
			return fake.ErrorLost
		}
		return fake.Works
	}
}

func TestTreesThatFillTheDiskGiveWayToTheState(t *testing.T) {
	t.Run("before the command", func(t *testing.T) {
		s := newScene(t)
		b := s.offer(good)
		s.fullWhileTreesLie()
		s.yes(b)
		s.wantRan()
		s.wantTold(1, "could not start")
	})
	t.Run("after the command", func(t *testing.T) {
		s := newScene(t)
		b := s.offer(good)
		s.script = func(fake.Ran) command.Result { s.fullWhileTreesLie(); return fake.Pass() }
		s.yes(b)
		s.wantApplied(b)
	})
	t.Run("after a crash", func(t *testing.T) {
		s := newScene(t)
		s.cutOff()
		s.fullWhileTreesLie()
		s.must(s.run())
		s.wantTold(1, "cut off")
	})
}

func TestAWriteThatFailsBeforeACommandIsNoCutOff(t *testing.T) {
	for name, export := range map[string]int{"the apply": 1, "the rollback": 2} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, rollsBack)
			b := s.offer(failsApply)
			s.at("Runner.Export", export, func(fake.Call) fake.Way {
				s.failAt("Store.Save", 1, fake.ErrorKept)
				return fake.Works
			})
			s.yes(b)
			s.deploy()
			s.wantRan(apply(b), apply(s.base))
			s.wantTold(0, "cut off")
		})
	}
}

func TestALostStateIsNeverAFirstApply(t *testing.T) {
	for name, state := range map[string][]byte{"gone": nil, "cut short": []byte(`{"version":1,"ser`), "empty": {}, "newer": newerState()} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, auto)
			s.restore(state)
			b := s.push(good)
			s.wantError(s.run(), "pullgate adopt web")
			s.wantError(s.apply(), "state.json")
			s.wantError(s.resume(), "state.json")
			s.tick()
			s.wantRan()
			s.wantTold(1, "its state cannot be read")

			s.restore(nil)
			s.must(s.adopt(s.base))
			s.tick()
			s.wantApplied(b)
			s.wantTold(1, "recovered")
		})
	}
}

func TestALostStateIsNoticedByEitherWitness(t *testing.T) {
	for name, lose := range map[string]func(*scene){
		"the spool is lost too": func(s *scene) { s.Spool.Witness = 0 },
		"the store is lost too": func(s *scene) { s.Repo.Pins = repo.Pins{} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, auto)
			s.restore(nil)
			lose(s)
			s.wantError(s.run(), "the state is gone")
		})
	}
}

func TestARestoredBackupBringsBackNoCode(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	backup := s.Store.Data
	s.yes(b)
	s.wantRan(apply(b))
	s.restore(backup)
	s.wantStatus("restored from a backup")
	s.forge(s.code(b), spool.ActionApply)
	s.units()
	s.wantTold(1, "restored from a backup", "pullgate resume")
	s.must(s.resume())
	s.forge(s.code(b), spool.ActionApply)
	s.tick()
	s.wantRan()
	s.question(b, "What is on the host is not known", "Changed files (2)")
}

func TestAfterARestoreNothingCountsAsUnchanged(t *testing.T) {
	s := newScene(t, scoped)
	b := s.offer(good, "docs/readme")
	backup := s.Store.Data
	s.ship(good)
	s.reset(b)
	s.restore(backup)
	s.must(s.resume())
	s.tick()
	s.question(b, "not known")
}

func TestARestoreReusesNoQuestionIDWhileTheClockIsBehind(t *testing.T) {
	s := newScene(t)
	s.setClock(-time.Hour)
	backup := s.Store.Data
	s.ship(good)
	s.restore(backup)
	s.must(s.resume())
	s.ship(good)
	ids := s.model.attempts
	s.want(ids[2].id > ids[1].id, "question %d came after %d", ids[2].id, ids[1].id)
}

func TestARestoreReusesNoQuestionIDIfTheClockStepsBackAfterIt(t *testing.T) {
	s := newScene(t)
	backup := s.Store.Data
	s.wait(time.Hour)
	s.ship(good)
	s.restore(backup)
	s.must(s.resume())
	s.setClock(-time.Hour)
	s.ship(good)
	ids := s.model.attempts
	s.want(ids[2].id > ids[1].id, "question %d came after %d", ids[2].id, ids[1].id)
}

func TestAnAppliedCommitThatIsLostIsAFault(t *testing.T) {
	s := newScene(t, older)
	s.Repo.Damage(s.base)
	b := s.pushOn(repo.SHA{}, good)
	s.wantError(s.run(), "the applied commit "+s.base.String()+" cannot be read")
	s.wantMark(b)
}

func TestADamagedStoreIsRepairedInTheSameRun(t *testing.T) {
	s := newScene(t)
	s.Repo.Damage(s.base)
	b := s.push(good)
	s.must(s.run())
	s.listen()
	s.question(b)
}

func TestSIGTERMLetsTheCommandEndAndPutsOffTheNext(t *testing.T) {
	broken := errors.New("the commit broke the config")
	for name, c := range map[string]struct {
		trait   trait
		refusal error
		after   func(s *scene, sha repo.SHA)
	}{
		"health": {good, nil, func(s *scene, sha repo.SHA) { s.wantRan(health(sha)); s.wantApplied(sha) }},
		"health, under a refused config": {good, broken, func(s *scene, sha repo.SHA) {
			s.wantRan(health(sha), apply(s.base), health(s.base))
			s.wantApplied(s.base)
		}},
		"the rollback": {failsApply, broken, func(s *scene, _ repo.SHA) {
			s.wantRan(apply(s.base), health(s.base))
			s.wantTold(1, "rolled back")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, healthy, rollsBack)
			b := s.offer(c.trait)
			s.tapOnly(b, yes)
			s.stopAt("Runner.Run", 1)
			_ = s.apply()
			s.wantRan(apply(b))
			s.Refusal = c.refusal
			s.tick()
			c.after(s, b)
			wantEqual(s, "the pause", s.Store.Pause, "")
		})
	}
}

func TestSIGTERMBeforeTheCommandKeepsTheApproval(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	s.tapOnly(b, yes)
	s.stopAt("Runner.Export", 1)
	s.must(s.apply())
	s.wantRan()
	s.units()
	s.wantApplied(b)
}

func TestACommandKilledInAShutdownStaysUnknown(t *testing.T) {
	s := newScene(t, rollsBack)
	b := s.offer(good)
	s.stopAt("Runner.Run", 1)
	s.results(command.Apply, command.Killed)
	s.yes(b)
	s.wantRan(apply(b))
	s.wantTold(1, "cut off")
}

func TestHealthIsNotJudgedByAShutdownOrABoot(t *testing.T) {
	s := newScene(t, healthy, rollsBack)
	b := s.offer(good)
	s.stopAt("Runner.Run", 2)
	s.results(command.Health, command.Failed, command.Failed, command.Failed)
	s.Uptime = 5 * time.Second
	s.yes(b)
	s.wantRan(apply(b), health(b), health(b), health(b), health(b))
	s.wantApplied(b)
}

func TestStatusAndPauseNeverWaitForTheLock(t *testing.T) {
	s := newScene(t, healthy)
	b := s.offer(good)
	s.during("Runner.Run", func() {
		status := s.wantStatus("is running")
		wantSet(s, "in_progress", status.InProgress)
		wantEqual(s, "the commit in progress", status.InProgress.SHA, b)
		s.pause()
		s.must(s.run()) // busy
		s.wantError(s.resume(), "the apply of "+b.Short()+" is running")
		s.wantError(s.askAgain(), "busy")
	})
	s.yes(b)
	s.wantRan(apply(b), health(b))
	wantEqual(s, "the pause", s.Store.Pause, gate.PausedByHand)
}

func TestStatusTellsACutOffFromAnApplyThatJustEnded(t *testing.T) {
	s := newScene(t)
	s.cutOff()
	s.wantStatus("was cut off")

	running := s.Store.Data
	s.must(s.resume())
	ended := s.Store.Data
	s.Store.Data, s.Spool.Witness = running, 0
	s.during("Store.Locked", func() { s.Store.Data = ended })
	s.wantStatus("Waiting for the next run")
}

func TestApplyLooksAtThePauseFileJustBeforeItStarts(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	s.during("Runner.Export", s.pause)
	s.yes(b)
	s.wantRan()
	s.wantTold(1, "not applied, as the instance is paused")
}

func TestTheHistoryHasEveryEventOnceAndInOrder(t *testing.T) {
	s := newScene(t, rollsBack, func(r *gate.Rules) { r.Policy = digest.Of([]byte("policy")) })
	s.Store.History = s.Store.History[len(s.Store.History)-1:]
	b := s.offer(failsApply)
	s.failAt("Store.Record", 1, fake.CrashAfter)
	s.yes(b)
	s.failAt("Store.Record", 1, fake.CrashBefore)
	c := s.offer(good)
	s.must(s.answer(spool.ActionSkip, c))

	name := func(sha repo.SHA) string {
		return sha.Short() + ` "` + map[repo.SHA]string{s.base: "Change 1", b: "Change 2", c: "Change 3"}[sha] + `"`
	}
	want := []string{
		"asked " + name(b),
		"approved " + name(b) + " by user 5000000042 via telegram",
		"started " + name(b),
		"failed " + name(b) + " after 1ms",
		"rolled_back " + name(s.base) + " after 1ms",
		"asked " + name(c),
		"skipped " + name(c) + " by root via terminal",
	}
	got := s.Store.History
	wantLen(s, "the history", got, len(want)+1)
	for i, e := range got[1:] {
		s.want(e.String() == want[i] && e.N == got[i].N+1, "event %d is %d, %q; want %q", i, e.N, e, want[i])
	}
	wantEqual(s, "the approval's policy", got[2].Policy, s.Rules.Policy)
}

func TestNothingNewIsAskedWhileTheHistoryCannotBeWritten(t *testing.T) {
	s := newScene(t)
	s.failAll("Store.Record")
	s.ship(good)
	c := s.push(good)
	s.wantError(s.run(), "Store.Record")
	s.listen()
	s.wantNoQuestion()
	s.way = nil
	s.tick()
	s.question(c)
}

func TestATapIsKeptThroughAShortOutageOnly(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	s.tap(s.question(b), yes)
	s.wait(fakebot.TapLife + time.Second)
	s.units()
	s.wantRan()

	s.tap(s.question(b), yes) // the buttons are still there
	s.failAll("Telegram.getUpdates")
	for range 12 {
		pause := s.listener.Poll(s.t.Context())
		s.want(pause <= 30*time.Second, "polling backs off for %v, want at most 30s", pause)
	}
	s.way = nil
	s.wait(30 * time.Second)
	s.units()
	s.wantApplied(b)
}
