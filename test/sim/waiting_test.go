package sim

import (
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// What may happen between an approval and its apply.

func TestAutoModeAsksAboutACommitThatContainsACancelledOne(t *testing.T) {
	s := evening(t, auto)
	s.ship(good)
	s.press("Cancel")
	s.units()
	s.wait(tillMorning)
	next := s.offer(good)
	s.wantRan()
	s.question(next, "skipped")
	s.yes(next)
	last := s.offer(good)
	s.wantRan(apply(next), apply(last))
}

func TestAutoModeAsksAboutACancelledCommitUnderItsOtherTag(t *testing.T) {
	s := tagScene(t, auto)
	s.Edit(inMornings)
	sha := s.tag("v2", s.tag("v2.0.0", s.push(good)))
	s.tick()
	s.must(s.answer(spool.ActionSkip, sha))
	s.listen()
	s.wait(s.model.nextOpen(&s.Rules, s.Now).Sub(s.Now))
	s.tick()
	s.wantRan()
	s.question(sha, "skipped")
}

func TestAfterAPauseAWaitingApprovalWaitsForAFetch(t *testing.T) {
	for _, rewritten := range []bool{true, false} {
		s := evening(t)
		sha := s.ship(good)
		s.pause()
		want := []commandRun{apply(sha)}
		if rewritten {
			s.Repo.Tip, want = s.base, nil
		}
		s.wait(tillMorning)
		s.must(s.resume())
		s.must(s.apply())
		s.wantRan()
		s.tick()
		s.wantRan(want...)
	}
}

func TestACancelCountsUntilTheApplyBegins(t *testing.T) {
	s := evening(t)
	sha := s.ship(good)
	s.wait(tillMorning)
	s.stopAt("Runner.Export", 1)
	s.must(s.apply())
	wantSet(s, "the approval", s.Store.State().Approved)
	s.forge(s.model.byCode(s.code(sha)).cancelCode, spool.ActionCancel)
	s.units()
	s.wantRan()
	s.wantMark(sha, verdict.Skipped)
}

// awaitingRepair has an approval whose apply met a damaged store.
func awaitingRepair(t *testing.T) (*scene, repo.SHA) {
	s := newScene(t)
	sha := s.offer(good)
	s.tapOnly(sha, yes)
	s.Repo.Damage(s.Repo.Files(sha)["app/conf"].ID())
	s.want(s.apply() != nil, "apply met no damage")
	wantEqual(s, "the repair", s.Store.State().Approved.Repair, gate.RepairDue)
	return s, sha
}

func TestAnApprovalThatWaitsForARepairCanBeSkipped(t *testing.T) {
	s, sha := awaitingRepair(t)
	s.must(s.answer(spool.ActionSkip, sha))
	s.tick()
	s.wantRan()
	s.wantMark(sha, verdict.Skipped)
}

func TestARepairWakesNoApplyOfACommitThatLeftTheBranch(t *testing.T) {
	s, _ := awaitingRepair(t)
	s.Repo.Tip = s.base
	s.failAt("Repo.Fetch", 2, fake.ErrorLost) // only the repair's fetch gets through
	_ = s.run()
	wantNil(s, "the approval", s.Store.State().Approved)
}

func TestAnUnsignedTagGivesAnAdoptedCommitNoVersion(t *testing.T) {
	for _, before := range []bool{true, false} {
		s := emptyScene(t, tagged, signed)
		forge := func() { s.Repo.SetTag("v999", fake.Tag{Commit: s.base}) }
		if before {
			forge()
		} else {
			s.tag("v0.1.0", s.push(good))
		}
		s.must(s.adopt(s.base))
		forge()
		s.tick()
		s.tick()
		s.wantTold(1, "v999", "lightweight")
		s.tag("v1.0.0", s.push(good))
		s.deploy()
		s.wantRelease("v1.0.0")
	}
}
