package gitstore

import (
	"fmt"
	"slices"
	"strings"

	"pullgate/internal/repo"
)

// listing is the little that is kept of a repo's refs, however many it has.
type listing struct {
	branch string   // the one asked for
	tip    repo.SHA // of that branch; zero if it is not there
	head   string   // the branch that HEAD names, if that exists
	count  int      // of branches
	some   []string // the first few of them
}

func (l *listing) add(ref, value string) error {
	name, isBranch := strings.CutPrefix(ref, refsHeads)
	if len(value) == 64 {
		return sha256Repo()
	}
	if !isBranch || slices.Contains(l.some, name) {
		return nil
	}
	if l.count++; len(l.some) < 5 {
		l.some = append(l.some, name)
	}
	if name == l.branch && (l.tip.UnmarshalText([]byte(value)) != nil || l.tip.IsZero()) {
		return fmt.Errorf("the branch %s points to no SHA", l.branch)
	}
	return nil
}

// lacks says why there is no branch to follow.
func (l *listing) lacks(cause string) error {
	if l.count == 0 {
		return fail(ErrEmpty, keyURL, "the repo is empty: it has no branch yet", "push a first commit to it")
	}
	names := foreign(strings.Join(l.some, ", "))
	if l.count > len(l.some) {
		names += fmt.Sprintf(" and %d more", l.count-len(l.some))
	}
	return fail(ErrNoBranch, keyBranch, cause+"; it has "+names, "push the branch, or set branch under [repo] to one that exists")
}

func tipOf(src source, branch string) (repo.SHA, error) {
	if err := CheckBranch(branch); err != nil {
		return repo.SHA{}, err
	}
	l, err := src.list(branch)
	if err != nil {
		return repo.SHA{}, err
	}
	if l.tip.IsZero() {
		return repo.SHA{}, l.lacks(fmt.Sprintf("the repo has no branch %q", branch))
	}
	return l.tip, nil
}
