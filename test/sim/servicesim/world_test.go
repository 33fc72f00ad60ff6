package servicesim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/command"
	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/status"
	"pullgate/internal/gate/turn"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// What a file can hold, so that validate refuses it, or its daemon cannot load it.
const (
	invalid    = "invalid"
	unloadable = "unloadable"
)

// world is a host with its model, which reads nothing of the gate's state. The
// daemons web and mail each read /etc/NAME.
type world struct {
	*fake.Host
	t *testing.T

	tapped  map[repo.SHA]bool
	stale   map[string]bool // the sync has changed the daemon's files since it read them
	seen    map[string]fake.File
	byHand  map[string]bool
	edits   int
	process *fake.Process
	asked   spool.Message
	said    string   // since the last push
	ran     []string // likewise
	trace   []string

	way    func(fake.Call) fake.Way
	script func(fake.Ran) bool // reports whether a command that should pass does
}

func newWorld(t *testing.T, configs ...func(*gate.Rules)) *world {
	w := &world{Host: fake.New(), t: t, tapped: map[repo.SHA]bool{}, stale: map[string]bool{}, byHand: map[string]bool{}}
	w.Edit(func(r *gate.Rules) {
		vars := syncplan.Vars{Host: "web1", Files: syncplan.JoinPaths("common.toml", "web1.toml")}
		r.Sync = syncplan.Places{{To: "/etc/web", From: "web", Vars: vars}, {To: "/etc/mail", From: "mail"},
			{To: "/etc/web/auth", From: "auth"}}
		r.Recipe.Apply, r.QuestionsPerDay = nil, 1000
		r.Recipe.Hooks = install.Hooks{
			{To: "/etc/web", Validate: []string{"/bin/test", "web"}, OnChange: []string{"/bin/reload", "web"}},
			{To: "/etc/mail", Validate: []string{"/bin/test", "mail"}, OnChange: []string{"/bin/reload", "mail"}},
			{To: "/etc/web/auth", OnChange: []string{"/bin/reload", "web"}}}
		for _, config := range configs {
			config(r)
		}
	})
	w.Intercept, w.Runner.Script = w.intercept, w.play
	w.Repo.Push(fake.Tree{"web/conf.tmpl": fake.Text("{{ host }} {{ port }}"), "auth": fake.Text("0"), "mail/conf": fake.Text("0"),
		"common.toml": fake.Text("port = '0'"), "web1.toml": fake.Text("# none")})
	_ = w.deploy()
	w.require(w.settled() == w.Repo.Tip, "the first commit is not applied")
	return w
}

func (w *world) require(ok bool, format string, args ...any) {
	if w.t.Helper(); !ok {
		w.t.Fatalf("%s\n\n%s\n\n%s", fmt.Sprintf(format, args...), strings.Join(w.trace, "\n"), w.Store.Data)
	}
}

func (w *world) note(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf(format, args...))
}

// push changes files, given as a path and then its text, to which it adds a number.
func (w *world) push(changes ...string) repo.SHA {
	files := w.Repo.Files(w.Repo.Tip)
	for change := range slices.Chunk(changes, 2) {
		w.edits++
		text := fmt.Sprint(change[1], w.edits)
		if strings.HasSuffix(change[0], ".toml") {
			text = "port = '" + text + "'"
		}
		files = files.With(change[0], fake.Text(text))
	}
	w.said, w.ran = "", nil
	w.note("push %s: %q", w.Repo.Push(files).Short(), changes)
	return w.Repo.Tip
}

// wanted is what a commit gives the host.
func (w *world) wanted(sha repo.SHA) map[string]fake.File {
	files, port := w.Repo.Files(sha), ""
	for _, name := range []string{"common.toml", "web1.toml"} {
		if parts := strings.Split(files[name].Data, "'"); len(parts) > 1 {
			port = parts[1]
		}
	}
	conf := strings.NewReplacer("{{ host }}", "web1", "{{ port }}", port).Replace(files["web/conf.tmpl"].Data)
	return map[string]fake.File{"/etc/web/conf": fake.Text(conf), "/etc/web/auth": files["auth"], "/etc/mail/conf": files["mail/conf"]}
}

func holds(files map[string]fake.File, daemon, word string) bool {
	for at, file := range files {
		if strings.HasPrefix(at, "/etc/"+daemon+"/") && strings.Contains(file.Data, word) {
			return true
		}
	}
	return false
}

func (w *world) edit(at, text string) {
	w.note("%s is edited on the host", at)
	w.Files.At[at], w.seen[at], w.byHand[at] = fake.Text(text), fake.Text(text), true
}

// look comes before every call, and so sees each file that ever lies on the host.
func (w *world) look() {
	for _, at := range slices.Concat(slices.Collect(maps.Keys(w.seen)), slices.Collect(maps.Keys(w.Files.At))) {
		if daemon := strings.Split(at, "/")[2]; w.Files.At[at] != w.seen[at] {
			w.stale[daemon] = true
			w.require(!holds(w.Files.At, daemon, invalid), "a file that validate refuses is live at %s", at)
		}
	}
	w.seen = maps.Clone(w.Files.At)
}

func (w *world) intercept(c fake.Call) (way fake.Way) {
	if w.look(); w.way != nil {
		way = w.way(c)
	}
	if way != fake.Works {
		w.note("  %s: %s", c.Name, way)
	}
	return way
}

func (w *world) play(ran fake.Ran) command.Result {
	daemon, passes := ran.Argv[len(ran.Argv)-1], w.script == nil || w.script(ran)
	sha, _ := repo.ParseSHA(ran.Var("PULLGATE_SHA"))
	w.require(w.tapped[sha], "%s ran for a commit that nobody had approved", ran.Role)
	trees := !w.Rules.Recipe.NoTrees && !ran.Role.OfEntry()
	named := slices.ContainsFunc(ran.Env, func(v string) bool { return strings.Contains(v, "_TREE=") })
	w.require(named == trees && strings.HasSuffix(ran.Dir, "/empty") != trees, "%s starts in %s with %q", ran.Role, ran.Dir, ran.Env)
	w.require(ran.Tree == nil || w.Rules.Recipe.HasCommand() && !w.Rules.Recipe.NoTrees, "a tree was written that no command reads")
	switch ran.Role {
	case command.Validate:
		w.require(ran.Var("PULLGATE_ROLLBACK") == "", "going back waits for validate")
		w.require(maps.Equal(ran.View, w.wanted(sha)), "validate sees %v", ran.View)
		passes = passes && !holds(ran.View, daemon, invalid)
	case command.OnChange:
		passes = passes && !holds(w.Files.At, daemon, unloadable)
		w.stale[daemon] = w.stale[daemon] && !passes
	default:
		w.require(!w.stale["web"] && !w.stale["mail"], "%s ran while on_change was owed: %v", ran.Role, w.stale)
	}
	w.ran = append(w.ran, strings.TrimPrefix(strings.Join(ran.Argv, " "), "/bin/"))
	if w.note("  %q of %s: %v", ran.Argv, sha.Short(), passes); !passes {
		return fake.Fail("line 3: <bad>\n")
	}
	return fake.Pass()
}

// exec runs one process, and then plays the listener.
func (w *world) exec(name string, main func(turn.World) error) (err error) {
	w.note("pullgate %s", name)
	w.process = w.Start()
	w.process.Live(func() { err = main(w.process.World()) })
	w.look()
	for _, m := range w.Spool.Take() {
		w.said += message.Plain(m.Text) + "\n"
		if w.note("  says: %q", message.Plain(m.Text)); m.Kind == spool.Ask {
			w.asked = m
		}
	}
	if sha := w.settled(); !sha.IsZero() {
		w.require(!w.stale["web"] && !w.stale["mail"], "%s counts as applied, but on_change is owed: %v", sha.Short(), w.stale)
		for at, file := range w.wanted(sha) {
			w.require(w.Files.At[at] == file || w.byHand[at], "%s counts as applied, but %s holds %q", sha.Short(), at, w.Files.At[at].Data)
		}
	}
	return err
}

func (w *world) status() status.Status {
	defer func(way func(fake.Call) fake.Way) { w.way = way }(w.way)
	w.way = nil
	s, err := drive.ReadStatus(w.World(), drive.WithDrift)
	w.require(err == nil, "status: %v", err)
	return s
}

// settled is the commit of which status says that the host runs it.
func (w *world) settled() repo.SHA {
	if s := w.status(); s.Applied != nil && s.Held == nil && s.InProgress == nil {
		return *s.Applied
	}
	return repo.SHA{}
}

func (w *world) run() error   { return w.exec("run", drive.Run) }
func (w *world) apply() error { return w.exec("apply", drive.Apply) }

// tap answers the open question, if there is one.
func (w *world) tap() {
	if q := w.status().Question; q != nil {
		w.tapped[q.SHA] = true
		w.Tap(w.asked.Code, spool.ActionApply)
	}
}

func (w *world) deploy() error {
	_ = w.run()
	w.tap()
	return w.apply()
}

func (w *world) resume() {
	_ = w.exec("resume", func(tw turn.World) error { return drive.Resume(tw, "root") })
}

func (w *world) rollback() {
	_ = w.exec("rollback", func(tw turn.World) error { _, err := drive.Rollback(tw, ""); return err })
	w.tap()
	_ = w.apply()
}

func (w *world) reapply() {
	_ = w.exec("reapply", func(tw turn.World) error { _, err := drive.Reapply(tw); return err })
	w.tap()
	_ = w.apply()
}
