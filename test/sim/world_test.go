package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
	"pullgate/test/sim/fake"
)

// world is a host, its listener, Telegram, the git server and the owner.
type world struct {
	*fake.Host
	bot      *fakebot.Bot
	listener listener
	model    *model
	// skew is how far the host's clock is ahead of the true time.
	skew   time.Duration
	traits map[repo.SHA]trait
	edits  int // keeps every change of a file distinct

	// way chooses how each call goes, and may let others act first.
	way func(fake.Call) fake.Way
	// script, if it gives a result, stands in for the commit's traits.
	script   func(fake.Ran) command.Result
	diskFull bool
	noTrees  bool // the disk has room for all else
	blind    bool // only apply can read the synced directory
	calls    int
	depth    int // of processes that run inside another's call

	broken  string // the first promise that did not hold
	tracing bool
	trace   []string
}

func newWorld() *world {
	w := &world{Host: fake.New(), traits: map[repo.SHA]trait{}}
	w.bot = fakebot.New(func() time.Time { return w.Now.Add(-w.skew) })
	w.model = newModel(w)
	w.Intercept, w.Runner.Script = w.intercept, w.play
	w.Edit(func(r *gate.Rules) { r.Watch = pattern.List{"policy/**"} })
	return w
}

func (w *world) note(format string, args ...any) {
	if w.tracing {
		w.trace = append(w.trace, strings.Repeat("    ", w.depth)+fmt.Sprintf(format, args...))
	}
}

// require records a broken promise.
func (w *world) require(ok bool, promise string, args ...any) bool {
	if !ok && w.broken == "" {
		w.broken = fmt.Sprintf(promise, args...)
		w.note("BROKEN: %s", w.broken)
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
	if way == fake.Works && (w.diskFull && needsRoom(c.Name) || w.noTrees && c.Name == "Runner.Export") {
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
	case "Store.Save", "Store.Pause", "Store.Record", "Store.SetServed", "Spool.Put", "Spool.SetWitness", "Repo.Fetch",
		"Runner.Export", "Files.Prepare", "Files.Sync", "Listener.Save", "Listener.Approve", "Listener.Request":
		return true
	}
	return false
}

// exec runs one process of root's under the model's eye. A crash gives errCrashed.
func (w *world) exec(command string, main func(gate.World) error) error {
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
	return w.exec("run", gate.Run)
}

func (w *world) apply() error        { return w.exec("apply", gate.Apply) }
func (w *world) applyAndWait() error { return w.exec("apply", gate.ApplyAndWait) }
func (w *world) requests() error     { return w.exec("requests", gate.Requests) }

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

// trait is what is wrong with a commit.
type trait uint8

const (
	good       trait = 0
	failsCheck trait = 1 << iota
	hangsCheck
	failsApply
	failsHealth
	badPath
	unsigned
)

func (t trait) String() string {
	return map[trait]string{good: "good", failsCheck: "fails its check", hangsCheck: "hangs its check", failsApply: "fails to apply",
		failsHealth: "fails health", badPath: "has a bad path", unsigned: "is unsigned"}[t]
}

// play is what a command does.
func (w *world) play(ran fake.Ran) (res command.Result) {
	if w.script != nil {
		res = w.script(ran)
	}
	switch t := w.traits[ran.Tree.SHA]; {
	case res.Outcome != command.NotStarted:
	case t == failsCheck && ran.Role == command.Check, t == failsApply && ran.Role == command.Apply, t == failsHealth && ran.Role == command.Health:
		res = fake.Fail("line 3: <bad> & worse\n")
	case t == hangsCheck && ran.Role == command.Check:
		res = command.Result{Outcome: command.TimedOut, Detail: "timed out after 5m"}
	default:
		res = fake.Pass()
	}
	if ran.Role == command.Apply {
		w.model.install(res.Outcome == command.Passed)
	}
	w.note("%s of %s: %s", ran.Role, ran.Tree.SHA.Short(), res.Detail)
	return res
}

// fresh is a file that no commit has had.
func (w *world) fresh() fake.File {
	w.edits++
	return fake.Text(fmt.Sprintln("version", w.edits))
}

// commit makes a commit of files on top of parent, and moves the branch to it.
func (w *world) commit(parent repo.SHA, files fake.Tree, t trait) repo.SHA {
	if files = files.With("app/.git", fake.File{}); t == badPath {
		files["app/.git"] = w.fresh()
	}
	w.Repo.Tip = parent
	sha := w.Repo.Push(files)
	if w.traits[sha] = t; t != unsigned {
		w.Signed[sha] = "ops@example.com"
	}
	w.note("push %s on %s: %v", sha.Short(), parent.Short(), t)
	return sha
}

// pushOn changes the given paths, or else app/conf.
func (w *world) pushOn(parent repo.SHA, t trait, paths ...string) repo.SHA {
	files := w.Repo.Files(parent)
	if files == nil {
		files = fake.Tree{"app/conf": w.fresh(), "docs/readme": w.fresh()}
	}
	if len(paths) == 0 {
		paths = []string{"app/conf"}
	}
	for _, path := range paths {
		files = files.With(path, w.fresh())
	}
	return w.commit(parent, files, t)
}

func (w *world) push(t trait, paths ...string) repo.SHA { return w.pushOn(w.Repo.Tip, t, paths...) }

func (w *world) reset(sha repo.SHA) {
	w.note("the branch is reset to %s", sha.Short())
	w.Repo.Tip = sha
}

// The owner at the terminal.

const admin = "root"

func (w *world) answer(action spool.Action, sha repo.SHA) error {
	return w.exec(string(action)+" at the terminal", func(world gate.World) (err error) {
		world.Store = answering{world.Store, func() { w.model.answeredAtTerminal(action, sha) }}
		if action == spool.ActionKeep || action == spool.ActionRevert {
			return gate.AnswerWindow(world, action, admin)
		}
		_, err = gate.Answer(world, action, repo.Prefix(sha.Short()), admin)
		return err
	})
}

// answering gives an answer to what is open once the lock is taken.
type answering struct {
	gate.Store
	answer func()
}

func (a answering) Lock(wait time.Duration) (func(), error) {
	unlock, err := a.Store.Lock(wait)
	if err == nil {
		a.answer()
	}
	return unlock, err
}

func (w *world) pause() {
	_ = w.exec("status --pause", func(world gate.World) error { return world.Store.Pause(gate.PausedByHand) })
}

func (w *world) resume() error { return w.exec("status --resume", gate.Resume) }

func (w *world) askAgain() error {
	return w.exec("status --ask-again", func(world gate.World) error {
		return gate.AskAgain(world, gate.Answerer{By: admin, Via: gate.ViaTerminal})
	})
}

// rollback names sha, unless that is zero.
func (w *world) rollback(sha repo.SHA) error {
	return w.exec("rollback", func(world gate.World) error {
		_, err := gate.Rollback(world, repo.Prefix(sha.String()))
		return err
	})
}

func (w *world) adopt(sha repo.SHA) error {
	return w.exec("adopt", func(world gate.World) error {
		_, err := gate.Adopt(world, admin, func() (repo.SHA, error) { return sha, nil })
		return err
	})
}

func (w *world) status() (s gate.Status, err error) {
	err = w.exec("status", func(world gate.World) (err error) {
		s, err = gate.ReadStatus(world, true)
		return err
	})
	return s, err
}

func (w *world) plan() (p gate.Preview, err error) {
	err = w.exec("plan", func(world gate.World) (err error) {
		p, err = gate.Plan(world)
		return err
	})
	return p, err
}

// restore puts a backup of the state in place; nil loses the state.
func (w *world) restore(backup []byte) {
	w.note("the state is replaced by: %.40q", backup)
	w.Store.Data = backup
	w.model.replaced()
}

const syncDir = "/srv/app"

// handEdit changes a file in the synced directory.
func (w *world) handEdit(path string) fake.File {
	w.note("%s is edited on the host", path)
	w.Files.At[syncDir+"/"+path] = fake.Text(byHand + w.fresh().Data)
	return w.Files.At[syncDir+"/"+path]
}

const byHand = "by hand, "

// The owner on the phone.

// newest is the latest message that has buttons.
func (w *world) newest() (fakebot.Message, bool) {
	for _, m := range slices.Backward(w.bot.Messages()) {
		if m.HasButtons() {
			return m, true
		}
	}
	return fakebot.Message{}, false
}

// tap presses a message's first button (Apply or Keep) or its second.
func (w *world) tap(m fakebot.Message, yes bool) {
	button := m.Keyboard.Rows[0][1]
	if yes {
		button = m.Keyboard.Rows[0][0]
	}
	w.note("the owner taps %s on message %d", button.Text, m.ID)
	w.model.tapped(m, button)
	w.bot.Tap(m, button.Text)
}

// tapNewest reports whether there was anything to tap.
func (w *world) tapNewest(yes bool) bool {
	m, ok := w.newest()
	if ok {
		w.tap(m, yes)
	}
	return ok
}

func (w *world) say(word spool.Word) {
	w.note("the owner says /%s", word)
	w.bot.Say("/" + string(word))
}

// forge is a listener that was taken over.
func (w *world) forge(code spool.Code, action spool.Action) {
	w.note("%s is forged into the inbox", action)
	w.model.received(spool.Approval{Code: code, Action: action})
	w.Tap(code, action)
}
