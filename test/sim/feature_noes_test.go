package sim

import (
	"maps"
	"slices"
	"strings"

	"pullgate/internal/gate/history"
	"pullgate/internal/gate/saved"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

const undoneWarning = "which you undid"

// refusal is a change that a person said no to, or that failed.
type refusal struct {
	sha   repo.SHA
	files fake.Tree // in scope
	paths []string  // none for a failure
	says  string    // in a question that names it
	tag   string
}

// noesFeature holds that a no lasts. It learns of each from the history, which
// other features hold to the taps, and works out its paths from the commits.
func noesFeature() feature {
	changes, named := map[*offer][]string{}, map[*offer][]*refusal{}
	var heard uint64
	hear := func(m *model, e history.Event) {
		o := m.offer(func(o *offer) bool { return o.id == e.Question })
		if o != nil && o.isWindow && m.attempt != nil {
			o = m.attempt.offer
		}
		if o == nil || o.rules == nil {
			return
		}
		no := &refusal{o.sha, m.inScope(o.sha, o.rules.Scope), changes[o], undoneWarning, e.Tag}
		switch {
		case e.Event == history.Skipped && !o.isRollback:
			no.says = "which you skipped"
		case e.Event == history.Reverted:
		case e.Event == history.Started && o.isRollback && !o.isReapply && o.sha != m.applied:
			no.sha, no.files, no.paths = m.applied, m.inScope(m.applied, m.scope), m.differing(o.sha, m.scope)
		case e.Event == history.Failed && !o.isRollback && m.attempt != nil && m.attempt.itsOwnFault:
			no.paths, no.says = nil, "which failed"
		case e.Event == history.Started && !o.isRollback:
			m.noes = slices.DeleteFunc(m.noes, func(no *refusal) bool {
				// A question about a lower release names the higher ones that it stands in for.
				standsIn := strings.Contains(o.text, "stand in for") && no.says == "which you skipped" && o.rules.Tags.Higher(no.tag, e.Tag)
				return slices.Contains(named[o], no) || standsIn
			})
			return
		case e.Event == history.Applied && !o.isRollback:
			m.noes = slices.DeleteFunc(m.noes, func(no *refusal) bool { return no.says == "which failed" })
			return
		default:
			return
		}
		m.noes = append(m.noes, no)
	}
	return feature{
		moves: func(a *author) []move {
			return []move{
				func() { a.ship(failsApply); a.amend(); a.tick() },
				func() { a.offer(good); a.respond(no); a.units(); a.configure("mode auto", auto); a.offer(good) },
			}
		},
		states: []string{"asked in auto mode after a no", "asked in auto mode after a failure"},
		saved: func(p *process, _ *saved.File) {
			for _, e := range p.m.state.Events {
				if e.N > heard {
					heard = e.N
					hear(p.m, e)
				}
			}
		},
		offered: func(p *process, o *offer) {
			m := p.m
			if o.isWindow || o.isRollback || m.everReplaced {
				return
			}
			changes[o] = m.differing(o.sha, o.rules.Scope)
			for _, no := range m.noes {
				same := maps.Equal(no.files, m.inScope(o.sha, o.rules.Scope))
				if no.says == "which failed" && (!same || no.sha == o.sha) ||
					!same && !slices.ContainsFunc(changes[o], func(path string) bool { return slices.Contains(no.paths, path) }) {
					continue
				}
				m.reach("asked in auto mode after a no", o.yes && no.paths != nil)
				m.reach("asked in auto mode after a failure", o.yes && no.paths == nil)
				named[o] = append(named[o], no)
			}
			o.yes = o.yes && named[o] == nil
		},
		sending: func(p *process, msg spool.Message) {
			for _, no := range named[p.m.byCode(msg.Code)] {
				p.m.w.require(msg.Kind != spool.Ask || p.m.everReplaced || strings.Contains(string(msg.Text), no.says),
					"a question after a no does not say %q of %s", no.says, no.sha.Short())
			}
		},
	}
}

// differing lists the paths at which a commit differs from any that the host may be at.
func (m *model) differing(sha repo.SHA, scope pattern.List) (paths []string) {
	want := m.inScope(sha, scope)
	bases := []fake.Tree{m.inScope(m.applied, m.scope)}
	for _, a := range m.attempts {
		if slices.Contains(m.tried, a.sha) {
			bases = append(bases, m.inScope(a.sha, a.rules.Scope))
		}
	}
	for _, have := range bases {
		for _, path := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(have))) {
			if want[path] != have[path] {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
