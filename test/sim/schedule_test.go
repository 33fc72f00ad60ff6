package sim

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/syncplan"
	"pullgate/test/fakebot"
	"pullgate/test/sim/fake"
)

// author makes up a story from a seed.
type author struct {
	*world
	dice    *rand.Rand
	commits []repo.SHA
	backups [][]byte
	phone   []fakebot.Message // questions as the owner last saw them
}

func (a *author) chance(percent int) bool { return a.dice.IntN(100) < percent }

func pick[T any](dice *rand.Rand, from ...T) T { return from[dice.IntN(len(from))] }

// seededStory is the story of one seed, without faults in calls.
func seededStory(seed uint64) func(*world) {
	return func(w *world) { newAuthor(w, seed).write() }
}

// seededSchedule adds faults, signals and others who act between calls.
func seededSchedule(seed uint64) func(*world) {
	return func(w *world) {
		a := newAuthor(w, seed)
		faults, meddling := pick(a.dice, 0, 3, 10, 30), pick(a.dice, 0, 10, 30)
		w.way = func(c fake.Call) fake.Way {
			if w.depth == 1 && a.dice.IntN(1000) < meddling {
				a.meddle(c)
			}
			if roll := a.dice.IntN(1000); roll < faults && c.Writes || roll < faults/4 {
				return pick(a.dice, ways...)
			}
			return fake.Works
		}
		a.write()
	}
}

var ways = []fake.Way{fake.CrashBefore, fake.CrashAfter, fake.ErrorLost, fake.ErrorKept}

func newAuthor(w *world, seed uint64) *author {
	return &author{world: w, dice: rand.New(rand.NewPCG(seed, 0))}
}

func (a *author) write() {
	a.setUp()
	first := a.newCommit(good)
	if a.chance(60) {
		_ = a.adopt(first)
	} else if a.chance(70) {
		a.deploy()
	}
	// Each seed has a few favourite moves, so that rare ones meet each other.
	moves := a.moves()
	for range 3 {
		moves = append(moves, slices.Repeat([]func(){pick(a.dice, moves...)}, 10)...)
	}
	for steps := 3 + a.dice.IntN(*length); steps > 0 && a.broken == ""; steps-- {
		if a.chance(15) {
			a.endOutages()
		}
		if a.chance(18) {
			a.newCommit(a.trait())
			a.deploy()
		} else {
			pick(a.dice, moves...)()
		}
	}
}

func (a *author) setUp() {
	a.Edit(func(r *gate.Rules) {
		r.Chat, r.Words = a.chance(93), spool.Words()
		r.Mode = pick(a.dice, gate.ModeAsk, gate.ModeAsk, gate.ModeAsk, gate.ModeAuto)
		r.Show = pick(a.dice, gate.ShowNames, gate.ShowStat, gate.ShowPatch)
		r.Recipe.OnFailure = pick(a.dice, gate.FailurePause, gate.FailureRollback)
		r.QuestionsPerDay, r.MaxFailedTries = pick(a.dice, 2, 10, 10, 10), pick(a.dice, 1, 2)
		r.Signed, r.AllowOlder = pick(a.dice, "", "", "", gate.RequireTip, gate.RequireAll), a.chance(15)
		r.Scope = pick(a.dice, nil, nil, narrow)
		if a.chance(40) {
			r.Check, r.Summary = []string{"/bin/check"}, pick(a.dice, nil, []string{"/bin/summary"})
		}
		if a.chance(60) {
			r.Recipe.Health = []string{"/bin/health"}
			r.Recipe.HealthWait, r.Recipe.HealthSoak = pick(a.dice, 0, 0, 4*time.Second), pick(a.dice, 0, 0, 4*time.Second)
		}
		if a.chance(30) {
			r.Recipe.KeepWithin = 5 * time.Second
		}
		if a.chance(35) {
			r.Sync = syncplan.Target{To: syncDir, From: pick(a.dice, "", "app")}
			r.Recipe.Apply = pick(a.dice, r.Recipe.Apply, r.Recipe.Apply, nil)
		}
	})
	a.blind = a.chance(25)
	a.showConfig()
}

func (a *author) showConfig() {
	r := a.Rules
	a.note("mode %s, chat %v, scope %v, signed %q, allow_older %v, check %v, sync %v, %d a day, %d tries, %+v",
		r.Mode, r.Chat, r.Scope, r.Signed, r.AllowOlder, r.Check, r.Sync, r.QuestionsPerDay, r.MaxFailedTries, r.Recipe)
}

var (
	narrow = pattern.List{"app/**", "policy/**"}
	wide   = pattern.List{"app/**", "policy/**", "docs/**"}
)

func (a *author) trait() trait {
	if a.chance(55) {
		return good
	}
	return pick(a.dice, failsApply, failsApply, failsApply, failsHealth, failsHealth, failsCheck, hangsCheck, badPath, unsigned)
}

// newCommit changes, adds or deletes a file or two, or repeats an older tree.
func (a *author) newCommit(t trait) repo.SHA {
	files := a.Repo.Files(a.Repo.Tip)
	if files == nil {
		files = fake.Tree{"app/conf": a.fresh()}
	}
	for range 1 + a.dice.IntN(2) {
		path := pick(a.dice, "app/conf", "app/extra", "policy/sudoers", "policy/hosts", "docs/readme", "docs/readme")
		if _, exists := files[path]; exists && path != "app/conf" && a.chance(30) {
			files = files.With(path, fake.File{})
		} else {
			files = files.With(path, a.fresh())
		}
	}
	if len(a.commits) > 0 && a.chance(12) {
		files = a.Repo.Files(pick(a.dice, a.commits...))
	}
	sha := a.commit(a.Repo.Tip, files, t)
	a.commits = append(a.commits, sha)
	return sha
}

// deploy takes the tip as far towards the host as it goes, or stops part way.
func (a *author) deploy() {
	for _, step := range []func(){func() { _ = a.run() }, a.listen, func() { a.respond(a.chance(88)) }, a.listen, a.units} {
		if step(); a.chance(8) {
			return
		}
	}
	if a.model.waitsForKeep() && a.chance(50) {
		a.respond(a.chance(70))
		a.units()
	}
}

// respond answers the newest question, on the phone or at the terminal.
func (a *author) respond(yes bool) {
	if m, ok := a.newest(); ok && a.chance(88) {
		a.phone = append(a.phone, m)
		a.tap(m, yes)
	} else if a.model.state != nil && a.open() != nil {
		actions := map[bool]spool.Action{true: spool.ActionApply, false: spool.ActionSkip}
		if a.model.state.InProgress != nil {
			actions = map[bool]spool.Action{true: spool.ActionKeep, false: spool.ActionRevert}
		}
		_ = a.answer(actions[yes], a.open().SHA)
	}
}

// meddle is what can happen between two calls of a process.
func (a *author) meddle(c fake.Call) {
	pick(a.dice,
		func() { a.note("SIGTERM"); c.Process.Stopping = true },
		func() { a.note("SIGTERM"); c.Process.Stopping = true },
		a.listen, a.listen, a.pause,
		func() { a.tapNewest(a.chance(70)); a.listen() },
		func() { a.newCommit(a.trait()) },
		func() { a.wait(pick(a.dice, time.Minute, 13*time.Hour)) },
		func() { a.say(pick(a.dice, spool.Words()...)); a.listen(); _ = a.requests() },
		func() { _, _ = a.status() },
		func() { _ = a.run() },
		func() { _ = a.apply() },
		a.reconfigure,
	)()
}

func (a *author) reconfigure() {
	n := a.dice.IntN(8)
	a.configure([]string{"mode", "mode", "apply command", "allow_older", "scope", "keep_within", "branch", "signatures"}[n], func(r *gate.Rules) {
		switch n {
		case 0, 1:
			r.Mode = pick(a.dice, gate.ModeAsk, gate.ModeAsk, gate.ModeAuto, gate.ModeAuto, gate.ModeOff)
		case 2:
			r.Recipe.Apply = []string{"/bin/apply", a.fresh().Data}
		case 3:
			r.AllowOlder = !r.AllowOlder
		case 4:
			r.Scope = pick(a.dice, nil, narrow, wide)
		case 5:
			r.Recipe.KeepWithin = 5*time.Second - r.Recipe.KeepWithin
		case 6:
			r.Branch += "-next"
		case 7:
			r.Signed = pick(a.dice, "", gate.RequireTip, gate.RequireAll)
		}
	})
	a.showConfig()
}

// toggle starts an outage, or ends it.
func (a *author) toggle(what string, fault *error, cause error) {
	if *fault != nil {
		cause = nil
	}
	*fault = cause
	a.note("%s: %v", what, cause)
}

// replaceState leaves alone a state that is ahead of its witness: a backup from
// just before such a state cannot be told from the real one.
func (a *author) replaceState(with []byte) {
	if st := a.model.state; st != nil && st.Serial == a.Spool.Witness {
		a.restore(with)
	}
}

func (a *author) moves() []func() {
	run := func() { _ = a.run() }
	edit := func() {
		if a.Rules.Sync.To != "" {
			a.handEdit(strings.TrimPrefix(pick(a.dice, "app/conf", "app/extra", ".env"), a.Rules.Sync.From+"/"))
		}
	}
	backUp := func() {
		if a.model.state != nil {
			a.backups = append(a.backups, a.Store.Data)
		}
	}
	restore := func() {
		if len(a.backups) > 0 {
			a.replaceState(pick(a.dice, a.backups...))
		}
	}
	return []func(){
		run, run, a.listen, a.units, a.tick, a.tick, a.deploy, a.deploy,
		func() { _ = a.apply() },
		func() { _ = a.applyAndWait() },

		// The branch.
		func() { a.newCommit(a.trait()); a.tick() },
		func() { a.newCommit(a.trait()); run() },
		func() { a.reset(pick(a.dice, a.commits...)); a.deploy() },
		func() { a.reset(pick(a.dice, a.commits...)); a.newCommit(a.trait()); run() },

		// The owner.
		func() { a.respond(true); a.listen() },
		func() { a.respond(false); a.listen() },
		func() {
			if len(a.phone) > 0 {
				a.tap(pick(a.dice, a.phone...), a.chance(70))
			}
		},
		a.pause,
		func() { _ = a.resume() },
		func() { _ = a.resume(); a.deploy() },
		func() { _ = a.askAgain(); a.deploy() },
		func() { _ = a.rollback(pick(a.dice, repo.SHA{}, repo.SHA{}, pick(a.dice, a.commits...))); a.deploy() },
		func() { a.newCommit(a.trait()); a.deploy(); _ = a.rollback(repo.SHA{}); a.deploy() },
		func() { a.newCommit(good); a.tick(); a.respond(false); a.units(); a.push(good, "docs/readme") },
		func() {
			a.newCommit(good)
			a.tick()
			a.respond(a.chance(70))
			a.listen()
			a.newCommit(good)
			run()
		},
		func() { a.say(pick(a.dice, spool.Words()...)); a.units() },
		func() {
			a.newCommit(a.trait())
			a.deploy()
			a.say(pick(a.dice, spool.Words()...))
			a.units()
			a.deploy()
		},
		func() { _, _ = a.plan() },
		func() {
			if sha := a.Repo.Tip; a.traits[sha] != badPath {
				_ = a.adopt(sha)
			}
		},
		a.reconfigure, a.reconfigure,
		func() {
			a.configure("scope", func(r *gate.Rules) { r.Scope = pick(a.dice, nil, narrow, wide, pattern.List{"policy/**"}) })
			a.showConfig()
			a.deploy()
		},
		edit, edit,
		func() { a.newCommit(a.trait()); a.tick(); edit(); a.deploy(); a.deploy() },
		func() {
			edit()
			a.push(a.trait(), "app/conf", "app/extra")
			a.deploy()
			_ = a.rollback(repo.SHA{})
			a.deploy()
		},

		// Time.
		func() {
			a.wait(pick(a.dice, 10*time.Second, 11*time.Minute, 2*time.Hour, 12*time.Hour, 25*time.Hour))
			a.tick()
		},
		func() { a.wait(pick(a.dice, 10*time.Second, 12*time.Hour)) },
		func() { a.newCommit(a.trait()); a.tick(); a.wait(12 * time.Hour); run() },
		func() {
			a.setClock(pick(a.dice, -time.Second, -time.Hour, -400*24*time.Hour, time.Hour, 400*24*time.Hour))
		},
		func() { a.setClock(-a.skew) },
		func() { a.newCommit(good); run(); a.setClock(-time.Hour); a.deploy() },

		// Outages.
		func() { a.toggle("the git server is down", &a.Repo.Down, errors.New("connection refused")) },
		func() { a.toggle("the config is refused", &a.Refusal, refusal(a.chance(50))) },
		func() { a.toggle("the listener's config is refused", &a.listener.refusal, refusal(a.chance(50))) },
		func() {
			a.listener.down, a.listener.Listener = !a.listener.down, nil
			a.note("the listener is down: %v", a.listener.down)
		},
		func() { a.diskFull = !a.diskFull; a.note("the disk is full: %v", a.diskFull) },
		func() {
			err := pick(a.dice, fakebot.TooManyRequests(20), fakebot.BadGateway(), fakebot.Reset(), fakebot.BadRequest(refusedForGood))
			a.note("Telegram answers: %v", err)
			a.bot.Fail(fakebot.Fault{Method: pick(a.dice, "sendMessage", "editMessageText"), Err: err, Times: pick(a.dice, 1, 3),
				Match: func(p fakebot.Params) bool { return err.Code != 400 || !strings.Contains(p.Text, "could not be sent") }})
		},
		func() {
			a.note("every apply and health fails from now on")
			a.script = func(ran fake.Ran) (res command.Result) {
				if !ran.Role.Confined() {
					res = fake.Fail("no such service\n")
				}
				return res
			}
		},
		func() {
			a.note("the next apply leaves no room for trees")
			a.script = func(ran fake.Ran) (res command.Result) {
				a.noTrees = a.noTrees || ran.Role == command.Apply
				return res
			}
			a.newCommit(a.trait())
			a.deploy()
		},
		func() {
			a.note("a blob is damaged")
			a.Repo.Damage(a.Repo.Files(pick(a.dice, a.commits...))["app/conf"].ID())
		},
		backUp,
		func() { backUp(); a.newCommit(a.trait()); a.deploy() },
		restore,
		func() { a.newCommit(good); a.tick(); backUp(); a.deploy(); restore() },
		func() {
			if a.chance(30) {
				a.replaceState(pick(a.dice, nil, []byte(`{"version":1,"ser`), []byte(`{"version":2}`)))
			}
		},

		// Others.
		func() {
			if m, ok := a.newest(); ok {
				a.note("someone tampers with message %d", m.ID)
				pick(a.dice,
					func() { a.bot.React(m.ID) },
					func() { a.bot.Rewrite(m, "A harmless change") },
					func() { a.bot.SwapButtons(m) },
					func() {
						a.bot.TapAs(m.Chat.ID, fakebot.Tap{From: fakebot.Stranger, Message: m.ID, Data: m.Keyboard.Rows[0][0].Data})
					},
				)()
			}
		},
		func() {
			if sent := a.model.sent; len(sent) > 0 { // with no code, the file is junk
				a.forge(pick(a.dice, sent...).Code, pick(a.dice, spool.ActionApply, spool.ActionApply, spool.ActionSkip, spool.ActionKeep))
			}
		},
	}
}
