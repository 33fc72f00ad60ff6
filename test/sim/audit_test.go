package sim

import (
	"slices"
	"strings"

	"pullgate/internal/gate/history"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

// audit checks the record of a settled instance.
func (w *world) audit() {
	m := w.model
	w.require(!w.Store.Woken && w.Runner.Exported == nil, "the wake file or a tree is left over")
	w.require(w.Repo.Pins.Applied == m.applied, "the applied ref is not at the applied commit")
	for _, c := range w.bot.Calls() {
		w.require(c.Err == nil || c.Err.Code != 400 || c.Method != "sendMessage" || strings.Contains(c.Err.Description, refusedForGood),
			"Telegram refused a message: %v", c.Err)
	}
	chat := w.bot.Messages()
	for _, sent := range m.sent {
		if sent.Kind == spool.Reply || sent.Kind == spool.Notice {
			w.require(slices.ContainsFunc(chat, func(m fakebot.Message) bool { return m.Source == string(sent.Text) }) || w.told("could not be sent"),
				"this never reached the chat: %s", sent.Text)
		}
	}

	type about struct {
		event    history.Kind
		question spool.QuestionID
	}
	count, repeats := map[about]int{}, map[about]int{}
	for i, e := range w.Store.History {
		key := about{e.Event, e.Question}
		count[key]++
		if e.Detail == "going back" && count[key] == 1 { // which can be cut off too
			repeats[key] = 1
		}
		w.require(e.N == uint64(i+1), "the history has a gap before event %d", e.N)
		w.require(e.Question == 0 || e.Event == history.Voted || count[key] <= 1+repeats[key] || m.everReplaced, "the history has %s twice", e)
	}
	has := func(id spool.QuestionID, kinds ...history.Kind) bool {
		return slices.ContainsFunc(kinds, func(kind history.Kind) bool { return count[about{kind, id}] > 0 })
	}
	for _, a := range m.attempts {
		w.require(a.forgotten || has(a.id, history.Approved) && has(a.id, history.Started) &&
			has(a.id, history.Applied, history.Failed, history.CutOff, history.Ignored), "the history lacks a part of the apply of %s", a.sha.Short())
		w.require(a.forgotten || !w.Rules.Chat || slices.ContainsFunc(m.sent, func(sent spool.Message) bool {
			return sent.Kind == spool.Reply && sent.Question == a.id && !strings.Contains(string(sent.Text), "cannot go on") && !strings.Contains(string(sent.Text), "approval waits")
		}), "the apply of %s got no report", a.sha.Short())
	}
	for _, o := range m.offers {
		w.require(o.text == "" || m.everReplaced || has(o.id, history.Asked), "the history lacks the question about %s", o.sha.Short())
		w.require(o.tapped == 0 || m.everReplaced || has(o.id, history.Approved, history.Skipped, history.Ignored, history.Kept, history.Reverted,
			history.Expired, history.Superseded, history.Void), "the tap on the question about %s was lost", o.sha.Short())
	}
	for _, f := range w.features {
		if f.audit != nil {
			f.audit(w)
		}
	}
}

const refusedForGood = "refused for the test"
