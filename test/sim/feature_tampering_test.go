package sim

import (
	"pullgate/internal/spool"

	"pullgate/test/fakebot"
)

// tamperingFeature is a stranger in the chat, a thief of the bot's token, and a
// listener that was taken over.
func tamperingFeature() feature {
	return feature{moves: func(a *author) []move { return []move{a.tamper, a.forgeAny} }}
}

func (a *author) tamper() {
	m, ok := a.newest()
	if !ok {
		return
	}
	a.note("someone tampers with message %d", m.ID)
	pick(a.dice,
		func() { a.bot.React(m.ID) },
		func() { a.bot.Rewrite(m, "A harmless change") },
		func() { a.bot.SwapButtons(m) },
		func() {
			a.bot.TapAs(m.Chat.ID, fakebot.Tap{From: fakebot.Stranger, Message: m.ID, Data: m.Keyboard.Rows[0][0].Data})
		},
	)()
}

// forgeAny takes the code of any message. With none, the file is junk.
func (a *author) forgeAny() {
	if sent := a.model.sent; len(sent) > 0 {
		a.forge(pick(a.dice, sent...).Code, pick(a.dice, spool.ActionApply, spool.ActionApply, spool.ActionSkip, spool.ActionKeep))
	}
}

// forge is a listener that was taken over.
func (w *world) forge(code spool.Code, action spool.Action) {
	w.note("%s is forged into the inbox", action)
	w.model.received(spool.Approval{Code: code, Action: action})
	w.Tap(code, action)
}
