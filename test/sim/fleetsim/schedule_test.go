package fleetsim

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/schedule"
	"pullgate/internal/gate/turn"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

var (
	schedules = flag.Int("schedules", 40, "how many seeded schedules to run")
	firstSeed = flag.Uint64("seed", 1, "the first seed")
)

func TestSeededSchedulesKeepTheFleetsPromises(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the live heap is tiny
	reached := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+uint64(*schedules); seed++ {
		w := seeded(seed).perform()
		if w.broken != "" {
			s := seeded(seed)
			s.tracing = true
			t.Fatalf("%s\n\n-run Schedules -schedules 1 -seed %d: %s", strings.Join(s.perform().trace, "\n"), seed, w.broken)
		}
		for state := range w.model.reached {
			reached[state]++
		}
	}
	t.Logf("%d schedules, reaching: %v", *schedules, reached)
	// A simulator that never gets to a state proves nothing about it.
	for _, state := range []string{"report: idle", "report: paused", "report: applying", "report: soaking", "report: soaked", "report: unchanged",
		"report: ahead", "report: rolled_back", "report: failed", "report: refused", "report: undone", "report: held", "report: pending", "report: waiting",
		"a later host went first", "a wave opened past a host that was left out", "a member was ordered back", "a member went back by itself",
		"a commit was tried again", "restored: lead", "restored: web", "at the terminal: stop", "at the terminal: go_on"} {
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
	s.world = newWorld(pick(s, []fleet.Host{"web1", "web2", "db1"}, []fleet.Host{"web1", "db1", "db2", "pi1"}, []fleet.Host{"web1", "web2", "web3"})...)
	s.lead.Edit(func(r *gate.Rules) { r.Fleet.Soak = pick(s, 0, 0, soak) })
	for _, n := range s.nodes() {
		n.skew = pick(s, 0, 0, 0, -4*time.Minute, 5*time.Minute)
	}
	for _, n := range s.members {
		n.Edit(func(r *gate.Rules) {
			r.Recipe.OnFailure, r.Fleet.AllowRollback = pick(s, install.FailurePause, install.FailureRollback), !s.oneIn(3)
			r.Recipe.KeepWithin, r.MaxFailedTries = pick(s, 0, 0, 0, 5*time.Minute), pick(s, 1, 3)
			r.Hours = pick(s, schedule.Hours{}, schedule.Hours{}, schedule.Hours{}, notAtTen())
			r.Check = pick(s, nil, []string{"/bin/check"})
		})
	}
	return s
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
	s.push(good, "common")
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
		if onBoard && s.depth == 1 && s.oneIn(12) {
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
	switch s.dice.IntN(29) {
	case 0, 1, 2, 3, 4:
		s.approveAChange()
	case 5, 6, 7:
		s.tap(pick(s, spool.ActionApply, spool.ActionStop, spool.ActionGoOn, spool.ActionTryAgain, spool.ActionRollBack))
		s.units(s.lead)
	case 8, 9, 10:
		_ = s.steer(pick(s, spool.ActionStop, spool.ActionGoOn, spool.ActionTryAgain, spool.ActionRollBack))
	case 11:
		_, _ = s.askRollback(s.lead)
		s.tap(spool.ActionApply)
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
		s.tap(pick(s, spool.ActionGoOn, spool.ActionTryAgain))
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
	s.tap(spool.ActionApply)
	s.units(s.lead)
}

// lieAboutARollout picks the moments at which a lie would gain the most.
func (s *story) lieAboutARollout() {
	s.approveAChange()
	ordered := maps.Clone(s.board.Branches)
	if s.oneIn(3) {
		s.forge()
		return
	}
	_ = s.steer(spool.ActionStop)
	s.units(s.lead)
	if s.oneIn(2) {
		s.note("the board hides the Stop for longer than the order holds")
		s.now = s.now.Add(ttl + fleet.MaxSkew)
	} else {
		s.note("the board shows the Stop, and then the order from before")
		s.tickMembers()
	}
	s.board.Branches = ordered
	s.tickMembers()
}

func (s *story) tickMembers() {
	for _, n := range s.members {
		s.tick(n)
	}
}

func (s *story) change() {
	history := s.server.History(s.server.Tip)
	switch old := history[min(1, len(history)-1)]; s.dice.IntN(10) {
	case 0:
		s.commit(s.server.Tip, s.server.Files(old), good) // a revert
	case 1:
		s.reset(old)
	default:
		s.push(pick(s, good, good, good, good, failsCheck, failsApply, failsHealth, failsLater), pick(s, "common", "common", "web", "db", "pi"))
	}
}

// lie is whoever holds the board, and the key of a host that is no member.
func (s *story) lie() {
	if len(s.model.posts) == 0 {
		return
	}
	old := pick(s, s.model.posts...)
	switch s.dice.IntN(6) {
	case 0:
		s.note("the board is emptied")
		clear(s.board.Branches)
	case 1, 2:
		s.note("the board goes back")
		for _, p := range s.model.posts[:s.dice.IntN(len(s.model.posts))] {
			s.board.Branches[p.ref] = p.files
		}
	case 3:
		s.note("the board swaps branches")
		s.board.Branches[pick(s, s.model.posts...).ref] = old.files
	case 4:
		s.note("the board forges an order, and the reports that answer the true one")
		s.forge()
	case 5:
		s.note("the board goes down, or comes back")
		s.board.Down = pick(s, nil, errors.New("connection refused"))
	}
	s.tickMembers() // before the lead can mend it
}

func (s *story) forge() {
	stranger, header := fake.Keys{Own: "stranger"}, fleet.Header{Version: 1, Fleet: fleetName}
	real, receipt, _ := fleet.OpenOrder(fleet.Post{Files: s.board.Branches[fleetName.OrderRef()]}, fleetName, s.lead.keys.VerifyOwn)
	hosts := map[fleet.Host]fleet.Move{}
	for _, n := range s.members {
		hosts[n.name] = fleet.Move{Commit: s.server.Tip, Attempt: 1 << 60}
		report := fleet.Report{Header: header, Host: n.name, Counter: 1 << 60, Seen: receipt,
			News: fleet.News{Move: real.For(n.name).Move, State: fleet.Soaked}}
		s.board.Branches[fleetName.ReportRef(n.name)], _ = report.Seal(stranger)
	}
	s.tick(s.lead)
	forged := fleet.Order{Header: header, Serial: 1 << 60, Expires: s.now.Add(ttl / 2), TTL: 3600, Grants: []fleet.Grant{{Hosts: hosts}}}
	s.board.Branches[fleetName.OrderRef()], _ = forged.Seal(pick(s, stranger, s.members[0].keys))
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

// rollOut approves the tip, and waits at most so many rounds for every member to have it.
func (w *world) rollOut(rounds int) (done bool) {
	for range rounds {
		w.rounds(1, soak/2+time.Second)
		w.tap(spool.ActionApply)
		w.units(w.lead)
		if w.lead.Store.State().Applied.SHA == w.server.Tip && len(w.behind(w.server.Tip)) == 0 {
			return true
		}
	}
	return false
}

func (w *world) behind(sha repo.SHA) (hosts []fleet.Host) {
	for _, n := range w.members {
		if !w.model.sameFor(n, w.model.host(n).on, sha) {
			hosts = append(hosts, n.name)
		}
	}
	return hosts
}

// settle ends the faults. An owner who resumes what is paused, and pushes a commit
// on top of all that came before, must get it to every member with one tap.
func (s *story) settle() {
	s.note("--- the faults stop")
	s.way, s.board.Down = nil, nil
	for _, n := range s.nodes() {
		n.offline, n.sick, n.Repo.Down, n.skew = false, false, nil, 0
	}
	s.rounds(2, fleet.Heartbeat)
	for _, n := range s.nodes() {
		_ = s.resume(n)
		_ = s.steerMember(spool.WordResume, string(n.name), root)
	}
	_ = s.exec(s.lead, "thaw", func(w turn.World) error { return drive.Thaw(w, "root") })
	s.model.frozen = time.Time{}
	s.tap(spool.ActionStop)
	s.rounds(2, time.Minute)
	if q := s.status(s.lead).Question; q != nil { // one about a rollback would hold the next up
		_ = s.answer(s.lead, spool.ActionSkip, q.SHA)
	}
	merge := fake.Commit{Files: s.server.Files(s.server.Tip).With("common/conf", fake.Text("the last\n")),
		Parents: slices.SortedFunc(maps.Keys(s.traits), func(a, b repo.SHA) int { return strings.Compare(a.String(), b.String()) })}
	tip := s.server.PushCommit(merge)
	for _, n := range s.nodes() {
		n.Repo.PushCommit(merge)
	}
	s.traits[tip] = good
	s.buttons = nil
	s.note("push %s on all", tip.Short())
	if !s.rollOut(40) {
		s.require(false, "the last commit did not reach %v; the lead says: %s", s.behind(tip), s.status(s.lead).WaitingFor)
	}
	s.require(s.model.commit(tip).approvals == 1, "the last commit took %d taps", s.model.commit(tip).approvals)
	s.rounds(2, time.Minute)
	for _, row := range s.status(s.lead).Fleet.Members {
		s.require(row.Applied != nil && *row.Applied == tip && row.Detail == nil, "the lead shows %s", fmt.Sprint(row))
	}
}
