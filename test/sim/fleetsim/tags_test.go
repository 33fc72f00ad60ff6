package fleetsim

import (
	"testing"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

func (s *scene) tag(name string, sha repo.SHA, on ...*node) {
	for _, n := range on {
		n.Repo.SetTag(name, fake.Tag{Commit: sha, Message: "A release"})
	}
}

// release tags a new commit and taps Apply.
func (s *scene) release(name string) repo.SHA {
	sha := s.push(good, "web")
	s.tag(name, sha, s.nodes()...)
	s.tick(s.lead)
	s.press(spool.ActionApply)
	return sha
}

// taggedScene has a fleet that follows tags, at v1.0.0.
func taggedScene(t *testing.T, hosts ...fleet.Host) *scene {
	s := emptyScene(t, hosts...)
	for _, n := range s.nodes() {
		n.Edit(func(r *gate.Rules) { r.Tags.Pattern, r.Branch, r.Fleet.Soak = "v*", "", 0 })
	}
	s.first = s.release("v1.0.0")
	s.minutes(4)
	s.wantSaid("rolled out")
	return s
}

func TestAMemberAppliesTheOrderedTagAndNotTheHighest(t *testing.T) {
	s := taggedScene(t, "web1", "web2")
	sha := s.release("v1.1.0")
	s.tag("v2.0.0", s.push(failsApply, "web"), s.nodes()...)
	s.minutes(3)
	s.wantOn(sha, "web1", "web2")
	if ran := s.member("web2").Runner.Ran; ran[len(ran)-1].Var("PULLGATE_TAG") != "v1.1.0" {
		t.Errorf("the last command got %v", ran[len(ran)-1].Env)
	}
}

func TestAMemberHoldsAnOrderedTagToItsOwnServerAndRules(t *testing.T) {
	for cause, spoil := range map[string]func(*scene, *node){
		"names another commit": func(s *scene, n *node) { s.tag("v1.1.0", s.push(good, "web"), n) },
		"its server has":       func(_ *scene, n *node) { delete(n.Repo.Tags, "v1.1.0") },
		"repo.tags takes":      func(_ *scene, n *node) { n.Edit(func(r *gate.Rules) { r.Tags.Pattern = "v1.0.*" }) },
		"signature":            func(_ *scene, n *node) { n.Edit(func(r *gate.Rules) { r.Signed = change.RequireTip }) },
	} {
		t.Run(cause, func(t *testing.T) {
			s := taggedScene(t, "web1")
			s.release("v1.1.0")
			spoil(s, s.member("web1"))
			s.minutes(3)
			s.wantSaid("has stopped", "web1 refused", cause)
			s.wantOn(s.first, "web1")
		})
	}
}

func TestAStoppedReleaseLeavesItsCanaryAheadAndARolledBackOneBlocksNoLowerVersion(t *testing.T) {
	s := taggedScene(t, "web1", "web2")
	s.member("web2").offline = true
	mistake := s.release("v999.0.0")
	s.minutes(1)
	s.press(spool.ActionStop)
	s.member("web2").offline = false
	s.minutes(2)
	s.wantOn(mistake, "web1")
	s.wantStates("web1 ahead, web2 soaked")
	s.press(spool.ActionRollBack)
	s.minutes(3)
	s.wantOn(s.first, "web1", "web2")
	sha := s.release("v1.0.1")
	s.minutes(3)
	s.wantOn(sha, "web1", "web2")
}
