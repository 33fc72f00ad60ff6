package sim

import (
	"pullgate/internal/gate/marks"
	"pullgate/internal/review/verdict"
	"pullgate/test/sim/fake"
)

// ownerFeature is the owner's answers, and the commands at the terminal.
func ownerFeature() feature {
	return feature{
		moves: ownerMoves,
		interruptions: func(a *author, _ fake.Call) []move {
			return []move{
				a.pause,
				func() { a.tapNewest(a.mostlyYes(70)); a.listen() },
				func() { _, _ = a.status() },
			}
		},
		states: []string{"skipped", "adopted", "ask_again", "mark skipped"},
		marks: map[verdict.Kind]func(*process, marks.Mark) bool{
			verdict.Skipped: func(p *process, mark marks.Mark) bool {
				m, sha := p.m, mark.SHA
				m.void("its commit was skipped", func(o *offer) bool { return !o.isRollback && o.sha == sha })
				m.blocked[sha] = true
				return m.offer(func(o *offer) bool { return o.sha == sha && o.no && !o.isWindow }) != nil
			},
		},
	}
}

func ownerMoves(a *author) []move {
	return []move{
		func() { a.respond(yes); a.listen() },
		func() { a.respond(no); a.listen() },
		func() {
			if len(a.phone) > 0 {
				a.tap(pick(a.dice, a.phone...), a.mostlyYes(70))
			}
		},
		a.pause,
		func() { _ = a.resume() },
		func() { _ = a.resume(); a.deploy() },
		func() { _ = a.askAgain(); a.deploy() },
		func() { a.newCommit(good); a.tick(); a.respond(no); a.units(); a.push(good, "docs/readme") },
		func() {
			a.newCommit(good)
			a.tick()
			a.respond(a.mostlyYes(70))
			a.listen()
			a.newCommit(good)
			a.runOnly()
		},
		func() { _, _ = a.plan() },
		func() {
			if sha := a.Repo.Tip; a.traits[sha] != badPath {
				_ = a.adopt(sha)
			}
		},
	}
}
