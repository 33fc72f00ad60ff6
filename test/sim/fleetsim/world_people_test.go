package fleetsim

import (
	"encoding/json"
	"slices"
	"strings"

	"pullgate/internal/gate/quorum"

	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/status"
	"pullgate/internal/gate/turn"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// What people do in the chat and at the terminals.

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
func (w *world) tap(action spool.Action) bool { return w.tapAs(0, action) }

// tapAs is tap for one of the approvers. User 0 is the owner.
func (w *world) tapAs(user quorum.UserID, action spool.Action) bool {
	for i, m := range slices.Backward(w.buttons) {
		if offers(m, action) {
			w.buttons = slices.Delete(w.buttons, i, i+1)
			w.tapOn(m, user, action)
			return true
		}
	}
	return false
}

func (w *world) tapOn(m spool.Message, user quorum.UserID, action spool.Action) {
	w.note("user %d taps %s", user, action)
	w.model.tapped(m, action, user)
	w.lead.Now = w.now.Add(w.lead.skew)
	data, _ := json.Marshal(spool.Approval{Code: m.Code, Action: action, User: user})
	w.lead.Receive(gate.Received{Data: data})
}

// readChat has the lead take its taps and say all that it owes: root reads that before a command.
func (w *world) readChat() {
	way := w.way
	w.way = nil
	_ = w.apply(w.lead)
	w.way = way
}

var root = gate.Answerer{By: "root", Via: gate.ViaTerminal}

// steer is a button at the terminal.
func (w *world) steer(action spool.Action) error {
	w.readChat()
	stop, stands := w.model.lastStop, w.model.stopStands
	err := w.exec(w.lead, "rollout "+string(action), func(world turn.World) error {
		return drive.Steer(world, action, root.By)
	})
	w.model.reach("at the terminal: "+string(action), err == nil)
	switch {
	case err != nil && !w.last.troubled:
	case stands:
		w.model.commanded(stop, action)
	case action == spool.ActionTryAgain:
		w.model.retried()
	}
	return err
}

// approveAsRoot answers the open question at the lead's terminal.
func (w *world) approveAsRoot() {
	w.readChat()
	if i := slices.IndexFunc(w.buttons, func(m spool.Message) bool { return offers(m, spool.ActionApply) }); i >= 0 {
		w.model.commanded(w.buttons[i], spool.ActionApply)
		_ = w.answer(w.lead, spool.ActionApply, w.model.about(w.buttons[i]))
	}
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
	w.model.host(n).undone = nil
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
		w.model.seenAtTerminal(n)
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
