package contract

import (
	"errors"
	"io"
	"testing"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

func version(text string) fake.Tree { return fake.Tree{"conf": fake.Text(text)} }

// fetched commits files, and fetches them.
func (s side) fetched(parent repo.SHA, files fake.Tree) repo.SHA {
	s.t.Helper()
	sha := s.commit(parent, files)
	is(s, sha)(s.Repo.Fetch(repo.Pins{}))
	return sha
}

func (s side) blob(id repo.SHA) (string, error) {
	r, err := s.Repo.Blob(id)
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	return string(data), err
}

func (s side) damaged(errs ...error) {
	s.t.Helper()
	for i, err := range errs {
		s.want(errors.Is(err, repo.ErrDamaged), "call %d gave %v, want damage", i+1, err)
	}
}

func TestAFetchedCommitReadsAsGitStoresIt(t *testing.T) {
	both(t, func(s side) {
		err := failure(s.Repo.Fetch(repo.Pins{}))
		s.want(err != nil && !errors.Is(err, repo.ErrDamaged), "a server with no branch gave %v", err)
		files := fake.Tree{"a.txt": fake.Text(""), "a/run": fake.Script("#!/bin/sh\n"), "b": fake.Symlink("a.txt")}
		sha := s.fetched(repo.SHA{}, files)
		is(s, repo.Commit{Tree: fake.NewRepo().AddTree(files), Author: "Test Author", Subject: "Change 1"})(s.Repo.Commit(sha))
		is(s, []repo.DirEntry{
			{Name: "a.txt", Mode: 0o100644, ID: files["a.txt"].ID()},
			{Name: "a", Mode: 0o40000, ID: fake.NewRepo().AddTree(fake.Tree{"run": files["a/run"]})},
			{Name: "b", Mode: 0o120000, ID: files["b"].ID()},
		})(s.Repo.Dir(fake.NewRepo().AddTree(files)))
		for _, f := range files {
			is(s, int64(len(f.Data)))(s.Repo.Size(f.ID()))
			is(s, f.Data)(s.blob(f.ID()))
		}
		is(s, repo.Signature{Flaw: "is not signed"})(s.Signatures.Verify(sha))
	})
}

func TestAncestryOutlivesAForcePush(t *testing.T) {
	both(t, func(s side) {
		a := s.commit(repo.SHA{}, version("a"))
		b := s.commit(a, version("b"))
		c := s.fetched(b, version("c"))
		pins, x := repo.Pins{Applied: b, Others: []repo.SHA{c}}, s.commit(a, version("x"))
		s.must(s.Repo.Pin(pins))
		is(s, x)(s.Repo.Fetch(pins))

		for pair, want := range map[[2]repo.SHA]bool{{a, c}: true, {c, c}: true, {a, x}: true, {c, a}: false, {b, x}: false} {
			is(s, want)(s.Repo.IsAncestor(pair[0], pair[1]))
		}
		is(s, []repo.SHA{c, b, a})(s.Repo.Range(repo.SHA{}, c, 0))
		is(s, []repo.SHA{c, b})(s.Repo.Range(repo.SHA{}, c, 2))
		is(s, []repo.SHA{c, b})(s.Repo.Range(x, c, 0))
		s.must(none(s.Repo.Range(c, b, 0)), none(s.Repo.Range(c, c, 0)))
	})
}

func TestTheAppliedRefIsWhatWasPinnedLast(t *testing.T) {
	both(t, func(s side) {
		is(s, repo.SHA{})(s.Repo.Pinned())
		s.must(s.Repo.Pin(repo.Pins{}))
		a := s.fetched(repo.SHA{}, version("a"))
		for _, applied := range []repo.SHA{a, a, {}} {
			s.must(s.Repo.Pin(repo.Pins{Applied: applied}))
			is(s, applied)(s.start().Repo.Pinned())
		}
	})
}

func TestWhatIsMissingOrOfAnotherTypeIsDamage(t *testing.T) {
	both(t, func(s side) {
		a, blob := s.fetched(repo.SHA{}, version("a")), fake.Text("a").ID()
		unfetched := s.commit(a, version("b"))
		for _, id := range []repo.SHA{unfetched, blob} {
			s.damaged(failure(s.Repo.Commit(id)), failure(s.Repo.Dir(id)), failure(s.Signatures.Verify(id)),
				failure(s.Repo.IsAncestor(id, a)), failure(s.Repo.IsAncestor(a, id)),
				failure(s.Repo.Range(id, a, 0)), failure(s.Repo.Range(a, id, 0)))
		}
		for _, id := range []repo.SHA{{1}, a} {
			s.damaged(failure(s.Repo.Size(id)), failure(s.blob(id)))
		}
	})
}

func TestTheFetchAfterADamagedReadRepairsTheStore(t *testing.T) {
	both(t, func(s side) {
		a := s.fetched(repo.SHA{}, version("a"))
		s.damage(a)
		s.World = s.start()
		s.damaged(failure(s.Repo.Commit(a)))
		s.World = s.start()
		is(s, a)(s.Repo.Fetch(repo.Pins{Applied: a}))
		s.must(failure(s.Repo.Commit(a)))
	})
}

func TestACommandRunsOnlyWhileItsTreeIsThere(t *testing.T) {
	both(t, func(s side) {
		tree := repo.NewTree(s.fetched(repo.SHA{}, version("a")), entries(version("a")))
		run := func(ws command.Workspace) command.Outcome {
			return s.Runner.Run(command.Spec{Role: command.Apply, Argv: []string{"/bin/sh", "-c", "test -f conf"}, Dir: ws.Tree, Timeout: time.Hour}).Outcome
		}
		s.must(s.Runner.Clear())
		var ws command.Workspace
		for _, old := range []*repo.Tree{tree, nil} {
			var err error
			ws, err = s.Runner.Export(tree, old, []string{"conf"})
			s.want(err == nil && ws.ChangedFiles != "" && (ws.OldTree == "") == (old == nil), "the export gave %+v, %v", ws, err)
			is(s, command.Passed)(run(ws), nil)
		}
		s.must(s.start().Runner.Clear())
		is(s, command.NotStarted)(run(ws), nil)

		s.must(failure(s.Runner.Export(tree, nil, nil)))
		s.damaged(failure(s.Runner.Export(repo.NewTree(tree.SHA, entries(version("never pushed"))), nil, nil)))
		is(s, command.NotStarted)(run(ws), nil)
	})
}
