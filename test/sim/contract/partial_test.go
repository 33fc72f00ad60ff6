package contract

import (
	"errors"
	"testing"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

func TestAFetchGetsTheFilesOfEachPinInItsOwnScope(t *testing.T) {
	both(t, func(s side) {
		if m, ok := s.machine.(fakeMachine); ok {
			m.Repo.Filters = true
		}
		old := s.commit(repo.SHA{}, fake.Tree{"a": fake.Text("old a"), "b": fake.Text("old b")})
		tip := s.commit(old, fake.Tree{"a": fake.Text("new a"), "b": fake.Text("new b")})
		keep := repo.Pins{Applied: old, Scope: pattern.List{"a"}, Scoped: []repo.Scoped{{SHA: old, Scope: pattern.List{"b"}}}}
		is(s, tip)(s.Repo.Fetch(keep))
		s.must(s.Repo.Compact(keep))
		for _, text := range []string{"new a", "old b"} {
			is(s, text)(s.blob(fake.Text(text).ID()))
		}
		for _, text := range []string{"old a", "new b"} {
			id := fake.Text(text).ID()
			for _, err := range []error{failure(s.Repo.Size(id)), failure(s.blob(id))} {
				s.want(errors.Is(err, repo.ErrNotFetched), "the file %q gave %v, want that it is not fetched", text, err)
			}
		}
	})
}
