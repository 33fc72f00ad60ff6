package gate

import (
	"cmp"
	"slices"

	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
)

// judge holds a commit from the branch to the rules, in their order: forward
// only, the tree and its scope, signatures. Both run and apply do.
func (p *process) judge(r Release) (*candidate, error) {
	st := p.st
	older, err := p.forward(r)
	if err != nil {
		return nil, err
	}
	limits := p.rules.treeLimits()
	if r.same(st.Applied) {
		limits = review.NoLimits()
	}
	c, err := p.compare(r, limits)
	if err != nil {
		return nil, err
	}
	c.older = older
	if err := c.inScope(); err != nil {
		return nil, err
	}
	c.content = c.tree.Digest()
	if len(r.Scope) > 0 {
		if len(c.changes) == 0 && r.Sync.Equal(st.Applied.Sync) && sameEntries(r.Scope, st.Applied.Scope) && !st.unclean() && st.Lead == nil {
			return nil, &verdict.Verdict{Kind: verdict.Unchanged}
		}
		if slices.ContainsFunc(st.Marks, func(m Mark) bool {
			return m.Why.ByOwner() && m.Content == c.content && !p.rules.Tags.Higher(m.Tag, r.Tag.Name)
		}) {
			return nil, &verdict.Verdict{Kind: verdict.Alike, Content: c.content}
		}
	}
	if err := p.survey(c); err != nil {
		return nil, err
	}
	c.signer, err = p.verify(r)
	return c, err
}

// forward refuses a commit that does not descend from the newest applied one,
// or with allow_older reports it.
func (p *process) forward(r Release) (older bool, err error) {
	st, sha := p.st, r.SHA
	if p.rules.Tags.On() {
		return p.forwardByTag(r)
	}
	if st.Newest.IsZero() || sha == st.Applied.SHA {
		return false, nil
	}
	descends, err := p.Repo.IsAncestor(st.Newest, sha)
	if err != nil {
		return false, p.explainLost(st.Newest, err)
	}
	if descends || p.rules.AllowOlder {
		return !descends, nil
	}
	return false, &verdict.Verdict{Kind: verdict.NotForward, SHA: st.Newest}
}

// inScope refuses a tree that is empty only because of the host's settings.
func (c *candidate) inScope() error {
	var empty []string
	for _, place := range c.Sync {
		if place.Empty(c.tree) {
			empty = append(empty, place.From)
		}
	}
	switch {
	case len(c.Scope) > 0 && len(c.tree.Entries) == 0:
		return &verdict.Verdict{Kind: verdict.Empty, Flaw: verdict.EmptyScope}
	case empty != nil && (!c.back || len(empty) == len(c.Sync)): // a place that was added since must not bar the way back
		return &verdict.Verdict{Kind: verdict.Empty, Flaw: verdict.EmptySync, Path: empty[0]}
	}
	return nil
}

// allSigned reports whether every commit since the applied one must be signed.
func (p *process) allSigned() bool { return p.rules.Signed == RequireAll && !p.st.Applied.SHA.IsZero() }

// verify returns the signer of a release, or the verdict on the first commit whose
// signature is required and wanting.
func (p *process) verify(r Release) (signer string, err error) {
	if p.rules.Signed == "" {
		return "", nil
	}
	if r.Tag.Name != "" {
		signer, err = p.verifyTag(r)
		if err != nil || p.rules.Signed == RequireTip {
			return signer, err
		}
	}
	sha := r.SHA
	commits := []repo.SHA{sha}
	if p.allSigned() {
		since, err := p.Repo.Range(p.st.Applied.SHA, sha, 0)
		if err != nil {
			return "", err
		}
		commits = append(commits, since[min(1, len(since)):]...)
	}
	for _, commit := range commits {
		s, err := p.Signatures.Verify(commit)
		if err != nil {
			return "", err
		}
		if s.Signer == "" {
			v := &verdict.Verdict{Kind: verdict.Unsigned, SHA: commit, Detail: s.Flaw}
			if p.allSigned() {
				v.Flaw = verdict.UnsignedHistory
			}
			return "", v
		}
		signer = cmp.Or(signer, s.Signer)
	}
	return signer, nil
}
