package sim

import (
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/marks"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// windowFeature is limits.keep_within.
func windowFeature() feature {
	const span = 5 * time.Second
	return feature{
		choose: func(a *author, r *gate.Rules) {
			if a.chance(30) {
				r.Recipe.KeepWithin = span
			}
		},
		changes: []configChange{{"keep_within", func(_ *author, r *gate.Rules) { r.Recipe.KeepWithin = span - r.Recipe.KeepWithin }}},
		states:  []string{"kept", "reverted", "mark reverted", "reverted by the owner", "reverted at the deadline", "cut off before Keep"},
		marks:   map[verdict.Kind]func(*process, marks.Mark) bool{verdict.Reverted: wasReverted},
	}
}

func wasReverted(p *process, mark marks.Mark) bool {
	m := p.m
	m.blocked[mark.SHA] = true
	if !m.mayRevert() || m.attempt.sha != mark.SHA {
		return false
	}
	window := m.attempt.window
	m.reach("reverted by the owner", window.no)
	m.reach("reverted at the deadline", !window.no)
	window.mayBePastDeadline = true // whatever the clock does next
	return true
}

func (m *model) mayRevert() bool {
	if m.attempt == nil || m.attempt.window == nil {
		return false
	}
	o := m.attempt.window
	return o.no || o.mayBePastDeadline || !m.w.Now.Add(slack).Before(o.expires)
}

// cutOffBeforeKeep allows a rollback, even if no command had begun.
func (m *model) cutOffBeforeKeep(id spool.QuestionID) {
	if m.attempt == nil {
		o := m.offer(func(o *offer) bool { return o.id == id })
		m.attempt = &attempt{offer: o, rules: o.rules, needsKeep: true}
	}
	m.reached["cut off before Keep"] = true
	m.attempt.failed, m.attempt.rollingBack = true, false
}

func (m *model) clockJumps(d time.Duration) {
	if a := m.attempt; a != nil && a.window != nil && d < 0 {
		a.window.mayBePastDeadline = true // the deadline moves back with the clock
	}
}

// waitsForKeep reports a window in which "apply --wait" would only sleep.
func (m *model) waitsForKeep() bool {
	if m.state != nil && m.state.InProgress.AwaitsRun(m.w.Now) {
		return true
	}
	if m.state == nil || m.state.InProgress == nil || m.state.InProgress.Window == nil {
		return false
	}
	window := m.state.InProgress.Window
	return !m.w.Now.Before(window.Asked) && m.w.Now.Before(window.Expires)
}
