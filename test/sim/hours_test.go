package sim

import (
	"slices"
	"testing"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// evening has its first commit applied, and the hours closed for 14 more: longer
// than a question lasts.
func evening(t *testing.T, configs ...func(*gate.Rules)) *scene {
	s := newScene(t)
	for _, config := range append(configs, inMornings) {
		s.Edit(config)
	}
	s.wait(11 * time.Hour)
	return s
}

const tillMorning = 14 * time.Hour

func (s *scene) wantButtons(want ...string) {
	s.t.Helper()
	s.listen()
	var got []string
	for _, m := range s.bot.Questions() {
		for _, button := range slices.Concat(m.Keyboard.Rows...) {
			got = append(got, button.Text)
		}
	}
	wantList(s, "buttons", got, want...)
}

// press taps the newest message's button, and leaves the tap in the inbox.
func (s *scene) press(label string) {
	s.t.Helper()
	m, _ := s.newest()
	for _, button := range slices.Concat(m.Keyboard.Rows...) {
		if button.Text == label {
			s.tapButton(m, button)
			s.listen()
			return
		}
	}
	s.t.Fatalf("no button %q on: %s", label, m.Text)
}

func (s *scene) wantEvents(kind history.Kind, times int) {
	s.t.Helper()
	wantLen(s, string(kind)+" events", slices.DeleteFunc(slices.Clone(s.Store.History), func(e history.Event) bool { return e.Event != kind }), times)
}

func TestATapOutsideTheHoursApprovesForThem(t *testing.T) {
	s := evening(t)
	sha := s.offer(good)
	s.wantButtons("Apply Tue 10:00", "Skip")
	s.wantStatus("would be applied on Tue Mar 3 2026 10:00 UTC")
	s.yes(sha)
	s.question(sha, "Apply this commit?", "It will be applied on Tue Mar 3 2026 10:00 UTC")
	s.wantButtons("Cancel")

	s.wait(tillMorning - time.Minute)
	s.tick()
	s.wantRan()
	wantEqual(s, "the waiting commit", s.wantStatus("will be applied on").Scheduled.SHA, sha)
	wantNil(s, "a fault", s.wantStatus("").Fault)
	s.wait(time.Minute)
	s.tick()
	s.wantRan(apply(sha))
	s.wantButtons()
}

func TestTheButtonFollowsTheHours(t *testing.T) {
	s := evening(t, func(r *gate.Rules) { r.ApprovalTTL = 48 * time.Hour })
	s.offer(good)
	s.wait(tillMorning)
	s.tick()
	s.wantButtons("Apply", "Skip")
	s.wait(2 * time.Hour)
	s.tick()
	s.wantButtons("Apply Wed 10:00", "Skip")
	s.must(s.freeze(10 * 24 * time.Hour))
	s.wantButtons("Apply Mar 14 10:00", "Skip")
}

func TestAnApprovalLapsesWithItsHours(t *testing.T) {
	for name, missed := range map[string]func(*scene){
		"the host was down": func(s *scene) { s.wait(tillMorning + 2*time.Hour) },
		"it was paused":     func(s *scene) { s.pause(); s.wait(tillMorning); s.tick(); s.wait(2 * time.Hour); s.must(s.resume()) },
		"it was frozen":     func(s *scene) { s.must(s.freeze(tillMorning + 2*time.Hour)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := evening(t)
			s.ship(good)
			missed(s)
			s.must(s.apply())
			s.tick()
			s.wantEvents(history.Lapsed, 1)
			s.wantButtons("Apply Wed 10:00", "Skip")
			s.wait(22 * time.Hour)
			s.tick()
			s.wantRan()
		})
	}
}

func TestAWaitingApprovalIsVoidedAsAQuestionIs(t *testing.T) {
	for name, void := range map[string]func(*scene){
		"a new config":       func(s *scene) { s.configure("renamed", renamed) },
		"the branch is back": func(s *scene) { s.Repo.Tip = s.base },
		"the clock is back":  func(s *scene) { s.setClock(-time.Hour); s.tick(); s.setClock(time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			s := evening(t)
			s.ship(good)
			void(s)
			s.tick()
			wantNil(s, "the waiting approval", s.Store.State().Approved)
			s.wait(tillMorning)
			s.tick()
			s.wantRan()
		})
	}
}

func TestACancelBeatsTheHoursThatCameAfterIt(t *testing.T) {
	s := evening(t)
	sha := s.ship(good)
	s.press("Cancel")
	s.wait(tillMorning)
	s.tick()
	s.wantRan()
	s.wantMark(sha, verdict.Skipped)
	s.wantEvents(history.Cancelled, 1)
	s.wantButtons()
}

func TestANewerCommitNeedsItsOwnApproval(t *testing.T) {
	s := evening(t)
	first := s.ship(good)
	second := s.offer(good)
	s.wantButtons("Cancel", "Apply Tue 10:00", "Skip")
	s.wait(tillMorning)
	s.tick()
	s.wantRan(apply(first))

	s.wait(3 * time.Hour)
	s.must(s.askAgain())
	s.deploy()
	wantEqual(s, "the waiting commit", s.Store.State().Approved.SHA, second)
	third := s.ship(good)
	s.wantButtons("Cancel")
	s.wait(21 * time.Hour)
	s.tick()
	s.wantRan(apply(third))
}

func TestAutoModeWaitsToo(t *testing.T) {
	s := evening(t, auto)
	s.ship(good)
	newer := s.ship(good)
	s.wantRan()
	s.wantButtons("Cancel")
	s.wait(tillMorning)
	s.tick()
	s.wantRan(apply(newer))
}

func TestApplyNowNeedsAllowOverride(t *testing.T) {
	s := evening(t)
	sha := s.offer(good)
	s.wantError(s.answer(spool.ActionApplyNow, sha), "schedule.allow_override")
	s.forge(s.code(sha), spool.ActionApplyNow)
	s.units()
	s.forge(s.model.byCode(s.code(sha)).cancelCode, spool.ActionApplyNow)
	s.units()
	s.wantRan()

	s.configure("override", overridable)
	for i, now := range []func(repo.SHA){
		func(repo.SHA) { s.press("Apply now") },
		func(sha repo.SHA) { s.yes(sha); s.press("Apply now") },
		func(sha repo.SHA) { s.must(s.answer(spool.ActionApplyNow, sha)) },
		func(sha repo.SHA) {
			s.must(s.answer(spool.ActionApply, sha))
			s.must(s.answer(spool.ActionApplyNow, sha))
		},
	} {
		sha := s.offer(good)
		now(sha)
		s.units()
		s.wantRan(apply(sha))
		s.wantEvents(history.Override, i+1)
		s.wantButtons()
	}
}

func TestHoursThatEndDuringTheExportStopTheApply(t *testing.T) {
	s := evening(t)
	s.wait(tillMorning)
	sha := s.offer(good)
	s.during("Runner.Export", func() { s.wait(2 * time.Hour) })
	s.yes(sha)
	s.wantRan()
}

func TestAThawLetsTheWaitingApprovalGo(t *testing.T) {
	s := newScene(t)
	s.wantError(s.thaw(), "not frozen")
	s.must(s.freeze(72 * time.Hour))
	sha := s.ship(good)
	s.wantRan()
	wantEqual(s, "the reason", s.wantStatus("will be applied on Thu").Freeze.Reason, "stock-taking")
	s.must(s.thaw())
	s.units()
	s.wantRan(apply(sha))
}

func TestNoApprovalWaitsWhereThePolicyLetsNone(t *testing.T) {
	s := newScene(t, func(r *gate.Rules) { r.Hours.NoWaiting = true })
	sha := s.offer(good)
	s.tapOnly(sha, yes)
	s.must(s.freeze(time.Hour))
	s.tick()
	s.wantButtons()
	s.wantStatus("the policy lets no approval wait")
	s.wait(time.Hour)
	s.tick()
	s.wantRan()
	s.question(sha)
}

func TestARollbackOrARevertNeverWaits(t *testing.T) {
	s := evening(t, windowed)
	s.wait(tillMorning)
	kept := s.ship(good)
	s.yes(kept)
	sha := s.ship(good)
	s.must(s.freeze(time.Hour))
	s.no(sha)
	s.wantRan(apply(kept), apply(sha), apply(kept))

	s.must(s.rollback(repo.SHA{}))
	s.wantButtons("Apply", "Skip")
	s.yes(s.base)
	s.wantRan(apply(s.base))
}
