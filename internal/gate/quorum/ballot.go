package quorum

import "slices"

// Rule is what an instance's config demands of an approval.
type Rule struct {
	Panel
	// Need is how many different people must approve. NeedWatched raises it when
	// a watched path changes.
	Need, NeedWatched int
}

// Ballot starts the count for a question that changes so many watched paths.
func (r Rule) Ballot(watchedChanges int) Ballot {
	need := r.Need
	if watchedChanges > 0 {
		need = max(need, r.NeedWatched)
	}
	if need <= 1 {
		return Ballot{}
	}
	return Ballot{Need: need}
}

// Ballot is the votes on one question. The zero value needs one.
type Ballot struct {
	Need  int      `json:"need,omitempty"`
	Votes []Person `json:"votes,omitempty"` // in the order in which they came
}

// Shared reports whether it takes more than one person.
func (b Ballot) Shared() bool { return b.Need > 1 }

// Missing is how many more people must approve.
func (b Ballot) Missing() int { return max(0, max(b.Need, 1)-len(b.Votes)) }

// Has reports whether a person has voted.
func (b Ballot) Has(p Person) bool { return Team(b.Votes).Has(p.ID) }

// With is the ballot after a person's vote. A second one changes nothing.
func (b Ballot) With(p Person) Ballot {
	if !b.Has(p) {
		b.Votes = append(slices.Clip(b.Votes), p)
	}
	return b
}

// Awaited lists those of the panel who could still vote.
func (b Ballot) Awaited(p Panel) []Person { return slices.DeleteFunc(p.Voters(), b.Has) }

// Of is the ballot without the votes of those who no longer count.
func (b Ballot) Of(p Panel) Ballot {
	b.Votes = slices.DeleteFunc(slices.Clone(b.Votes), func(voter Person) bool {
		_, counts := p.Who(voter.ID)
		return !counts
	})
	return b
}

// Count is how many different people of the panel are among the votes.
func (p Panel) Count(votes []Person) int {
	people := map[UserID]bool{}
	for _, voter := range votes {
		if person, counts := p.Who(voter.ID); counts {
			people[person.ID] = true
		}
	}
	return len(people)
}
