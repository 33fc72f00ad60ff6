package fleetsim

import (
	"fmt"
	"strings"
	"testing"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/turn"
	"pullgate/internal/spool"
)

var ownerInChat = gate.Answerer{By: "1", Name: "owner", Via: gate.ViaTelegram}

// steerMember tells the model of a pause that may have been saved, and of one that surely holds.
func (w *world) steerMember(word spool.Word, host string, who gate.Answerer) error {
	name, pauses := fleet.Host(strings.ToLower(host)), word == spool.WordPause
	w.model.paused[name] = w.model.paused[name] || pauses
	delete(w.model.leftOut, name)
	err := w.exec(w.lead, fmt.Sprint("fleet ", word, " ", host), func(world turn.World) error {
		_, err := drive.SteerMember(world, word, host, who)
		return err
	})
	w.model.leftOut[name] = pauses && err == nil
	w.units(w.lead)
	return err
}

func (s *scene) wantDenied(err error, words string) {
	s.t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		s.t.Fatalf("got %v, want %q", err, words)
	}
}

func TestAMemberThatIsPausedOnTheLeadIsLeftOutUntilItIsResumed(t *testing.T) {
	s := newScene(t, "db1", "web1", "web2")
	s.must(s.steerMember(spool.WordPause, "WEB2", root))
	s.wantSaid("web2 was paused by root", "resume web2")
	sha := s.approve(good, "common")
	s.wantSaid("Left out until you resume it: web2")
	s.minutes(28)
	s.wantSaid("rolled out", "Left out (1): web2")
	s.wantOn(sha, "db1", "web1")
	s.member("web2").offline = true
	s.rounds(2, fleet.SilentAfter/2+soak)
	s.wantQuiet()

	s.member("web2").offline = false
	s.must(s.steerMember(spool.WordPause, "web2", ownerInChat))
	s.wantDenied(s.steerMember(spool.WordResume, "web2", ownerInChat), "paused at the lead's terminal")
	s.must(s.steerMember(spool.WordResume, "web2", root))
	s.wantSaid("web2 was resumed by root", "catches up")
	s.minutes(2)
	s.wantOn(sha, "db1", "web1", "web2")
	if history := fmt.Sprint(s.lead.Store.History); !strings.Contains(history, "paused") ||
		!strings.Contains(history, "resumed") {
		t.Errorf("the history is %s", history)
	}
	s.wantDenied(s.steerMember(spool.WordResume, "web2", root), "is not paused")
	s.wantDenied(s.steerMember(spool.WordPause, "web9", root), "is not a member")
}

func TestPausingTheCanaryTakesItsOrderBackAndAnotherGoesFirst(t *testing.T) {
	s := newScene(t, "web1", "web2", "web3")
	sha := s.approve(good, "common")
	s.must(s.steerMember(spool.WordPause, "web1", ownerInChat))
	s.minutes(3)
	s.wantOn(sha, "web2")
	s.must(s.steerMember(spool.WordResume, "web1", ownerInChat))
	s.minutes(30)
	s.wantOn(sha, "web1", "web2", "web3")
}

func TestTheLeadLiftsOnePauseOfAFailureOnceAndNeverRoots(t *testing.T) {
	s := newScene(t, "web1")
	web1 := s.member("web1")
	pause := func(why gate.Pause) {
		s.must(s.exec(web1, "pause", func(w turn.World) error { return w.Store.Pause(why) }))
	}
	want := func(why gate.Pause) {
		t.Helper()
		if s.minutes(3); web1.Store.Pause != why {
			t.Fatalf("the pause is %q, want %q", web1.Store.Pause, why)
		}
	}
	pause(gate.PausedByFailure)
	want(gate.PausedByFailure)
	s.must(s.steerMember(spool.WordResume, "web1", ownerInChat))
	s.tick(web1)
	if web1.Store.Pause != "" || !strings.Contains(fmt.Sprint(web1.Store.History), "by the lead") {
		t.Fatalf("the pause is %q, and the history %v", web1.Store.Pause, web1.Store.History)
	}
	pause(gate.PausedByFailure) // the order that has lifted the first still stands
	s.tick(web1)
	want(gate.PausedByFailure)

	s.must(s.steerMember(spool.WordResume, "web1", root))
	pause(gate.PausedByHand) // before it has read that
	want(gate.PausedByHand)
	pause(gate.PausedByFailure) // of an apply that had begun
	want(gate.PausedByHand)
	s.wantDenied(s.steerMember(spool.WordResume, "web1", root), "root has paused web1")
}

func TestAMemberThatHasNeverReportedHoldsNobodyUp(t *testing.T) {
	s := newScene(t, "db1", "web2", "web3")
	s.join("web1").offline = true
	s.join("db2").offline = true
	sha := s.approve(good, "common")
	s.minutes(39)
	s.wantSaid("rolled out")
	s.wantOn(sha, "db1", "web2", "web3")
}

func TestTheLeadKeepsEachMembersLastError(t *testing.T) {
	s := newScene(t, "web1")
	s.approve(failsApply, "common")
	s.minutes(3)
	sha := s.approve(good, "common")
	s.minutes(14)
	s.wantOn(sha, "web1")
	if row := s.status(s.lead).Fleet.Members[0]; row.Detail != nil || row.LastError == nil ||
		!strings.Contains(row.LastError.Text, "apply") {
		t.Errorf("the row is %+v", row)
	}
}
