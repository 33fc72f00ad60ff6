package sim

import (
	"slices"
	"strings"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/saved"
	"pullgate/internal/gate/schedule"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

// The simulator's hours are every day's. A story starts an hour before them.
const opensAt, closesAt = 10 * time.Hour, 12 * time.Hour

var mornings, _ = schedule.ParseWeek("10:00-12:00")

func inMornings(r *gate.Rules)  { r.Hours.Allow = mornings }
func overridable(r *gate.Rules) { r.Hours.Override = true }

// hoursFeature is [schedule], and freezes by hand.
func hoursFeature() feature {
	on := false
	return feature{
		choose: func(a *author, r *gate.Rules) {
			on = a.chance(20)
			if on && a.chance(10) {
				r.Hours.NoWaiting = true
			} else if on {
				r.Hours = schedule.Hours{Allow: pick(a.dice, mornings, mornings, nil), Override: a.chance(50)}
			}
		},
		moves: func(a *author) []move {
			if !on {
				return nil
			}
			return hoursMoves(a)
		},
		states: []string{"scheduled", "cancelled", "lapsed", "override", "frozen", "thawed", "applied after its wait",
			"applied after its question's expiry", "a waiting approval replaced", "rolled back outside the hours"},
		sending: func(p *process, msg spool.Message) {
			o := p.m.offer(func(o *offer) bool { return o.id == msg.Question })
			if msg.Kind == spool.Update && o != nil && msg.Code != o.code {
				o.cancelCode, o.promises = msg.Code, append(o.promises, string(msg.Text))
			}
		},
		saved:    savedHours,
		applying: applyingInHours,
		waits: func(w *world) bool {
			st := w.model.state
			const promise = "It will be applied on"
			shown := func(c fakebot.Call) bool { return c.Err == nil && strings.Contains(c.Params.Text, promise) } // and maybe tampered with since
			return st.Approved.Waits() && (w.toldOrRefused(promise) || slices.ContainsFunc(w.bot.Calls(), shown)) ||
				w.Rules.Hours.NoWaiting && w.Now.Before(st.Freeze.Until) && (w.toldOrRefused("pullgate thaw") || w.model.everReplaced)
		},
		doAsTold: func(w *world) bool {
			if w.Now.Before(w.model.state.Freeze.Until) {
				return w.thaw() == nil
			}
			opens := w.model.nextOpen(&w.Rules, w.Now)
			if s := w.model.state.Approved; s.Waits() && s.NotBefore.After(opens) {
				opens = s.NotBefore
			}
			if opens.After(w.Now) {
				w.wait(opens.Sub(w.Now))
			}
			return false
		},
	}
}

func hoursMoves(a *author) []move {
	open := func() { a.wait(a.model.nextOpen(&a.Rules, a.Now).Sub(a.Now)) }
	tapLast := func() {
		if m, ok := a.newest(); ok {
			row := pick(a.dice, m.Keyboard.Rows...)
			a.tapButton(m, row[len(row)-1])
		}
	}
	return []move{
		func() { open(); a.tick() },
		func() { open(); _ = a.apply() },
		func() { a.newCommit(a.trait()); a.deploy(); open(); a.tick() },
		func() { a.wait(3 * time.Hour); a.newCommit(good); a.deploy(); open(); a.tick() },
		func() { a.newCommit(good); a.deploy(); a.newCommit(good); a.deploy() },
		func() { a.newCommit(good); a.deploy(); tapLast(); a.units() },
		func() { tapLast(); a.listen(); open() },
		func() { _ = a.answer(pick(a.dice, spool.ActionApplyNow, spool.ActionSkip), a.Repo.Tip) },
		func() { _ = a.freeze(pick(a.dice, 90*time.Minute, 30*time.Hour)) },
		func() {
			open()
			for range 2 {
				a.newCommit(good)
				a.deploy()
			}
			_ = a.freeze(time.Hour)
			_ = a.rollback(repo.SHA{})
			a.deploy()
		},
		func() { _ = a.thaw(); a.units() },
		func() {
			if sent := a.model.sent; len(sent) > 0 {
				a.forge(pick(a.dice, sent...).Code, pick(a.dice, spool.ActionApplyNow, spool.ActionCancel))
			}
		},
	}
}

func (w *world) freeze(d time.Duration) error {
	until := w.Now.Add(d).Format(time.RFC3339)
	return w.exec("freeze", func(world turn.World) error { return drive.Freeze(world, until, "stock-taking", admin) })
}

func (w *world) thaw() error {
	return w.exec("thaw", func(world turn.World) error { return drive.Thaw(world, admin) })
}

// nextOpen is the first instant from t on at which an apply may start.
func (m *model) nextOpen(r *gate.Rules, t time.Time) time.Time {
	if m.state != nil && t.Before(m.state.Freeze.Until) {
		t = m.state.Freeze.Until
	}
	midnight := t.Truncate(24 * time.Hour)
	switch since := t.Sub(midnight); {
	case r.Hours.Allow == nil || since >= opensAt && since < closesAt:
		return t
	case since < opensAt:
		return midnight.Add(opensAt)
	}
	return midnight.Add(24*time.Hour + opensAt)
}

// savedHours gives an approval the hours that the state claims for it, if they are fair.
func savedHours(p *process, before *saved.File) {
	m, st := p.m, p.m.state
	m.w.require(st.Freeze.Until.Equal(before.Freeze.Until) || p.command == "freeze" || p.command == "thaw", "the freeze changed by itself")
	s, old := st.Approved, before.Approved
	if old.Waits() && s != nil && s.ID != old.ID {
		m.reached["a waiting approval replaced"] = true
		m.void("a newer commit was approved", func(o *offer) bool { return o.id == old.ID })
		m.w.require(s.ID > old.ID, "an older approval replaced a newer one")
	}
	if !s.Waits() {
		return
	}
	o := m.byCode(s.Code)
	m.w.require(o.yes && !o.isRollback && !o.rules.Hours.NoWaiting, "%s waits for the hours, though it has no approval that may", s.SHA.Short())
	if old.Waits() && old.ID == s.ID {
		m.w.require(!s.Expires.After(old.Expires), "the hours of an approval were made longer")
	} else {
		m.w.require(p.began.time.Before(o.made.Add(o.rules.ApprovalTTL+slack)), "a late tap was taken for later")
		m.w.require(!s.NotBefore.After(m.nextOpen(o.rules, m.w.Now)), "an approval waits for later hours than the next")
		longest := map[bool]time.Duration{true: 24 * time.Hour, false: closesAt - opensAt}[o.rules.Hours.Allow == nil]
		m.w.require(s.Expires.Sub(s.NotBefore) <= longest, "an approval outlasts its hours")
	}
	o.expires, o.waited = s.Expires, true
}

func applyingInHours(p *process, o *offer) {
	m := p.m
	closed := m.nextOpen(p.rules, p.exported.time).After(m.w.Now)
	m.w.require(!closed || o.isRollback || o.urgent && p.rules.Hours.Override, "%s was applied outside the hours", o.sha.Short())
	m.reach("rolled back outside the hours", closed && o.isRollback)
	m.reach("applied after its wait", o.waited)
	m.reach("applied after its question's expiry", o.waited && m.w.Now.Sub(o.made) > o.rules.ApprovalTTL)
}
