package follow

import (
	"cmp"
	"errors"
	"slices"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/turn"
	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
)

// Under repo.tags the tip is the commit of one tag: the highest version above
// the applied one that is not passed over. A mark then counts against that tag,
// not its commit, so that a mistaken name blocks no other release.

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

func (t *Trail) named(name string) *Followed {
	if i := slices.IndexFunc(t.Tags, func(f Followed) bool { return f.Name == name }); i >= 0 {
		return &t.Tags[i]
	}
	return nil
}

// Last is the tag under which a commit was last the tip.
func (t *Trail) Last(sha repo.SHA) tags.Tag {
	for _, f := range slices.Backward(t.Tags) {
		if f.Commit == sha && !sha.IsZero() {
			return f.Tag
		}
	}
	return tags.Tag{}
}

// PassedOver says why a tag is not to be the tip, if so.
func (d *Driver) PassedOver(t tags.Tag) verdict.Kind {
	f := d.Trail.named(t.Name)
	switch {
	case f != nil && f.ID != t.ID:
		return verdict.TagMoved
	case f != nil && f.Commit.IsZero():
		return verdict.NoCommit
	}
	for _, m := range slices.Backward(d.Marks.Marks) {
		if m.Blocks(d.Rules()) && (m.Tag == t.Name || m.Tag == "" && f != nil && m.SHA == f.Commit) {
			return m.Why
		}
	}
	return ""
}

// chooseTag picks the tip among the server's releases. With nothing to go on to
// it stays where it is, or at the applied release: never at a lower one.
func (d *Driver) chooseTag(releases []tags.Tag) (Followed, error) {
	rule, applied := d.Rules().Tags, d.State().Applied
	var blocked []Followed
	for _, t := range rule.Above(releases, applied.Tag.Name) {
		if len(blocked) > maxPassed {
			break
		}
		choice := Followed{Tag: t}
		if f := d.Trail.named(t.Name); f != nil {
			choice = *f
		}
		switch d.PassedOver(t) {
		case "":
			return choice, nil
		case verdict.TagMoved, verdict.NoCommit:
			continue
		}
		blocked = append(blocked, choice)
	}
	stay := slices.IndexFunc(blocked, func(f Followed) bool { return f.Tag == d.Trail.Last(d.Tip) })
	switch {
	case stay >= 0:
		return blocked[stay], nil
	case len(releases) == 0 && !rule.Takes()(applied.Tag.Name):
	case !applied.SHA.IsZero():
		return Followed{Tag: applied.Tag, Commit: applied.SHA}, nil
	case len(blocked) > 0:
		return blocked[0], nil
	}
	return Followed{}, tags.ErrNoRelease
}

// Picker picks the tip among the server's releases.
type Picker func(releases []tags.Tag) (Followed, error)

// tagFetch is one fetch under repo.tags.
type tagFetch struct {
	pick     Picker
	matching []tags.Tag
	releases []tags.Tag // those of them that count; nil if the server was not heard
	chosen   Followed
}

// fetchTag runs without the lock, on the state as it was.
func (d *Driver) fetchTag(f *tagFetch, keep repo.Pins) (repo.SHA, error) {
	rule := d.Rules().Tags
	return d.Tags.FetchTag(keep, func(matching []tags.Tag) (_ repo.SHA, err error) {
		f.matching, f.releases = matching, append([]tags.Tag{}, rule.Releases(matching)...)
		f.chosen, err = f.pick(f.releases)
		if errors.Is(err, tags.ErrNoRelease) {
			err = rule.NoRelease(matching)
		}
		if !slices.Contains(f.releases, f.chosen.Tag) { // the applied release, whose tag is gone
			return f.chosen.Commit, err
		}
		return f.chosen.ID, err
	})
}

// noteTags records what a fetch found, which ended at tip or in err.
func (d *Driver) noteTags(f *tagFetch, tip repo.SHA, err error) error {
	if f.releases == nil {
		return err
	}
	applied := d.State().Applied
	d.noteMoves(f.releases, applied.Tag.Name)
	d.noteListing(f, applied.Tag.Name)
	d.withdrawTagged(reason.TagGone, func(o gate.Offer) bool { return o.Tag != applied.Tag && !slices.Contains(f.releases, o.Tag) })
	f.chosen.Commit = tip
	switch again, _ := f.pick(f.releases); {
	case again.Tag != f.chosen.Tag: // the owner acted meanwhile
		err = turn.ErrOvertaken
	case errors.Is(err, repo.ErrNoCommit):
		d.follow(f.chosen)
		err = problem.New("the tag "+f.chosen.Name, "leads to no commit, and is passed over from now on", "delete it")
	case err == nil:
		d.follow(f.chosen)
		err = d.NameIfApplied(tip)
	}
	return cmp.Or(d.Commit(), err)
}

func (d *Driver) withdrawTagged(why reason.Reason, match func(gate.Offer) bool) {
	d.Withdraw(why, func(o gate.Offer) bool { return o.Intent == gate.Forward && o.Tag.Name != "" && match(o) })
	d.Follow()
}

// noteMoves tells once of each followed tag that points elsewhere now.
func (d *Driver) noteMoves(releases []tags.Tag, applied string) {
	known := map[string]*Followed{}
	for i, f := range d.Trail.Tags {
		known[f.Name] = &d.Trail.Tags[i]
	}
	for _, t := range releases {
		if f := known[t.Name]; f != nil && f.ID != t.ID && !f.Moved {
			f.Moved = true
			d.Record(history.Event{Event: history.Refused, SHA: f.Commit, Tag: f.Name, Detail: string(verdict.TagMoved)})
			d.Notice(d.Say().TagMoved(f.Name, f.Commit, applied))
		}
	}
}

// noteListing tells once of each tag that matches and does not count. A member has
// no chat, and lists only when it has an order: it leaves both to its lead.
func (d *Driver) noteListing(f *tagFetch, applied string) {
	t, rule := d.Trail, d.Rules().Tags
	if t.Upgraded {
		t.Inherited, t.Upgraded = tags.NamesOf(rule.Above(f.releases, applied)), false
	}
	if d.Rules().Fleet.Role == fleet.RoleMember {
		t.Listing = tags.Listing{}
		return
	}
	var news []tags.Ignored
	if t.Listing, news = t.Listing.Next(rule, f.matching, applied, f.chosen.Name); len(news) > 0 {
		d.Notice(d.Say().TagsIgnored(news, rule, applied))
	}
}

// Dormant reports a release that was there before the upgrade, and did not count.
func (d *Driver) Dormant(c *change.Change) bool {
	name, applied := c.Tag.Name, c.Host.Applied.Tag.Name
	return !c.Back && name != applied && d.Trail.Inherited.Has(name) && !d.Rules().Tags.WasHigher(name, applied)
}

// follow makes f the tag that its commit goes by.
func (d *Driver) follow(f Followed) {
	t := d.Trail
	if f.Name == "" { // a commit that was applied without a tag
		t.Tags = slices.DeleteFunc(t.Tags, func(old Followed) bool { return old.Commit == f.Commit })
		return
	}
	if old := t.named(f.Name); old != nil {
		f.Moved = old.Moved
	}
	d.withdrawTagged(reason.OtherTag, func(o gate.Offer) bool { return o.SHA == f.Commit && o.Tag != f.Tag })
	t.Tags = append(slices.DeleteFunc(t.Tags, func(old Followed) bool { return old.Name == f.Name }), f)
	if applied := d.State().Applied.Tag; len(t.Tags) > maxFollowed {
		i := slices.IndexFunc(t.Tags, func(old Followed) bool { return old.Tag != applied })
		t.Tags = slices.Delete(t.Tags, i, i+1)
	}
	d.Rename(f.Commit, f.Name)
}

// AskAgain lifts more than the tip's marks, since the tip has left the tags that
// were passed over. The owner's no to those goes only when nothing else is there to
// be asked about: the tip is applied, or would be refused again.
func (d *Driver) AskAgain() {
	t, applied := d.Trail, d.State().Applied
	atRest := d.Tip == applied.SHA && t.Last(d.Tip) == applied.Tag ||
		slices.ContainsFunc(d.Marks.Marks, func(m marks.Mark) bool { return d.Marks.Counts(m, d.Tip) && m.Why.ByContent() })
	moved := func(f Followed) bool { return f.Moved && f.Tag != applied.Tag }
	d.Marks.Unmark(func(m marks.Mark) bool {
		f := t.named(m.Tag)
		return m.Tag != "" && (atRest || m.Why.ByConfig() || f != nil && moved(*f))
	})
	t.Tags = slices.DeleteFunc(t.Tags, moved)
}

// Quiet are the marks of the last releases that had nothing to ask in this host's
// scope. The store keeps their commits.
func (d *Driver) Quiet() (quiet []marks.Mark) {
	for _, m := range d.Marks.Marks {
		if m.Tag != "" && (m.Why == verdict.Unchanged || m.Why == verdict.Alike) {
			quiet = append(quiet, m)
		}
	}
	return quiet[max(0, len(quiet)-2*maxPassed):]
}

// TakenBack refuses a release that lies in the history of a higher, quiet one:
// whatever it changes, that one has undone.
func (d *Driver) TakenBack(c *change.Change) error {
	for _, m := range d.Quiet() {
		if c.SHA == c.Host.Applied.SHA || m.SHA == c.SHA || !d.Rules().Tags.Higher(m.Tag, c.Tag.Name) {
			continue
		}
		before, err := d.Repo.IsAncestor(c.SHA, m.SHA)
		if before {
			return &verdict.Verdict{Kind: verdict.Unchanged}
		} else if err != nil && !d.Judge().Lost(err) {
			return err
		}
	}
	return nil
}

// NameIfApplied gives a commit that was adopted, or applied from a branch, the tag
// that was just followed to it. That version bars all lower ones, and nobody is
// asked, so the tag must be signed like any other.
func (d *Driver) NameIfApplied(sha repo.SHA) (err error) {
	r, applied := d.Release(sha), d.State().Applied
	if sha != applied.SHA || applied.Tag.Name != "" || r.Tag.Name == "" || d.Marks.Tries(sha, verdict.Unsigned) > 0 {
		return nil
	}
	if d.Rules().Signed != "" {
		_, err = d.Judge().VerifyTag(r)
	}
	if v, refused := errors.AsType[*verdict.Verdict](err); refused {
		d.Marks.Refuse(sha, v)
		return nil
	} else if err == nil {
		d.NameApplied(r.Tag)
	}
	return err
}

// Describe is what a question says of a release's tag.
func (d *Driver) Describe(c *change.Change) (t message.Tag, err error) {
	applied := c.Host.Applied
	if c.Tag.Name == "" {
		return t, nil
	}
	t.From, t.To, t.Dormant = applied.Tag.Name, c.Tag.Name, d.Dormant(c)
	if c.Back {
		return t, nil
	}
	if c.Tag.ID != c.SHA && c.Tag != applied.Tag {
		t.Annotation, err = d.Tags.Annotation(c.Tag)
	}
	if err != nil || applied.SHA.IsZero() {
		return t, err
	}
	lacks, err := d.Repo.Range(c.SHA, applied.SHA, 0)
	if err != nil {
		return t, err
	}
	t.LackCount = len(lacks)
	for _, sha := range lacks[:min(len(lacks), message.MaxLacking)] {
		commit, err := d.Repo.Commit(sha)
		if err != nil {
			return t, err
		}
		t.Lacks = append(t.Lacks, message.Lacking{SHA: sha, Subject: commit.Subject})
	}
	return t, nil
}
