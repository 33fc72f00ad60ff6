package quorum

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var (
	ops = Person{"ops", 2}
	dba = Person{"dba", 3}
)

func TestWhoCounts(t *testing.T) {
	owner, team := Person{"owner", 1}, NewTeam(1, []Person{ops, dba})
	for name, c := range map[string]struct {
		panel  Panel
		user   UserID
		want   Person
		counts bool
	}{
		"the owner":                      {Panel{Team: team}, 1, owner, true},
		"a tap without an ID":            {Panel{Team: team}, 0, owner, true},
		"an approver":                    {Panel{Team: team}, 3, dba, true},
		"a stranger":                     {Panel{Team: team}, 9, Person{ID: 9}, false},
		"one who is named":               {Panel{team, []string{"dba"}}, 3, dba, true},
		"one who is not named":           {Panel{team, []string{"dba"}}, 2, ops, false},
		"the owner, not named":           {Panel{team, []string{"dba"}}, 0, owner, false},
		"the owner under a name":         {Panel{NewTeam(2, []Person{dba, ops}), []string{"owner"}}, 0, ops, true},
		"anyone, with no team known":     {Panel{}, 9, Person{ID: 9}, true},
		"nobody, with names but no team": {Panel{Only: []string{"dba"}}, 3, Person{ID: 3}, false},
	} {
		if got, counts := c.panel.Who(c.user); got != c.want || counts != c.counts {
			t.Errorf("%s: got %v, %t; want %v, %t", name, got, counts, c.want, c.counts)
		}
	}
}

func TestTwoNamesForOnePersonMakeOneVoter(t *testing.T) {
	panel := Panel{NewTeam(2, []Person{ops, dba, {"oncall", 3}}), []string{"owner", "ops", "dba", "oncall"}}
	if got, want := panel.Voters(), []Person{ops, dba}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAWatchedChangeOnlyEverRaisesTheQuorum(t *testing.T) {
	for _, c := range []struct{ need, needWatched, changes, want int }{{0, 0, 0, 1}, {1, 3, 0, 1}, {1, 3, 1, 3}, {2, 1, 5, 2}} {
		if got := (Rule{Need: c.need, NeedWatched: c.needWatched}).Ballot(c.changes).Missing(); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestTheQuorumTakesSoManyDifferentPeople(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		panel := Panel{NewTeam(1, []Person{ops, dba}), rapid.SliceOf(rapid.SampledFrom([]string{"owner", "ops", "dba"})).Draw(t, "only")}
		need := rapid.IntRange(1, 3).Draw(t, "need")
		ballot, seen := Rule{Panel: panel, Need: need}.Ballot(0), map[string]bool{}
		for _, user := range rapid.SliceOf(rapid.IntRange(0, 4)).Draw(t, "taps") {
			if person, counts := panel.Who(UserID(user)); counts {
				ballot = ballot.With(person)
			}
			name := []string{"owner", "owner", "ops", "dba", ""}[user]
			if name != "" && (len(panel.Only) == 0 || slices.Contains(panel.Only, name)) {
				seen[name] = true
			}
			if got, want := ballot.Missing(), max(0, need-len(seen)); got != want {
				t.Fatalf("%d are missing, want %d", got, want)
			}
			if got, want := len(ballot.Awaited(panel)), len(panel.Voters())-len(seen); got != want {
				t.Fatalf("%d are awaited, want %d", got, want)
			}
		}
	})
}
