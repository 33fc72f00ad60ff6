package sim

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

func TestAHeldCommitIsNotTriedAgainAndWarnsTheNext(t *testing.T) {
	s := newScene(t)
	b := s.ship(failsApply)
	s.deploy()
	s.wantRan(apply(b))
	s.wantApplied(s.base)
	s.wantTold(1, "was not rolled back", "exit status 1")
	s.wantTold(0, "<bad>")
	s.must(s.askAgain())
	s.tick()
	s.question(b, "The last apply, of "+b.Short())
	c := s.ship(good)
	wantEqual(s, "PULLGATE_FAILED_SHA", s.wantRan(apply(c))[0].Var("PULLGATE_FAILED_SHA"), b.String())
	wantNil(s, "the held commit", s.wantStatus("up to date").Held)
}

func TestReportOutputQuotesTheFailedCommand(t *testing.T) {
	s := newScene(t, func(r *gate.Rules) { r.Recipe.ReportOutput = true })
	s.ship(failsApply)
	s.wantTold(1, "was not rolled back", "line 3: <bad> & worse")
}

func TestAFirstApplyThatFailsIsHeld(t *testing.T) {
	s := emptyScene(t, rollsBack)
	b := s.ship(failsApply)
	s.wantRan(apply(b))
	s.wantMark(b, verdict.Held)
}

func TestGoingBackAfterAFailureRepairsTheHost(t *testing.T) {
	for name, back := range map[string]func(*scene) repo.SHA{
		"by a reset":  func(s *scene) repo.SHA { s.reset(s.base); return s.base },
		"by a revert": func(s *scene) repo.SHA { return s.commit(s.Repo.Tip, s.Repo.Files(s.base), good) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			b := s.ship(failsApply, "policy/sudoers")
			c := s.commit(b, s.Repo.Files(s.base).With("app/new", s.fresh()), failsApply)
			s.deploy()
			tip := back(s)
			s.tick()
			s.question(tip, "Watched path changed (1)", "Changed files (2)")
			s.yes(tip)
			changed := s.wantRan(apply(b), apply(c), apply(tip))[2].Changed
			wantList(s, "the changed files", changed, "app/new", "policy/sudoers")
			s.wantStatus("up to date")
		})
	}
}

func TestAFailedRollbackPausesAndHolds(t *testing.T) {
	s := newScene(t, rollsBack)
	b := s.offer(good)
	s.results(command.Apply, command.TimedOut, command.Failed)
	s.yes(b)
	s.wantTold(1, "the rollback failed too", "pullgate resume")
	c := s.offer(good)
	s.wantNoQuestion()
	s.must(s.resume())
	s.tick()
	s.question(c, "The last apply, of "+b.Short())
}

func TestAnApplyCommandThatCannotStartIsNoVerdict(t *testing.T) {
	s := newScene(t, rollsBack)
	b := s.offer(good)
	s.failAt("Runner.Run", 1, fake.ErrorLost)
	s.yes(b)
	s.wantTold(1, "could not start", "Nothing was changed")
	wantSet(s, "the fault in status", s.wantStatus("").Fault)
	s.deploy()
	s.wantRan(apply(b))
	wantNil(s, "the fault in status", s.wantStatus("up to date").Fault)
}

func TestARollbackThatCannotGoOnIsRetriedToldAndCanBeGivenUp(t *testing.T) {
	stuck := func(t *testing.T) (*scene, repo.SHA) {
		s := newScene(t, rollsBack)
		b := s.offer(failsApply)
		s.during("Runner.Run", func() { s.failAll("Runner.Export") })
		s.yes(b)
		s.wantRan(apply(b))
		s.wantTold(1, "the rollback cannot go on")
		wantEqual(s, "the wake file exists", s.Store.Woken, false) // or apply would be started without a pause
		return s, b
	}
	t.Run("mended", func(t *testing.T) {
		s, _ := stuck(t)
		s.way = nil
		s.wait(2 * time.Minute)
		s.tick()
		s.wantRan(apply(s.base))
	})
	t.Run("given up", func(t *testing.T) {
		s, b := stuck(t)
		s.tickFor(26 * time.Hour)
		s.wantTold(2, "its runs are failing", "cannot go on", "pullgate resume")
		s.must(s.resume())
		s.wantTold(1, "the rollback was given up")
		s.question(s.offer(good), "The last apply, of "+b.Short())
	})
}

func TestHealthIsRetriedUntilItsWaitIsOver(t *testing.T) {
	s := newScene(t, healthy, rollsBack, func(r *gate.Rules) { r.Recipe.HealthWait = 10 * time.Second })
	s.results(command.Health, command.Failed, command.TimedOut)
	b := s.ship(good)
	s.wantRan(apply(b), health(b), health(b), health(b))
	s.wantApplied(b)

	began := s.Now
	s.during("Clock.Sleep", func() { s.setClock(-time.Hour) }) // which must not stretch the wait
	s.ship(failsHealth)
	took := s.Now.Sub(began) + time.Hour
	s.want(took >= 10*time.Second && took < 11*time.Second, "health was retried for %v, want 10s", took)
	s.wantApplied(b)
	s.wantTold(1, "rolled back", "health: exit status 1")
}

func TestHealthMustKeepPassingThroughItsSoak(t *testing.T) {
	s := newScene(t, healthy, func(r *gate.Rules) { r.Recipe.HealthWait, r.Recipe.HealthSoak = time.Minute, 10*time.Second })
	began := s.Now
	b := s.ship(good)
	wantEqual(s, "the soak", s.Now.Sub(began).Round(time.Second), 10*time.Second)
	s.results(command.Health, command.Failed, command.Passed, command.Passed, command.Failed)
	c := s.ship(good)
	s.wantApplied(b)
	s.wantMark(c, verdict.Held)
}

const window = 5 * time.Minute

// inWindow has a second commit applied, and waiting for Keep.
func inWindow(t *testing.T, configs ...func(*gate.Rules)) (*scene, repo.SHA) {
	t.Helper()
	s := newScene(t, append(configs, windowed)...)
	b := s.ship(good)
	s.question(b, "Keep it?", s.base.Short())
	s.wantRan(apply(b))
	return s, b
}

func TestKeepCancelsTheRevert(t *testing.T) {
	for name, keep := range map[string]func(*scene, repo.SHA){
		"on the phone":    (*scene).yes,
		"at the terminal": func(s *scene, sha repo.SHA) { s.must(s.answer(spool.ActionKeep, sha)) },
		"while paused":    func(s *scene, sha repo.SHA) { s.pause(); s.yes(sha) },
	} {
		t.Run(name, func(t *testing.T) {
			s, b := inWindow(t)
			s.wait(window - time.Second)
			keep(s, b)
			s.wait(time.Hour)
			s.must(s.applyAndWait())
			s.wantRan()
			s.wantApplied(b)
			s.wantTold(1, ": kept", "stays applied")
			s.wantNoQuestion()
		})
	}
}

func TestRevertGoesBackAndMarksTheCommit(t *testing.T) {
	s, b := inWindow(t, auto)
	s.no(b)
	s.tick()
	s.wantRan(apply(s.base))
	s.wantMark(b, verdict.Reverted)
	s.wantTold(1, ": reverted", "You chose Revert")
}

func TestOnlyKeepCancelsTheDeadline(t *testing.T) {
	for name, meanwhile := range map[string]func(*scene){
		"nothing":             func(*scene) {},
		"a dead network":      func(s *scene) { s.Repo.Down, s.listener.down = errors.New("no route"), true },
		"a pause":             (*scene).pause,
		"mode off":            func(s *scene) { s.configure("off", off) },
		"other commands":      func(s *scene) { s.configure("a command", renamed) },
		"no window any more":  func(s *scene) { s.configure("keep_within", func(r *gate.Rules) { r.Recipe.KeepWithin = 0 }) },
		"a broken config":     func(s *scene) { s.Refusal = errors.New("unknown key") },
		"a new commit":        func(s *scene) { s.push(good) },
		"an unreadable inbox": func(s *scene) { s.failAll("Spool.Inbox") },
		"a clock set back":    func(s *scene) { s.setClock(-24 * time.Hour) },
		"resume and ask again": func(s *scene) {
			s.must(s.resume())
			s.must(s.askAgain())
		},
		"a forged Apply": func(s *scene) { s.forge(s.code(s.Repo.Tip), spool.ActionApply) },
		"a reboot": func(s *scene) {
			s.failAt("Clock.Sleep", 1, fake.CrashBefore)
			s.wantCrash(s.applyAndWait())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, b := inWindow(t)
			opened, fetches := s.Now, s.Repo.Fetches
			meanwhile(s)
			_ = s.run()
			wantEqual(s, "the wake file exists", s.Store.Woken, true)
			wantEqual(s, "fetches, which could hang", s.Repo.Fetches, fetches)
			_ = s.applyAndWait()
			s.wantRan(apply(s.base))
			late := s.Now.Sub(opened) - s.skew - window
			s.want(late > -time.Second && late < time.Second, "the revert came %v after the deadline", late)
			s.wantMark(b, verdict.Reverted)
		})
	}
}

func TestALateKeepIsNoKeep(t *testing.T) {
	s, b := inWindow(t)
	s.tapOnly(b, yes)
	s.wait(window)
	s.wantError(s.answer(spool.ActionKeep, b), "the time for Keep is up")
	s.units()
	s.wantRan(apply(s.base))
}

func TestTheWaitForKeepHoldsNoLock(t *testing.T) {
	s, b := inWindow(t)
	s.during("Clock.Sleep", func() {
		s.wantError(s.rollback(repo.SHA{}), "waits for Keep or Revert")
		wantSet(s, "keep_by", s.wantStatus("Waiting for Keep").KeepBy)
		s.must(s.answer(spool.ActionRevert, b))
	})
	began := s.Now
	s.must(s.applyAndWait())
	s.wantRan(apply(s.base))
	s.want(s.Now.Sub(began) < time.Second, "the revert took %v, want under a second", s.Now.Sub(began))
}

func TestAFirstApplyAndARollbackHaveNoWindow(t *testing.T) {
	s, b := inWindow(t)
	s.wantTold(1, ": applied", "A first apply has no keep-or-revert window")
	s.yes(b)
	s.goBack(repo.SHA{}, s.base)
	s.wantNoQuestion()
	s.wantTold(1, "rolled back", "has no keep-or-revert window")
}

// goBack asks for a rollback, and taps Apply.
func (s *scene) goBack(named, want repo.SHA) {
	s.t.Helper()
	s.must(s.rollback(named))
	s.listen()
	s.question(want, "Rollback")
	s.yes(want)
	s.wantApplied(want)
}

func TestARollbackGoesOnlyToOneOfTheLastTenCommits(t *testing.T) {
	s := newScene(t, auto, func(r *gate.Rules) { r.QuestionsPerDay = 100 })
	s.wantError(s.rollback(repo.SHA{}), "no earlier commit")
	never := s.push(good)
	var applied []repo.SHA
	for range 11 {
		applied = append(applied, s.ship(good))
	}
	s.wantError(s.rollback(never), "not one of the last 10")
	s.wantError(s.rollback(s.base), "not one of the last 10")
	s.wantError(s.rollback(applied[10]), "is the applied commit already")
	s.goBack(repo.SHA{}, applied[9])
	s.goBack(repo.SHA{}, applied[8])
	s.goBack(applied[0], applied[0])
	wantLen(s, "other commits that the store keeps", s.Repo.Pins.Others, 10)
}

func TestAfterARollbackTheHostStillMovesForwardOnly(t *testing.T) {
	s := newScene(t, auto)
	b := s.ship(good)
	s.goBack(repo.SHA{}, s.base)
	s.tick()
	s.wantRan(apply(b), apply(s.base))
	s.wantStatus("was undone by a rollback")
	sideways := s.pushOn(s.base, good)
	s.tick()
	s.wantMark(sideways, verdict.NotForward)
	s.reset(b)
	s.tick()
	s.must(s.askAgain())
	s.tick()
	s.yes(b)
	s.wantApplied(b)
}

func TestARollbackDoesNotBringTheFailedCommitBack(t *testing.T) {
	for name, between := range map[string]func(*scene){"held": func(*scene) {}, "no longer held": func(s *scene) { s.must(s.askAgain()) }} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, auto)
			b := s.ship(failsApply)
			between(s)
			s.goBack(repo.SHA{}, s.base)
			s.tick()
			s.wantRan(apply(b), apply(s.base))
			wantNil(s, "the held commit", s.wantStatus("pullgate ask-again").Held)
		})
	}
	t.Run("rolled back already", func(t *testing.T) {
		s := newScene(t, auto, rollsBack)
		s.ship(good)
		s.ship(failsApply)
		s.goBack(repo.SHA{}, s.base)
		s.Runner.Ran = nil
		s.tick()
		s.wantRan()
	})
}

func TestNoPushClosesARollbackQuestion(t *testing.T) {
	s := newScene(t)
	b := s.ship(good)
	s.must(s.rollback(repo.SHA{}))
	s.offer(good)
	s.pushOn(repo.SHA{}, good)
	s.tick()
	s.reset(b)
	s.must(s.askAgain())
	s.tick()
	s.no(s.base)
	s.wantMark(s.base)
	s.wantApplied(b)
}

func TestAdoptMakesTheFirstQuestionADiff(t *testing.T) {
	s := emptyScene(t, rollsBack)
	b := s.offer(failsApply)
	s.must(s.adopt(s.base))
	s.tick()
	s.question(b, "Since "+s.base.String(), "Changed files (1)")
	s.yes(b)
	s.wantRan(apply(b), apply(s.base))
	s.wantError(s.adopt(b), "applied already")
}

func (s *scene) wantFiles(want fake.Tree) {
	s.t.Helper()
	got := s.Files.In(syncDir)
	s.want(maps.Equal(got, want), "the directory holds %v, want %v", got, want)
}

func TestSyncBringsTheDirectoryToTheCommitAndLeavesTheRest(t *testing.T) {
	s := newScene(t, synced, func(r *gate.Rules) { r.Recipe.Apply = nil })
	env := s.handEdit(".env")
	s.commit(s.base, fake.Tree{"app/bin/run": fake.Script("x"), "docs/readme": fake.Text("y")}, good)
	s.deploy()
	s.wantFiles(fake.Tree{"bin/run": fake.Script("x"), ".env": env})
	s.wantTold(0, "edited on the host")
}

func TestNarrowingTheScopeDeletesNothing(t *testing.T) {
	s := newScene(t, func(r *gate.Rules) { r.Sync = syncplan.Places{{To: syncDir}} })
	s.configure("scope", scoped)
	s.deploy()
	s.wantRan(apply(s.base))
	s.wantFiles(s.Repo.Files(s.base))
}

func TestAnEditIsShownKeptAndRestoredByARollback(t *testing.T) {
	for name, undo := range map[string]func(*scene, repo.SHA){
		"after a failure": func(s *scene, sha repo.SHA) { s.results(command.Apply, command.Failed); s.yes(sha) },
		"by the owner, after a failure that was held": func(s *scene, _ repo.SHA) {
			s.configure("on_failure", func(r *gate.Rules) { r.Recipe.OnFailure = install.FailurePause })
			s.results(command.Apply, command.Failed)
			s.deploy()
			s.goBack(repo.SHA{}, s.base)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, synced, rollsBack)
			before := fake.Tree{"conf": s.handEdit("conf"), "new": s.handEdit("new")}
			drift := s.wantStatus("up to date").Drift
			wantList(s, "the drift in status", drift, "conf")
			b := s.offer(good, "app/conf", "app/new", "app/more")
			s.question(b, "edited on the host (2): conf, new")
			undo(s, b)
			s.wantFiles(before)
			s.wantTold(1, "Restored your hand edit of conf, new.")
		})
	}
}

func TestARollbackKeepsBothSetsOfEditsWhileTheClockIsBehind(t *testing.T) {
	s := newScene(t, synced, rollsBack)
	s.setClock(-time.Hour)
	before := s.handEdit("conf")
	b := s.offer(failsApply)
	s.during("Runner.Run", func() { s.handEdit("conf") })
	s.yes(b)
	s.wantFiles(fake.Tree{"conf": before})
	wantEqual(s, "sets of copies", len(s.Files.Saves), 2)
}

func TestAnEditThatTheQuestionDidNotShowIsAskedAbout(t *testing.T) {
	for name, hidden := range map[string]bool{"made after the question": false, "hidden from the run": true} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, synced)
			s.onlyApplyReads = hidden
			b := s.offer(good)
			if hidden {
				s.question(b, "Unchecked for edits on the host")
			}
			edit := s.handEdit("conf")
			s.yes(b)
			s.wantFiles(fake.Tree{"conf": edit})
			s.tick()
			s.question(b, "edited on the host (1): conf")
			s.yes(b)
			s.wantApplied(b)
		})
	}
}

func TestPlanAndStatusShowARollbackWithTheServerDown(t *testing.T) {
	s := newScene(t)
	s.ship(good)
	s.Repo.Down = errors.New("no route")
	s.must(s.rollback(repo.SHA{}))
	s.wantStatus("The question about the rollback to " + s.base.Short())
	s.listen()
	s.wantStatus("your answer about the rollback to " + s.base.Short())
	preview, err := s.plan()
	s.must(err)
	s.want(strings.Contains(string(preview.Text), "Rollback: go back"), "plan shows %s", preview.Text)
}

func TestARevertWaitsForRoomOnAFullDiskAndSaysSoOnce(t *testing.T) {
	s := newScene(t, func(r *gate.Rules) { r.Recipe.KeepWithin = 5 * time.Second })
	b := s.offer(good)
	s.yes(b)
	s.diskFull, s.Log = true, nil
	s.must(s.applyAndWait())
	s.wantRan(apply(b), apply(s.base))
	s.wantApplied(s.base)
	wantEqual(s, "the log's lines about the disk", strings.Count(strings.Join(s.Log, "\n"), "Store.Save: "), 1)
}
