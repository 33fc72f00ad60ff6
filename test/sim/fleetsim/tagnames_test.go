package fleetsim

import (
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/spool"
)

func TestAFleetInAutoModeAsksAboutATagThatTheUpgradeFinds(t *testing.T) {
	s := taggedScene(t, "web1", "web2")
	s.lead.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAuto })
	s.minutes(1)
	old := s.push(good, "web")
	s.tag("v2027.01.12", old, s.nodes()...)
	for _, n := range s.nodes() {
		s.must(n.Store.AsSecondRelease())
	}
	s.minutes(3)
	s.wantSaid("v2027.01.12", "was there before pullgate was upgraded")
	s.wantOn(s.first, "web1", "web2")
	s.press(spool.ActionApply)
	s.minutes(4)
	s.wantOn(old, "web1", "web2")

	next := s.push(good, "web")
	s.tag("v2027.02.01", next, s.nodes()...)
	s.minutes(4)
	s.wantOn(next, "web1", "web2")
}

func TestAMembersUpgradeAppliesNoOrderThatItWouldHaveRefused(t *testing.T) {
	s := taggedScene(t, "web1")
	s.lead.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAuto })
	member := s.member("web1")
	member.Store.Pause = gate.PausedByHand
	sha := s.push(good, "web")
	s.tag("v2027.01.12", sha, s.nodes()...)
	s.minutes(2)
	s.must(member.Store.AsSecondRelease())
	member.Store.Pause = ""
	s.minutes(2)
	s.wantSaid("web1 refused", "did not count on this host before pullgate was upgraded")
	s.wantOn(s.first, "web1")
	s.press(spool.ActionTryAgain)
	s.minutes(3)
	s.wantOn(sha, "web1")
}

func TestAMemberThatWasUpgradedLongAgoTakesANewTagFromAutoMode(t *testing.T) {
	s := taggedScene(t, "web1")
	s.lead.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAuto })
	s.must(s.member("web1").Store.AsSecondRelease())
	s.minutes(1)
	sha := s.push(good, "web")
	s.tag("v2027.01.12", sha, s.nodes()...)
	s.tag("vnext", sha, s.nodes()...)
	s.minutes(4)
	s.wantSaid("ignores a tag", "vnext")
	s.wantOn(sha, "web1")
}
