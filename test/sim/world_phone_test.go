package sim

import (
	"slices"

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

func (w *world) tapButton(m fakebot.Message, button fakebot.Button) {
	w.note("the owner taps %s on message %d", button.Text, m.ID)
	w.model.tapped(m, button)
	w.bot.Tap(m, button.Text)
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
	w.bot.Say("/" + string(word))
}
