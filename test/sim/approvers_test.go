package sim

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// needs makes a team of owner, ops and dba, of whom so many must approve.
func needs(people int) func(*gate.Rules) {
	return func(r *gate.Rules) { r.Quorum = quorum.Rule{Panel: quorum.Panel{Team: team()}, Need: people} }
}

// by lets one person tap the question about sha, and all follow.
func (s *scene) by(user quorum.UserID, sha repo.SHA, with reply) {
	s.t.Helper()
	m := s.question(sha)
	s.tapAs(user, m, m.Keyboard.Rows[0][with])
	s.units()
}

// wantAnswers wants just these answers about sha in the history.
func (s *scene) wantAnswers(sha repo.SHA, want ...string) {
	s.t.Helper()
	var got []string
	for _, e := range s.Store.History {
		if e.SHA == sha && e.Via != "" {
			got = append(got, strings.TrimSpace(fmt.Sprintln(e.Event, cmp.Or(e.Name, e.By), e.Detail)))
		}
	}
	wantList(s, "the answers in the history", got, want...)
}

func TestAQuorumTakesSoManyDifferentPeople(t *testing.T) {
	s := newScene(t, needs(2))
	b := s.offer(good)
	id := s.question(b, "needs 2 approvals, from owner, ops, dba").ID
	s.by(ops, b, yes)
	s.by(ops, b, yes)
	s.by(stranger, b, yes)
	s.wantRan()
	s.question(b, "Changed files", "Approved by ops. This needs 1 more approval, from owner, dba")
	status := s.wantStatus("1 more approval")
	wantEqual(s, "the quorum in status", status.Question.Quorum, 2)
	wantList(s, "the votes in status", status.Question.ApprovedBy, "ops")
	s.by(dba, b, yes)
	s.wantRan(apply(b))
	s.wantNoQuestion()
	asked, _ := s.bot.Message(id)
	s.want(strings.Contains(asked.Text, "Approved by ops, dba."), "the question ends as %q, want both names in it", asked.Text)
	s.wantTold(1, "approved by ops, dba")
	s.wantAnswers(b, "voted ops 1 of 2", "approved dba 2 of 2: ops, dba")
}

func TestATapWithoutAnIDIsTheOwnersAndCountsOnce(t *testing.T) {
	s := newScene(t, needs(2))
	b := s.offer(good)
	s.forge(s.code(b), spool.ActionApply)
	s.by(owner, b, yes)
	s.wantRan()
	s.by(ops, b, yes)
	s.wantAnswers(b, "voted owner 1 of 2", "approved ops 2 of 2: owner, ops")
}

func TestAWatchedPathRaisesTheQuorumInBothModes(t *testing.T) {
	for _, mode := range []gate.Mode{gate.ModeAsk, gate.ModeAuto} {
		s := newScene(t, needs(1), func(r *gate.Rules) { r.Mode, r.Quorum.NeedWatched = mode, 2 })
		b := s.offer(good)
		if mode == gate.ModeAsk {
			s.by(dba, b, yes)
		}
		s.wantRan(apply(b))
		c := s.offer(good, "policy/sudoers")
		s.by(dba, c, yes)
		s.wantRan()
		s.by(ops, c, yes)
		s.wantRan(apply(c))
	}
}

func TestAVoteGoesWithItsQuestion(t *testing.T) {
	for name, end := range map[string]func(*scene){
		"a newer commit": func(s *scene) { s.push(good) },
		"a new config":   func(s *scene) { s.configure("a command", renamed) },
		"ask again":      func(s *scene) { s.must(s.askAgain()) },
		"the expiry": func(s *scene) {
			s.wait(s.Rules.ApprovalTTL)
			s.tick()
			s.wantMark(s.Repo.Tip, verdict.Expired)
			s.must(s.askAgain())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, needs(2))
			s.by(ops, s.offer(good), yes)
			end(s)
			s.tick()
			s.by(dba, s.Repo.Tip, yes)
			s.wantRan()
			s.question(s.Repo.Tip, "Approved by dba. This needs 1 more")
		})
	}
}

func TestAnyOneSkipEndsTheQuestion(t *testing.T) {
	s := newScene(t, needs(2))
	b := s.offer(good)
	s.by(ops, b, yes)
	s.by(dba, b, no)
	s.wantNoQuestion()
	s.wantMark(b, verdict.Skipped)

	c := s.offer(good)
	m := s.question(c)
	s.tap(m, yes)
	s.tapAs(dba, m, m.Keyboard.Rows[0][no]) // before the host has read the votes
	s.units()
	s.wantRan()
	s.wantMark(c, verdict.Skipped)
}

func TestAnyOneApproverRevertsButARollbackTakesTheQuorum(t *testing.T) {
	s, b := inWindow(t, needs(3))
	s.by(dba, b, no)
	s.wantRan(apply(s.base))

	c := s.ship(good)
	s.by(ops, c, yes)
	s.wantRan(apply(c))
	s.must(s.rollback(repo.SHA{}))
	s.listen()
	s.by(ops, s.base, yes)
	s.by(dba, s.base, yes)
	s.wantRan()
	s.by(owner, s.base, yes)
	s.wantRan(apply(s.base))
}

func TestRootCountsOnlyThePeopleOfTheInstance(t *testing.T) {
	s := newScene(t, needs(1), func(r *gate.Rules) { r.Quorum.Only = []string{"dba"} })
	b := s.offer(good)
	s.by(ops, b, yes)
	s.by(owner, b, no)
	for _, user := range []quorum.UserID{ops, stranger, 0} {
		s.forgeAs(user, s.code(b), spool.ActionApply)
		s.units()
		s.tick()
	}
	s.wantRan()
	s.by(dba, b, yes)
	s.wantAnswers(b, "approved dba")
}

func TestTheTerminalStandsForTheWholeQuorum(t *testing.T) {
	s := newScene(t, needs(3))
	b := s.offer(good)
	s.by(ops, b, yes)
	s.must(s.answer(spool.ActionApply, b))
	s.units()
	s.wantRan(apply(b))
	s.wantAnswers(b, "voted ops 1 of 3", "approved root in place of the quorum of 3")
}

func TestAnEditAfterAVoteIsStillNoticed(t *testing.T) {
	s := newScene(t, needs(2))
	b := s.offer(good)
	s.by(ops, b, yes)
	m := s.question(b)
	s.bot.Rewrite(m, "A harmless change")
	s.tapAs(dba, m, m.Keyboard.Rows[0][yes])
	s.units()
	s.wantRan()
	s.question(b, "Approved by ops") // a fresh copy
	s.by(dba, b, yes)
	s.wantRan(apply(b))
}

func TestEveryCallOfAVoteCanGoWrong(t *testing.T) {
	sweep(t, func(w *world) {
		w.Edit(needs(2))
		_ = w.adopt(w.push(good))
		w.offer(good)
		for _, user := range []quorum.UserID{ops, ops, dba} {
			if m, ok := w.newest(); ok {
				w.tapAs(user, m, m.Keyboard.Rows[0][yes])
			}
			w.units()
		}
	})
}

func TestApplyNowTakesEveryVote(t *testing.T) {
	s := evening(t, needs(2), overridable)
	vote := func(user quorum.UserID, sha repo.SHA, label string) {
		m := s.question(sha)
		button, _ := m.Button(label)
		s.tapAs(user, m, button)
		s.units()
	}
	b := s.offer(good)
	vote(ops, b, "Apply now")
	vote(dba, b, "Apply now")
	s.wantRan(apply(b))

	c := s.offer(good)
	s.by(ops, c, yes)
	vote(dba, c, "Apply now")
	s.wantButtons("Cancel")
	s.forgeAs(dba, s.model.byCode(s.code(c)).cancelCode, spool.ActionApplyNow)
	s.units()
	s.wantRan()
	s.wait(tillMorning)
	s.tick()
	s.wantRan(apply(c))
	s.wantTold(1, c.Short(), "changed, approved by ops, dba")
}

func TestAPlanNamesTheQuorum(t *testing.T) {
	s := newScene(t, needs(2))
	s.push(good)
	preview, err := s.plan()
	s.must(err)
	s.want(strings.Contains(string(preview.Text), "needs 2 approvals"), "the plan is %q, want the quorum in it", preview.Text)
}
