package sim

import (
	"maps"
	"slices"

	"pullgate/internal/gate"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/saved"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
)

func unclean(st *saved.File) bool { return st != nil && (len(st.Dirty) > 0 || st.Unsure) }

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
		w.require(p.command == "adopt" || !m.everReplaced, "a state that was lost started again as new")
		before = new(saved.File)
	}
	m.learn(st)
	for _, owed := range st.Pending {
		if !slices.ContainsFunc(before.Pending, func(old turn.Owed) bool { return old.Seq == owed.Seq }) {
			w.require(owed.Seq > m.lastSeq || m.everReplaced, "a message would overtake an earlier one")
			m.lastSeq = owed.Seq
		}
	}
	m.reach("a step that cannot go on", st.InProgress != nil && st.InProgress.Stuck)
	m.reach("health put off by a stop", st.InProgress != nil && st.InProgress.Step == gate.StepHealth && !st.InProgress.Running)
	for _, mark := range st.Marks {
		if !slices.ContainsFunc(before.Marks, func(old marks.Mark) bool {
			return old.SHA == mark.SHA && old.Why == mark.Why && old.Tries == mark.Tries
		}) {
			m.marked(p, mark)
		}
	}
	if p.asksAgain {
		delete(m.blocked, st.Tip)
	}
	if p.command == "adopt" && m.applied.IsZero() && !st.Applied.SHA.IsZero() {
		m.adopted(st.Applied)
	}
	if m.attempt != nil && st.InProgress == nil {
		m.concluded(p)
	}

	w.require(st.Applied.SHA == m.applied, "the state has %s as applied, not %s", st.Applied.SHA.Short(), m.applied.Short())
	w.require(st.Unsure || !m.hostUnknown, "the state is sure of a host that it lost track of")
	for _, sha := range m.tried {
		w.require(st.Unsure || st.InProgress != nil && st.InProgress.SHA == sha ||
			slices.ContainsFunc(st.Dirty, func(r change.Release) bool { return r.SHA == sha }), "the state forgets that the host may be part way to %s", sha.Short())
	}
	open := 0
	for _, q := range st.Questions {
		if q.Open {
			open++
		}
	}
	w.require(open <= 1 && (open == 0 || st.InProgress == nil), "more than one question is open")
	w.require(len(st.Marks) <= 256 && len(st.Questions) <= 64 && len(st.Pending) <= 100 && len(st.Past) <= 10 && len(st.Dirty) <= 16 &&
		len(st.Told) <= 20 && len(st.Noes) <= 64, "a list in the state is past its bound")
	for _, f := range w.features {
		if f.saved != nil {
			f.saved(p, before)
		}
	}
}

// learn takes from the state what only the gate chooses: the ID of a question,
// and where a rollback goes.
func (m *model) learn(st *saved.File) {
	questions := st.Offers()
	if w := st.Window(); w != nil {
		questions = append(questions, *w)
	}
	for _, q := range questions {
		if o := m.byCode(q.Code); o.id == 0 {
			// A lost state's question from what is now the future is beyond the gate's
			// knowing. The newer one then replaces it in the listener.
			twin := m.offer(func(o *offer) bool { return o.id == q.ID })
			m.w.require(twin == nil || m.everReplaced && twin.made.After(m.foundReplaced), "two questions have the ID %d", q.ID)
			m.w.require(q.ID > m.lastQuestion || m.everReplaced, "a question has a lower ID than an earlier one")
			o.id, m.lastQuestion = q.ID, q.ID
			if o.isRollback {
				o.sha = q.SHA
				m.void("a rollback was asked for", func(other *offer) bool { return other != o })
			}
		}
	}
}

func (m *model) adopted(r change.Release) {
	m.adoptedOnce = true
	m.void("a commit was adopted", all)
	m.applied, m.newest, m.scope, m.past[r.SHA] = r.SHA, r.SHA, r.Scope, true
	m.files, m.hostUnknown = m.inScope(r.SHA, r.Scope), m.hostUnknown && m.state.Unsure
	m.unblock(r.SHA)
}

// block keeps a commit out until the next good apply, if nothing does for longer.
func (m *model) block(sha repo.SHA) {
	if !m.blocked[sha] {
		m.blocked[sha] = false
	}
}

func (m *model) unblock(applied repo.SHA) {
	maps.DeleteFunc(m.blocked, func(sha repo.SHA, byOwner bool) bool { return sha == applied || !byOwner })
}

// concluded sees the state that ends an apply.
func (m *model) concluded(p *process) {
	w, a := m.w, m.attempt
	m.attempt = nil
	if !a.passed() || unclean(m.state) {
		w.require(!a.rollingBack || w.Store.Pause != "" || m.state.Held == a.sha, "a rollback failed, and the instance goes on as if it had not")
		m.needsResume = m.needsResume || a.rollingBack && !a.filesBack && p.command == "apply"
		return
	}
	tried := m.tried
	m.tried, m.hostUnknown = nil, false
	if a.rollingBack {
		return
	}
	if a.rules.Recipe.KeepWithin > 0 && !a.isRollback && !m.applied.IsZero() && a.sha != m.applied {
		w.require(a.window != nil && a.window.yes && p.began.time.Before(a.window.expires), "%s stays without a Keep in time", a.sha.Short())
	}
	m.reach("applied: a rollback", a.isRollback)
	m.reach("applied: another scope", !m.applied.IsZero() && !a.isRollback && !slices.Equal(m.scope, a.rules.Scope))
	m.scope = m.state.Applied.Scope
	if a.isRollback {
		for _, sha := range tried {
			m.block(sha)
		}
		m.blocked[m.applied] = true
		delete(m.blocked, a.sha)
	} else {
		m.unblock(a.sha)
		if a.sha != m.applied {
			m.newest = a.sha
		}
	}
	m.applied, m.past[a.sha] = a.sha, true
}

// marked wants a verdict behind every mark.
func (m *model) marked(p *process, mark marks.Mark) {
	m.reached["mark "+string(mark.Why)] = true
	justified := false
	for _, f := range m.w.features {
		if judge := f.marks[mark.Why]; judge != nil && judge(p, mark) {
			justified = true
		}
	}
	m.w.require(justified, "%s is marked %s without such a verdict", mark.SHA.Short(), mark.Why)
}
