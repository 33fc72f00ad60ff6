package sim

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/gate/fault"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

func noCommand(r *gate.Rules) { r.Recipe.Apply = nil }

func TestARollbackOnRequestGivesTheCommitsFilesNotAHandEdit(t *testing.T) {
	s := newScene(t, synced)
	want := s.Files.In(syncDir)
	fix := s.fresh()
	s.Files.At[syncDir+"/conf"] = fix
	s.byHand++
	b := s.commit(s.base, s.Repo.Files(s.base).With("app/conf", fix), good)
	s.deploy()
	s.wantApplied(b)
	s.goBack(repo.SHA{}, s.base)
	s.wantFiles(want)
}

func TestADeletionIsDriftAndAnUndoDeletesAgain(t *testing.T) {
	s := newScene(t, synced, rollsBack)
	s.ship(good, "app/site")
	s.deleteAt(syncDir + "/site")
	want := s.Files.In(syncDir)
	wantList(s, "the drift", s.wantStatus("up to date").Drift, "site")
	b := s.offer(failsApply)
	s.question(b, "edited on the host (1): site (deleted)")
	s.yes(b)
	s.wantFiles(want)
	s.wantTold(1, "deleted on the host (1) were brought back: site", "Restored your hand edit of site")
}

func TestApplyIsToldOfEveryFileThatTheSyncChanged(t *testing.T) {
	s := newScene(t, synced)
	s.ship(good, "app/site")
	s.handEdit("site")
	s.ship(failsApply)
	s.Runner.Ran = nil
	b := s.ship(good) // the failed command may not have seen to it
	ran := s.wantRan(apply(b))[0]
	wantList(s, "the changed files", ran.Changed, "app/conf", "app/site")
	wantList(s, "the synced files", ran.Synced, syncDir+"/conf", syncDir+"/site")
	wantEqual(s, "whether PULLGATE_SYNCED_FILES is set", ran.Var("PULLGATE_SYNCED_FILES") != "", true)
}

func TestAnEditDuringTheSyncIsReportedAndRestoredByAnUndo(t *testing.T) {
	s := newScene(t, synced, rollsBack)
	b := s.offer(failsApply)
	var edit fake.File
	s.during("Files.Sync", func() { edit = s.handEdit("conf") })
	s.yes(b)
	s.wantFiles(fake.Tree{"conf": edit})
	s.wantTold(1, "during the sync (1)", "/edited/")
}

func TestACutOffSyncIsFinishedWithoutAPause(t *testing.T) {
	for nth := 1; nth <= 3; nth++ {
		s := newScene(t, synced)
		s.handEdit("conf")
		b := s.offer(good, "app/conf", "app/new")
		s.tapOnly(b, yes)
		s.failAt("Files.Sync", nth, fake.CrashAfter)
		s.wantError(s.apply(), "killed")
		s.wantStatus("pullgate apply")
		s.tick()
		s.wantApplied(b)
		s.wantRan(apply(b))
		wantEqual(s, "the pause", s.Store.Pause, "")
		s.wantTold(1, "began it again", "edited on the host (1)")
		wantEqual(s, "the notes on the edit", strings.Count(s.bot.Transcript(), "were first copied"), 1)
		wantEqual(s, "the sets of copies", len(s.Files.Saves), 1)
	}
}

func TestACutOffSyncThatThenFailsIsUndoneWhole(t *testing.T) {
	s := newScene(t, synced, rollsBack)
	want := fake.Tree{"conf": s.handEdit("conf")}
	s.tapOnly(s.offer(failsApply, "app/conf", "app/new"), yes)
	for _, nth := range []int{3, 3} { // in the apply, and in its rollback
		s.failAt("Files.Sync", nth, fake.CrashAfter)
		s.wantError(s.apply(), "killed")
	}
	s.tick()
	s.wantFiles(want)
	wantEqual(s, "the pause", s.Store.Pause, "")
}

func TestASyncThatIsCutOffEveryTimeEndsPaused(t *testing.T) {
	s := newScene(t, synced)
	s.tapOnly(s.offer(good), yes)
	for range 6 {
		s.failAt("Files.Sync", 1, fake.CrashBefore)
		s.wantError(s.apply(), "killed")
	}
	s.tick()
	wantEqual(s, "the pause", s.Store.Pause, gate.PausedByFailure)
}

func TestWhatWouldStopTheSyncIsToldInPlaceOfTheQuestion(t *testing.T) {
	s := newScene(t, synced, checked)
	s.Files.Theirs = syncDir + "/db"
	b := s.offer(good, "app/db/init")
	s.tick()
	s.wantNoQuestion()
	s.wantRan()
	s.wantTold(1, "cannot be synced", b.Short(), "/db is another user's")
	wantEqual(s, "the fault", s.wantStatus("another user's").Fault.Kind, fault.Sync)
	s.wantMark(b)

	s.Files.Theirs = ""
	s.tick()
	s.question(b)
}

func TestDriftIsReportedOnceWithoutAPush(t *testing.T) {
	s := newScene(t, func(r *gate.Rules) { r.Sync = syncplan.Places{{To: syncDir, Mode: 0o640}} })
	look := func() { s.wait(15 * time.Minute); s.tick() }
	const notice = "differ from the applied commit"
	s.tick()
	s.handEdit("app/conf")
	s.tick()
	s.wantTold(0, notice)
	look()
	s.wantTold(1, notice, "(1): app/conf")

	told := s.Store.State().Serial
	look()
	wantEqual(s, "the serial after a look that found nothing new", s.Store.State().Serial, told)

	s.chmodAt(syncDir+"/docs/readme", 0o644)
	look()
	s.wantTold(2, notice)
	s.say(spool.WordStatus)
	s.units()
	s.wantTold(2, "Changed on the host (2): app/conf, docs/readme (mode or owner)")
}

func TestAChangeThatLandsNowhereIsWarnedOf(t *testing.T) {
	s := newScene(t, synced, noCommand)
	s.question(s.offer(good, "app/conf", "docs/readme"), "land nowhere", "(1): docs/readme")
	wantEqual(s, "the trees written", s.Runner.Exports, 0)

	s = newScene(t, synced)
	s.offer(good, "docs/readme")
	s.wantTold(0, "land nowhere")
}

func TestAPlaceThatWasAddedSinceDoesNotBarTheWayBack(t *testing.T) {
	s := newScene(t, synced)
	s.configure("a second place", func(r *gate.Rules) { r.Sync = append(r.Sync, syncplan.Place{To: "/etc/key", From: "keys/key"}) })
	s.tick()
	s.wantTold(1, `sync.from = "keys/key"`)
	s.ship(good, "keys/key")
	wantEqual(s, "whether the state lists the places", bytes.Contains(s.Store.Data, []byte(`"sync":[{"to":"/srv/app"`)), true)
	s.goBack(repo.SHA{}, s.base)
	wantEqual(s, "the key", s.Files.At["/etc/key"], fake.File{})
}

func TestAReapplyAsksAndThenUndoesAHotFix(t *testing.T) {
	s := newScene(t, synced, auto)
	want := s.Files.In(syncDir)
	s.handEdit("conf")
	s.must(s.reapply())
	s.tick()
	s.question(s.base, "Apply this commit again?", "edited on the host (1): conf")
	s.yes(s.base)
	s.wantFiles(want)
	ran := s.wantRan(apply(s.base))[0]
	wantList(s, "the changed files", ran.Changed, "app/conf", "docs/readme")
	wantEqual(s, "PULLGATE_ROLLBACK", ran.Var("PULLGATE_ROLLBACK"), "")
	s.wantTold(1, "applied again", "/edited/")
	s.wantApplied(s.offer(good))
}

func TestAReapplyThatFailsBringsTheHotFixBackAndBlocksNothing(t *testing.T) {
	s := newScene(t, synced, rollsBack, auto)
	fix := s.handEdit("conf")
	s.must(s.reapply())
	s.listen()
	s.results(command.Apply, command.Failed)
	s.yes(s.base)
	s.wantFiles(fake.Tree{"conf": fix})
	s.wantTold(1, "Restored your hand edit of conf", "pullgate reapply web")
	s.wantApplied(s.offer(good))
}

func TestAfterAFailureAReapplyPointsToTheRollback(t *testing.T) {
	s := newScene(t, synced)
	s.ship(failsApply)
	s.wantError(s.reapply(), "pullgate rollback web")
}

func TestAFileThatAContainerDoesNotSeeFailsTheApply(t *testing.T) {
	for _, commands := range []func(*gate.Rules){noCommand, healthy} {
		s := newScene(t, synced, rollsBack, commands)
		want := s.Files.In(syncDir)
		s.Files.Mounted = map[string]fake.File{syncDir + "/conf": fake.Text("older than the applied commit")}
		s.ship(good, "app/conf")
		s.wantTold(1, "failed, and was rolled back", "app (PID 4242) still sees the old "+syncDir+"/conf", "mount the directory")
		s.wantFiles(want)
		wantEqual(s, "the pause", s.Store.Pause, "")
	}
}

func TestAnUndoLeavesAnEditThatTheFailedApplySpared(t *testing.T) {
	s := newScene(t, rollsBack, func(r *gate.Rules) { r.Sync = syncplan.Places{{To: syncDir}} })
	s.handEdit("app/conf")
	want := s.Files.In(syncDir)
	s.configure("a narrower scope", func(r *gate.Rules) { r.Scope = pattern.List{"policy/**"} })
	s.push(failsApply, "policy/hosts")
	s.deploy()
	s.wantTold(1, "failed, and was rolled back")
	s.wantFiles(want)
}
