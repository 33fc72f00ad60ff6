package fleetsim

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/export/install"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/status"
	"pullgate/internal/gate/turn"
	"pullgate/internal/message"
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
	depth int

	broken  string
	tracing bool
	trace   []string
}

// node is one machine.
type node struct {
	*fake.Host
	name    fleet.Host
	keys    fake.Keys
	skew    time.Duration
	offline bool
	// sick fails each health check, whatever the commit.
	sick bool
	busy int // processes
}

const (
	fleetName = fleet.Name("prod")
	soak      = 10 * time.Minute
	timeout   = 30 * time.Minute
	ttl       = time.Hour
)

// newWorld gives each member the scope common/** and its own kind's directory.
func newWorld(hosts ...fleet.Host) *world {
	w := &world{now: fake.New().Now, board: fake.NewBoard(), server: fake.NewRepo(), traits: map[repo.SHA]trait{}, calls: map[string]int{}}
	w.model = newModel(w)
	w.board.Published = w.model.published
	w.lead = &node{name: "lead", keys: fake.Keys{Own: "lead", Members: map[fleet.Host]string{}}}
	w.install(w.lead)
	w.lead.Edit(func(r *gate.Rules) {
		r.Recipe.Apply = nil
		r.Fleet = fleet.Rules{Name: fleetName, Role: fleet.RoleLead, Waves: []fleet.Globs{{"web1"}, {"web*"}, {"*"}},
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
	w.members, w.lead.keys.Members[host] = append(w.members, n), string(host)
	w.lead.Edit(func(r *gate.Rules) {
		r.Fleet.Members = slices.Sorted(slices.Values(append(slices.Clone(r.Fleet.Members), host)))
	})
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
}

func (w *world) nodes() []*node { return append([]*node{w.lead}, w.members...) }

func (w *world) member(host fleet.Host) *node {
	return w.members[slices.IndexFunc(w.members, func(n *node) bool { return n.name == host })]
}

func (w *world) note(format string, args ...any) {
	if w.tracing {
		w.trace = append(w.trace, strings.Repeat("    ", w.depth)+fmt.Sprintf(format, args...))
	}
}

// require records a broken promise.
func (w *world) require(ok bool, promise string, args ...any) {
	if !ok && w.broken == "" {
		w.broken = fmt.Sprintf(promise, args...)
		w.note("BROKEN: %s", w.broken)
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
	}
	return way
}

var errCrashed = errors.New("killed")

// exec runs one process on a node.
func (w *world) exec(n *node, what string, main func(turn.World) error) error {
	w.note("%s %s: pullgate %s", w.now.Format("Jan 2 15:04:05"), n.name, what)
	w.depth++
	n.busy++
	n.Now = w.now.Add(n.skew + 3*time.Millisecond)
	p, err := n.Start(), errCrashed
	world := p.World()
	board := &watchedBoard{Board: p.Board(w.board)}
	world.Board, world.Keys = board, n.keys
	world.Log = func(_ slog.Level, line string) { w.note("%s", line) }
	p.Live(func() { err = main(world) })
	w.now = n.Now.Add(-n.skew)
	if err != nil {
		w.note("ends with: %s", strings.ReplaceAll(err.Error(), "\n", " | "))
	} else if n != w.lead {
		w.model.read(n, board.order)
	} else {
		w.model.leadRead(board.posts)
	}
	n.busy--
	w.depth--
	w.deliver()
	return err
}

// watchedBoard notes the order that a process has read.
type watchedBoard struct {
	fleet.Board
	order fleet.Files
	posts map[fleet.Ref]fleet.Post // of its last read
}

func (b *watchedBoard) Read(branches map[fleet.Ref]repo.SHA, limit int) (map[fleet.Ref]fleet.Post, error) {
	posts, err := b.Board.Read(branches, limit)
	if post, read := posts[fleetName.OrderRef()]; read {
		b.order = post.Files
	}
	b.posts = posts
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

// trait is what is wrong with a commit.
type trait string

const (
	good        trait = "good"
	failsCheck  trait = "fails its check"
	failsApply  trait = "fails to apply"
	failsHealth trait = "fails health"
	failsLater  trait = "fails health after five minutes"
)

func (w *world) play(n *node, ran fake.Ran) command.Result {
	sha, passes := ran.Tree.SHA, true
	switch t := w.traits[sha]; ran.Role {
	case command.Check:
		passes = t != failsCheck
	case command.Apply:
		passes = t != failsApply
	case command.Health:
		passes = !n.sick && t != failsHealth && (t != failsLater || n.Now.Sub(w.model.host(n).since) < 5*time.Minute)
	}
	w.note("%s of %s passes: %v", ran.Role, sha.Short(), passes)
	w.model.ran(n, ran, passes)
	if passes {
		return fake.Pass()
	}
	return fake.Fail("password=hunter2 <b>\n")
}

// push is a commit as each node's copy of the server gets it.
type push struct {
	parent repo.SHA
	files  fake.Tree
}

func (p push) to(r *fake.Repo) repo.SHA {
	r.Tip = p.parent
	return r.Push(p.files)
}

func (w *world) commit(parent repo.SHA, files fake.Tree, t trait) repo.SHA {
	p := push{parent, files}
	sha := p.to(w.server)
	for _, n := range w.nodes() {
		p.to(n.Repo)
	}
	w.pushes, w.traits[sha] = append(w.pushes, p), t
	w.note("push %s on %s: %s", sha.Short(), parent.Short(), t)
	return sha
}

// push changes the file in one directory.
func (w *world) push(t trait, dir string) repo.SHA {
	files := w.server.Files(w.server.Tip).With(dir+"/conf", fake.Text(fmt.Sprintln("version", len(w.pushes))))
	w.note("a change in %s", dir)
	return w.commit(w.server.Tip, files, t)
}

func (w *world) reset(sha repo.SHA) {
	w.note("the branch is reset to %s", sha.Short())
	w.server.Tip = sha
	for _, n := range w.nodes() {
		n.Repo.Tip = sha
	}
}

// deliver is a listener that sends everything.
func (w *world) deliver() {
	for _, m := range w.lead.Spool.Take() {
		w.note("CHAT %s: %s", m.Kind, strings.ReplaceAll(message.Plain(m.Text), "\n", " | "))
		w.chat = append(w.chat, m)
		w.model.shown(m)
		if m.Kind != spool.Notice && m.Kind != spool.Reply {
			w.buttons = slices.DeleteFunc(w.buttons, func(b spool.Message) bool { return b.Question == m.Question })
		}
		if m.Kind == spool.Ask || m.Kind == spool.Update {
			w.buttons = append(w.buttons, m)
		}
	}
}

func offers(m spool.Message, action spool.Action) bool {
	if len(m.Buttons) == 0 {
		return action == spool.ActionApply || action == spool.ActionSkip
	}
	return slices.ContainsFunc(m.Buttons, func(b spool.Button) bool { return b.Action == action })
}

// tap presses the newest such button, and reports whether there is one.
func (w *world) tap(action spool.Action) bool {
	for i, m := range slices.Backward(w.buttons) {
		if offers(m, action) {
			w.note("the owner taps %s", action)
			w.buttons = slices.Delete(w.buttons, i, i+1)
			w.model.tapped(m, action)
			w.lead.Now = w.now.Add(w.lead.skew)
			w.lead.Tap(m.Code, action)
			return true
		}
	}
	return false
}

var root = gate.Answerer{By: "root", Via: gate.ViaTerminal}

// steer is a button at the terminal.
func (w *world) steer(action spool.Action) error {
	w.model.steering(action)
	err := w.exec(w.lead, "rollout "+string(action), func(world turn.World) error { return drive.Steer(world, action, root.By) })
	if err == nil {
		w.model.steered(action)
	}
	return err
}

func (w *world) pause(n *node) {
	w.note("%s is paused", n.name)
	n.Store.Pause = gate.PausedByHand
}

func (w *world) resume(n *node) error {
	return w.exec(n, "resume", func(world turn.World) error { return drive.Resume(world, "root") })
}

func (w *world) askAgain(n *node) error {
	w.model.host(n).extra++
	return w.exec(n, "ask-again", func(world turn.World) error { return drive.AskAgain(world, root) })
}

func (w *world) askRollback(n *node) (asked repo.SHA, err error) {
	err = w.exec(n, "rollback", func(world turn.World) (err error) {
		asked, err = drive.Rollback(world, "")
		return err
	})
	return asked, err
}

func (w *world) answer(n *node, action spool.Action, sha repo.SHA) error {
	return w.exec(n, string(action), func(world turn.World) error {
		_, err := drive.Answer(world, action, repo.Prefix(sha.String()), root.By)
		return err
	})
}

// undo is a rollback at a member's own terminal.
func (w *world) undo(n *node) {
	if sha, err := w.askRollback(n); err == nil {
		w.model.host(n).byHand = sha
		_ = w.answer(n, spool.ActionApply, sha)
		w.units(n)
	}
}

func (w *world) status(n *node) (s status.Status) {
	_ = w.exec(n, "status", func(world turn.World) (err error) {
		s, err = drive.ReadStatus(world, false)
		return err
	})
	return s
}

// backup is a copy of a machine.
type backup struct {
	store   fake.Store
	witness uint64
	host    hostModel
}

func (w *world) backUp(n *node) backup {
	b := backup{n.Store, n.Spool.Witness, *w.model.host(n)}
	b.store.History = slices.Clone(b.store.History)
	return b
}

// restoreState brings back state.json alone, which the gate's witness shows.
func (w *world) restoreState(n *node, b backup) {
	w.note("the state of %s is restored", n.name)
	n.Store.Data = b.store.Data
	w.model.restored(n, b.host)
}

// restoreMachine brings back all of it, which only the board can show.
func (w *world) restoreMachine(n *node, b backup) {
	w.note("all of %s is restored", n.name)
	n.Store, n.Spool.Witness, n.Spool.Inbox = b.store, b.witness, nil
	n.Store.History = slices.Clone(b.store.History)
	if b.store.Data == nil {
		w.install(n)
	}
	w.model.restored(n, b.host)
}

func (w *world) reinstall(n *node) {
	w.note("%s is installed afresh", n.name)
	w.install(n)
	w.model.restored(n, hostModel{})
}
