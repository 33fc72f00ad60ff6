package sim

import (
	"maps"
	"slices"
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/repo"
	"pullgate/internal/verdict"
	"pullgate/test/fakebot"
)

func unclean(st *gate.State) bool { return st != nil && (len(st.Dirty) > 0 || st.Unsure) }

// saved holds each state that reaches the disk to the model.
func (m *model) saved(p *process) {
	w, before := m.w, m.state
	if !m.read() {
		return
	}
	st := m.state
	if !w.require(st != nil, "a state was saved that cannot be read") {
		return
	}
	if before == nil {
		w.require(p.command == "adopt" || !m.murky, "a state that was lost started again as new")
		before = new(gate.State)
	}
	m.learn(st)
	for _, owed := range st.Pending {
		if !slices.ContainsFunc(before.Pending, func(old gate.Owed) bool { return old.Seq == owed.Seq }) {
			w.require(owed.Seq > m.lastSeq || m.murky, "a message would overtake an earlier one")
			m.lastSeq = owed.Seq
		}
	}
	m.reach("a step that cannot go on", st.InProgress != nil && st.InProgress.Stuck)
	m.reach("health put off by a stop", st.InProgress != nil && st.InProgress.Step == gate.StepHealth && !st.InProgress.Running)
	m.reach("an edit found after the tap", st.Drift.Count > 0)
	for _, mark := range st.Marks {
		if !slices.ContainsFunc(before.Marks, func(old gate.Mark) bool { return old.SHA == mark.SHA && old.Why == mark.Why && old.Tries == mark.Tries }) {
			m.marked(p, mark)
		}
	}
	if p.asksAgain {
		delete(m.barred, st.Tip)
	}
	if p.command == "adopt" && m.applied.IsZero() && !st.Applied.SHA.IsZero() {
		m.adopted(st.Applied)
	}
	if m.attempt != nil && st.InProgress == nil {
		m.concluded(p)
	}

	w.require(st.Applied.SHA == m.applied, "the state has %s as applied, not %s", st.Applied.SHA.Short(), m.applied.Short())
	w.require(st.Unsure || !m.amnesia, "the state is sure of a host that it lost track of")
	for _, sha := range m.tried {
		w.require(st.Unsure || st.InProgress != nil && st.InProgress.SHA == sha ||
			slices.ContainsFunc(st.Dirty, func(r gate.Release) bool { return r.SHA == sha }), "the state forgets that the host may be part way to %s", sha.Short())
	}
	open := 0
	for _, q := range st.Questions {
		if q.Open {
			open++
		}
	}
	w.require(open <= 1 && (open == 0 || st.InProgress == nil), "more than one question is open")
	w.require(len(st.Marks) <= 256 && len(st.Questions) <= 64 && len(st.Pending) <= 100 && len(st.Past) <= 10 && len(st.Dirty) <= 16 &&
		len(st.Verdicts) <= 20, "a list in the state is past its bound")
}

// learn takes from the state what only the gate chooses: the ID of a question,
// and where a rollback goes.
func (m *model) learn(st *gate.State) {
	questions := slices.Clip(st.Questions)
	if st.Approved != nil {
		questions = append(questions, st.Approved.Question)
	}
	if st.InProgress != nil && st.InProgress.Window != nil {
		questions = append(questions, *st.InProgress.Window)
	}
	for _, q := range questions {
		if o := m.byCode(q.Code); o.id == 0 {
			// A lost state's question from what is now the future is beyond the gate's
			// knowing. The newer one then replaces it in the listener.
			twin := m.offer(func(o *offer) bool { return o.id == q.ID })
			m.w.require(twin == nil || m.murky && twin.made.After(m.noticed), "two questions have the ID %d", q.ID)
			m.w.require(q.ID > m.lastQuestion || m.murky, "a question has a lower ID than an earlier one")
			if o.id, m.lastQuestion = q.ID, q.ID; o.back {
				o.sha = q.SHA
				m.void("a rollback was asked for", func(other *offer) bool { return other != o })
			}
		}
	}
}

func (m *model) adopted(r gate.Release) {
	m.void("a commit was adopted", all)
	m.applied, m.newest, m.scope, m.past[r.SHA] = r.SHA, r.SHA, r.Scope, true
	m.files, m.amnesia = m.inScope(r.SHA, r.Scope), m.amnesia && m.state.Unsure
	m.unbar(r.SHA)
}

// bar keeps a commit out until the next good apply, if nothing does for longer.
func (m *model) bar(sha repo.SHA) {
	if !m.barred[sha] {
		m.barred[sha] = false
	}
}

func (m *model) unbar(applied repo.SHA) {
	maps.DeleteFunc(m.barred, func(sha repo.SHA, byOwner bool) bool { return sha == applied || !byOwner })
}

// concluded sees the state that ends an apply.
func (m *model) concluded(p *process) {
	w, a := m.w, m.attempt
	m.attempt = nil
	if !a.passed() || unclean(m.state) {
		w.require(!a.rollingBack || w.Store.Pause != "" || m.state.Held == a.sha, "a rollback failed, and the instance goes on as if it had not")
		m.needsResume = m.needsResume || a.rollingBack && p.command == "apply"
		return
	}
	tried := m.tried
	if m.tried, m.amnesia = nil, false; a.rollingBack {
		return
	}
	if a.rules.Recipe.KeepWithin > 0 && !a.back && !m.applied.IsZero() && a.sha != m.applied {
		w.require(a.window != nil && a.window.yes && p.began.time.Before(a.window.expires), "%s stays without a Keep in time", a.sha.Short())
	}
	m.reach("applied: a rollback", a.back)
	m.reach("applied: another scope", !m.applied.IsZero() && !a.back && !slices.Equal(m.scope, a.rules.Scope))
	if m.scope = m.state.Applied.Scope; a.back {
		for _, sha := range tried {
			m.bar(sha)
		}
		m.barred[m.applied] = true
		delete(m.barred, a.sha)
	} else if m.unbar(a.sha); a.sha != m.applied {
		m.newest = a.sha
	}
	m.applied, m.past[a.sha] = a.sha, true
}

// marked wants a verdict behind every mark.
func (m *model) marked(p *process, mark gate.Mark) {
	w, sha, r := m.w, mark.SHA, p.rules
	m.reached["mark "+string(mark.Why)] = true
	var ok bool
	switch mark.Why {
	case verdict.Skipped:
		ok = m.offer(func(o *offer) bool { return o.sha == sha && o.no && !o.window }) != nil
		m.void("its commit was skipped", func(o *offer) bool { return !o.back && o.sha == sha })
	case verdict.Expired:
		ok = m.offer(func(o *offer) bool {
			return (o.sha == sha || o.rules != nil && len(o.rules.Scope) > 0) && !o.window && !w.Now.Add(slack).Before(o.expires) &&
				(o.tapped == 0 || o.tapped > p.began.call) && m.reachedChat(o)
		}) != nil
	case verdict.NotForward:
		ok = !r.AllowOlder && !m.descends(sha, m.newest)
	case verdict.BadTree:
		ok = w.traits[sha] == badPath || w.Repo.Files(sha) == nil || r.MaxFiles < 100 || r.MaxTreeBytes < 1000 || r.RefuseSymlinks
	case verdict.Empty:
		ok = len(m.inScope(sha, r.Scope)) == 0 || r.Sync.From != ""
	case verdict.Unsigned:
		ok = !m.unsigned(sha, r).IsZero()
	case verdict.Unchanged:
		ok = len(r.Scope) > 0 && maps.Equal(m.inScope(sha, r.Scope), m.files)
	case verdict.Alike:
		ok = slices.ContainsFunc(m.state.Marks, func(no gate.Mark) bool { return no.SHA != sha && no.Content == mark.Content && !no.Content.IsZero() })
	case verdict.Reverted:
		ok = m.mayRevert() && m.attempt.sha == sha
		if ok {
			m.reach("reverted by the owner", m.attempt.window.no)
			m.reach("reverted at the deadline", !m.attempt.window.no)
			m.attempt.window.deadlineMayHit = true // whatever the clock does next
		}
	case verdict.Left:
		ok = m.attempt != nil && m.attempt.back
	case verdict.Held:
		ok = m.earned[finding{sha, mark.Why}] > 0 || p.command == "status --resume"
	default:
		ok = mark.Tries <= m.earned[finding{sha, mark.Why}]
	}
	w.require(ok, "%s is marked %s without such a verdict", sha.Short(), mark.Why)
	switch mark.Why {
	case verdict.Skipped, verdict.Reverted:
		m.barred[sha] = true
	case verdict.Expired, verdict.Held:
		m.bar(sha)
	}
}

func (m *model) reachedChat(o *offer) bool {
	return !o.rules.Chat || slices.ContainsFunc(m.w.bot.Calls(), func(c fakebot.Call) bool {
		rows := c.Params.Keyboard.Rows
		return c.Err == nil && len(rows) > 0 && strings.HasSuffix(rows[0][0].Data, o.code.Reveal())
	})
}
