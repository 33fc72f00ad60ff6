package fleetsim

import (
	"strings"
	"testing"

	"pullgate/internal/command"
	"pullgate/internal/digest"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/status"
	"pullgate/internal/gate/turn"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

func (s *scene) wantFate(sha repo.SHA, want status.Fate, words string) {
	s.t.Helper()
	var got status.Liveness
	s.must(s.exec(s.lead, "wait", func(w turn.World) (err error) {
		got, err = drive.Liveness(w, repo.Prefix(sha.Short()))
		return err
	}))
	if got.Fate != want || !strings.Contains(got.Says, words) {
		s.t.Fatalf("wait finds %+v of %s, want %d with %q", got, sha.Short(), want, words)
	}
}

func TestACommitIsLiveOnceTheWholeFleetHasIt(t *testing.T) {
	s := newScene(t, "web1", "web2", "db1", "pi1")
	s.member("pi1").offline = true
	b := s.approve(good, "common")
	s.minutes(3)
	s.wantOn(b, "web1")
	s.wantFate(b, status.Pending, "")
	s.wantFate(s.first, status.Live, "is live")
	s.minutes(90)
	s.wantFate(b, status.Live, "Not waited for, by fleet.may_miss: pi1")

	onlyWeb := s.approve(good, "web")
	s.minutes(60)
	s.wantFate(onlyWeb, status.Live, "is live")

	bad := s.approve(failsHealth, "common")
	s.minutes(5)
	s.wantFate(bad, status.Lost, "the rollout stopped")
	s.wantFate(onlyWeb, status.Live, "is live")

	s.join("db2")
	s.member("db2").offline = true
	s.minutes(2)
	s.wantFate(onlyWeb, status.Pending, "not yet live on db2")
}

func TestALeadRollsRoutineChangesOutUnasked(t *testing.T) {
	s := newScene(t, "web1", "db1")
	s.lead.Edit(func(r *gate.Rules) { r.Auto = pattern.Scope("common") })
	b := s.push(good, "common")
	s.minutes(3)
	s.wantOn(b, "web1")
	s.minutes(30)
	s.wantOn(b, "web1", "db1")
	s.wantSaid("Nobody was asked", "auto.paths")

	c := s.push(good, "web")
	s.minutes(5)
	s.wantSaid(c.String(), "Tap Apply")
	s.wantOn(c)
}

func TestAMemberKeepsNoCommitThatCutsItOffFromItsLead(t *testing.T) {
	for name, c := range map[string]struct {
		ship func(n *node)
		kept bool
	}{
		"one more key":  {func(n *node) { n.keys.Lead = []string{"lead", "next"} }, true},
		"the wrong key": {func(n *node) { n.keys.Lead = []string{"next"} }, false},
		"another name":  {func(n *node) { n.Rules.Fleet.Name = "prdo" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := emptyScene(t, "web1", "web2")
			n := s.member("web1")
			n.Edit(func(r *gate.Rules) { r.Recipe.Reach = digest.Of([]byte("before")) })
			first := s.push(good, "common")
			s.rollOut(30)
			rules, keys, play := n.Rules, n.keys, n.Runner.Script
			n.Runner.Script = func(ran fake.Ran) command.Result {
				if n.Rules, n.keys = rules, keys; ran.Tree.SHA != first {
					c.ship(n)
					n.Edit(func(r *gate.Rules) { r.Recipe.Reach = digest.Of([]byte("after")) })
				}
				return play(ran)
			}
			b := s.approve(good, "common")
			s.minutes(30)
			if c.kept {
				s.wantOn(b, "web1", "web2")
				return
			}
			s.wantOn(first, "web1", "web2")
			s.wantApplies("web1", b, 1)
			s.wantSaid("the rollout has stopped", "web1")
		})
	}
}
