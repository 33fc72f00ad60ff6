package fleetsim

import (
	"slices"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/gate"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

// When a member may run which commit.

// ran sees each command of each node.
func (m *model) ran(p *process, ran fake.Ran, passes bool) {
	n, h, sha := p.node, m.host(p.node), ran.Tree.SHA
	m.w.require(n != m.w.lead || ran.Role == command.Check, "the lead ran %s", ran.Role)
	switch ran.Role {
	case command.Apply:
		h.open = h.open || p.troubled // its sync may have failed
		m.applying(n, ran)
		h.on, h.since, h.open, h.proven = sha, n.Now, true, false
	case command.Health:
	default:
		return
	}
	p.commands++
	if h.healthy = passes && (ran.Role == command.Health || n.Rules.Recipe.Health == nil); h.healthy {
		h.whole = append(h.whole, sha)
		if n.Now.Sub(h.since) >= m.shortestSoak() || n.Rules.Recipe.Health == nil {
			m.soaked(n, sha)
		}
	}
	m.noteSettled()
}

func (m *model) shortestSoak() time.Duration {
	shortest := m.w.lead.Rules.Fleet.Soak
	for _, r := range m.configs {
		shortest = min(shortest, r.Fleet.Soak)
	}
	return shortest
}

// soaked counts for each commit that has the same files for the host. It makes the host
// a canary only if it had not soaked them before.
func (m *model) soaked(n *node, sha repo.SHA) {
	h := m.host(n)
	for other, c := range m.commits {
		if m.sameFor(n, sha, other) {
			c.soaked[n] = true
			c.proven = c.proven || !h.proven && !h.back
		}
	}
	h.proven = true
}

// memberEnded notes what a process has surely read, and whether its apply is surely over.
func (m *model) memberEnded(p *process) {
	h, keep := m.host(p.node), p.Rules.Recipe.KeepWithin
	m.lookAtDisk(p.node)
	if post, read := p.read[fleetName.OrderRef()]; read && p.err == nil {
		if i := slices.IndexFunc(m.orders, func(o order) bool { return o.raw == describe(post.Files) }); i >= 0 {
			h.seen = max(h.seen, m.orders[i].Serial)
		}
	}
	kept := p.what == "run" && p.err == nil && h.healthy && keep > 0 && p.Now.Sub(h.since).Abs() < keep
	switch {
	case p.troubled:
		h.open = h.open || p.what == "apply"
		h.healthy = h.healthy && p.what != "apply"
	case !p.Rules.Recipe.Reach.IsZero(): // it is undone if the host can no longer reach its lead
	case kept || p.commands > 0 && (keep == 0 || h.back || !h.healthy):
		h.open = false
		if h.healthy && !h.restored {
			h.floor = h.on
		}
	}
}

// liveOrders lists those on which a host could make a move now.
func (m *model) liveOrders(n *node, to move) (orders []int) {
	for i, o := range m.orders {
		if o.hosts[n.name].move == to && n.Now.Before(o.Expires) && o.Serial >= m.host(n).seen {
			orders = append(orders, i)
		}
	}
	return orders
}

func (m *model) applying(n *node, ran fake.Ran) {
	w, h, sha := m.w, m.host(n), ran.Tree.SHA
	m.lookAtDisk(n)
	found := spotsOf(n, ran.Tree)
	defer func() { h.has = found }()
	if h.back = ran.Var("PULLGATE_ROLLBACK") != ""; h.back {
		m.goingBack(n, sha, found)
		return
	}
	c, orders := m.commit(sha), m.liveOrders(n, move{Commit: sha})
	if !h.resumed { // else it began, and its sync was cut off, while all this held
		w.require(len(orders) > 0, "%s applied %s with no order that is in time and not replaced", n.name, sha.Short())
		w.require(n.Refusal == nil && n.Rules.Mode != gate.ModeOff,
			"%s applied %s while it was off or refused", n.name, sha.Short())
		w.require(n.Rules.Hours.Allow == nil || n.Now.Hour() != 10,
			"%s applied %s outside its hours", n.name, sha.Short())
	}
	ordered := func(o order) bool { return o.hosts[n.name].move == move{Commit: sha} }
	w.require(slices.ContainsFunc(m.orders, ordered),
		"%s applied %s, to which it was never ordered", n.name, sha.Short())
	w.require(n.Store.Pause == "", "%s applied %s while it was paused", n.name, sha.Short())
	w.require(w.traits[sha] != failsCheck || n.Rules.Check == nil,
		"%s applied %s, which fails its check", n.name, sha.Short())
	w.require(h.floor.IsZero() || slices.Contains(w.server.History(sha), h.floor),
		"%s went from %s to %s, which is not forward", n.name, h.floor.Short(), sha.Short())
	h.tried = append(h.tried, sha)
	times := len(slices.DeleteFunc(slices.Clone(h.tried), func(c repo.SHA) bool { return c != sha }))
	w.require(times <= c.approvals+h.extra,
		"%s applied %s %d times, for %d approvals", n.name, sha.Short(), times, c.approvals)
	m.reach("a commit was tried again", times > 1)

	changed := m.wasShown(n, sha, found)
	if !slices.ContainsFunc(c.yeses, func(y *yes) bool { return !y.unasked }) {
		undone := slices.ContainsFunc(changed, func(path string) bool { return slices.Contains(h.undone, path) })
		w.require(!undone, "auto mode brought %s a change to what was undone there", n.name)
	}
	if len(changed) > 0 {
		m.hasCanary(n, sha, orders)
		c.changed[n] = m.now()
	}
}

func (m *model) goingBack(n *node, sha repo.SHA, found spots) {
	w, h := m.w, m.host(n)
	h.floor = repo.SHA{}
	switch {
	case h.open || sha == h.byHand:
		w.require(slices.Contains(h.tried, sha), "%s went back to %s, which it never ran", n.name, sha.Short())
		m.reach("a member went back by itself", true)
		if !h.open && len(m.liveOrders(n, move{sha, true})) == 0 {
			h.undone = slices.DeleteFunc(m.differ(sha, h.on), func(path string) bool {
				return h.has[treeSpot+path] == found[treeSpot+path]
			})
		}
	default:
		w.require(len(m.liveOrders(n, move{sha, true})) > 0,
			"%s went back to %s with no order that is in time and not replaced", n.name, sha.Short())
		w.require(n.Store.Pause == "", "%s went back to %s while it was paused", n.name, sha.Short())
		w.require(n.Rules.Fleet.AllowRollback, "%s went back without allow_rollback", n.name)
		w.require(slices.Contains(h.whole, sha), "%s went back to %s, which it never ran", n.name, sha.Short())
		m.nothingNew(n, found)
		m.reach("a member was ordered back", true)
	}
}

// hasCanary holds a host that changes to a commit which none has soaked: it must be alone
// in that, and must not follow a failure. orders are those that it can be acting on.
func (m *model) hasCanary(n *node, sha repo.SHA, orders []int) {
	w, c := m.w, m.commit(sha)
	if c.proven || c.stood || len(orders) == 0 {
		return
	}
	m.reach("a host was the canary of a finished rollout", c.finished)
	w.require(c.failed == 0 || orders[0] < c.failed || m.leadRestored,
		"%s is sent to %s after a failure, and nobody asked for that", n.name, sha.Short())
	for _, other := range w.members {
		h := m.host(other)
		past := h.on != sha && !h.back
		overruled := c.lastYes > c.changed[other] && (h.on != sha || !h.healthy || c.excused[other])
		if other.name == n.name || c.changed[other] == 0 || past || overruled {
			continue
		}
		alone := func(i int) bool { return m.orders[i].hosts[other.name].move != move{Commit: sha} }
		w.require(slices.ContainsFunc(orders, alone),
			"%s went to %s and %s at once, before any host had soaked", sha.Short(), other.name, n.name)
	}
}
