package fleetsim

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// model is its own account of what was approved, ordered and done.
type model struct {
	// reports are what each branch last got from its member. heardOf are the members of
	// which the lead has surely read one, and paused those that the owner may ever
	// have paused there, and leftOut those that surely are.
	reports                  map[fleet.Ref]string
	heardOf, paused, leftOut map[fleet.Host]bool

	w     *world
	hosts map[*node]*hostModel
	// orders are all that the lead has put on the board; posts also has the reports.
	orders []order
	posts  []post

	commits map[repo.SHA]*commitModel
	// rollbacks counts the owner's words for one.
	rollbacks int
	// refused are the commits that were skipped or stopped since a person last approved one.
	refused []repo.SHA
	// lastStop is the latest message that offered to go on.
	lastStop spool.Message
	// frozen is when the lead's freeze ends, by its clock. mayOrder and maySendBack say
	// that it has had a run since its last order in which that was allowed.
	frozen                time.Time
	mayOrder, maySendBack bool
	// leadRestored ends the promises that need the lead's memory.
	leadRestored bool
	reached      map[string]bool
}

type post struct {
	ref   fleet.Ref
	files fleet.Files
}

type order struct {
	Serial  uint64
	Expires time.Time
	Grants  []struct {
		Hosts map[fleet.Host]struct {
			move
			Attempt uint64
		}
	}
	raw string
}

type move struct {
	Commit   repo.SHA
	Rollback bool
}

func (o order) moves() map[fleet.Host]move {
	all := map[fleet.Host]move{}
	for _, g := range o.Grants {
		for host, to := range g.Hosts {
			all[host] = to.move
		}
	}
	return all
}

// attempt is 0 for a host that the order does not name.
func (o order) attempt(host fleet.Host) (attempt uint64) {
	for _, g := range o.Grants {
		attempt = max(attempt, g.Hosts[host].Attempt)
	}
	return attempt
}

// leadLooks sees the lead at work: it may order only while it is neither paused nor frozen.
func (m *model) leadLooks() {
	lead := m.w.lead
	m.maySendBack = m.maySendBack || lead.Store.Pause == ""
	m.mayOrder = m.mayOrder || lead.Store.Pause == "" && !lead.Now.Before(m.frozen)
}

// changed holds the moves that an order changes to the pause and the freeze.
func (m *model) changed(before, o order) {
	for host, to := range o.moves() {
		if to != before.moves()[host] || o.attempt(host) != before.attempt(host) {
			m.w.require(m.leadRestored || m.mayOrder || to.Rollback && m.maySendBack, "a paused or frozen lead gave %s a new order", host)
		}
	}
	m.mayOrder, m.maySendBack = false, false
}

// hostModel is what is true of one member.
type hostModel struct {
	// on is the commit whose files it has; since is when it got them, by its clock.
	on    repo.SHA
	since time.Time
	// tried are the commits that it started on, and whole those that passed health.
	tried, whole []repo.SHA
	// seen is the highest serial that it has surely read.
	seen uint64
	// extra counts what at its own terminal, or by a restore, allows one more apply.
	extra  int
	byHand repo.SHA // the target of a rollback at its terminal
}

// commitModel is what the owner and the hosts have done about one commit.
type commitModel struct {
	// unheard are the members that may not have reported when its rollout began.
	unheard map[*node]bool
	// approvals counts Apply and Try again.
	approvals int
	// withdrawn says that the owner's last word on it was Stop or Roll back.
	withdrawn bool
	// stood says that it was the goal of a rollback, and so needs no waves.
	stood bool
	// hosts were members when it was first ordered.
	hosts   []*node
	soaked  map[*node]bool
	settled map[*node]bool // had nothing to do for it, at some time
	leftOut map[*node]bool
}

func newModel(w *world) *model {
	return &model{reports: map[fleet.Ref]string{}, heardOf: map[fleet.Host]bool{}, paused: map[fleet.Host]bool{},
		leftOut: map[fleet.Host]bool{},
		w:       w, hosts: map[*node]*hostModel{}, commits: map[repo.SHA]*commitModel{}, reached: map[string]bool{}}
}

func (m *model) host(n *node) *hostModel {
	if m.hosts[n] == nil {
		m.hosts[n] = &hostModel{}
	}
	return m.hosts[n]
}

func (m *model) commit(sha repo.SHA) *commitModel {
	if m.commits[sha] == nil {
		m.commits[sha] = &commitModel{soaked: map[*node]bool{}, settled: map[*node]bool{}, leftOut: map[*node]bool{}}
	}
	return m.commits[sha]
}

func (m *model) reach(state string, when bool) {
	if when {
		m.reached[state] = true
	}
}

var shaForm = regexp.MustCompile(`\b[0-9a-f]{12,40}\b`)

// about is the first commit that a message names.
func (m *model) about(text spool.Message) repo.SHA {
	digits := shaForm.FindString(message.Plain(text.Text))
	for sha := range m.w.traits {
		if digits != "" && strings.HasPrefix(sha.String(), digits) {
			return sha
		}
	}
	return repo.SHA{}
}

func heading(text spool.Message) string {
	first, _, _ := strings.Cut(strings.ToLower(message.Plain(text.Text)), "\n")
	return first
}

func (m *model) shown(text spool.Message) {
	words := message.Plain(text.Text)
	m.w.require(len([]rune(words)) <= 4096, "a message is too long for the chat")
	m.w.require(!strings.Contains(words, "hunter2"), "a command's output reached the chat without report_output")
	if strings.Contains(words, "Stopped by") && !strings.Contains(heading(text), "rollback") {
		m.refused = append(m.refused, m.about(text))
	}
	if strings.Contains(words, "was chosen") {
		m.refused = nil
	}
	if offers(text, spool.ActionGoOn) {
		m.lastStop = text
	}
}

func (m *model) tapped(text spool.Message, action spool.Action) {
	sha := m.about(text)
	c := m.commit(sha)
	switch {
	case action == spool.ActionApply && strings.Contains(heading(text), "back"):
		m.rollbacks++
		c.stood, c.withdrawn = true, false
	case action == spool.ActionRollBack:
		m.rollbacks++
	case action == spool.ActionSkip:
		m.refused = append(m.refused, sha)
	case action == spool.ActionApply:
		m.refused = nil
		c.approvals++
		c.withdrawn = false
	case action == spool.ActionTryAgain:
		c.approvals += min(c.approvals, 1)
		c.withdrawn = false
		m.rollbacks += min(m.rollbacks, 1)
	case action == spool.ActionGoOn:
		_, without, _ := strings.Cut(message.Plain(text.Text), "continue without")
		c.withdrawn = false
		for _, n := range m.w.members {
			c.leftOut[n] = c.leftOut[n] || strings.Contains(without, string(n.name))
		}
	}
}

// steering comes before the command, which a crash may cut off after its effect.
func (m *model) steering(action spool.Action) {
	if action == spool.ActionStop {
		return
	}
	// The command's own start sends what the lead still owed the chat.
	for _, owed := range m.w.lead.Store.State().Pending {
		m.shown(owed.Message)
	}
	m.tapped(m.lastStop, action)
	if len(m.orders) > 0 && action == spool.ActionTryAgain { // it also serves the standing order
		for _, move := range m.orders[len(m.orders)-1].moves() {
			m.commit(move.Commit).approvals += min(m.commit(move.Commit).approvals, 1)
		}
	}
}

func (m *model) steered(action spool.Action) {
	m.reach("at the terminal: "+string(action), true)
	sha := m.about(m.lastStop)
	stood := func(o order) bool { // once every member is ordered to it or left out, it may be the standing one
		moves, c := o.moves(), m.commit(sha)
		return !slices.ContainsFunc(c.hosts, func(n *node) bool { return moves[n.name].Commit != sha && !c.leftOut[n] })
	}
	if (action == spool.ActionStop || action == spool.ActionRollBack) && len(m.w.lead.Store.State().Pending) == 0 && len(m.w.lead.Spool.Inbox) == 0 &&
		m.w.lead.busy == 0 && !strings.Contains(heading(m.lastStop), "rollback") && !slices.ContainsFunc(m.orders, stood) {
		m.commit(sha).withdrawn = true
	}
}

func (m *model) restored(n *node, to hostModel) {
	h := m.host(n)
	h.on, h.since, h.seen = to.on, to.since, 0
	h.extra++
	m.leadRestored = m.leadRestored || n == m.w.lead
	if n == m.w.lead {
		clear(m.heardOf)
	}
	m.reach("restored: "+kindOf(n.name), true)
	m.noteSettled()
}

// read follows a process of a member's that ended well.
func (m *model) read(n *node, files fleet.Files) {
	for _, o := range m.orders {
		if o.raw == describe(files) {
			m.host(n).seen = max(m.host(n).seen, o.Serial)
		}
	}
}

func describe(files fleet.Files) string {
	return string(files[fleet.OrderFile]) + string(files[fleet.OrderFile+fleet.SigSuffix]) + string(files[fleet.ReceiptFile])
}

func (m *model) published(ref fleet.Ref, files fleet.Files) {
	m.reports[ref] = describe(files)
	w := m.w
	m.posts = append(m.posts, post{ref, files})
	if ref != fleetName.OrderRef() {
		w.note("REPORT %s", strings.TrimSpace(string(files[fleet.ReportFile])))
		var r struct{ State string }
		_ = json.Unmarshal(files[fleet.ReportFile], &r)
		m.reach("report: "+r.State, true)
		return
	}
	w.note("ORDER %s", strings.TrimSpace(string(files[fleet.OrderFile])))
	o := order{raw: describe(files)}
	w.require(json.Unmarshal(files[fleet.OrderFile], &o) == nil, "an order is not JSON")
	w.require(w.lead.Store.State().Lead.Serial >= o.Serial, "serial %d was published before it was saved", o.Serial)
	if last := len(m.orders) - 1; last >= 0 && !m.leadRestored {
		w.require(o.Serial > m.orders[last].Serial || o.raw == m.orders[last].raw, "serial %d follows %d", o.Serial, m.orders[last].Serial)
	}
	if last := len(m.orders) - 1; last >= 0 {
		m.changed(m.orders[last], o)
	}
	m.orders = append(m.orders, o)
	moves := o.moves()
	for _, n := range w.members {
		if move, named := moves[n.name]; named {
			m.ordered(n, move, moves)
		}
	}
}

// leadRead follows a run of the lead that has ended well.
func (m *model) leadRead(posts map[fleet.Ref]fleet.Post) {
	for _, n := range m.w.members {
		if post, read := posts[fleetName.ReportRef(n.name)]; read && describe(post.Files) == m.reports[fleetName.ReportRef(n.name)] {
			m.heardOf[n.name] = true
		}
	}
}

// ordered holds one host's part of an order to the owner's word and to the waves.
func (m *model) ordered(n *node, move move, moves map[fleet.Host]move) {
	w, c, sha := m.w, m.commit(move.Commit), move.Commit
	w.require(!m.leftOut[n.name] || m.leadRestored, "%s is ordered while it is paused on the lead", n.name)
	if move.Rollback {
		w.require(m.rollbacks > 0, "%s is ordered back, and nobody asked for that", n.name)
		return
	}
	if c.approvals == 0 && (w.lead.Rules.Mode == gate.ModeAuto || m.routine(sha)) {
		m.reach("a rollout that went unasked, by auto.paths", w.lead.Rules.Mode == gate.ModeAsk)
		w.require(!m.refusedBefore(sha), "auto mode orders %s after a no to its files", sha.Short())
		c.approvals++
	}
	w.require(c.approvals > 0, "%s is ordered to %s, which nobody approved", n.name, sha.Short())
	w.require(!c.withdrawn || m.leadRestored, "%s is ordered to %s after the owner stopped that", n.name, sha.Short())
	if c.hosts == nil {
		c.hosts, c.unheard = slices.Clone(w.members), map[*node]bool{}
		for _, n := range c.hosts {
			c.unheard[n] = !m.heardOf[n.name]
		}
		m.noteSettled()
	}
	if c.stood || !slices.Contains(c.hosts, n) {
		return
	}
	for _, other := range c.hosts {
		excused := mayMiss(other) || c.leftOut[other] || m.paused[other.name] || c.unheard[other]
		if waveOf(other) < waveOf(n) {
			w.require(c.soaked[other] || c.settled[other] || excused, "%s is ordered to %s before %s has soaked", n.name, sha.Short(), other.name)
			m.reach("a wave opened past a host that may miss", mayMiss(other) && !c.soaked[other] && !c.settled[other])
			m.reach("a wave opened past a host that was left out", c.leftOut[other] && !c.soaked[other])
		}
		changes := func(n *node) bool {
			return waveOf(n) > 0 && !c.settled[n] && !mayMiss(n) && !c.leftOut[n] && !c.unheard[n] && !m.paused[n.name] &&
				moves[n.name] == move && m.surelyTouches(n, sha)
		}
		if other != n && changes(n) && changes(other) {
			w.require(len(c.soaked) > 0, "%s and %s are ordered to %s with no canary", n.name, other.name, sha.Short())
		}
	}
	m.reach("a later host went first", waveOf(n) > 0 && len(c.soaked) == 0 && !c.settled[n])
}

// refusedBefore reports a commit that has the change of a refused one in it.
func (m *model) refusedBefore(sha repo.SHA) bool {
	files, server := m.w.server.Files(sha), m.w.server
	return !m.leadRestored && slices.ContainsFunc(m.refused, func(no repo.SHA) bool {
		var before fake.Tree
		if history := server.History(no); len(history) > 1 {
			before = server.Files(history[1])
		}
		for path, file := range server.Files(no) {
			if file != before[path] && file == files[path] && file != server.Files(m.w.lead.Store.State().Applied.SHA)[path] {
				return true
			}
		}
		return false
	})
}

// routine reports a commit that differs from the fleet's in nothing but the lead's auto.paths.
func (m *model) routine(sha repo.SHA) bool {
	w := m.w
	before, now := w.server.Files(w.lead.Store.State().Applied.SHA), w.server.Files(sha)
	return len(w.lead.Rules.Auto) > 0 && before != nil &&
		maps.Equal(before.With("common/conf", fake.File{}), now.With("common/conf", fake.File{}))
}

// The waves are web1; web*; *.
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

// sameFor reports whether two commits hold the same files for a member.
func (m *model) sameFor(n *node, a, b repo.SHA) bool {
	as, bs := m.w.server.Files(a), m.w.server.Files(b)
	own := kindOf(n.name) + "/conf"
	return as["common/conf"] == bs["common/conf"] && as[own] == bs[own]
}

// surelyTouches reports a change that no stale report could hide from the lead.
func (m *model) surelyTouches(n *node, sha repo.SHA) bool {
	same := func(old repo.SHA) bool { return old != sha && m.sameFor(n, old, sha) }
	return !slices.ContainsFunc(m.host(n).tried, same) && !slices.Contains(m.host(n).tried, sha)
}

// noteSettled finds the hosts that have a commit's files from another, or are past it.
func (m *model) noteSettled() {
	for sha, c := range m.commits {
		for _, n := range c.hosts {
			on := m.host(n).on
			past := func(later repo.SHA) bool { return later != sha && slices.Contains(m.w.server.History(later), sha) }
			if on != sha && m.sameFor(n, on, sha) || slices.ContainsFunc(m.host(n).whole, past) {
				c.settled[n] = true
			}
		}
	}
}

// ran sees each command of each node.
func (m *model) ran(n *node, ran fake.Ran, passes bool) {
	h, sha := m.host(n), ran.Tree.SHA
	m.w.require(n != m.w.lead || ran.Role == command.Check, "the lead ran %s", ran.Role)
	switch {
	case ran.Role == command.Apply:
		m.applying(n, ran)
		h.on, h.since = sha, n.Now
		m.noteSettled()
	case ran.Role == command.Health && passes:
		h.whole = append(h.whole, sha)
		m.noteSettled()
		if n.Now.Sub(h.since) < m.w.lead.Rules.Fleet.Soak {
			return
		}
		for other, c := range m.commits {
			if m.sameFor(n, sha, other) {
				c.soaked[n] = true
			}
		}
	}
}

func (m *model) applying(n *node, ran fake.Ran) {
	w, h, sha := m.w, m.host(n), ran.Tree.SHA
	back := ran.Var("PULLGATE_ROLLBACK") != ""
	if pr := n.Store.State().InProgress; back && (pr.SHA != sha || sha == h.byHand || pr.Phase == "rollback") {
		w.require(slices.Contains(h.tried, sha), "%s went back to %s, which it never ran", n.name, sha.Short())
		m.reach("a member went back by itself", true)
		return
	}
	live := func(o order) bool {
		return o.moves()[n.name] == move{sha, back} && n.Now.Before(o.Expires) && o.Serial >= h.seen
	}
	w.require(slices.ContainsFunc(m.orders, live), "%s applied %s with no order that is in time and not replaced", n.name, sha.Short())
	w.require(n.Store.Pause == "", "%s applied %s while it was paused", n.name, sha.Short())
	w.require(w.traits[sha] != failsCheck || n.Rules.Check == nil || back, "%s applied %s, which fails its check", n.name, sha.Short())
	if back {
		w.require(n.Rules.Fleet.AllowRollback, "%s went back without allow_rollback", n.name)
		w.require(slices.Contains(h.whole, sha), "%s went back to %s, which it never ran", n.name, sha.Short())
		m.reach("a member was ordered back", true)
		return
	}
	w.require(n.Rules.Hours.Allow == nil || n.Now.Hour() != 10, "%s applied %s outside its hours", n.name, sha.Short())
	applied := n.Store.State().Applied.SHA
	w.require(applied.IsZero() || slices.Contains(w.server.History(sha), applied), "%s went from %s to %s, which is not forward", n.name, applied.Short(), sha.Short())
	h.tried = append(h.tried, sha)
	times := len(slices.DeleteFunc(slices.Clone(h.tried), func(c repo.SHA) bool { return c != sha }))
	w.require(times <= m.commit(sha).approvals+h.extra, "%s applied %s %d times, for %d approvals", n.name, sha.Short(), times, m.commit(sha).approvals)
	m.reach("a commit was tried again", times > 1)
}
