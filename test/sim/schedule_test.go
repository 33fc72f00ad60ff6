package sim

import (
	"math/rand/v2"
	"slices"

	"pullgate/internal/gate"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
	"pullgate/test/sim/fake"
)

// author makes up a story from a seed.
type author struct {
	*world
	dice    *rand.Rand
	commits []repo.SHA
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
		faults, interruptions := pick(a.dice, 0, 3, 10, 30), pick(a.dice, 0, 10, 30)
		w.way = func(c fake.Call) fake.Way {
			if w.depth == 1 && a.dice.IntN(1000) < interruptions {
				a.interrupt(c)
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
	var moves []move
	for _, f := range a.features {
		if f.moves != nil {
			moves = append(moves, f.moves(a)...)
		}
	}
	for range 3 {
		moves = append(moves, slices.Repeat([]move{pick(a.dice, moves...)}, 10)...)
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

func (a *author) setUp() {
	a.Edit(func(r *gate.Rules) {
		for _, f := range a.features {
			if f.choose != nil {
				f.choose(a, r)
			}
		}
	})
	a.showConfig()
}

func (a *author) showConfig() { a.note("the config: %+v", a.Rules) }

func (a *author) reconfigure() {
	var changes []configChange
	for _, f := range a.features {
		changes = append(changes, f.changes...)
	}
	change := pick(a.dice, changes...)
	a.configure(change.name, func(r *gate.Rules) { change.edit(a, r) })
	a.showConfig()
}

// interrupt is what can happen between two calls of a process.
func (a *author) interrupt(c fake.Call) {
	var moves []move
	for _, f := range a.features {
		if f.interruptions != nil {
			moves = append(moves, f.interruptions(a, c)...)
		}
	}
	pick(a.dice, moves...)()
}

// runOnly is a run, with nothing that follows from it.
func (a *author) runOnly() { _ = a.run() }

// deploy takes the tip as far towards the host as it goes, or stops part way.
func (a *author) deploy() {
	for _, step := range []move{a.runOnly, a.listen, func() { a.respond(a.mostlyYes(88)) }, a.listen, a.units} {
		step()
		if a.chance(8) {
			return
		}
	}
	if a.model.waitsForKeep() && a.chance(50) {
		a.respond(a.mostlyYes(70))
		a.units()
	}
}

func (a *author) mostlyYes(percent int) reply {
	if a.chance(percent) {
		return yes
	}
	return no
}

// respond answers the newest question, on the phone or at the terminal.
func (a *author) respond(with reply) {
	if m, ok := a.newest(); ok && a.chance(88) {
		a.phone = append(a.phone, m)
		a.tap(m, with)
	} else if a.model.state != nil && a.open() != nil {
		actions := map[reply]spool.Action{yes: spool.ActionApply, no: spool.ActionSkip}
		if a.model.state.InProgress != nil {
			actions = map[reply]spool.Action{yes: spool.ActionKeep, no: spool.ActionRevert}
		}
		_ = a.answer(actions[with], a.open().SHA)
	}
}
