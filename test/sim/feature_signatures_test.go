package sim

import (
	"pullgate/internal/gate"
	"pullgate/internal/gate/marks"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
)

// signaturesFeature is [signatures].
func signaturesFeature() feature {
	return feature{
		choose: func(a *author, r *gate.Rules) {
			r.Signed = pick(a.dice, "", "", "", change.RequireTip, change.RequireAll)
		},
		changes: []configChange{
			{"signatures", func(a *author, r *gate.Rules) { r.Signed = pick(a.dice, "", change.RequireTip, change.RequireAll) }},
		},
		states: []string{"mark unsigned"},
		marks: map[verdict.Kind]func(*process, marks.Mark) bool{
			verdict.Unsigned: func(p *process, mark marks.Mark) bool { return !p.m.unsigned(mark.SHA, p.rules).IsZero() },
		},
	}
}

// unsigned finds a commit that must be signed for sha to pass, and is not.
func (m *model) unsigned(sha repo.SHA, r *gate.Rules) repo.SHA {
	if r.Signed == "" {
		return repo.SHA{}
	}
	for _, c := range m.w.Repo.History(sha) {
		if m.w.Signed[c] == "" && (c == sha || r.Signed == change.RequireAll && !m.applied.IsZero() && !m.descends(m.applied, c)) {
			return c
		}
	}
	return repo.SHA{}
}
