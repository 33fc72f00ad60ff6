package sim

import (
	"pullgate/internal/gate"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// signaturesFeature is [signatures].
func signaturesFeature() feature {
	return feature{
		choose: func(a *author, r *gate.Rules) { r.Signed = pick(a.dice, "", "", "", gate.RequireTip, gate.RequireAll) },
		changes: []configChange{
			{"signatures", func(a *author, r *gate.Rules) { r.Signed = pick(a.dice, "", gate.RequireTip, gate.RequireAll) }},
		},
		states: []string{"mark unsigned"},
		marks: map[verdict.Kind]func(*process, gate.Mark) bool{
			verdict.Unsigned: func(p *process, mark gate.Mark) bool { return !p.m.unsigned(mark.SHA, p.rules).IsZero() },
		},
	}
}

// unsigned finds a commit that must be signed for sha to pass, and is not.
func (m *model) unsigned(sha repo.SHA, r *gate.Rules) repo.SHA {
	if r.Signed == "" {
		return repo.SHA{}
	}
	for _, c := range m.w.Repo.History(sha) {
		if m.w.Signed[c] == "" && (c == sha || r.Signed == gate.RequireAll && !m.applied.IsZero() && !m.descends(m.applied, c)) {
			return c
		}
	}
	return repo.SHA{}
}
