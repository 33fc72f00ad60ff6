package sim

import (
	"log/slog"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/export/install"
	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// process is what the model has seen of one of root's processes.
type process struct {
	*fake.Process
	m         *model
	command   string
	began     moment
	rules     *gate.Rules // the config that it read
	tip       repo.SHA    // that it fetched
	checked   repo.SHA    // the commit whose check passed in it
	asksAgain bool
	// stillTagged says whether the server had an offer's tag. It is nil on a branch.
	stillTagged func(*offer) bool

	exported moment // when it began its last export
	stopping bool   // by then
	planned  int    // the count of changes by hand when it last inspected the host
	inPhase  bool   // it has touched the host since
	wrote    bool   // a tree; one that is there may be a killed process's
}

// moment is a time by the host's clock and by the count of calls.
type moment struct {
	time time.Time
	call int
}

func (m *model) now() moment { return moment{m.w.Now, m.w.calls} }

// watched is the process's World, with the model looking on.
func (p *process) watched() turn.World {
	w := p.World()
	config, log := w.Config, w.Log
	w.Config = func() (gate.Rules, error) {
		rules, err := config()
		if err != nil || p.rules != nil && p.rules.Digest != rules.Digest {
			p.tip = repo.SHA{} // fetched under another config
		}
		if err == nil {
			p.rules = &rules
		}
		return rules, err
	}
	w.Log = func(level slog.Level, line string) {
		log(level, line)
		p.m.w.note("%s", line)
	}
	w.Clock, w.Store, w.Spool = watchedClock{w.Clock, p}, watchedStore{w.Store, p}, watchedSpool{w.Spool, p}
	w.Repo, w.Runner = watchedRepo{w.Repo, p}, watchedRunner{w.Runner, p}
	for _, f := range p.m.w.features {
		if f.watch != nil {
			f.watch(p, &w)
		}
	}
	if p.m.w.sabotage != nil {
		p.m.w.sabotage(&w)
	}
	return w
}

type watchedClock struct {
	turn.Clock
	p *process
}

func (c watchedClock) NewCode() spool.Code {
	code := c.Clock.NewCode()
	c.p.m.offered(c.p, code)
	return code
}

type watchedStore struct {
	turn.Store
	p *process
}

func (s watchedStore) Lock(wait time.Duration) (func(), error) {
	unlock, err := s.Store.Lock(wait)
	if err != nil {
		s.p.tip = repo.SHA{} // fetched in vain
	}
	return unlock, err
}

func (s watchedStore) Save(data []byte) error {
	defer s.p.m.saved(s.p)
	return s.Store.Save(data)
}

func (s watchedStore) Recorded() (uint64, error) {
	s.p.m.foundReplaced = s.p.m.w.Now
	return s.Store.Recorded()
}

func (s watchedStore) Unpause(only gate.Pause) error {
	if s.p.command == "resume" {
		s.p.m.needsResume = false
	} else {
		s.p.m.w.require(only == gate.PausedByChat, "the chat may lift a pause that it did not make")
	}
	return s.Store.Unpause(only)
}

type watchedSpool struct {
	turn.Spool
	p *process
}

func (s watchedSpool) Put(seq spool.Seq, m spool.Message) error {
	s.p.m.sending(s.p, seq, m)
	err := s.Spool.Put(seq, m)
	if err == nil {
		s.p.m.sent = append(s.p.m.sent, m)
	}
	return err
}

func (s watchedSpool) Alarm(now time.Time, m spool.Message) error {
	s.p.m.reached["alarm"] = true
	return s.Spool.Alarm(now, m)
}

func (s watchedSpool) Remove(file gate.Received) error {
	s.p.m.removing(s.p, file)
	return s.Spool.Remove(file)
}

type watchedRepo struct {
	turn.Repo
	p *process
}

func (r watchedRepo) Fetch(keep repo.Pins) (tip repo.SHA, err error) {
	r.p.m.fetching(r.p)
	r.p.tip, err = r.Repo.Fetch(keep)
	return r.p.tip, err
}

type watchedRunner struct {
	install.Runner
	p *process
}

func (r watchedRunner) Export(tree, old *repo.Tree, changed []string) (command.Workspace, error) {
	r.p.exported, r.p.stopping, r.p.inPhase = r.p.m.now(), r.p.Stopping, false
	r.p.wrote = true
	return r.Runner.Export(tree, old, changed)
}

func (r watchedRunner) Run(c command.Spec) command.Result {
	r.p.m.starting(r.p, c)
	res := r.Runner.Run(c)
	r.p.m.ended(r.p, c, res)
	return res
}
