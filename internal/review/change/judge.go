package change

import (
	"cmp"
	"errors"

	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
)

// Require says which commits must be signed. Empty means none.
type Require string

const (
	RequireTip Require = "tip"
	RequireAll Require = "all"
)

// Store is the fetched objects, and the check of their signatures.
type Store struct {
	Repo       repo.Reader
	Signatures repo.Signatures
	Tags       interface {
		VerifyTag(tags.Tag) (repo.Signature, error)
	}
	// Repaired says that the store had its chance to mend itself, and WayOut what
	// the owner can do about an applied commit that it still lacks.
	Repaired bool
	WayOut   string
}

// Lost reports an object that not even the repair brought back.
func (s Store) Lost(err error) bool { return s.Repaired && errors.Is(err, repo.ErrDamaged) }

// ExplainLost explains that an applied commit is gone for good.
func (s Store) ExplainLost(sha repo.SHA, err error) error {
	if !s.Lost(err) {
		return err
	}
	place := "the applied commit " + sha.String() + " cannot be read"
	return &problem.Problem{Place: place, Cause: err.Error(), Err: err, Fix: s.WayOut}
}

// Judge holds releases to a host's rules. A finding is a *verdict.Verdict, and
// any other error a fault.
type Judge struct {
	Store
	Host Host
	// Trees, if set, is shared with other comparisons.
	Trees      *Trees
	Follows    tags.Rule
	AllowOlder bool
	Signed     Require
	Limits     review.Limits
}

// Forward judges a new commit by all but its signatures, which are Verify's.
func (j Judge) Forward(r Release) (*Change, error) {
	older, err := j.direction(r)
	if err != nil {
		return nil, err
	}
	limits := j.Limits
	if r.Same(j.Host.Applied) {
		limits = review.NoLimits()
	}
	c, err := j.Compare(r, limits)
	if err != nil {
		return nil, err
	}
	c.Older = older
	return c, c.inScope()
}

// Back is Forward for a release that passed once.
func (j Judge) Back(r Release) (*Change, error) {
	c, err := j.Compare(r, review.NoLimits())
	if err != nil {
		return nil, err
	}
	c.Back = true
	return c, c.inScope()
}

// direction refuses a commit that does not descend from the newest applied one,
// or with allow_older reports it.
func (j Judge) direction(r Release) (older bool, err error) {
	newest := j.Host.Newest
	if j.Follows.On() {
		return j.directionByTag(r)
	}
	if newest.IsZero() || r.SHA == j.Host.Applied.SHA {
		return false, nil
	}
	descends, err := j.Repo.IsAncestor(newest, r.SHA)
	if err != nil {
		return false, j.ExplainLost(newest, err)
	}
	if descends || j.AllowOlder {
		return !descends, nil
	}
	return false, &verdict.Verdict{Kind: verdict.NotForward, SHA: newest}
}

// directionByTag refuses a version that is not above the applied one. A higher one
// need not descend from it, but on one of its ancestors it needs allow_older.
func (j Judge) directionByTag(r Release) (older bool, err error) {
	applied := j.Host.Applied
	switch {
	case r.SHA == applied.SHA && r.Tag == applied.Tag:
		return false, nil
	case !j.Follows.Higher(r.Tag.Name, applied.Tag.Name):
		return false, &verdict.Verdict{Kind: verdict.NotForward, Flaw: verdict.LowerVersion, Detail: applied.Tag.Name}
	case r.SHA == applied.SHA || applied.SHA.IsZero():
		return false, nil
	}
	older, err = j.Repo.IsAncestor(r.SHA, applied.SHA)
	if err != nil {
		return false, j.ExplainLost(applied.SHA, err)
	}
	if older && !j.AllowOlder {
		return false, &verdict.Verdict{Kind: verdict.NotForward, Flaw: verdict.TagOnAncestor, SHA: applied.SHA}
	}
	return older, nil
}

// inScope refuses a tree that is empty only because of the host's settings.
func (c *Change) inScope() error {
	var empty []string
	for _, place := range c.Sync {
		if place.Empty(c.Tree) {
			empty = append(empty, place.From)
		}
	}
	switch {
	case len(c.Scope) > 0 && !c.Tree.Holds(""):
		return &verdict.Verdict{Kind: verdict.Empty, Flaw: verdict.EmptyScope}
	case empty != nil && (!c.Back || len(empty) == len(c.Sync)): // a place added since must not bar the way back
		return &verdict.Verdict{Kind: verdict.Empty, Flaw: verdict.EmptySync, Path: empty[0]}
	}
	return nil
}

// AllSigned reports whether every commit since the applied one must be signed.
func (j Judge) AllSigned() bool { return j.Signed == RequireAll && !j.Host.Applied.SHA.IsZero() }

// Verify notes the signer of a change, or gives the verdict on the first commit
// whose signature is required and wanting.
func (j Judge) Verify(c *Change) (err error) {
	if j.Signed == "" {
		return nil
	}
	if c.Tag.Name != "" {
		c.Signer, err = j.VerifyTag(c.Release)
		if err != nil || j.Signed == RequireTip {
			return err
		}
	}
	commits := []repo.SHA{c.SHA}
	if j.AllSigned() {
		since, err := j.Repo.Range(j.Host.Applied.SHA, c.SHA, 0)
		if err != nil {
			return err
		}
		commits = append(commits, since[min(1, len(since)):]...)
	}
	for _, commit := range commits {
		s, err := j.Signatures.Verify(commit)
		if err != nil {
			return err
		}
		if s.Signer == "" {
			v := &verdict.Verdict{Kind: verdict.Unsigned, SHA: commit, Detail: s.Flaw}
			if j.AllSigned() {
				v.Flaw = verdict.UnsignedHistory
			}
			return v
		}
		c.Signer = cmp.Or(c.Signer, s.Signer)
	}
	return nil
}

// VerifyTag returns who signed a release's tag.
func (j Judge) VerifyTag(r Release) (signer string, err error) {
	s := repo.Signature{Flaw: "is a lightweight one, which cannot be signed"}
	if r.Tag.ID != r.SHA {
		s, err = j.Tags.VerifyTag(r.Tag)
	}
	if err == nil && s.Signer == "" {
		err = &verdict.Verdict{Kind: verdict.Unsigned, Flaw: verdict.UnsignedTag, Path: r.Tag.Name, Detail: s.Flaw}
	}
	return s.Signer, err
}
