package sim

import (
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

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
	_ = w.exec("pause", func(world gate.World) error {
		return gate.PauseNow(world, gate.Answerer{By: admin, Via: gate.ViaTerminal})
	})
}

func (w *world) resume() error {
	return w.exec("resume", func(world gate.World) error { return gate.Resume(world, admin) })
}

func (w *world) askAgain() error {
	return w.exec("ask-again", func(world gate.World) error {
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
