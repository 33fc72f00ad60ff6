package sim

import (
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// chatFeature is the commands that the owner sends in the chat.
func chatFeature() feature {
	say := func(a *author) { a.say(pick(a.dice, spool.Words()...)) }
	return feature{
		choose: func(_ *author, r *gate.Rules) { r.Words = spool.Words() },
		moves: func(a *author) []move {
			return []move{
				func() { say(a); a.units() },
				func() { a.newCommit(a.trait()); a.deploy(); say(a); a.units(); a.deploy() },
			}
		},
		interruptions: func(a *author, _ fake.Call) []move {
			return []move{func() { say(a); a.listen(); _ = a.requests() }}
		},
		states:  []string{"/status", "/history", "/fetch", "/pause", "/resume", "/ask_again", "/rollback"},
		offered: func(p *process, _ *offer) { p.m.reach("/rollback", p.command == "requests") },
		sending: func(p *process, msg spool.Message) {
			for word, answer := range chatAnswers {
				p.m.reach("/"+string(word), p.command == "requests" && strings.Contains(string(msg.Text), "</b>: "+answer+"\n"))
			}
		},
	}
}

var chatAnswers = map[spool.Word]string{spool.WordStatus: "status", spool.WordFetch: "fetching now", spool.WordPause: "paused",
	spool.WordResume: "resumed", spool.WordAskAgain: "looking at the newest commit again", spool.WordHistory: "history"}
