package fleetsim

import (
	"testing"

	"pullgate/internal/command"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/gate/status"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

func TestACommitThatGivesAMemberANewPlaceIsLiveOnlyOnceThatIsFilled(t *testing.T) {
	s := newScene(t, "web1", "web2")
	n := s.member("web2")
	play := n.Runner.Script
	n.Runner.Script = func(ran fake.Ran) command.Result {
		n.Edit(func(r *gate.Rules) { r.Sync = syncplan.Places{{To: "/srv/new", From: "common"}} })
		return play(ran)
	}
	b := s.approve(good, "common")
	for range 45 {
		s.minutes(1)
		s.wantFate(b, status.Pending, "")
	}
	s.wantOn(b, "web1", "web2")
	s.press(spool.ActionApply)
	s.minutes(30)
	s.wantFate(b, status.Live, "is live")
	if _, filled := n.Files.At["/srv/new/conf"]; !filled {
		t.Error("the new place is empty")
	}
}
