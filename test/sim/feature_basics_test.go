package sim

import (
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/gate"
	"pullgate/internal/gate/marks"
	"pullgate/internal/review/verdict"
	"pullgate/test/sim/fake"
)

// basicsFeature is the units, the commands, and the config that every instance has.
func basicsFeature() feature {
	changeMode := func(a *author, r *gate.Rules) {
		r.Mode = pick(a.dice, gate.ModeAsk, gate.ModeAsk, gate.ModeAuto, gate.ModeAuto, gate.ModeOff)
	}
	return feature{
		choose: chooseBasics,
		changes: []configChange{
			{"mode", changeMode},
			{"mode", changeMode},
			{"apply command", func(a *author, r *gate.Rules) { r.Recipe.Apply = []string{"/bin/apply", a.fresh().Data} }},
		},
		moves: func(a *author) []move {
			return []move{
				a.runOnly, a.runOnly, a.listen, a.units, a.tick, a.tick, a.deploy, a.deploy, a.reconfigure, a.reconfigure,
				func() { _ = a.apply() },
				func() { _ = a.applyAndWait() },
			}
		},
		interruptions: func(a *author, c fake.Call) []move {
			terminate := func() {
				a.note("SIGTERM")
				c.Process.Stopping = true
			}
			return []move{terminate, terminate, a.listen, a.listen, a.runOnly, a.reconfigure, func() { _ = a.apply() }}
		},
		states: []string{"asked", "approved", "void", "ignored", "refused", "started", "applied", "failed", "rolled_back", "rollback_failed",
			"cut_off", "mark check_failed", "mark unfinished", "mark failed", "mark held", "health put off by a stop"},
		marks: map[verdict.Kind]func(*process, marks.Mark) bool{
			verdict.CheckFailed: hasGrounds,
			verdict.Unfinished:  hasGrounds,
			verdict.Failed:      hasGrounds,
			verdict.Held: func(p *process, mark marks.Mark) bool {
				p.m.block(mark.SHA)
				return p.m.grounds[finding{mark.SHA, mark.Why}] > 0 || p.command == "resume"
			},
		},
	}
}

func chooseBasics(a *author, r *gate.Rules) {
	r.Chat = a.chance(93)
	r.Mode = pick(a.dice, gate.ModeAsk, gate.ModeAsk, gate.ModeAsk, gate.ModeAuto)
	r.Show = pick(a.dice, gate.ShowNames, gate.ShowStat, gate.ShowPatch)
	r.Recipe.OnFailure = pick(a.dice, install.FailurePause, install.FailureRollback)
	r.QuestionsPerDay, r.MaxFailedTries = pick(a.dice, 2, 10, 10, 10), pick(a.dice, 1, 2)
	if a.chance(40) {
		r.Check, r.Summary = []string{"/bin/check"}, pick(a.dice, nil, []string{"/bin/summary"})
	}
	if a.chance(60) {
		r.Recipe.Health = []string{"/bin/health"}
		r.Recipe.HealthWait, r.Recipe.HealthSoak = pick(a.dice, 0, 0, 4*time.Second), pick(a.dice, 0, 0, 4*time.Second)
	}
}

// hasGrounds wants a failed command behind each try that a mark counts.
func hasGrounds(p *process, mark marks.Mark) bool {
	return mark.Tries <= p.m.grounds[finding{mark.SHA, mark.Why}]
}
