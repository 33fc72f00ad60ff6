package sim

import (
	"fmt"
	"strings"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

func filteredScene(t *testing.T) *scene {
	s := emptyScene(t, func(r *gate.Rules) { r.Scope = pattern.List{"app/**"} })
	s.Repo.Filters = true
	return s
}

func (s *scene) pushVersion(n int) repo.SHA {
	return s.Repo.Push(fake.Tree{"app/conf": fake.Text(fmt.Sprint("app ", n)), "docs/page": fake.Text(fmt.Sprint("docs ", n))})
}

func TestAnApplyAndARollbackToAnotherScopeNeedNoNetwork(t *testing.T) {
	s := filteredScene(t)
	first := s.pushVersion(1)
	s.deploy()
	s.configure("scope", func(r *gate.Rules) { r.Scope = pattern.List{"docs/**"} })
	second := s.pushVersion(2)
	s.tick()
	s.Repo.Down = fmt.Errorf("connection refused")
	s.yes(second)
	s.wantApplied(second)
	s.goBack(repo.SHA{}, first)
}

func TestAdoptFetchesTheFilesOfAnOlderCommit(t *testing.T) {
	s := filteredScene(t)
	older, tip := s.pushVersion(1), s.pushVersion(2)
	s.must(s.adopt(older))
	s.wantApplied(older)
	s.tick()
	s.question(tip, "app/conf")
}

func TestAFailedCompactionDoesNotFailTheRun(t *testing.T) {
	s := newScene(t)
	s.failAll("Repo.Compact")
	tip := s.push(good)
	s.must(s.run())
	s.tick()
	s.question(tip)
	s.want(strings.Contains(strings.Join(s.Log, "\n"), "could not be compacted"), "the log is: %q", s.Log)
}
