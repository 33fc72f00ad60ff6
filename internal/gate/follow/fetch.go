// Package follow finds the tip: that of the branch, or under repo.tags the commit
// of a release. A process that fetches holds the fetch lock from start to end, and
// the instance's lock only while it does not wait for the network.
package follow

import (
	"errors"
	"log/slog"
	"slices"

	"pullgate/internal/gate"
	"pullgate/internal/gate/fault"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/turn"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
)

// Trail is its section of the state.
type Trail struct {
	Tags []Followed `json:"tags,omitempty"` // oldest first
	// Listing has the tags that match and do not count.
	Listing tags.Listing `json:"listing,omitzero"`
	// Inherited are the releases that lay ahead when the state was converted from a
	// pullgate that counted fewer tags. Upgraded says that the next fetch finds them.
	Inherited tags.Names `json:"inherited,omitempty"`
	Upgraded  bool       `json:"upgraded,omitempty"`
	// Link paces the fetches over a link that breaks.
	Link gate.Retry `json:"link,omitzero"`
}

// Driver fetches.
type Driver struct {
	*turn.Turn
	Trail *Trail
	Marks *marks.Driver
}

// Hear takes one outcome.
func (d *Driver) Hear(o gate.Outcome) {
	if o.Kind == gate.Reconfigured {
		d.Trail.Link = gate.Retry{}
	}
	if o.Kind == gate.Configured && !d.Rules().Tags.On() {
		*d.Trail = Trail{Link: d.Trail.Link}
	}
}

// needs is what the store must hold: the pins, and more commits in today's scope.
func (d *Driver) needs(more []repo.SHA) repo.Pins {
	keep := d.Pins()
	keep.Scope, keep.Others = d.Rules().Scope, append(keep.Others, more...)
	for _, sha := range more {
		keep.Scoped = append(keep.Scoped, repo.Scoped{SHA: sha, Scope: keep.Scope})
	}
	if d.Adopting {
		keep.Applied, _ = d.Repo.Pinned() // a damaged ref is the fetch's to repair
	}
	return keep
}

// BackingOff is the fault of a link that broke, while no fetch is to be tried.
func (d *Driver) BackingOff() error {
	link := &d.Trail.Link
	if link.Since = turn.NotAfter(link.Since, d.Now()); !d.Now().Before(link.At()) {
		return nil
	}
	return fault.Of(fault.Fetch, errors.New(link.Cause))
}

// Fetch returns the tip under the present config. It also gets the files of more
// commits of the branch.
func (d *Driver) Fetch(more ...repo.SHA) (tip repo.SHA, err error) {
	return d.FetchBy(d.chooseTag, more...)
}

// FetchBy is Fetch with another way to pick the tip, where tags are followed.
func (d *Driver) FetchBy(pick Picker, more ...repo.SHA) (tip repo.SHA, err error) {
	byTag, keep, tagged := d.Rules().Tags.On(), d.needs(more), &tagFetch{pick: pick}
	failed, err := d.Unlocked(func() (err error) {
		if byTag {
			tip, err = d.fetchTag(tagged, keep)
		} else {
			tip, err = d.Repo.Fetch(keep)
		}
		return err
	})
	if err != nil {
		return tip, err
	}
	if err := d.Repo.Compact(d.needs(more)); err != nil {
		d.Log(slog.LevelWarn, "the store could not be compacted, which is tried again after the next new commit: "+
			plain.Clean(err.Error()))
	}
	// Each fetch over a link that breaks may download the same bytes again. One that
	// kept what arrived has wasted nothing.
	if failed == nil || errors.Is(failed, repo.ErrPartKept) {
		d.Trail.Link = gate.Retry{}
	} else if errors.Is(failed, repo.ErrLinkBroke) {
		d.Trail.Link = d.Trail.Link.After(failed, d.Now())
	}
	if failed != nil {
		failed = fault.Of(fault.Fetch, failed)
	}
	return tip, d.noteTags(tagged, tip, failed)
}

// MoveTo records a new tip, and voids the questions that it leaves behind.
func (d *Driver) MoveTo(tip repo.SHA) error {
	if tip == d.Tip {
		if _, known := d.Subjects[tip]; !known { // it could not be read before
			d.NoteSubjects()
		}
		return nil
	}
	gone, err := d.leftBehind(tip)
	if err != nil {
		return err
	}
	d.Tip = tip
	d.NoteSubjects()
	if m, _ := d.Marks.Blocked(tip); tip == d.State().Applied.SHA || m.Why == verdict.Unchanged {
		d.BackAtApplied()
	}
	d.Withdraw(reason.LeftBranch, func(o gate.Offer) bool { return o.Intent == gate.Forward && slices.Contains(gone, o.SHA) })
	return d.Commit()
}

// leftBehind lists the offered commits that are not in the tip's history.
func (d *Driver) leftBehind(tip repo.SHA) (gone []repo.SHA, err error) {
	if d.Rules().Tags.On() { // a release need not descend from the one before
		return nil, nil
	}
	st := d.State()
	offers := st.Offers()
	if st.Rolling != nil {
		offers = append(offers, st.Rolling.Offer)
	}
	for _, o := range offers {
		if o.Intent != gate.Forward {
			continue
		}
		on, err := d.Repo.IsAncestor(o.SHA, tip)
		if err != nil && !d.Judge().Lost(err) {
			return nil, err
		}
		if !on {
			gone = append(gone, o.SHA)
		}
	}
	return gone, nil
}

// BackAtApplied voids the offers that a tip with nothing new has taken back.
func (d *Driver) BackAtApplied() {
	d.Withdraw(reason.BackAtApplied, func(o gate.Offer) bool { return o.Intent == gate.Forward && o.SHA != d.Tip })
}
