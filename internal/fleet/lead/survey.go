package lead

import (
	"errors"
	"maps"
	"slices"

	"pullgate/internal/fleet"
	"pullgate/internal/gate/ask"
	"pullgate/internal/message"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
)

// maxCompared bounds the commits that members can make the lead read.
const maxCompared = 16

// Survey works out what a candidate means for each member. It gives the verdict
// Unchanged if none would change, unless a stopped commit is to be put right.
func (d *Driver) Survey(c *ask.Candidate) error {
	survey, err := d.survey(c.Change)
	if err != nil {
		return err
	}
	c.Fleet = &message.Fleet{Name: d.Lead.Fleet, Survey: survey}
	if len(survey.Touched) == 0 && !c.Back && (len(c.Host.Dirty) == 0 || c.SHA == c.Host.Applied.SHA) {
		return &verdict.Verdict{Kind: verdict.Unchanged}
	}
	changed := c.Paths()
	for _, host := range slices.Sorted(maps.Keys(d.Lead.Seats)) {
		seat := d.Lead.Seats[host]
		if survey.Touched[host] && (seat.Edited > 0 || seat.Unclean || seat.Base() != c.Host.Applied.SHA) {
			c.Effect.Routine = false // more would change there than the commit does
		}
		if seat.No.Kind == "" || c.Back {
			continue
		}
		refused := pattern.Set{Sums: seat.No.Paths}
		if refused.IsZero() {
			refused = pattern.Everything()
			if len(seat.Scope) > 0 {
				refused.Patterns = seat.Scope
			}
		}
		if paths := refused.Among(changed); len(paths) > 0 || seat.No.Commit == c.SHA {
			c.Noes = append(c.Noes, message.No{Kind: seat.No.Kind, SHA: seat.No.Commit, Paths: paths, Host: host})
			c.Effect.NoElsewhere = true
		}
	}
	return nil
}

// touched are the members that a change is expected to change. In doubt, all are.
func (d *Driver) touched(c *change.Change) map[fleet.Host]bool {
	survey, err := d.survey(c)
	if err != nil {
		for host := range d.Lead.Seats {
			survey.Touched[host] = true
		}
	}
	return survey.Touched
}

func (d *Driver) survey(c *change.Change) (fleet.Survey, error) {
	s := &surveyor{Driver: d, c: c, from: map[repo.SHA]*fleet.Difference{}}
	return d.Lead.Survey(d.Rules().Fleet, c.SHA, s.difference, d.Now())
}

// surveyor compares the commits that members run with one candidate.
type surveyor struct {
	*Driver
	c       *change.Change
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
	old, err := review.NewWalker(s.Repo).Read(sha, s.c.Scope, s.Rules().TreeLimits())
	if _, refused := errors.AsType[*verdict.Verdict](err); refused || errors.Is(err, repo.ErrNotFetched) || s.Judge().Lost(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	changes, err := review.Between(old, s.c.Tree)
	if err != nil {
		return nil, err
	}
	d := &fleet.Difference{Paths: review.Paths(changes), Scoped: len(s.c.Scope) > 0}
	if sha != s.c.SHA && !s.c.Back {
		d.Later, err = s.Repo.IsAncestor(s.c.SHA, sha)
	}
	s.from[sha] = d
	return d, err
}

// knows keeps a member's word from making the lead read an object that it lacks,
// which would count as damage.
func (s *surveyor) knows(sha repo.SHA) (known bool, err error) {
	if slices.ContainsFunc(s.State().Releases(), func(r change.Release) bool { return r.SHA == sha }) {
		return true, nil
	}
	if s.history == nil {
		s.history, err = s.Repo.Range(repo.SHA{}, s.c.SHA, 0)
	}
	return slices.Contains(s.history, sha), err
}
