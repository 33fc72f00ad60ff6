package sim

import (
	"errors"
	"strings"
	"testing"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// tickFor lets the timer tick now, and then every half hour for d.
func (w *world) tickFor(d time.Duration) {
	w.tick()
	for ; d > 0; d -= 30 * time.Minute {
		w.wait(30 * time.Minute)
		w.tick()
	}
}

func TestAFaultThatLastsIsToldThenDailyThenOnRecovery(t *testing.T) {
	for name, c := range map[string]struct {
		begin func(*scene)
		want  string
	}{
		"the fetch":        {func(s *scene) { s.Repo.Down = errors.New("key refused by git.example.com") }, "the fetch is failing"},
		"the config":       {func(s *scene) { s.Refusal = configRefusal() }, "its config is refused"},
		"a permission":     {func(s *scene) { s.failAll("Spool.Inbox") }, "its runs are failing"},
		"the refs":         {func(s *scene) { s.failAll("Repo.Pin") }, "its runs are failing"},
		"a full disk":      {func(s *scene) { s.diskFull = true }, "cannot be read or written"},
		"the lock":         {func(s *scene) { s.failAll("Store.Lock") }, "Store.Lock"},
		"the pause file":   {func(s *scene) { s.failAll("Store.Paused") }, "Store.Paused"},
		"the state's copy": {func(s *scene) { s.failAll("Spool.Witness") }, "Spool.Witness"},
		"a kill in each fetch": {func(s *scene) {
			s.way = func(c fake.Call) fake.Way {
				if c.Name == "Repo.Fetch" {
					return fake.CrashBefore
				}
				return fake.Works
			}
			_ = s.run()
		}, "the last run was killed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			c.begin(s)
			s.tickFor(30 * time.Minute)
			s.wantTold(0, c.want)
			s.tickFor(30 * time.Minute)
			s.wantTold(1, c.want)
			s.tickFor(23*time.Hour + 30*time.Minute)
			s.wantTold(1, c.want)
			s.tickFor(30 * time.Minute)
			s.wantTold(2, c.want)
			s.wantTold(0, "recovered")
			s.way = nil
			s.endOutages()
			s.tickFor(time.Hour)
			s.wantTold(1, "recovered")
		})
	}
}

func TestAShortFaultShowsOnlyInStatus(t *testing.T) {
	s := newScene(t)
	s.Repo.Down = errors.New("timed out")
	s.tickFor(30 * time.Minute)
	status := s.wantStatus("timed out")
	wantSet(s, "fetch_error", status.FetchError)
	s.want(s.Now.Sub(*status.LastFetch) > 29*time.Minute, "the last good fetch is %v ago, want 30m", s.Now.Sub(*status.LastFetch))
	s.endOutages()
	s.tickFor(2 * time.Hour)
	wantNil(s, "fetch_error", s.wantStatus("up to date").FetchError)
	wantLen(s, "messages in the chat", s.bot.Messages(), 2)
}

func TestACutOffOnAFullDiskIsTold(t *testing.T) {
	s := newScene(t)
	s.cutOff()
	s.diskFull = true
	s.tickFor(time.Hour)
	s.wantTold(1, "stopped", "Store.Pause")
}

func TestQuestionsExpireWhileTheFetchFails(t *testing.T) {
	s := newScene(t)
	s.offer(good)
	s.Repo.Down = errors.New("timed out")
	s.wait(s.Rules.ApprovalTTL)
	s.tick()
	s.wantNoQuestion()
}

func TestAPausedOrHeldInstanceRemindsDaily(t *testing.T) {
	for want, begin := range map[string]func(*scene){"still paused": (*scene).pause, "still not fixed": func(s *scene) { s.ship(failsApply) }} {
		t.Run(want, func(t *testing.T) {
			s := newScene(t)
			begin(s)
			s.tickFor(23 * time.Hour)
			s.wantTold(0, want)
			s.tickFor(26 * time.Hour)
			s.wantTold(2, want)
			s.must(s.resume())
			s.ship(good)
			s.tickFor(25 * time.Hour)
			s.wantTold(2, want)
		})
	}
}

func TestAQuestionThatNeverReachedTheChatIsAskedAgain(t *testing.T) {
	s := newScene(t)
	s.listener.down = true
	b := s.offer(good)
	s.wait(time.Hour)
	status := s.wantStatus("to reach the chat")
	wantEqual(s, "messages in the outbox", status.Outbox, 1)
	wantEqual(s, "the age of the oldest", s.Now.Sub(*status.OutboxSince).Round(time.Minute), time.Hour)
	s.tickFor(2 * s.Rules.ApprovalTTL)
	s.wantMark(b)
	s.listener.down = false
	s.tick()
	s.tick()
	s.question(b)
}

func TestNoQuestionIsQueuedBehindAStalledOutbox(t *testing.T) {
	s := newScene(t)
	s.listener.down = true
	s.offer(good)
	s.wait(time.Hour)
	c := s.push(good)
	s.wantError(s.run(), "the listener is not sending")
	wantLen(s, "the outbox", s.Spool.Outbox, 1)
	s.listener.down = false
	s.listen()
	s.tick()
	s.question(c)
}

func TestWorkThatApplyDoesNotTakeIsTold(t *testing.T) {
	for name, leave := range map[string]func(*scene){
		"a tap":           func(s *scene) { s.tapOnly(s.offer(good), yes) },
		"an approval":     func(s *scene) { s.must(s.answer(spool.ActionApply, s.offer(good))) },
		"a deadline":      func(s *scene) { s.ship(good); s.pause() },
		"a step left due": func(s *scene) { s.tapOnly(s.offer(good), yes); s.stopAt("Runner.Run", 1); s.must(s.apply()) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, healthy, windowed)
			leave(s)
			s.must(s.run())
			for range 3 {
				s.wait(30 * time.Minute)
				_ = s.run()
			}
			s.wantTold(1, "pullgate apply does not take it", "systemctl status pullgate-apply@web")
		})
	}
}

func TestATapUnderARefusedConfigEmptiesTheInboxAndWaits(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	s.tapOnly(b, yes)
	s.Refusal = configRefusal()
	err := s.apply()
	_, refused := errors.AsType[*problem.Refusal](err)
	s.want(refused, "apply ended with %v, want the refusal", err)
	wantLen(s, "the inbox", s.Spool.Inbox, 0)
	wantEqual(s, "the wake file exists", s.Store.Woken, false)
	s.wantRan()
	s.wantTold(1, "your approval waits", "unknown key <mdoe>")
	s.Refusal = nil
	s.tick()
	s.wantApplied(b)
}

func TestAPolicyRefusalIsToldAtOnceAndStopsEverything(t *testing.T) {
	s := newScene(t, auto)
	b := s.push(good)
	s.must(s.run())
	s.Refusal = policyRefusal()
	s.tickFor(2 * time.Hour)
	s.wantRan()
	s.wantTold(1, "the managed policy refuses it", "Since Mar 2 09:00")
	wantEqual(s, "the time of the notice", s.bot.Messages()[1].Date, s.bot.Messages()[0].Date)
	s.wantError(s.rollback(repo.SHA{}), "unknown key")
	wantSet(s, "config_error", s.wantStatus("the config is refused").ConfigError)
	s.Refusal = nil
	s.tick()
	s.wantTold(1, "recovered")
	s.wantApplied(b)
}

func TestUnderARefusedPolicyTheListenerSendsButTakesNoTap(t *testing.T) {
	s := newScene(t)
	s.listener.refusal = policyRefusal()
	b := s.offer(good)
	s.yes(b)
	s.wantRan()
	s.wantTold(1, "the listener takes no taps")
	s.listener.refusal = nil
	s.yes(b)
	s.wantApplied(b)
}

func (w *world) command(word spool.Word) {
	w.say(word)
	w.units()
}

func TestTheChatCanPauseFetchAndSeeTheStatus(t *testing.T) {
	s := newScene(t)
	b := s.push(good)
	s.command(spool.WordPause)
	s.command(spool.WordFetch)
	s.wantTold(1, "paused, so the fetch command did nothing")
	s.command(spool.WordStatus)
	s.wantTold(1, "Applied: "+s.base.Short(), "Paused. To go on")
	s.command(spool.WordResume)
	s.question(b)
	c := s.push(good)
	s.command(spool.WordFetch)
	s.question(c)
}

func TestTheChatLiftsOnlyItsOwnPause(t *testing.T) {
	for name, pause := range map[string]func(*scene){
		"by hand":      (*scene).pause,
		"by a cut-off": func(s *scene) { s.cutOff(); s.tick() },
		"by hand, as the chat resumes": func(s *scene) {
			s.command(spool.WordPause)
			s.during("Store.Unpause", s.pause)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			pause(s)
			s.command(spool.WordPause)
			s.command(spool.WordResume)
			s.want(s.Store.Pause != "", "there is no pause, want it to stay")
		})
	}
}

func TestAskAgainAndRollbackAreOffUnlessListed(t *testing.T) {
	s := newScene(t)
	s.ship(good)
	c := s.offer(good)
	s.no(c)
	s.command(spool.WordAskAgain)
	s.command(spool.WordRollback)
	s.tick()
	s.wantNoQuestion()
	s.wantTold(2, "is not allowed here", "listener.chat_commands")
	s.configure("chat_commands", allWords)
	s.command(spool.WordAskAgain)
	s.question(c)
	s.command(spool.WordRollback)
	s.question(s.base, "Rollback")
}

func TestChatCommandsAreServedDuringAnApply(t *testing.T) {
	s := newScene(t, allWords)
	b := s.offer(good)
	s.during("Runner.Run", func() {
		for _, word := range []spool.Word{spool.WordStatus, spool.WordRollback, spool.WordPause} {
			s.say(word)
		}
		s.listen()
		s.must(s.requests())
	})
	s.yes(b)
	s.wantApplied(b)
	s.wantTold(1, ": status", "is running")
	s.wantTold(1, "the rollback command failed", "is running")
	wantEqual(s, "the pause", s.Store.Pause, gate.PausedByChat)
}

func TestChatCommandsAreRateLimitedAndCarryOnlyAWord(t *testing.T) {
	s := newScene(t, allWords)
	s.Receive(gate.Received{Request: true, Data: []byte(`{"command":"rollback","sha":"` + s.base.String() + `"}`)})
	s.Receive(gate.Received{Request: true, Data: []byte(`{"command":"approve"}`)})
	for range 30 {
		s.Request(spool.WordStatus)
	}
	s.units()
	s.wantTold(10, ": status")
	s.wantTold(1, "too many commands")
	s.wantTold(0, "rollback")
	wantLen(s, "the requests", s.Spool.Requests, 0)
	wantEqual(s, "requests dropped", strings.Count(strings.Join(s.Log, "\n"), "dropping the request"), 21)
	s.wait(time.Minute)
	s.command(spool.WordStatus)
	s.wantTold(11, ": status")
}

func TestAnOldChatCommandIsNotServed(t *testing.T) {
	s := newScene(t)
	s.Request(spool.WordPause)
	s.wait(time.Hour)
	s.units()
	wantEqual(s, "the pause", s.Store.Pause, "")
	s.wantTold(1, "ignored an old pause command")
}
