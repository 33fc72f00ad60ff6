package sim

import (
	"slices"

	"pullgate/internal/gate/quorum"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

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

// reply is one of a question's two buttons, by its place.
type reply int

const (
	yes reply = iota // Apply or Keep
	no               // Skip or Revert
)

func (w *world) tap(m fakebot.Message, with reply) {
	row := m.Keyboard.Rows[0]
	w.tapButton(m, row[min(int(with), len(row)-1)])
}

// tapButton gives an answer in full: an Apply comes from everybody who counts.
func (w *world) tapButton(m fakebot.Message, button fakebot.Button) {
	for _, user := range w.answerers(button) {
		w.tapAs(user, m, button)
	}
}

func (w *world) tapAs(user quorum.UserID, m fakebot.Message, button fakebot.Button) {
	w.note("%s taps %s on message %d", user, button.Text, m.ID)
	w.model.tapped(user, m, button)
	w.bot.TapAs(m.Chat.ID, fakebot.Tap{From: int64(user), Message: m.ID, Data: button.Data})
}

// tapNewest reports whether there was anything to tap.
func (w *world) tapNewest(with reply) bool {
	m, ok := w.newest()
	if ok {
		w.tap(m, with)
	}
	return ok
}

func (w *world) say(word spool.Word) {
	w.note("the owner says /%s", word)
	w.bot.SayAs(fakebot.Said{Chat: w.chat(), Text: "/" + string(word)})
}
