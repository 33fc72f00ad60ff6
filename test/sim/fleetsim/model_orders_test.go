package fleetsim

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/repo"
)

// What the lead may put on the board.

type post struct {
	ref   fleet.Ref
	files fleet.Files
}

type order struct {
	Serial  uint64
	Expires time.Time
	Grants  []struct {
		Hosts map[fleet.Host]attempt
	}
	raw   string
	hosts map[fleet.Host]attempt
}

type move struct {
	Commit   repo.SHA
	Rollback bool
}

type attempt struct {
	move
	Attempt uint64
}

func describe(files fleet.Files) string {
	return string(files[fleet.OrderFile]) + string(files[fleet.ReportFile]) + string(files[fleet.ReceiptFile]) +
		string(files[fleet.OrderFile+fleet.SigSuffix]) + string(files[fleet.ReportFile+fleet.SigSuffix])
}

func (m *model) lastOrder() order {
	if len(m.orders) == 0 {
		return order{}
	}
	return m.orders[len(m.orders)-1]
}

// leadLooks sees the lead at work: it may order only while nothing holds it.
func (m *model) leadLooks() {
	lead := m.w.lead
	free := lead.Store.Pause == "" && lead.Refusal == nil && lead.Rules.Mode != gate.ModeOff
	m.maySendBack = m.maySendBack || free
	m.mayOrder = m.mayOrder || free && !lead.Now.Before(m.frozen)
}

// leadEnded follows a process of the lead's. An untroubled run leaves nothing unpublished.
func (m *model) leadEnded(p *process) {
	if p.what != "run" || p.troubled || m.w.board.Down != nil {
		return
	}
	m.unpublished, m.mayOrder, m.maySendBack = len(m.configs)-1, false, false
	for host, to := range m.lastOrder().hosts {
		m.w.require(!m.wasStopped(to.move, p.began),
			"a run after the Stop of %s left %s its order", to.Commit.Short(), host)
	}
	for _, n := range m.w.members {
		post, read := p.read[fleetName.ReportRef(n.name)]
		if h := m.host(n); read && p.err == nil && describe(post.Files) == h.report && !h.restored && m.w.listed(n) {
			h.heard, h.described = true, h.current
			m.leadReads(n, post.Files)
		}
	}
}

// wasStopped reports a move that the chat had called stopped by then.
func (m *model) wasStopped(to move, by moment) bool {
	c := m.commit(to.Commit)
	return !m.leadRestored && !to.Rollback && !c.finished && c.stopped != 0 && c.stopped < by
}

// leadReads notes that the lead knows of a failure under its present order.
func (m *model) leadReads(n *node, files fleet.Files) {
	var report struct {
		attempt
		State string
	}
	_ = json.Unmarshal(files[fleet.ReportFile], &report)
	c := m.commit(report.Commit)
	answers := slices.ContainsFunc(m.orders[max(0, len(m.orders)-2):], func(o order) bool {
		return o.hosts[n.name] == report.attempt
	})
	if report.State == "failed" && answers && c.changed[n] > c.lastYes && c.failed == 0 && !m.paused[n.name] &&
		!c.excused[n] {
		c.failed = len(m.orders)
	}
}

func (m *model) published(ref fleet.Ref, files fleet.Files) {
	w, p := m.w, m.w.current()
	m.posts = append(m.posts, post{ref, files})
	if ref != fleetName.OrderRef() {
		w.note("REPORT %s", strings.TrimSpace(string(files[fleet.ReportFile])))
		var r struct{ State string }
		_ = json.Unmarshal(files[fleet.ReportFile], &r)
		m.reach("report: "+r.State, true)
		m.host(p.node).report, m.host(p.node).current = describe(files), p.Refusal == nil
		return
	}
	w.note("ORDER %s", strings.TrimSpace(string(files[fleet.OrderFile])))
	w.deliver() // the listener does not wait for the run to end
	o, last := order{raw: describe(files), hosts: map[fleet.Host]attempt{}}, m.lastOrder()
	w.require(json.Unmarshal(files[fleet.OrderFile], &o) == nil, "an order is not JSON")
	for _, g := range o.Grants {
		for host, to := range g.Hosts {
			o.hosts[host] = to
		}
	}
	w.require(m.leadRestored || o.Serial > last.Serial || o.raw == last.raw,
		"serial %d follows %d", o.Serial, last.Serial)
	m.orders = append(m.orders, o)
	for _, n := range w.members {
		to, named := o.hosts[n.name]
		if !named {
			continue
		}
		w.require(!m.leftOut[n.name] || m.leadRestored, "%s is ordered while it is paused on the lead", n.name)
		w.require(!m.wasStopped(to.move, p.began),
			"%s is ordered to %s after the owner stopped that", n.name, to.Commit.Short())
		if to != last.hosts[n.name] {
			m.ordered(n, to.move)
		}
	}
}

// ordered holds a host's new commit, attempt or direction to the owner's word and to the waves.
func (m *model) ordered(n *node, to move) {
	w, c, sha := m.w, m.commit(to.Commit), to.Commit
	w.require(m.leadRestored || m.mayOrder || to.Rollback && m.maySendBack,
		"a lead that is paused, frozen, off or refused gave %s a new order", n.name)
	if to.Rollback {
		w.require(m.rollbacks > 0, "%s is ordered back, and nobody asked for that", n.name)
		return
	}
	recent := m.configs[m.unpublished:]
	for _, r := range recent {
		other := func(path string) bool { return inScope(r, path) && !isRoutine(path) }
		if r.Mode == gate.ModeAuto {
			m.autoApproves(sha, false)
		} else if len(r.Auto) > 0 && !slices.ContainsFunc(m.differ(m.finished, sha), other) {
			m.autoApproves(sha, true)
		}
	}
	w.require(len(c.yeses) > 0, "%s is ordered to %s, which nobody approved", n.name, sha.Short())
	holds := func(y *yes) bool {
		return slices.ContainsFunc(recent, func(r gate.Rules) bool { return y.holds(r, false) })
	}
	w.require(slices.ContainsFunc(c.yeses, holds),
		"%s is ordered to %s on an approval that today's config does not take", n.name, sha.Short())
	m.inWaves(n, sha)
}

// isRoutine is the auto.paths of every lead that has some.
func isRoutine(path string) bool { return strings.HasPrefix(path, "common/") }

// autoApproves lets auto mode have a commit, unless that takes a person.
func (m *model) autoApproves(sha repo.SHA, routine bool) {
	c := m.commit(sha)
	if slices.ContainsFunc(c.yeses, func(y *yes) bool { return y.unasked && y.routine == routine }) {
		return
	}
	if len(c.yeses) == 0 {
		path := m.refusedPath(sha)
		m.w.require(path == "" || m.leadRestored, "auto mode orders %s after a no to %s", sha.Short(), path)
		m.reach("auto mode ordered", !routine)
		m.reach("auto.paths ordered", routine)
	}
	c.yeses, c.approvals = append(c.yeses, &yes{unasked: true, routine: routine, config: m.unpublished}), c.approvals+1
}

// refusedPath is one that a commit changes, and that a lasting no has.
func (m *model) refusedPath(sha repo.SHA) string {
	changed, launched := m.differ(m.finished, sha), m.commit(sha).launched
	for _, no := range m.noes {
		if launched != 0 && launched < no.at {
			continue
		}
		if i := slices.IndexFunc(no.paths, func(path string) bool { return slices.Contains(changed, path) }); i >= 0 {
			return no.paths[i]
		}
	}
	return ""
}

// inWaves holds an order to the waves before its host's.
func (m *model) inWaves(n *node, sha repo.SHA) {
	w, c := m.w, m.commit(sha)
	if c.hosts == nil {
		c.hosts = slices.Clone(w.members)
		for _, n := range c.hosts {
			c.excused[n] = c.excused[n] || !m.host(n).heard
		}
		m.noteSettled()
	}
	if c.stood || c.finished || !slices.Contains(c.hosts, n) || c.settled[n] ||
		!slices.EqualFunc(w.lead.Rules.Fleet.Waves, waves(), slices.Equal) {
		return
	}
	for _, other := range c.hosts {
		if waveOf(other) >= waveOf(n) || c.soaked[other] || c.settled[other] {
			continue
		}
		w.require(mayMiss(other) || c.excused[other] || m.paused[other.name],
			"%s is ordered to %s before %s has soaked", n.name, sha.Short(), other.name)
		m.reach("a wave opened past a host that was left out", c.excused[other])
	}
	m.reach("a later host went first", waveOf(n) > 0 && !c.proven)
}

func waves() []fleet.Globs { return []fleet.Globs{{"web1"}, {"web*"}, {"*"}} }

func waveOf(n *node) int {
	switch {
	case n.name == "web1":
		return 0
	case kindOf(n.name) == "web":
		return 1
	}
	return 2
}

func mayMiss(n *node) bool { return kindOf(n.name) == "pi" }

// noteSettled finds the hosts that have a commit's files from another, or are past it.
func (m *model) noteSettled() {
	for sha, c := range m.commits {
		for _, n := range c.hosts {
			h := m.host(n)
			past := func(later repo.SHA) bool { return later != sha && slices.Contains(m.w.server.History(later), sha) }
			if !c.settled[n] && (h.on != sha && m.sameFor(n, h.on, sha) || slices.ContainsFunc(h.whole, past)) {
				c.settled[n] = true
			}
		}
	}
}
