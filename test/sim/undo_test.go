package sim

import (
	"testing"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

func TestAReplacedQuestionCannotBeApprovedForLong(t *testing.T) {
	s := newScene(t)
	bad := s.offer(good)
	fix := s.offer(good)
	s.wait(10 * time.Minute)
	s.tick()
	s.forge(s.code(bad), spool.ActionApply)
	s.units()
	s.wantRan()
	s.wantTold(1, "withdrawn (a newer commit replaced it)", bad.Short())
	s.question(fix)
}

func TestATapOnAReplacedQuestionKeepsUntilItIsRead(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	s.tapOnly(b, yes)
	s.push(good)
	s.must(s.run())
	s.wait(time.Hour)
	_ = s.run()
	s.units()
	s.wantApplied(b)
}

func TestWhatNeedsKeepIsRolledBackWhenItFails(t *testing.T) {
	for _, role := range []command.Role{command.Apply, command.Health} {
		t.Run(string(role), func(t *testing.T) {
			s := newScene(t, windowed, healthy) // and on_failure is "pause"
			b := s.offer(good)
			s.results(role, command.Failed)
			s.yes(b)
			s.wantTold(1, "the apply failed, and was rolled back", b.Short())
			wantEqual(s, "the held commit", s.Store.State().Held, repo.SHA{})
		})
	}
}

func TestWhatNeedsKeepGoesBackAfterOneCutOff(t *testing.T) {
	cut := func(s *scene) {
		s.failAt("Runner.Run", 1, fake.CrashAfter)
		s.wantCrash(s.apply())
	}
	t.Run("of the apply", func(t *testing.T) {
		s := newScene(t, windowed)
		b := s.cutOff()
		s.units()
		s.wantRan(apply(s.base))
		s.wantTold(1, "rolled back; the instance is paused", b.Short(), "The apply was cut off", "pullgate resume")
	})
	t.Run("of the revert", func(t *testing.T) {
		s, b := inWindow(t)
		s.wait(window)
		cut(s)
		s.units()
		s.wantRan(apply(s.base), apply(s.base))
		s.wantTold(1, "reverted; the instance is paused", b.Short())
	})
	t.Run("but not after two", func(t *testing.T) {
		s := newScene(t, windowed)
		s.cutOff()
		cut(s)
		s.units()
		s.wantRan(apply(s.base))
		s.wantTold(1, "the rollback was cut off; the instance is paused")
	})
}

func TestARollbackGoesOnPastADirectoryThatTheApplyGaveAway(t *testing.T) {
	s := newScene(t, synced, rollsBack)
	want := s.Files.In(syncDir)
	b := s.offer(failsApply, "app/conf", "app/db/init")
	s.during("Runner.Run", func() { s.Files.Theirs = syncDir + "/db" })
	s.yes(b)
	s.wantRan(apply(b), apply(s.base))
	want["db/init"] = s.Repo.Files(b)["app/db/init"]
	s.wantFiles(want)
	s.wantTold(1, "rolled back", "another user's directory (1)", "db/init")
}

func TestAnEditMadeDuringTheExportIsAskedAbout(t *testing.T) {
	s := newScene(t, synced)
	b := s.offer(good, "app/conf")
	var edit fake.File
	s.during("Runner.Export", func() { edit = s.handEdit("conf") })
	s.yes(b)
	s.wantFiles(fake.Tree{"conf": edit})
	s.wantTold(1, "files were edited on the host")
}

func TestARollbackRestoresTheEditsThatSeveralFailuresOverwrote(t *testing.T) {
	s := newScene(t, synced)
	want := fake.Tree{"conf": s.handEdit("conf"), "twice": s.handEdit("twice")}
	s.ship(failsApply, "app/conf", "app/twice")
	want["new"], want["twice"] = s.handEdit("new"), s.handEdit("twice")
	s.ship(failsApply, "app/new", "app/twice")
	s.goBack(repo.SHA{}, s.base)
	s.wantFiles(want)
}
