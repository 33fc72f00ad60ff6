package sim

import (
	"bytes"
	"slices"
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// chatFeature is the commands that the owner sends in the chat, and a listener
// that asks for the open questions again.
func chatFeature() feature {
	say := func(a *author) { a.say(pick(a.dice, spool.Words()...)) }
	return feature{
		choose: func(_ *author, r *gate.Rules) { r.Words = spool.Words() },
		moves: func(a *author) []move {
			return []move{
				func() { say(a); a.units() },
				func() { a.newCommit(a.trait()); a.deploy(); say(a); a.units(); a.deploy() },
				func() { a.newCommit(good); a.tick(); a.loseListenerState(); a.units() },
			}
		},
		interruptions: func(a *author, _ fake.Call) []move {
			return []move{func() { say(a); a.listen(); _ = a.requests() }}
		},
		states:  []string{"/status", "/history", "/fetch", "/pause", "/resume", "/ask_again", "/rollback", "a question sent again"},
		offered: func(p *process, _ *offer) { p.m.reach("/rollback", p.command == "requests") },
		sending: func(p *process, msg spool.Message) {
			owed := func(o turn.Owed) bool { return o.Message.Question == msg.Question }
			if msg.Kind == spool.Update && !slices.ContainsFunc(p.m.state.Pending, owed) {
				p.m.reach("a question sent again", true)
				p.m.w.require(slices.ContainsFunc(p.m.sent, func(first spool.Message) bool {
					return first.Kind.Opens() && first.Code == msg.Code && first.Expires.Equal(msg.Expires) && first.Text == msg.Text
				}), "a question was sent again with another code, deadline or text")
			}
			for word, answer := range chatAnswers {
				p.m.reach("/"+string(word), p.command == "requests" && strings.Contains(string(msg.Text), "</b>: "+answer+"\n"))
			}
		},
	}
}

// loseListenerState waits for a moment at which the listener owes nothing.
func (w *world) loseListenerState() {
	w.listen()
	if w.drained() && !bytes.Contains(w.ListenerState, []byte(`"notes"`)) {
		w.note("the listener loses its state")
		w.listener.Listener, w.ListenerState, w.ListenerStateLost = nil, nil, true
	}
}

var chatAnswers = map[spool.Word]string{spool.WordStatus: "status", spool.WordFetch: "fetching now", spool.WordPause: "paused",
	spool.WordResume: "resumed", spool.WordAskAgain: "looking at the newest commit again", spool.WordHistory: "history"}
