package gate

import (
	"errors"
	"slices"

	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// forwardByTag refuses a version that is not above the applied one. A higher one
// need not descend from it, but on one of its ancestors it needs allow_older.
func (p *process) forwardByTag(r Release) (older bool, err error) {
	applied := p.st.Applied
	switch {
	case r.SHA == applied.SHA && r.Tag == applied.Tag:
		return false, nil
	case !p.rules.Tags.Higher(r.Tag.Name, applied.Tag.Name):
		return false, &verdict.Verdict{Kind: verdict.NotForward, Flaw: verdict.LowerVersion, Detail: applied.Tag.Name}
	case r.SHA == applied.SHA || applied.SHA.IsZero():
		return false, nil
	}
	older, err = p.Repo.IsAncestor(r.SHA, applied.SHA)
	if err != nil {
		return false, p.explainLost(applied.SHA, err)
	}
	if older && !p.rules.AllowOlder {
		return false, &verdict.Verdict{Kind: verdict.NotForward, Flaw: verdict.TagOnAncestor, SHA: applied.SHA}
	}
	return older, nil
}

// quietTags are the marks of the last releases that had nothing to ask in this
// host's scope. The store keeps their commits.
func (st *State) quietTags() []Mark {
	quiet := slices.DeleteFunc(slices.Clone(st.Marks), func(m Mark) bool {
		return m.Tag == "" || m.Why != verdict.Unchanged && m.Why != verdict.Alike
	})
	return quiet[max(0, len(quiet)-2*maxPassed):]
}

// takenBack refuses a release that lies in the history of a higher, quiet one:
// whatever it changes, that one has undone.
func (p *process) takenBack(r Release) error {
	if r.SHA == p.st.Applied.SHA {
		return nil
	}
	for _, m := range p.st.quietTags() {
		if m.SHA == r.SHA || !p.rules.Tags.Higher(m.Tag, r.Tag.Name) {
			continue
		}
		before, err := p.Repo.IsAncestor(r.SHA, m.SHA)
		if before {
			return &verdict.Verdict{Kind: verdict.Unchanged}
		} else if err != nil && !p.lost(err) {
			return err
		}
	}
	return nil
}

// verifyTag returns who signed a release's tag.
func (p *process) verifyTag(r Release) (signer string, err error) {
	s := repo.Signature{Flaw: "is a lightweight one, which cannot be signed"}
	if r.Tag.ID != r.SHA {
		s, err = p.Tags.VerifyTag(r.Tag)
	}
	if err == nil && s.Signer == "" {
		err = &verdict.Verdict{Kind: verdict.Unsigned, Flaw: verdict.UnsignedTag, Path: r.Tag.Name, Detail: s.Flaw}
	}
	return s.Signer, err
}

// nameApplied gives a commit that was adopted, or applied from a branch, the tag
// that was just followed to it. That version bars all lower ones, and nobody is
// asked, so the tag must be signed like any other.
func (p *process) nameApplied(sha repo.SHA) error {
	st, r := p.st, p.st.release(sha, p.rules)
	if sha != st.Applied.SHA || st.Applied.Tag.Name != "" || r.Tag.Name == "" || st.tries(sha, verdict.Unsigned) > 0 {
		return nil
	}
	var err error
	if p.rules.Signed != "" {
		_, err = p.verifyTag(r)
	}
	if v, refused := errors.AsType[*verdict.Verdict](err); refused {
		st.refuse(sha, v, p.now())
		return nil
	} else if err == nil {
		st.Applied.Tag = r.Tag
	}
	return err
}

// describeTag is what a question says of a release's tag.
func (p *process) describeTag(c *candidate) (t message.Tag, err error) {
	applied := p.st.Applied
	if c.Tag.Name == "" {
		return t, nil
	}
	t.From, t.To = applied.Tag.Name, c.Tag.Name
	if c.back {
		return t, nil
	}
	if c.Tag.ID != c.SHA && c.Tag != applied.Tag {
		t.Annotation, err = p.Tags.Annotation(c.Tag)
	}
	if err != nil || applied.SHA.IsZero() {
		return t, err
	}
	lacks, err := p.Repo.Range(c.SHA, applied.SHA, 0)
	if err != nil {
		return t, err
	}
	t.LackCount = len(lacks)
	for _, sha := range lacks[:min(len(lacks), message.MaxLacking)] {
		commit, err := p.Repo.Commit(sha)
		if err != nil {
			return t, err
		}
		t.Lacks = append(t.Lacks, message.Lacking{SHA: sha, Subject: commit.Subject})
	}
	return t, nil
}
