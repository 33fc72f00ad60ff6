package remote

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pullgate/internal/problem"
	"pullgate/internal/repo"
)

// Heads is what the ref of every branch starts with.
const Heads = "refs/heads/"

var branchForm = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]*$`)

// CheckBranch accepts a plain branch name. Its error is a *problem.Problem.
func CheckBranch(name string) error {
	odd := func(part string) bool {
		return part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") || strings.Contains(part, "..")
	}
	if !branchForm.MatchString(name) || len(name) > 255 || strings.HasSuffix(name, ".") || slices.ContainsFunc(strings.Split(name, "/"), odd) {
		return problem.New(keyBranch, fmt.Sprintf("%.60q is not a plain branch name", name),
			`name a branch such as "main", in letters, digits and . _ / -`)
	}
	return nil
}

// Tip is the commit that a branch points to.
func Tip(from Lister, branch string) (tip repo.SHA, err error) {
	if err := CheckBranch(branch); err != nil {
		return tip, err
	}
	err = from.List([]string{Heads + branch}, func(ref Ref) error {
		if ref.Name == Heads+branch {
			tip = ref.ID
		}
		return nil
	})
	if err != nil || !tip.IsZero() {
		return tip, err
	}
	all, err := listBranches(from)
	if err != nil {
		return tip, err
	}
	return tip, all.lack(fmt.Sprintf("the repo has no branch %q", branch))
}

// DefaultBranch is the branch that the repo's HEAD names, or else its only one.
func DefaultBranch(from Lister) (string, error) {
	switch all, err := listBranches(from); {
	case err != nil:
		return "", err
	case CheckBranch(all.head) == nil:
		return all.head, nil
	case all.count == 1 && CheckBranch(all.some[0]) == nil:
		return all.some[0], nil
	default:
		return "", all.lack("the repo has no default branch")
	}
}

// branches is the little that is kept of a repo's branches, however many it has.
type branches struct {
	head  string // the one that HEAD names, if that exists
	count int
	some  []string // the first few
}

func listBranches(from Lister) (all branches, err error) {
	err = from.List([]string{"HEAD", Heads}, func(ref Ref) error {
		if ref.Name == "HEAD" {
			all.head = strings.TrimPrefix(ref.Target, Heads)
		} else if name, ok := strings.CutPrefix(ref.Name, Heads); ok {
			all.count++
			all.some = append(all.some, name)[:min(all.count, 5)]
		}
		return nil
	})
	return all, err
}

// lack says why there is no branch to follow.
func (b branches) lack(cause string) error {
	if b.count == 0 {
		return Fail(ErrEmpty, keyURL, "the repo is empty: it has no branch yet", "push a first commit to it")
	}
	names := Foreign(strings.Join(b.some, ", "))
	if b.count > len(b.some) {
		names += fmt.Sprintf(" and %d more", b.count-len(b.some))
	}
	return Fail(ErrNoBranch, keyBranch, cause+"; it has "+names, "push the branch, or set branch under [repo] to one that exists")
}
