package sim

import (
	"slices"
	"strings"
	"time"

	"pullgate/internal/gate/marks"
	"pullgate/internal/review/verdict"
	"pullgate/test/fakebot"
	"pullgate/test/sim/fake"
)

// clockFeature is time that passes, a clock that jumps, and the daily limit.
func clockFeature() feature {
	return feature{
		moves: clockMoves,
		interruptions: func(a *author, _ fake.Call) []move {
			return []move{func() { a.wait(pick(a.dice, time.Minute, 13*time.Hour)) }}
		},
		states: []string{"expired", "mark expired"},
		marks:  map[verdict.Kind]func(*process, marks.Mark) bool{verdict.Expired: hasExpired},
		waits:  func(w *world) bool { return w.atDailyLimit() && w.toldOrRefused("questions per day is reached") },
	}
}

func clockMoves(a *author) []move {
	const year = 400 * 24 * time.Hour
	return []move{
		func() {
			a.wait(pick(a.dice, 10*time.Second, 11*time.Minute, 2*time.Hour, 12*time.Hour, 25*time.Hour))
			a.tick()
		},
		func() { a.wait(pick(a.dice, 10*time.Second, 12*time.Hour)) },
		func() { a.newCommit(a.trait()); a.tick(); a.wait(12 * time.Hour); a.runOnly() },
		func() { a.setClock(pick(a.dice, -time.Second, -time.Hour, -year, time.Hour, year)) },
		func() { a.setClock(-a.skew) },
		func() { a.newCommit(good); a.runOnly(); a.setClock(-time.Hour); a.deploy() },
	}
}

// hasExpired wants a question that reached the chat, and got no tap in its time.
func hasExpired(p *process, mark marks.Mark) bool {
	m := p.m
	m.block(mark.SHA)
	return m.offer(func(o *offer) bool {
		covers := o.sha == mark.SHA || o.rules != nil && len(o.rules.Scope) > 0
		untapped := o.tapped == 0 || o.tapped > p.began.call
		return covers && untapped && !o.isWindow && !m.w.Now.Add(slack).Before(o.expires) && m.reachedChat(o)
	}) != nil
}

func (m *model) reachedChat(o *offer) bool {
	return !o.rules.Chat || slices.ContainsFunc(m.w.bot.Calls(), func(c fakebot.Call) bool {
		rows := c.Params.Keyboard.Rows
		return c.Err == nil && len(rows) > 0 && strings.HasSuffix(rows[0][0].Data, o.code.Reveal())
	})
}

func (w *world) atDailyLimit() bool {
	recent := 0
	for _, o := range w.model.offers {
		if !o.isRollback && !o.isWindow && w.Now.Sub(o.made) < 24*time.Hour {
			recent++
		}
	}
	return recent >= w.Rules.QuestionsPerDay
}
