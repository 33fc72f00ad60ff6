package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

const (
	owner    quorum.UserID = fakebot.Owner
	ops      quorum.UserID = fakebot.Ops
	dba      quorum.UserID = fakebot.DBA
	stranger quorum.UserID = fakebot.Stranger
)

func team() quorum.Team {
	return quorum.Team{{Name: "owner", ID: owner}, {Name: "ops", ID: ops}, {Name: "dba", ID: dba}}
}

// approversFeature is a team that shares a group, and its quorums.
func approversFeature() feature {
	account := votes{panels: map[*offer]quorum.Panel{}, taps: map[*offer][]spool.Approval{}}
	return feature{
		choose: func(a *author, r *gate.Rules) {
			if r.Chat && a.chance(22) {
				chooseQuorum(a, r)
			}
		},
		changes: []configChange{{"quorum", func(a *author, r *gate.Rules) {
			if r.Quorum.Team != nil {
				chooseQuorum(a, r)
			}
		}}},
		moves: approverMoves,
		states: []string{"voted", "applied by a quorum", "applied by a raised quorum", "the terminal stood for a quorum",
			"a second vote by one person", "a tap that does not count", "skipped after a vote"},
		offered:  account.offered,
		received: account.received,
		applying: account.applying,
		audit:    account.audit,
	}
}

func chooseQuorum(a *author, r *gate.Rules) {
	r.Quorum = quorum.Rule{Panel: quorum.Panel{Team: team()}, Need: pick(a.dice, 1, 2, 2), NeedWatched: pick(a.dice, 1, 2, 3)}
	if r.Quorum.NeedWatched < 3 && a.chance(40) {
		r.Quorum.Only = pick(a.dice, []string{"ops", "dba"}, []string{"owner", "dba"})
	}
}

func approverMoves(a *author) []move {
	if a.Rules.Quorum.Team == nil {
		return nil
	}
	anybody := func() quorum.UserID { return pick(a.dice, owner, ops, ops, dba, dba, stranger) }
	oneTaps := func() {
		if m, ok := a.newest(); ok {
			a.phone = append(a.phone, m)
			a.tapAs(anybody(), m, m.Keyboard.Rows[0][min(int(a.mostlyYes(85)), len(m.Keyboard.Rows[0])-1)])
		}
	}
	oneByOne := func() {
		a.newCommit(good)
		a.tick()
		for range 1 + a.dice.IntN(4) {
			oneTaps()
			pick(a.dice, a.units, a.units, a.listen)()
		}
	}
	forge := func() {
		if a.model.state != nil && a.open() != nil {
			a.forgeAs(anybody(), a.open().Code, pick(a.dice, spool.ActionApply, spool.ActionApply, spool.ActionSkip, spool.ActionKeep))
		}
	}
	return []move{
		oneTaps, oneByOne, oneByOne, oneByOne, oneByOne, forge,
		func() { oneByOne(); forge(); a.units() },
		func() { oneByOne(); a.reconfigure(); oneTaps(); a.units() },
	}
}

func (w *world) chat() int64 {
	if w.Rules.Quorum.Team != nil {
		return fakebot.Group
	}
	return fakebot.Owner
}

// answerers are the people whom it takes to give a button's answer.
func (w *world) answerers(button fakebot.Button) []quorum.UserID {
	voters := slices.Sorted(maps.Keys(counted(w.Rules.Quorum.Panel)))
	if strings.HasPrefix(button.Text, "Apply") {
		return voters
	}
	return voters[:1]
}

func (w *world) forgeAs(user quorum.UserID, code spool.Code, action spool.Action) {
	w.note("%s by %s is forged into the inbox", action, user)
	w.model.received(spool.Approval{Code: code, Action: action, User: user})
	w.Receive(gate.Received{Data: fmt.Appendf(nil, `{"code":%q,"action":%q,"user":%d}`, code.Reveal(), action, int64(user))})
}

// counted names the people whose taps count.
func counted(panel quorum.Panel) map[quorum.UserID]string {
	names := map[quorum.UserID]string{}
	for _, p := range panel.Team {
		if panel.Only == nil || slices.Contains(panel.Only, p.Name) {
			names[p.ID] = p.Name
		}
	}
	if panel.Team == nil {
		names[owner] = ""
	}
	return names
}

// awaits reports whether the saved q has yet to take note of the tap.
func (m *model) awaits(q gate.Question, a spool.Approval) bool {
	user := cmp.Or(a.User, owner)
	_, counts := counted(m.state.Approvers)[user]
	return counts && (a.Action == spool.ActionSkip || !slices.ContainsFunc(q.Ballot.Votes, func(p quorum.Person) bool { return p.ID == user }))
}

// votes is the model's account of who tapped what.
type votes struct {
	panels map[*offer]quorum.Panel // who counted when it was made
	taps   map[*offer][]spool.Approval
}

func (v votes) offered(p *process, o *offer) {
	if o.isWindow && p.m.attempt != nil {
		v.panels[o] = p.m.attempt.rules.Quorum.Panel
	} else if o.rules != nil {
		v.panels[o] = o.rules.Quorum.Panel
	}
}

// tappers lists, each once, the people who count and tapped one of the actions.
func (v votes) tappers(o *offer, actions ...spool.Action) (users []quorum.UserID) {
	for _, a := range v.taps[o] {
		if _, counts := counted(v.panels[o])[a.User]; counts && slices.Contains(actions, a.Action) && !slices.Contains(users, a.User) {
			users = append(users, a.User)
		}
	}
	return users
}

func (v votes) approvers(o *offer) int {
	return len(v.tappers(o, spool.ActionApply, spool.ActionApplyNow))
}

func (v votes) received(o *offer, a spool.Approval) {
	a.User = cmp.Or(a.User, owner)
	v.taps[o] = append(v.taps[o], a)
	if v.panels[o].Team == nil {
		return
	}
	// A vote that may decide nothing does not keep the question from expiring.
	decided := len(v.tappers(o, spool.ActionSkip, spool.ActionKeep, spool.ActionRevert)) > 0 && (o.no || o.isWindow) ||
		!o.isWindow && v.approvers(o) >= max(o.rules.Quorum.Need, o.rules.Quorum.NeedWatched)
	if !decided {
		o.tapped = 0
	}
}

func (v votes) applying(p *process, o *offer) {
	m, rule := p.m, o.rules.Quorum
	need := max(rule.Need, 1)
	if (o.exact || !m.everReplaced) && m.watchedChanges(o) > 0 {
		need = max(need, rule.NeedWatched)
	}
	got, unasked := v.approvers(o), o.rules.Mode == gate.ModeAuto && !o.isRollback && need == 1 || o.routine
	m.w.require(rule.Team == nil || got >= need || o.atTerminal || unasked, "%s was applied on %d votes of %d", o.sha.Short(), got, need)
	m.reach("applied by a quorum", need > 1 && got >= need)
	m.reach("applied by a raised quorum", need > max(rule.Need, 1) && got >= need)
	m.reach("the terminal stood for a quorum", need > 1 && got < need)
}

// audit wants a tap by that very person behind each answer in the history.
func (v votes) audit(w *world) {
	behind := map[history.Kind][]spool.Action{
		history.Voted: {spool.ActionApply, spool.ActionApplyNow}, history.Approved: {spool.ActionApply, spool.ActionApplyNow},
		history.Skipped: {spool.ActionSkip}, history.Kept: {spool.ActionKeep}, history.Reverted: {spool.ActionRevert},
	}
	for _, o := range w.model.offers {
		if v.panels[o].Team == nil || w.model.everReplaced {
			continue
		}
		names, voted := counted(v.panels[o]), map[string]bool{}
		for _, e := range w.Store.History {
			if e.Question == o.id && e.Event == history.Cancelled {
				break // the Skip that follows is that tap's
			}
			if e.Question != o.id || e.Via != gate.ViaTelegram || behind[e.Event] == nil {
				continue
			}
			w.require(slices.ContainsFunc(v.tappers(o, behind[e.Event]...), func(user quorum.UserID) bool {
				return e.By == fmt.Sprint("user ", int64(user)) && e.Name == names[user]
			}), "the history has %s, without such a tap by somebody who counts", e)
			w.require(e.Event == history.Skipped || !voted[e.By], "the history counts %s twice", e.By)
			w.model.reach("skipped after a vote", e.Event == history.Skipped && len(voted) > 0)
			voted[e.By] = true
		}
		for i, a := range v.taps[o] {
			w.model.reach("a second vote by one person", len(voted) > 0 && slices.Contains(v.taps[o][:i], a))
			w.model.reach("a tap that does not count", names[a.User] == "")
		}
	}
}
