package gate

import (
	"errors"
	"slices"

	"pullgate/internal/fleet"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
)

// maxCompared bounds the commits that members can make the lead read.
const maxCompared = 16

// survey works out what a candidate means for each member. It gives the verdict
// Unchanged if none would change, unless a stopped commit is to be put right.
func (p *process) survey(c *candidate) error {
	st, l := p.st, p.st.Lead
	if l == nil {
		return nil
	}
	s := &surveyor{process: p, c: c, from: map[repo.SHA]*fleet.Difference{}}
	survey, err := l.Survey(p.rules.Fleet, c.SHA, s.difference, p.now())
	if err != nil {
		return err
	}
	c.fleet = &message.Fleet{Name: l.Fleet, Survey: survey}
	if len(survey.Touched) == 0 && !c.back && (len(st.Dirty) == 0 || c.SHA == st.Applied.SHA) {
		return &verdict.Verdict{Kind: verdict.Unchanged}
	}
	return nil
}

// surveyor compares the commits that members run with one candidate.
type surveyor struct {
	*process
	c       *candidate
	from    map[repo.SHA]*fleet.Difference
	history []repo.SHA // of the candidate, once needed
}

// difference is nil for a commit that the lead cannot read.
func (s *surveyor) difference(sha repo.SHA) (*fleet.Difference, error) {
	if d, done := s.from[sha]; done || len(s.from) >= maxCompared {
		return d, nil
	}
	known, err := s.knows(sha)
	if err != nil || !known {
		return nil, err
	}
	s.from[sha] = nil
	old, err := review.NewWalker(s.Repo).Read(sha, s.c.Scope, s.rules.treeLimits())
	if _, refused := errors.AsType[*verdict.Verdict](err); refused || errors.Is(err, repo.ErrNotFetched) || s.lost(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	changes, err := review.Between(old, s.c.tree)
	if err != nil {
		return nil, err
	}
	d := &fleet.Difference{Paths: review.Paths(changes), Scoped: len(s.c.Scope) > 0}
	if sha != s.c.SHA && !s.c.back {
		d.Later, err = s.Repo.IsAncestor(s.c.SHA, sha)
	}
	s.from[sha] = d
	return d, err
}

// knows keeps a member's word from making the lead read an object that it lacks,
// which would count as damage.
func (s *surveyor) knows(sha repo.SHA) (known bool, err error) {
	if slices.ContainsFunc(s.st.releases(), func(r Release) bool { return r.SHA == sha }) {
		return true, nil
	}
	if s.history == nil {
		s.history, err = s.Repo.Range(repo.SHA{}, s.c.SHA, 0)
	}
	return slices.Contains(s.history, sha), err
}
