// Package contract holds the simulator's fakes to the real implementations:
// every test runs once on package fake, and once on internal/host and the
// listener's disk in a temporary directory. What the simulator proves on the
// first is worth only as much as the two agree.
package contract

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"pullgate/internal/config"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/turn"
	"pullgate/internal/gitstore"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/repo"
	"pullgate/internal/tg"
	"pullgate/test/sim/fake"
	"pullgate/test/tools"
)

const name instance.Name = "web"

// machine is what a test can do to a host from outside the gate.
type machine interface {
	// start gives a new process, which has read the config.
	start() turn.World
	listener() (tg.Spool, tg.Store)
	// commit moves the server's branch to a new commit.
	commit(parent repo.SHA, files fake.Tree) repo.SHA
	// damage spoils the host's copy of a commit, and perhaps of more.
	damage(repo.SHA)
	syncDir() string
	edit(path, text string) // in the synced directory
	giveAway(dir string)    // there, to other users
	// triggers reports the files that start apply and run.
	triggers() (woken, nudged bool)
	history() []history.Event
}

// side is one of the two, with a first process.
type side struct {
	machine
	turn.World
	t *testing.T
}

func both(t *testing.T, test func(side)) {
	t.Parallel()
	t.Run("fake", func(t *testing.T) { m := newFake(); test(side{m, m.start(), t}) })
	t.Run("real", func(t *testing.T) { m := newReal(t); test(side{m, m.start(), t}) })
}

func (s side) must(errs ...error) {
	s.t.Helper()
	must(s.t, errs...)
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func (s side) want(ok bool, format string, args ...any) {
	s.t.Helper()
	if !ok {
		s.t.Fatalf(format, args...)
	}
}

// is checks what a call gave, as in is(s, 7)(s.Spool.Witness()).
func is[T any](s side, want T) func(T, error) {
	return func(got T, err error) {
		s.t.Helper()
		s.want(err == nil && reflect.DeepEqual(got, want), "got %+v and the error %v, want %+v", got, err, want)
	}
}

// none checks that a call gave an empty list.
func none[T any](list []T, err error) error {
	if err == nil && len(list) > 0 {
		return fmt.Errorf("got %+v, want nothing", list)
	}
	return err
}

func failure[T any](_ T, err error) error { return err }

type fakeMachine struct{ *fake.Host }

func newFake() fakeMachine {
	m := fakeMachine{fake.New()}
	m.Edit(func(r *gate.Rules) { r.Sync = syncplan.Places{{To: m.syncDir()}} })
	return m
}

func (m fakeMachine) start() turn.World        { return m.World() }
func (m fakeMachine) damage(sha repo.SHA)      { m.Repo.Damage(sha) }
func (m fakeMachine) syncDir() string          { return "/srv/app" }
func (m fakeMachine) edit(path, text string)   { m.Files.At[m.syncDir()+"/"+path] = fake.Text(text) }
func (m fakeMachine) giveAway(dir string)      { m.Files.Theirs = m.syncDir() + "/" + dir }
func (m fakeMachine) triggers() (_, _ bool)    { return m.Store.Woken, m.Store.Nudged }
func (m fakeMachine) history() []history.Event { return m.Store.History }

func (m fakeMachine) listener() (tg.Spool, tg.Store) {
	disk := fake.ListenerDisk{Process: m.Start()}
	return disk, disk
}

func (m fakeMachine) commit(parent repo.SHA, files fake.Tree) repo.SHA {
	m.Repo.Tip = parent
	return m.Repo.Push(files)
}

type realMachine struct {
	t       *testing.T
	root    string
	dirs    config.Dirs
	twin    fakeMachine // makes the same commits
	commits int64
}

func newReal(t *testing.T) *realMachine {
	root := tools.Dir(t)
	m := &realMachine{t: t, root: root, dirs: config.Dirs{Config: root, State: root + "/state", Spool: root + "/spool"}, twin: newFake()}
	me, err := user.Current()
	must(t, err)
	must(t, os.WriteFile(root+"/web.toml", fmt.Appendf(nil, "repo.url = %q\nlistener.user = %q\nsync.to = %q\ncommands.apply = ['/bin/sh', '-c', 'true']\n",
		root+"/server.git", me.Username, m.syncDir()), 0o600))
	cfg, err := host.Load(m.dirs, name)
	must(t, err)
	must(t, host.Prepare(m.dirs, cfg))
	return m
}

func (m *realMachine) open() *host.Host {
	h := host.Open(m.t.Context(), m.dirs, name)
	m.t.Cleanup(func() { must(m.t, h.Close()) })
	return h
}

func (m *realMachine) start() turn.World {
	w := m.open().World()
	must(m.t, failure(w.Config()))
	return w
}

func (m *realMachine) listener() (tg.Spool, tg.Store) {
	return tg.SpoolDir{Path: m.dirs.Spool, Log: func(_ slog.Level, line string) { m.t.Log(line) }}, tg.StateFile(m.root + "/listener.json")
}

func (m *realMachine) commit(parent repo.SHA, files fake.Tree) repo.SHA {
	c := gitstore.Sample{Parent: parent, Author: "Test Author", Message: fmt.Sprint("Change ", m.commits+1),
		Time: time.Unix(1_700_000_000+m.commits, 0), Files: map[string]gitstore.SampleFile{}}
	for path, f := range files {
		c.Files[path] = gitstore.SampleFile{Data: []byte(f.Data), Mode: f.Mode}
	}
	m.commits++
	sha, err := gitstore.WriteCommit(m.root+"/server.git", "main", c)
	must(m.t, err)
	if twin := m.twin.commit(parent, files); twin != sha {
		m.t.Fatalf("the commit %s is %s in the fake", sha, twin)
	}
	return sha
}

// damage zeroes all that lies between each pack's header and its checksum.
func (m *realMachine) damage(repo.SHA) {
	packs, err := filepath.Glob(m.dirs.StateOf(name) + "/repo.git/objects/pack/*.pack")
	must(m.t, err)
	for _, pack := range packs {
		data, err := os.ReadFile(pack)
		must(m.t, err)
		clear(data[12 : len(data)-20])
		must(m.t, os.Remove(pack), os.WriteFile(pack, data, 0o400))
	}
}

func (m *realMachine) syncDir() string { return m.root + "/srv" }

func (m *realMachine) edit(path, text string) {
	path = filepath.Join(m.syncDir(), path)
	must(m.t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

func (m *realMachine) giveAway(dir string) {
	must(m.t, os.Chmod(filepath.Join(m.syncDir(), dir), 0o777))
}

func (m *realMachine) triggers() (woken, nudged bool) {
	exists := func(file string) bool {
		return !errors.Is(failure(os.Lstat(filepath.Join(m.dirs.StateOf(name), file))), fs.ErrNotExist)
	}
	return exists("auto-approval"), exists("fetch-now")
}

func (m *realMachine) history() []history.Event {
	events, err := m.open().History()
	must(m.t, err)
	return events
}
