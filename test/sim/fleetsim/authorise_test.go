package fleetsim

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/turn"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// autoLead makes the lead approve by itself. Its model counts that as a tap on each commit.
func (s *scene) autoLead() { s.lead.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAuto }) }

func (s *scene) wantAsked(words ...string) {
	s.t.Helper()
	s.wantSaid(append(words, "Apply this commit?")...)
}

func TestAStopOfOneReleaseLetsNoLowerOneRollOutUnasked(t *testing.T) {
	s := taggedScene(t, "web1")
	s.autoLead()
	lower := s.push(good, "web")
	higher := s.commit(lower, s.server.Files(s.first).With("common/conf", fake.Text("other\n")), good)
	s.tag("v2.0.0", lower, s.nodes()...)
	s.tag("v2.0.1", higher, s.nodes()...)
	s.tick(s.lead)
	s.press(spool.ActionStop)
	s.minutes(3)
	s.wantOn(s.first, "web1")
	s.wantAsked("which you stopped")
}

func TestAutoModeAsksAfterTheFirstRolloutWasStopped(t *testing.T) {
	s := emptyScene(t, "web1")
	s.autoLead()
	s.push(good, "web")
	s.tick(s.lead)
	s.press(spool.ActionStop)
	s.push(good, "common")
	s.minutes(3)
	s.wantOn(repo.SHA{}, "web1")
	s.wantAsked("which you stopped")
}

func TestAutoModeAsksAfterASkipOnAMember(t *testing.T) {
	s := newScene(t, "web1")
	s.autoLead()
	s.must(s.answer(s.member("web1"), spool.ActionSkip, s.push(good, "web")))
	s.minutes(2)
	next := s.push(good, "common")
	s.minutes(3)
	s.wantOn(s.first, "web1")
	s.wantAsked("which you skipped on web1")
	s.press(spool.ActionApply)
	s.minutes(14)
	s.wantOn(next, "web1")
	last := s.push(good, "web")
	s.minutes(2)
	s.wantOn(last, "web1")
}

func TestNoOlderButtonAndNoCommandGetsAroundASkip(t *testing.T) {
	s := newScene(t, "web1")
	s.approve(good, "web")
	s.press(spool.ActionStop)
	goOn := s.model.lastStop
	s.must(s.exec(s.lead, "ask-again", func(w turn.World) error { return drive.AskAgain(w, root) }))
	s.tick(s.lead)
	s.press(spool.ActionSkip)
	s.lead.Tap(goOn.Code, spool.ActionGoOn)
	s.minutes(3)
	if err := s.steer(spool.ActionGoOn); err == nil || !strings.Contains(err.Error(), string(reason.UnseenNo)) {
		t.Errorf("go-on gave %v", err)
	}
	s.minutes(3)
	s.wantOn(s.first, "web1")
}

func TestAPausedLeadRefusesRollBack(t *testing.T) {
	s := newScene(t, "web1", "web2")
	sha := s.approve(good, "web")
	s.minutes(1)
	s.press(spool.ActionStop)
	s.pause(s.lead)
	s.press(spool.ActionRollBack)
	s.minutes(3)
	s.wantOn(sha, "web1")
	s.must(s.resume(s.lead))
	s.press(spool.ActionRollBack)
	s.minutes(3)
	s.wantOn(s.first, "web1", "web2")
}

func (s *scene) ownedBy(id quorum.UserID) { s.lead.Rules.Quorum.Team = quorum.NewTeam(id, nil) }

func TestARolloutStopsWhenItsApproverIsRemoved(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.ownedBy(ops)
	sha := s.approve(good, "web")
	s.pause(s.lead)
	s.ownedBy(dba)
	s.must(s.resume(s.lead))
	s.minutes(20)
	s.wantOn(s.first, "web1", "web2")
	s.wantSaid("has stopped", "Its approval no longer holds")
	s.press(spool.ActionGoOn)
	s.minutes(30)
	s.wantOn(sha, "web1", "web2")
}

func TestAHostCatchesUpOnlyOnAnApprovalThatStillHolds(t *testing.T) {
	s := newScene(t, "web1", "pi1")
	s.ownedBy(ops)
	s.member("pi1").offline = true
	sha := s.approve(good, "common")
	s.minutes(20)
	s.wantSaid("rolled out")
	s.ownedBy(dba)
	s.minutes(1)
	s.member("pi1").offline = false
	s.minutes(3)
	s.wantOn(sha, "web1")
	s.wantAsked("pi1")
	s.press(spool.ActionApply)
	s.minutes(15)
	s.wantOn(sha, "web1", "pi1")
}

func (w *world) freeze(d time.Duration) error {
	until := w.now.Add(w.lead.skew + d).Truncate(time.Second)
	err := w.exec(w.lead, "freeze", func(world turn.World) error { return drive.Freeze(world, until.Format(time.RFC3339), "", "root") })
	w.model.frozen = time.Time{} // after an error, either freeze may hold
	if err == nil {
		w.model.frozen = until
	}
	return err
}

func TestAFrozenLeadOrdersNoHostAgainAndNoNewOne(t *testing.T) {
	s := newScene(t, "web1", "pi1")
	pi := s.member("pi1")
	pi.offline = true
	sha := s.approve(good, "common")
	s.minutes(20)
	pi.offline, pi.sick = false, true
	s.minutes(3)
	pi.sick = false
	s.must(s.resume(pi))
	s.must(s.freeze(time.Hour))
	if err := s.steer(spool.ActionTryAgain); err == nil || !strings.Contains(err.Error(), "frozen") {
		t.Errorf("retry gave %v", err)
	}
	s.must(s.steer(spool.ActionGoOn))
	s.join("web2")
	s.minutes(30)
	s.wantOn(sha, "web1")
	s.minutes(45)
	s.wantOn(sha, "web1", "web2")
}

func TestApplyNowDoesNotOutlastAStop(t *testing.T) {
	s := newScene(t, "web1")
	s.lead.Edit(func(r *gate.Rules) { r.Hours.Override = true })
	s.must(s.freeze(time.Hour))
	s.model.frozen = time.Time{} // Apply now may pass it
	sha := s.push(good, "web")
	s.tick(s.lead)
	s.press(spool.ActionApplyNow)
	s.press(spool.ActionStop)
	s.press(spool.ActionGoOn)
	s.minutes(30)
	s.wantOn(s.first, "web1")
	s.minutes(35)
	s.wantOn(sha, "web1")
}

func TestAMemberAppliesNoWrongOrderFromItsState(t *testing.T) {
	for name, spoil := range map[string]func(*scene, *gate.Approval){
		"":                  func(*scene, *gate.Approval) {},
		"with no order":     func(_ *scene, a *gate.Approval) { a.Order = nil },
		"with a forged one": func(_ *scene, a *gate.Approval) { a.Order[fleet.OrderFile] = append(a.Order[fleet.OrderFile], ' ') },
		"with an older one": func(s *scene, a *gate.Approval) { a.Order = s.model.posts[0].files },
		"past its expiry":   func(s *scene, a *gate.Approval) { a.Expires, s.now = s.now.Add(3*ttl), s.now.Add(2*ttl) },
		"as auto mode's":    func(_ *scene, a *gate.Approval) { a.Via = gate.ViaAuto },
		"as root's":         func(_ *scene, a *gate.Approval) { a.Via = gate.ViaTerminal },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "web1")
			web1 := s.member("web1")
			web1.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAuto })
			s.minutes(1)
			sha := s.approve(good, "web")
			s.must(s.run(web1))
			st := web1.Store.State()
			spoil(s, st.Approved)
			web1.Store.Data, _ = json.Marshal(st)
			s.must(s.apply(web1))
			s.wantApplies("web1", sha, map[bool]int{true: 1}[name == ""])
		})
	}
}

func TestARestoredAutoLeadAsks(t *testing.T) {
	s := newScene(t, "web1")
	s.autoLead()
	s.minutes(1)
	before := s.backUp(s.lead)
	s.push(good, "web")
	s.tick(s.lead)
	s.press(spool.ActionStop)
	s.restoreState(s.lead, before)
	s.minutes(1)
	s.must(s.resume(s.lead))
	s.minutes(3)
	s.wantOn(s.first, "web1")
	s.wantAsked("does not remember all that was refused")
}

func TestASkipOfTheQuestionForAHostThatLacksACommitLasts(t *testing.T) {
	s := newScene(t, "web1", "pi1")
	s.autoLead()
	s.member("pi1").offline = true
	sha := s.push(good, "common")
	s.minutes(20)
	s.lead.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAsk })
	s.minutes(1)
	s.press(spool.ActionSkip)
	s.autoLead()
	s.member("pi1").offline = false
	s.minutes(5)
	s.wantOn(sha, "web1")
	s.wantOn(s.first, "pi1")
}

func TestARolloutStopsForAPathThatIsWatchedSinceItsApproval(t *testing.T) {
	s := newScene(t, "web1", "web2")
	sha := s.approve(good, "web")
	s.minutes(1)
	s.withQuorumOfTwo()
	s.lead.Edit(func(r *gate.Rules) { r.Watch, r.Quorum.Need, r.Quorum.NeedWatched = pattern.Globs{"web/**"}, 1, 2 })
	s.minutes(20)
	s.wantOn(sha, "web1")
	s.wantSaid("has stopped", string(reason.TooFewVotes))
}

func TestARolloutWhoseCommitLeftTheBranchCanOnlyBeTakenBack(t *testing.T) {
	s := newScene(t, "web1", "web2")
	s.approve(good, "web")
	s.minutes(1)
	s.press(spool.ActionStop)
	s.reset(s.first)
	s.minutes(1)
	if err := s.steer(spool.ActionGoOn); err == nil || !strings.Contains(err.Error(), string(reason.LeftBranch)) {
		t.Errorf("go-on gave %v", err)
	}
	s.press(spool.ActionRollBack)
	s.minutes(3)
	s.wantOn(s.first, "web1", "web2")
}
