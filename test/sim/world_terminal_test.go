package sim

import (
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/ask"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/status"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// The owner at the terminal.

const admin = "root"

func (w *world) answer(action spool.Action, sha repo.SHA) error {
	return w.exec(string(action)+" at the terminal", func(world turn.World) (err error) {
		world.Store = answering{world.Store, func() { w.model.answeredAtTerminal(action, sha) }}
		if action == spool.ActionKeep || action == spool.ActionRevert {
			return drive.AnswerWindow(world, action, admin)
		}
		_, err = drive.Answer(world, action, repo.Prefix(sha.Short()), admin)
		return err
	})
}

// answering gives an answer to what is open once the lock is taken.
type answering struct {
	turn.Store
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
	_ = w.exec("pause", func(world turn.World) error {
		return drive.PauseNow(world, gate.Answerer{By: admin, Via: gate.ViaTerminal})
	})
}

func (w *world) resume() error {
	return w.exec("resume", func(world turn.World) error { return drive.Resume(world, admin) })
}

func (w *world) askAgain() error {
	return w.exec("ask-again", func(world turn.World) error {
		return drive.AskAgain(world, gate.Answerer{By: admin, Via: gate.ViaTerminal})
	})
}

// rollback names sha, unless that is zero.
func (w *world) rollback(sha repo.SHA) error {
	return w.exec("rollback", func(world turn.World) error {
		_, err := drive.Rollback(world, repo.Prefix(sha.String()))
		return err
	})
}

func (w *world) adopt(sha repo.SHA) error {
	return w.exec("adopt", func(world turn.World) error {
		_, err := drive.Adopt(world, admin, func() (repo.SHA, error) { return sha, nil })
		return err
	})
}

func (w *world) status() (s status.Status, err error) {
	err = w.exec("status", func(world turn.World) (err error) {
		s, err = drive.ReadStatus(world, true)
		return err
	})
	return s, err
}

func (w *world) plan() (p ask.Preview, err error) {
	err = w.exec("plan", func(world turn.World) (err error) {
		p, err = drive.Plan(world)
		return err
	})
	return p, err
}
