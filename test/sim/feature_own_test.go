package sim

import (
	"errors"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/digest"
	"pullgate/internal/export/install"
	"pullgate/internal/gate"
	"pullgate/internal/gate/saved"
	"pullgate/internal/gate/turn"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
	"pullgate/test/sim/fake"
)

// gateFile is the gate's own config and key, as a commit ships them. Its first
// word says what it does once it is on the host.
const (
	gateFile = "app/gate"

	breaksConfig = "typo"
	wrongKey     = "wrong"
	goodKey      = "key"
)

// shipped is the first word of the gate's file on the host.
func (m *model) shipped() string {
	word, _, _ := strings.Cut(m.files[gateFile].Data, " ")
	return word
}

func (w *world) pushGate(word string) repo.SHA {
	return w.commit(w.Repo.Tip, w.Repo.Files(w.Repo.Tip).With(gateFile, fake.Text(word+" "+w.fresh().Data)), good)
}

// ownAccount is what the model knows of the gate's own file.
type ownAccount struct {
	mended bool // by hand, so that the file does nothing any more
	// began is the file as the last apply found it, and worked one with which a fetch did.
	began, worked fake.File
}

// ownFeature holds that no apply is kept that cuts the gate off.
func ownFeature() feature {
	account := &ownAccount{}
	return feature{
		choose: func(a *author, r *gate.Rules) {
			if a.chance(30) {
				ownFiles(r)
			}
		},
		moves: func(a *author) []move {
			if a.Rules.Own == nil {
				return nil
			}
			ship := func(word string) {
				if a.model.applied.IsZero() || a.Repo.Files(a.Repo.Tip) == nil {
					return
				}
				sound := a.Repo.Files(a.Repo.Tip)
				a.pushGate(word)
				a.deploy()
				if word != goodKey {
					a.commit(a.Repo.Tip, sound.With("app/conf", a.fresh()), good)
				}
			}
			return []move{
				func() { ship(breaksConfig) }, func() { ship(wrongKey) }, func() { ship(goodKey) },
				func() {
					a.offer(good)
					a.pushGate(goodKey)
					a.tick()
					a.tapNewest(yes)
					a.listen()
					_ = a.apply()
					a.wait(16 * time.Minute)
					a.units()
				},
			}
		},
		states: []string{"a refused config undone", "a new key kept", "a wrong key undone", "no run came"},
		watch: func(p *process, w *turn.World) {
			own, config := watchedOwn{w.Own, p, account}, w.Config
			w.Own, w.Repo, w.Tags = own, keyedRepo{w.Repo, own}, keyedTags{w.Tags, own}
			w.Config = func() (rules gate.Rules, err error) {
				if err := own.refusal(); err != nil {
					return rules, err
				}
				rules, err = config()
				rules.Recipe.Reach = own.reach()
				return rules, err
			}
		},
		applying: func(p *process, _ *offer) { account.began = p.m.files[gateFile] },
		saved: func(p *process, before *saved.File) {
			m, now := p.m, p.m.files[gateFile]
			pr, was := m.state.InProgress, before.InProgress
			if was == nil || was.Phase != gate.PhaseApply || account.mended || m.everReplaced || before.Applied.SHA.IsZero() {
				return
			}
			if pr != nil && pr.Phase == gate.PhaseRollback {
				m.reach("a refused config undone", m.shipped() == breaksConfig)
				m.reach("a wrong key undone", m.shipped() == wrongKey && p.command == "run")
				m.reach("no run came", was.Step == gate.StepReach && p.command == "apply")
			}
			if kept := pr == nil && !unclean(m.state) || pr != nil && pr.Window != nil; kept && now != account.began {
				m.w.require(m.shipped() != breaksConfig, "an apply was kept that left the config refused")
				m.w.require(now == account.worked, "a new key was kept before a run had worked with it")
				m.reached["a new key kept"] = true
			}
		},
		endOutages: func(*world) { account.mended = true },
	}
}

type watchedOwn struct {
	install.OwnConfig
	p       *process
	account *ownAccount
}

func (o watchedOwn) does(word string) bool { return !o.account.mended && o.p.m.shipped() == word }
func (o watchedOwn) reach() digest.Sum     { return digest.Of([]byte(o.p.m.files[gateFile].Data)) }

func (o watchedOwn) refusal() error {
	if o.does(breaksConfig) {
		return problem.Refuse("web.d/gate.toml: mdoe", "is an unknown key", "did you mean mode?")
	}
	return nil
}

// Reach is where an apply may fail though its commands passed.
func (o watchedOwn) Reach() (digest.Sum, error) {
	m := o.p.m
	_, err := o.OwnConfig.Reach()
	if err == nil {
		err = o.refusal()
	}
	if a := m.attempt; a != nil && (err != nil || m.files[gateFile] != o.account.began) {
		a.lockout = true
		if !a.failed || a.itsOwnFault {
			m.phaseFailed(command.Failed)
		}
	}
	return o.reach(), err
}

type keyedRepo struct {
	turn.Repo
	own watchedOwn
}

func (r keyedRepo) Fetch(keep repo.Pins) (repo.SHA, error) {
	return r.own.fetch(func() (repo.SHA, error) { return r.Repo.Fetch(keep) })
}

type keyedTags struct {
	turn.Tags
	own watchedOwn
}

func (t keyedTags) FetchTag(keep repo.Pins, choose func([]tags.Tag) (repo.SHA, error)) (repo.SHA, error) {
	return t.own.fetch(func() (repo.SHA, error) { return t.Tags.FetchTag(keep, choose) })
}

func (o watchedOwn) fetch(fetch func() (repo.SHA, error)) (repo.SHA, error) {
	if o.does(wrongKey) {
		return repo.SHA{}, errors.New("the server does not take the deploy key")
	}
	key := o.p.m.files[gateFile]
	tip, err := fetch()
	if err == nil {
		o.account.worked = key
	}
	if o.p.m.attempt != nil { // it only tries the way
		o.p.tip = repo.SHA{}
	}
	return tip, err
}
