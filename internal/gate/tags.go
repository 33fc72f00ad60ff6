package gate

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
)

// Under repo.tags the tip is the commit of one tag: the highest version above
// the applied one that is not passed over. A mark then counts against that tag,
// not its commit, so that a mistaken name blocks no other release.

// Tags is the store's part in following tags.
type Tags interface {
	// FetchTag is Repo.Fetch for the object that choose picks, given the server's
	// releases. It returns the commit that this leads to, or repo.ErrNoCommit.
	FetchTag(keep repo.Pins, choose func(releases []tags.Tag) (repo.SHA, error)) (repo.SHA, error)
	// Annotation and VerifyTag are for annotated tags alone.
	Annotation(tags.Tag) (tags.Annotation, error)
	VerifyTag(tags.Tag) (repo.Signature, error)
}

// Followed is a tag that has been the tip, as it was then.
type Followed struct {
	tags.Tag
	Commit repo.SHA `json:"commit,omitzero"` // zero if it leads to none
	// Moved says that the owner was told of its pointing elsewhere.
	Moved bool `json:"moved,omitempty"`
}

const (
	maxFollowed = 64
	// maxPassed keeps a wrong signers file from refusing every release there ever was.
	maxPassed = 5
)

func (st *State) followed(name string) *Followed {
	if i := slices.IndexFunc(st.Tags, func(f Followed) bool { return f.Name == name }); i >= 0 {
		return &st.Tags[i]
	}
	return nil
}

// tagOf is the tag under which a commit is being returned to, or was last followed.
func (st *State) tagOf(sha repo.SHA) tags.Tag {
	if pr := st.InProgress; pr != nil && pr.SHA == sha {
		return pr.Tag
	}
	if a := st.Approved; a != nil && a.SHA == sha {
		return a.Tag
	}
	if q := st.open(); q != nil && q.SHA == sha {
		return q.Tag
	}
	return st.lastFollowed(sha)
}

func (st *State) lastFollowed(sha repo.SHA) tags.Tag {
	for _, f := range slices.Backward(st.Tags) {
		if f.Commit == sha && !sha.IsZero() {
			return f.Tag
		}
	}
	return tags.Tag{}
}

// release is a fetched commit as it would be put on the host.
func (st *State) release(sha repo.SHA, r *Rules) Release {
	return Release{SHA: sha, Tag: st.lastFollowed(sha), Scope: r.Scope, Sync: r.Sync}
}

// counts reports whether a mark is against a commit under its present tag.
func (st *State) counts(m Mark, sha repo.SHA) bool {
	return m.SHA == sha && sameTag(m.Tag, st.lastFollowed(sha).Name)
}

// sameTag holds where either has none, so that a branch's commit equals its tag.
func sameTag(a, b string) bool { return a == b || a == "" || b == "" }

// passedOver says why a tag is not to be the tip, if so.
func (st *State) passedOver(t tags.Tag, r *Rules) verdict.Kind {
	f := st.followed(t.Name)
	switch {
	case f != nil && f.ID != t.ID:
		return verdict.TagMoved
	case f != nil && f.Commit.IsZero():
		return verdict.NoCommit
	}
	for _, m := range slices.Backward(st.Marks) {
		if m.blocks(r) && (m.Tag == t.Name || m.Tag == "" && f != nil && m.SHA == f.Commit) {
			return m.Why
		}
	}
	return ""
}

// chooseTag picks the tip among the server's releases. With nothing to go on to
// it stays where it is, or at the applied release: never at a lower one.
func (st *State) chooseTag(releases []tags.Tag, r *Rules) (Followed, error) {
	above := r.Tags.Above(releases, st.Applied.Tag.Name)
	var blocked []Followed
	for _, t := range above {
		if len(blocked) > maxPassed {
			break
		}
		choice := Followed{Tag: t}
		if f := st.followed(t.Name); f != nil {
			choice = *f
		}
		switch st.passedOver(t, r) {
		case "":
			return choice, nil
		case verdict.TagMoved, verdict.NoCommit:
			continue
		}
		blocked = append(blocked, choice)
	}
	stay := slices.IndexFunc(blocked, func(f Followed) bool { return f.Tag == st.lastFollowed(st.Tip) })
	switch {
	case stay >= 0:
		return blocked[stay], nil
	case len(releases) == 0 && !r.Tags.Takes()(st.Applied.Tag.Name):
	case !st.Applied.SHA.IsZero():
		return Followed{Tag: st.Applied.Tag, Commit: st.Applied.SHA}, nil
	case len(blocked) > 0:
		return blocked[0], nil
	}
	return Followed{}, r.Tags.NoRelease()
}

// tagPicker picks the tip among the server's releases.
type tagPicker func(st *State, releases []tags.Tag, r *Rules) (Followed, error)

// tagFetch is one fetch under repo.tags.
type tagFetch struct {
	pick     tagPicker
	releases []tags.Tag // nil if the server was not heard
	chosen   Followed
}

// fetchTag runs without the lock, on the state as it was.
func (p *process) fetchTag(f *tagFetch, keep repo.Pins) (repo.SHA, error) {
	return p.Tags.FetchTag(keep, func(releases []tags.Tag) (_ repo.SHA, err error) {
		f.releases = append([]tags.Tag{}, releases...)
		f.chosen, err = f.pick(p.st, releases, p.rules)
		if !slices.Contains(releases, f.chosen.Tag) { // the applied release, whose tag is gone
			return f.chosen.Commit, err
		}
		return f.chosen.ID, err
	})
}

// noteTags records what a fetch found, which ended at tip or in err.
func (p *process) noteTags(f *tagFetch, tip repo.SHA, err error) error {
	st, now := p.st, p.now()
	if f.releases == nil {
		return err
	}
	st.noteMoves(f.releases, now)
	st.voidIf(message.TagGone, now, func(q Question) bool {
		return !q.Return && q.Tag != st.Applied.Tag && !slices.Contains(f.releases, q.Tag)
	})
	f.chosen.Commit = tip
	switch again, _ := f.pick(st, f.releases, p.rules); {
	case again.Tag != f.chosen.Tag: // the owner acted meanwhile
		err = errOvertaken
	case errors.Is(err, repo.ErrNoCommit):
		st.follow(f.chosen, now)
		err = problem.New("the tag "+f.chosen.Name, "leads to no commit, and is passed over from now on", "delete it")
	case err == nil:
		st.follow(f.chosen, now)
		err = p.nameApplied(tip)
	}
	if p.saved == nil { // a state that was lost must not start again as new
		return err
	}
	return cmp.Or(p.commit(), err)
}

// noteMoves tells once of each followed tag that points elsewhere now.
func (st *State) noteMoves(releases []tags.Tag, now time.Time) {
	known := map[string]*Followed{}
	for i, f := range st.Tags {
		known[f.Name] = &st.Tags[i]
	}
	for _, t := range releases {
		if f := known[t.Name]; f != nil && f.ID != t.ID && !f.Moved {
			f.Moved = true
			st.record(Event{Event: EventRefused, SHA: f.Commit, Tag: f.Name, Detail: string(verdict.TagMoved)}, now)
			st.notice(st.say().TagMoved(f.Name, f.Commit, st.Applied.Tag.Name), now)
		}
	}
}

// follow makes f the tag that its commit goes by.
func (st *State) follow(f Followed, now time.Time) {
	if f.Name == "" { // a commit that was applied without a tag
		st.Tags = slices.DeleteFunc(st.Tags, func(old Followed) bool { return old.Commit == f.Commit })
		return
	}
	if old := st.followed(f.Name); old != nil {
		f.Moved = old.Moved
	}
	st.voidIf(message.OtherTag, now, func(q Question) bool { return !q.Return && q.SHA == f.Commit && q.Tag != f.Tag })
	st.Tags = append(slices.DeleteFunc(st.Tags, func(old Followed) bool { return old.Name == f.Name }), f)
	if len(st.Tags) > maxFollowed {
		i := slices.IndexFunc(st.Tags, func(old Followed) bool { return old.Tag != st.Applied.Tag })
		st.Tags = slices.Delete(st.Tags, i, i+1)
	}
	if _, named := st.Subjects[f.Commit]; named {
		st.Subjects[f.Commit] = f.Name
	}
}

// askAgainAboutTags lifts more than the tip's marks, since the tip has left the
// tags that were passed over. The owner's no to those goes only when nothing
// else is there to be asked about: the tip is applied, or would be refused again.
func (st *State) askAgainAboutTags() {
	atRest := st.Tip == st.Applied.SHA && st.lastFollowed(st.Tip) == st.Applied.Tag ||
		slices.ContainsFunc(st.Marks, func(m Mark) bool { return st.counts(m, st.Tip) && m.Why.ByContent() })
	moved := func(f Followed) bool { return f.Moved && f.Tag != st.Applied.Tag }
	st.unmark(func(m Mark) bool {
		f := st.followed(m.Tag)
		return m.Tag != "" && (atRest || m.Why.ByConfig() || f != nil && moved(*f))
	})
	st.Tags = slices.DeleteFunc(st.Tags, moved)
}
