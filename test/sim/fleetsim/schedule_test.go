package fleetsim

import (
	"errors"
	"flag"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/schedule"
	"pullgate/internal/pattern"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

var (
	schedules = flag.Int("schedules", 40, "how many seeded schedules to run")
	firstSeed = flag.Uint64("seed", 1, "the first seed")
)

// In this story, the host that failed while catching up gets another order, and then
// reports on that.
func TestAFailureWhileCatchingUpOutlastsTheHostsNextReport(t *testing.T) {
	if w := seeded(716).perform(); w.broken != "" {
		t.Fatal(w.broken)
	}
}

func TestSeededSchedulesKeepTheFleetsPromises(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the live heap is tiny
	reached := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+uint64(*schedules); seed++ {
		w := seeded(seed).perform()
		if w.broken != "" {
			s := seeded(seed)
			s.tracing = true
			t.Fatalf("%s\n\n-run Schedules -schedules 1 -seed %d: %s", strings.Join(s.perform().trace, "\n"), seed,
				w.broken)
		}
		for state := range w.model.reached {
			reached[state]++
		}
	}
	t.Logf("%d schedules, reaching: %v", *schedules, reached)
	// A simulator that never gets to a state proves nothing about it.
	for _, state := range []string{"report: idle", "report: paused", "report: applying", "report: soaking",
		"report: soaked", "report: unchanged",
		"report: ahead", "report: rolled_back", "report: failed", "report: refused", "report: undone", "report: held",
		"report: pending", "report: waiting",
		"a later host went first", "a wave opened past a host that was left out", "a member was ordered back",
		"a member went back by itself",
		"a hand edit was approved away", "auto mode overwrote a hand edit", "a member's new config changed its files",
		"a path that a member watches had its quorum", "a member hid a file from a patch", "auto mode ordered",
		"a commit was tried again", "restored: lead", "restored: web",
		"at the terminal: stop", "at the terminal: go_on"} {
		if *schedules >= 40 && reached[state] == 0 {
			t.Errorf("the schedules never reached %q", state)
		}
	}
}

// story is a world, and the dice that drive it.
type story struct {
	*world
	dice    *rand.Rand
	backups map[*node]backup
}

func pick[T any](s *story, from ...T) T { return from[s.dice.IntN(len(from))] }

func (s *story) oneIn(n int) bool { return s.dice.IntN(n) == 0 }

func seeded(seed uint64) *story {
	s := &story{dice: rand.New(rand.NewPCG(seed, 17)), backups: map[*node]backup{}}
	s.world = newWorld(pick(s, []fleet.Host{"web1", "web2", "db1"}, []fleet.Host{"web1", "db1", "db2", "pi1"},
		[]fleet.Host{"web1", "web2", "web3"})...)
	s.lead.Edit(func(r *gate.Rules) { r.Fleet.Soak = pick(s, 0, 0, soak) })
	for _, n := range s.nodes() {
		n.skew = pick(s, 0, 0, 0, -4*time.Minute, 5*time.Minute)
	}
	for _, n := range s.members {
		s.configure(n)
	}
	s.lead.Edit(approvers(pick(s, 0, 2, 2)))
	s.lead.Edit(func(r *gate.Rules) {
		r.Show, r.Watch = pick(s, gate.ShowStat, gate.ShowPatch), pick(s, nil, nil, pattern.Globs{"db/**"})
		r.Mode = pick(s, gate.ModeAsk, gate.ModeAsk, gate.ModeAsk, gate.ModeAuto)
		if s.oneIn(6) {
			r.Scope = pattern.List{"common/**", "web/**"}
		}
	})
	return s
}

func (s *story) configure(n *node) {
	n.Edit(func(r *gate.Rules) {
		r.Recipe.OnFailure, r.Fleet.AllowRollback = pick(s, install.FailurePause, install.FailureRollback), !s.oneIn(3)
		r.Recipe.KeepWithin, r.MaxFailedTries = pick(s, 0, 0, 0, 5*time.Minute), pick(s, 1, 3)
		r.Hours = pick(s, schedule.Hours{}, schedule.Hours{}, schedule.Hours{}, notAtTen())
		r.Check = pick(s, nil, []string{"/bin/check"})
		r.Hide, r.Watch = pick(s, nil, nil, pattern.Globs{"common/secret"}), s.someWatch(n)
		if !s.oneIn(4) {
			syncs(r)
		}
	})
}

// notAtTen is open all day, but from 10:00 to 11:00. A world starts at 09:00.
func notAtTen() schedule.Hours {
	week, err := schedule.ParseWeek("11:00-10:00")
	if err != nil {
		panic(err)
	}
	return schedule.Hours{Allow: week}
}

func (s *story) perform() (w *world) {
	w = s.world
	defer func() {
		if cause := recover(); cause != nil {
			w.require(false, "panic: %v\n%s", cause, debug.Stack())
		}
	}()
	s.pushPaths(good, repoPaths...)
	if !s.oneIn(4) {
		s.rollOut(12)
	}
	if s.oneIn(5) {
		s.lead.Edit(func(r *gate.Rules) { r.Auto = pattern.Scope("common") })
	}
	if !s.oneIn(3) {
		s.way = s.unreliable(pick(s, 60, 300))
	}
	for moves := 6 + s.dice.IntN(14); moves > 0 && s.broken == ""; moves-- {
		s.move()
	}
	if s.broken == "" {
		s.settle()
	}
	return w
}

// unreliable fails one call in so many, and more of the board's. While a run
// talks to the board it holds no lock, so the owner and apply may act.
func (s *story) unreliable(odds int) func(*node, fake.Call) fake.Way {
	return func(n *node, c fake.Call) fake.Way {
		onBoard := strings.HasPrefix(c.Name, "Board.")
		if onBoard && len(s.running) == 1 && s.oneIn(12) {
			if n == s.lead && s.oneIn(3) {
				s.tap(pick(s, spool.ActionStop, spool.ActionApply, spool.ActionGoOn))
			}
			_ = s.apply(n)
		}
		if s.oneIn(odds*4) || c.Writes && s.oneIn(odds) || onBoard && s.oneIn(odds/4) {
			return pick(s, fake.CrashBefore, fake.CrashAfter, fake.ErrorLost, fake.ErrorKept)
		}
		return fake.Works
	}
}

func (s *story) someRounds() {
	for range 1 + s.dice.IntN(4) {
		s.now = s.now.Add(pick(s, time.Minute, time.Minute, 6*time.Minute, 11*time.Minute))
		for _, n := range s.nodes() {
			if s.oneIn(10) && !n.offline {
				_ = s.run(n) // and apply is late
			} else if !s.oneIn(10) {
				s.tick(n)
			}
		}
	}
}

func (s *story) move() {
	member := pick(s, s.members...)
	switch s.dice.IntN(44) {
	default:
		s.inMidRollout(pick(s, changesBesideTheRepo...))
	case 0, 1, 2, 3, 4:
		s.approveAChange()
	case 5, 6, 7:
		s.vote(pick(s, spool.ActionApply, spool.ActionStop, spool.ActionGoOn, spool.ActionTryAgain,
			spool.ActionRollBack))
	case 8, 9, 10:
		_ = s.steer(pick(s, spool.ActionStop, spool.ActionGoOn, spool.ActionTryAgain, spool.ActionRollBack))
	case 11:
		_, _ = s.askRollback(s.lead)
		s.vote(spool.ActionApply)
	case 12, 13:
		s.lie()
	case 14:
		s.atTerminal(member)
	case 15, 16:
		s.trouble(member)
	case 17, 18:
		s.restore(pick(s, s.lead, member))
	case 19:
		s.now = s.now.Add(pick(s, 35*time.Minute, 2*time.Hour, 8*time.Hour))
	case 20, 21, 22:
		s.lieAboutARollout()
	case 23:
		s.approveAChange()
		s.someRounds()
		_ = s.steer(spool.ActionStop)
		_ = s.steer(spool.ActionRollBack)
	case 24, 25:
		s.note("%s is sick for a while", member.name)
		member.sick = true
		s.approveAChange()
		s.rounds(3, time.Minute)
		member.sick = false
		s.vote(pick(s, spool.ActionGoOn, spool.ActionTryAgain))
	case 26:
		s.push(good, "common")
		s.rollOut(4)
		s.undo(s.members[0])
	case 27:
		_ = s.steerMember(spool.WordPause, string(member.name), pick(s, root, ownerInChat))
		s.approveAChange()
	case 28:
		if s.oneIn(2) && member.Store.Pause == "" {
			member.Store.Pause = gate.PausedByFailure
			s.rounds(2, time.Minute)
		}
		_ = s.steerMember(spool.WordResume, string(member.name), pick(s, root, ownerInChat))
	}
	s.someRounds()
}

func (s *story) approveAChange() {
	s.change()
	s.tick(s.lead)
	s.vote(spool.ActionApply)
}

// vote is the owner's tap, and mostly the other approver's too, if the button is still there.
func (s *story) vote(action spool.Action) {
	if action == spool.ActionApply && s.oneIn(12) {
		s.approveAsRoot()
	}
	s.tapAll(action, pick(s, 1, 2, 2, 2))
}

// tapAll has so many of the approvers tap one message, for as long as it offers the action.
func (w *world) tapAll(action spool.Action, people int) {
	first := w.offering(action)
	if !w.tap(action) {
		return
	}
	w.units(w.lead)
	if other := w.otherApprover(); people > 1 && other != 0 && w.offering(action) == first {
		w.tapAs(other, action)
		w.units(w.lead)
	}
}

// offering is the newest question that has such a button.
func (w *world) offering(action spool.Action) spool.QuestionID {
	for _, m := range slices.Backward(w.buttons) {
		if offers(m, action) {
			return m.Question
		}
	}
	return 0
}

func (w *world) otherApprover() quorum.UserID {
	if team := w.lead.Rules.Quorum.Team; len(team) > 1 {
		return team[len(team)-1].ID
	}
	return 0
}

func (s *story) change() {
	history := s.server.History(s.server.Tip)
	switch old := history[min(1, len(history)-1)]; s.dice.IntN(10) {
	case 0:
		s.commit(s.server.Tip, s.server.Files(old), good) // a revert
	case 1:
		s.reset(old)
	default:
		s.pushPaths(pick(s, good, good, good, good, good, good, failsCheck, failsApply, failsHealth, failsLater),
			pick(s, repoPaths...))
	}
}

func (s *story) atTerminal(n *node) {
	switch s.dice.IntN(6) {
	case 5:
		_ = s.freeze(pick(s, 20*time.Minute, 2*time.Hour))
	case 0:
		s.pause(pick(s, n, n, s.lead))
	case 1:
		_ = s.resume(pick(s, n, s.lead))
	case 2:
		_ = s.askAgain(pick(s, n, s.lead))
	default:
		s.undo(n)
	}
}

func (s *story) trouble(n *node) {
	switch s.dice.IntN(6) {
	case 0, 1:
		n.offline = !n.offline
		s.note("%s is offline: %v", n.name, n.offline)
	case 2:
		n.sick = !n.sick
		s.note("%s is sick: %v", n.name, n.sick)
	case 3:
		n = pick(s, n, s.lead)
		n.skew = pick(s, 0, -2*time.Hour, -20*time.Minute, 20*time.Minute, 48*time.Hour)
		s.note("the clock of %s is off by %v", n.name, n.skew)
	case 4:
		s.note("%s cannot fetch, or can again", n.name)
		n.Repo.Down = pick(s, nil, errors.New("no route to host"))
	case 5:
		s.note("a config changes")
		pick(s, n, s.lead).Edit(func(r *gate.Rules) { r.MaxFiles++ })
	}
}

func (s *story) restore(n *node) {
	b, has := s.backups[n]
	switch {
	case !has && s.oneIn(4):
		s.reinstall(n)
		clear(s.backups)
	case !has || b.store.Data == nil:
		for _, n := range s.nodes() {
			s.backups[n] = s.backUp(n)
		}
	case s.oneIn(2):
		s.restoreState(n, b)
	default:
		s.restoreMachine(n, b)
	}
}
