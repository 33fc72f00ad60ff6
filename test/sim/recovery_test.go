package sim

import (
	"errors"
	"strings"
	"testing"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// undo rolls the applied commit back.
func (s *scene) undo(to repo.SHA) {
	s.t.Helper()
	s.must(s.rollback(to))
	s.listen()
	s.yes(to)
	s.wantApplied(to)
}

func TestAChangeThatWasUndoneIsAskedAboutEvenInAutoMode(t *testing.T) {
	for name, push := range map[string]func(s *scene, bad repo.SHA) repo.SHA{
		"an unrelated commit on top": func(s *scene, _ repo.SHA) repo.SHA { return s.push(good, "docs/readme") },
		"a copy under another SHA": func(s *scene, bad repo.SHA) repo.SHA {
			s.commit(bad, s.Repo.Files(s.base), good)
			s.tick()
			return s.commit(s.Repo.Tip, s.Repo.Files(bad), good)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, auto)
			bad := s.ship(good)
			s.undo(s.base)
			again := push(s, bad)
			s.Runner.Ran = nil
			s.tick()
			s.question(again, "Changes a file of "+bad.Short()+", which you undid (1): app/conf")
			s.wantRan()
			s.yes(again)
			s.wantApplied(again)
			s.wantApplied(s.ship(good, "docs/readme"))
		})
	}
}

func TestARevertedChangeIsUndoneToo(t *testing.T) {
	s := newScene(t, windowed)
	bad := s.ship(good)
	s.no(bad)
	s.question(s.offer(good, "docs/readme"), undoneWarning)
}

func TestAfterARollbackAChangeToItsPathsNeedsAPersonOnce(t *testing.T) {
	s := newScene(t, auto)
	bad := s.ship(good, "app/conf")
	s.undo(s.base)
	other := s.commit(bad, s.Repo.Files(s.base).With("docs/readme", s.fresh()), good)
	s.tick()
	s.wantApplied(other)

	fix := s.offer(good, "app/conf")
	s.question(fix, undoneWarning)
	s.yes(fix)
	s.wantApplied(s.ship(good, "app/conf"))
}

func TestAtTheDailyLimitTheOldButtonGoesAndRootCanPassOnce(t *testing.T) {
	s := newScene(t, allWords, func(r *gate.Rules) { r.QuestionsPerDay = 2 })
	s.offer(good)
	fix := s.offer(good)
	s.wantNoQuestion()
	s.wantTold(1, "questions per day is reached", "pullgate ask-again web")

	s.say(spool.WordAskAgain)
	s.tick()
	s.wantNoQuestion()
	s.wantTold(1, "To pass the limit once", "The next question can come after")

	s.must(s.askAgain())
	s.tick()
	s.yes(fix)
	s.wantApplied(fix)
	s.offer(good)
	s.wantNoQuestion()
}

func TestResumeAloneBringsAFreshQuestionAfterACutOff(t *testing.T) {
	for name, configs := range map[string][]func(*gate.Rules){"plain": nil, "keep_within": {windowed}} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, configs...)
			sha := s.offer(good)
			s.tapOnly(sha, yes)
			s.failAt("Runner.Run", 1, fake.CrashAfter)
			s.wantCrash(s.apply())
			s.tick()
			s.wantNoQuestion()
			s.must(s.resume())
			s.tick()
			s.yes(sha)
			s.wantStatus(map[string]string{"plain": "up to date", "keep_within": "Keep"}[name])
		})
	}
}

func TestDamageThatApplyMeetsNeedsNoSecondTap(t *testing.T) {
	s := newScene(t)
	sha := s.offer(good)
	s.Repo.Damage(s.Repo.Files(sha)["app/conf"].ID())
	s.Repo.Down = errors.New("connection refused")
	s.yes(sha)
	for range 3 {
		s.wait(5 * time.Minute)
		s.tick()
	}
	s.wantApplied(s.base)
	s.Repo.Down = nil
	s.tick()
	s.wantApplied(sha)
	s.wantTold(1, "the approval still counts")
}

func TestARollbackThatMeetsDamageGoesOnAfterTheRepair(t *testing.T) {
	s := newScene(t, rollsBack)
	s.script = func(ran fake.Ran) (res command.Result) {
		if ran.Tree.SHA != s.base {
			s.Repo.Damage(s.Repo.Files(s.base)["app/conf"].ID())
		}
		return res
	}
	bad := s.ship(failsApply)
	s.wait(5 * time.Minute)
	s.tick()
	s.wantRan(apply(bad), apply(s.base))
}

func (s *scene) pauses() (events []string) {
	for _, e := range s.Store.History {
		if e.Event == history.Paused || e.Event == history.Resumed {
			events = append(events, string(e.Event)+" via "+string(e.Via))
		}
	}
	return events
}

func TestAPauseAndAResumeReachTheHistoryAndTheChatOnce(t *testing.T) {
	s := newScene(t)
	s.pause()
	s.pause()
	s.must(s.resume())
	s.must(s.resume())
	for _, word := range []spool.Word{spool.WordPause, spool.WordResume} {
		s.say(word)
		s.units()
	}
	s.offer(good)
	s.during("Runner.Run", s.pause) // while apply holds the lock
	s.deploy()
	s.tick()
	wantList(s, "the history", s.pauses(), "paused via terminal", "resumed via terminal", "paused via telegram", "resumed via telegram", "paused via terminal")
	s.wantTold(1, "paused on the host by root")
	s.wantTold(1, "resumed on the host by root")
	s.wantTold(3, ": paused")
}

func TestARefusalNamesAChatCommandOnlyWhereThatHelps(t *testing.T) {
	s := newScene(t, allWords)
	s.no(s.offer(good))
	s.wantTold(1, "send /ask_again web or run pullgate ask-again web")
	last := func(word spool.Word) string {
		s.say(word)
		s.units()
		return s.bot.Messages()[len(s.bot.Messages())-1].Text
	}
	last(spool.WordPause)
	s.want(strings.Contains(last(spool.WordRollback), "/resume web"), "a pause from the chat is not said to be lifted there")
	s.pause()
	s.want(!strings.Contains(last(spool.WordFetch), "/resume"), "a pause from the terminal is said to be lifted in the chat")

	s = newScene(t)
	s.no(s.offer(good))
	s.wantTold(0, "/ask_again")
}

func TestWhatTheFirstReleaseUndidIsStillKnown(t *testing.T) {
	for name, undo := range map[string]func(*scene){
		"a rollback": func(s *scene) { s.yes(s.Repo.Tip); s.undo(s.base) },
		"a revert":   func(s *scene) { s.no(s.Repo.Tip) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, windowed)
			s.ship(good)
			undo(s)
			s.want(s.Store.AsFirstRelease(), "version 1 could not have written this state")
			s.question(s.offer(good, "docs/readme"), undoneWarning)
		})
	}
}
