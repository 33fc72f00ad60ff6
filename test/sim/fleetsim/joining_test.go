package fleetsim

import (
	"fmt"
	"testing"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
)

func TestMembersThatJoinOneByOneUseUpNoQuestions(t *testing.T) {
	s := emptyScene(t, "web1")
	s.lead.Edit(func(r *gate.Rules) { r.QuestionsPerDay = 2 })
	s.push(good, "common")
	for i := range 4 {
		s.minutes(1)
		s.join(fleet.Host(fmt.Sprint("db", i+1)))
	}
	s.minutes(1)
	for asked := range 2 { // the limit itself holds as before
		sha := s.push(good, "common")
		s.minutes(1)
		if q := s.status(s.lead).Question; (q != nil && q.SHA == sha) != (asked == 0) {
			t.Fatalf("after %d more commits, the question is %v", asked+1, q)
		}
	}
}
