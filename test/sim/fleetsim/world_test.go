package fleetsim

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/turn"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// world is a lead, its members, the git server, the chat and the owner.
type world struct {
	now     time.Time // the true time
	lead    *node
	members []*node
	board   *fake.Board
	server  *fake.Repo
	pushes  []push
	traits  map[repo.SHA]trait
	model   *model

	chat []spool.Message
	// buttons are the messages that can be tapped, oldest first.
	buttons []spool.Message

	// way chooses how each call goes, and may let others act first.
	way   func(*node, fake.Call) fake.Way
	calls map[string]int
	// running are the processes that live, the innermost last.
	running []*process
	last    *process // to end
	// sabotage, if set, changes what a process sees of the world.
	sabotage func(*node, *turn.World)
	edits    int // by hand, so far
	boots    int

	// broken is the first promise that was, and findings are all of them.
	broken   string
	findings []string
	tracing  bool
	trace    []string
}

// node is one machine.
type node struct {
	*fake.Host
	name    fleet.Host
	keys    fake.Keys
	skew    time.Duration
	booted  time.Time
	offline bool
	// sick fails each health check, whatever the commit.
	sick bool
}

const (
	fleetName = fleet.Name("prod")
	soak      = 10 * time.Minute
	timeout   = 30 * time.Minute
	ttl       = time.Hour
)

// newWorld gives each member the scope common/** and its own kind's directory.
func newWorld(hosts ...fleet.Host) *world {
	w := &world{now: fake.New().Now, board: fake.NewBoard(), server: fake.NewRepo(), traits: map[repo.SHA]trait{},
		calls: map[string]int{}}
	w.model = newModel(w)
	w.board.Published = w.model.published
	w.lead = &node{name: "lead", keys: fake.Keys{Own: "lead", Members: map[fleet.Host]string{}}}
	w.install(w.lead)
	w.lead.Edit(func(r *gate.Rules) {
		r.Recipe.Apply = nil
		r.Fleet = fleet.Rules{Name: fleetName, Role: fleet.RoleLead, Waves: waves(),
			MayMiss: fleet.Globs{"pi*"}, Soak: soak, WaveTimeout: timeout, OrderTTL: ttl}
	})
	for _, host := range hosts {
		w.join(host)
	}
	return w
}

func kindOf(host fleet.Host) string { return strings.TrimRight(string(host), "0123456789") }

func (w *world) join(host fleet.Host) *node {
	w.note("%s joins", host)
	n := &node{name: host, keys: fake.Keys{Own: string(host), Lead: []string{"lead"}}}
	w.install(n)
	n.Edit(func(r *gate.Rules) {
		r.Chat, r.Scope = false, pattern.List{"common/**", pattern.Pattern(kindOf(host) + "/**")}
		r.Recipe.Health, r.Recipe.OnFailure = []string{"/bin/health"}, install.FailureRollback
		r.Fleet = fleet.Rules{Name: fleetName, Role: fleet.RoleMember, Host: host, AllowRollback: true}
	})
	w.members = append(w.members, n)
	w.list(n)
	return n
}

// install gives a node an empty disk. It keeps the config that it had.
func (w *world) install(n *node) {
	h := fake.New()
	h.Edit(func(r *gate.Rules) { r.Host, r.QuestionsPerDay = string(n.name), 1000 })
	if n.Host != nil {
		h.Rules = n.Rules
	}
	for _, p := range w.pushes {
		p.to(h.Repo)
	}
	h.Repo.Tip = w.server.Tip
	h.Intercept = func(c fake.Call) fake.Way { return w.intercept(n, c) }
	h.Runner.Script = func(ran fake.Ran) command.Result { return w.play(n, ran) }
	n.Host = h
	w.reboot(n)
}

func (w *world) nodes() []*node { return append([]*node{w.lead}, w.members...) }

func (w *world) member(host fleet.Host) *node {
	return w.members[slices.IndexFunc(w.members, func(n *node) bool { return n.name == host })]
}

func (w *world) note(format string, args ...any) {
	if w.tracing {
		w.trace = append(w.trace, strings.Repeat("    ", len(w.running))+fmt.Sprintf(format, args...))
	}
}

// require records a broken promise.
func (w *world) require(ok bool, promise string, args ...any) {
	if !ok {
		finding := fmt.Sprintf(promise, args...)
		w.broken, w.findings = cmp.Or(w.broken, finding), append(w.findings, finding)
		w.note("BROKEN: %s", finding)
	}
}

func (w *world) intercept(n *node, c fake.Call) (way fake.Way) {
	w.calls[c.Name]++
	if n == w.lead {
		w.model.leadLooks()
	}
	w.now = n.Now.Add(-n.skew)
	if w.way != nil {
		way = w.way(n, c)
	}
	n.Now = w.now.Add(n.skew)
	if way != fake.Works {
		w.note("%s: %s", c.Name, way)
		w.current().troubled = true
	}
	return way
}

var errCrashed = errors.New("killed")

// exec runs one process on a node.
func (w *world) exec(n *node, what string, main func(turn.World) error) error {
	w.note("%s %s: pullgate %s", w.now.Format("Jan 2 15:04:05"), n.name, what)
	seen := &process{node: n, what: what, err: errCrashed, read: map[fleet.Ref]fleet.Post{}}
	for _, other := range w.running {
		other.troubled, seen.troubled = true, true
	}
	w.running = append(w.running, seen)
	n.Now = w.now.Add(n.skew + 3*time.Millisecond)
	n.Uptime = max(w.now.Sub(n.booted), 0)
	p := n.Start()
	world := p.World()
	world.Board, world.Keys = watchedBoard{p.Board(w.board), seen}, n.keys
	world.Log = func(_ slog.Level, line string) { w.note("%s", line) }
	if w.sabotage != nil {
		w.sabotage(n, &world)
	}
	w.model.starts(seen)
	p.Live(func() { seen.err = main(world) })
	w.now = n.Now.Add(-n.skew)
	if seen.err != nil {
		w.note("ends with: %s", strings.ReplaceAll(seen.err.Error(), "\n", " | "))
	}
	w.running, w.last = w.running[:len(w.running)-1], seen
	w.deliver()
	w.model.ended(seen)
	return seen.err
}

func (w *world) current() *process { return w.running[len(w.running)-1] }

// watchedBoard notes what a process has read.
type watchedBoard struct {
	fleet.Board
	by *process
}

func (b watchedBoard) Read(branches map[fleet.Ref]repo.SHA, limit int) (map[fleet.Ref]fleet.Post, error) {
	posts, err := b.Board.Read(branches, limit)
	maps.Copy(b.by.read, posts)
	return posts, err
}

func (w *world) run(n *node) error {
	n.Store.Nudged = false
	return w.exec(n, "run", drive.Run)
}

func (w *world) apply(n *node) error { return w.exec(n, "apply", drive.Apply) }

// units starts what systemd's path units would.
func (w *world) units(n *node) {
	for range 8 {
		switch {
		case len(n.Spool.Inbox) > 0 || n.Store.Woken && (!n.Store.Nudged || n.Store.State().InProgress == nil):
			_ = w.apply(n)
		case n.Store.Nudged:
			_ = w.run(n)
		default:
			return
		}
	}
}

// tick is a node's timer, and all that follows from it.
func (w *world) tick(n *node) {
	if !n.offline {
		_ = w.run(n)
		w.units(n)
	}
}

// rounds lets every timer fire so many times, gap apart.
func (w *world) rounds(times int, gap time.Duration) {
	for range times {
		w.now = w.now.Add(gap)
		for _, n := range w.nodes() {
			w.tick(n)
		}
	}
}

func (w *world) tickMembers() {
	for _, n := range w.members {
		w.tick(n)
	}
}
