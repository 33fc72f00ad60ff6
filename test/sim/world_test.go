package sim

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/turn"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/test/fakebot"
	"pullgate/test/sim/fake"
)

// world is a host, its listener, Telegram, the git server and the owner.
type world struct {
	*fake.Host
	bot      *fakebot.Bot
	listener listener
	model    *model
	features []feature
	// skew is how far the host's clock is ahead of the true time.
	skew   time.Duration
	traits map[repo.SHA]trait
	edits  int // keeps every change of a file distinct

	// way chooses how each call goes, and may let others act first.
	way func(fake.Call) fake.Way
	// script, if it gives a result, stands in for the commit's traits.
	script         func(fake.Ran) command.Result
	diskFull       bool
	sleptFull      int  // after 100 sleeps, somebody makes room
	noRoomForTrees bool // the disk has room for all else
	onlyApplyReads bool // the synced directory
	byHand         int  // counts the changes to synced files
	calls          int
	depth          int // of processes that run inside another's call

	// sabotage breaks a rule from outside, between the gate and the model.
	sabotage func(*turn.World)

	broken  string // the first promise that did not hold
	tracing bool
	trace   []string
}

func newWorld() *world {
	w := &world{Host: fake.New(), features: features(), traits: map[repo.SHA]trait{}}
	w.bot = fakebot.New(func() time.Time { return w.Now.Add(-w.skew) })
	w.model = newModel(w)
	w.Intercept, w.Runner.Script = w.intercept, w.play
	w.Edit(func(r *gate.Rules) { r.Watch = pattern.Globs{"policy/**"} })
	return w
}

func (w *world) note(format string, args ...any) {
	if w.tracing {
		w.trace = append(w.trace, strings.Repeat("    ", w.depth)+fmt.Sprintf(format, args...))
	}
}

// broke records a broken promise, if it is the first.
func (w *world) broke(promise string, args ...any) {
	if w.broken == "" {
		w.broken = fmt.Sprintf(promise, args...)
		w.note("BROKEN: %s", w.broken)
	}
}

func (w *world) require(ok bool, promise string, args ...any) bool {
	if !ok {
		w.broke(promise, args...)
	}
	return ok
}

func (w *world) report() string {
	return fmt.Sprintf("%s\n\nThe state:\n%s\n\nThe chat:\n%s", strings.Join(w.trace, "\n"), w.Store.Data, w.bot.Transcript())
}

// maxCalls is far above what any story needs. Past it a test fails, and does not hang.
const maxCalls = 100_000

func (w *world) intercept(c fake.Call) (way fake.Way) {
	w.calls++
	n := w.calls
	if !w.require(n < maxCalls, "a process spins") {
		return fake.CrashBefore
	}
	if w.way != nil {
		way = w.way(c)
	}
	if w.diskFull && c.Name == "Clock.Sleep" { // a revert would wait for ever
		w.sleptFull++
		w.diskFull = w.sleptFull%100 != 0
	}
	if way == fake.Works && (w.diskFull && needsRoom(c.Name) || w.noRoomForTrees && c.Name == "Runner.Export") {
		way = fake.ErrorLost
	}
	if w.Store.Pause == "" {
		w.model.lastUnpaused = w.calls
	}
	if way != fake.Works {
		w.note("call %d, %s: %s", n, c.Name, way)
	}
	return way
}

func needsRoom(call string) bool {
	switch call {
	case "Store.Save", "Store.Writable", "Store.Pause", "Store.Record", "Store.SetServed", "Spool.Put", "Spool.SetWitness", "Repo.Fetch",
		"Runner.Export", "Files.Prepare", "Files.Sync", "Listener.Save", "Listener.Approve", "Listener.Request":
		return true
	}
	return false
}

// exec runs one process of root's under the model's eye. A crash gives errCrashed.
func (w *world) exec(command string, main func(turn.World) error) error {
	w.note("%s pullgate %s", w.Now.Format("Jan 2 15:04:05"), command)
	w.depth++
	w.Advance(startUp)
	p := w.model.start(command)
	err := errCrashed
	p.Live(func() { err = main(p.watched()) })
	w.model.end(p, err)
	if err != nil {
		w.note("ends with: %s", strings.ReplaceAll(err.Error(), "\n", " | "))
	}
	w.depth--
	return err
}

const startUp = 3 * time.Millisecond

var errCrashed = errors.New("killed")

func (w *world) run() error {
	w.Store.Nudged = false
	return w.exec("run", drive.Run)
}

func (w *world) apply() error        { return w.exec("apply", drive.Apply) }
func (w *world) applyAndWait() error { return w.exec("apply", drive.ApplyAndWait) }
func (w *world) requests() error     { return w.exec("requests", drive.Requests) }

// units starts what systemd's path units would, until nothing is left to do or
// a unit would only spin.
func (w *world) units() {
	for range 6 {
		w.listen()
		switch {
		case len(w.Spool.Requests) > 0:
			_ = w.requests()
		case len(w.Spool.Inbox) > 0 || w.Store.Woken && !w.model.waitsForKeep():
			_ = w.apply()
		case w.Store.Nudged:
			_ = w.run()
		default:
			return
		}
	}
	w.listen()
}

// tick is the timer's run, and all that follows from it.
func (w *world) tick() {
	_ = w.run()
	w.units()
}

func (w *world) wait(d time.Duration) {
	w.note("%v pass", d)
	w.Advance(d)
}

// setClock moves the host's clock alone.
func (w *world) setClock(d time.Duration) {
	w.note("the clock jumps by %v", d)
	w.model.clockJumps(d)
	w.Advance(d)
	w.skew += d
}

func (w *world) configure(what string, change func(*gate.Rules)) {
	w.note("config: %s", what)
	w.Edit(change)
}
