package ask

import (
	"fmt"
	"slices"

	"pullgate/internal/gate"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
)

// Rollback asks whether to go back to a commit that was applied on this host;
// without sha, to the previous one.
func (d *Driver) Rollback(sha repo.Prefix) (asked repo.SHA, err error) {
	target, err := d.WayBack(sha)
	if err != nil {
		return asked, err
	}
	if d.State().Leads != "" && target.Left { // hosts that never had it would get it with no canary
		return asked, d.Deny(target.SHA.Short()+" was rolled back", "to roll it out again: pullgate ask-again %s", d.Name)
	}
	return target.SHA, d.askToReturn(d.GoingBack(target))
}

// Reapply asks whether to apply the applied commit again, which undoes what was
// changed by hand.
func (d *Driver) Reapply() (asked repo.SHA, err error) {
	switch st := d.State(); {
	case st.Applied.SHA.IsZero():
		return asked, d.Deny("no commit is applied yet", "see what it waits for: pullgate status %s", d.Name)
	case st.Unclean():
		return asked, d.Deny("the last apply did not end well",
			"put the host back to the applied commit with: pullgate rollback %s", d.Name)
	case st.Leads != "":
		return asked, d.Deny("a lead applies nothing itself", "run this on the member")
	}
	target := d.State().Applied
	target.Sync, target.Edits = d.Rules().Sync, 0
	return target.SHA, d.askToReturn(target)
}

func (d *Driver) askToReturn(target change.Release) error {
	c, err := d.Back(target)
	if err != nil {
		return d.InWords(err)
	}
	return d.offer(c)
}

// GoingBack is a past release under today's config.
func (d *Driver) GoingBack(to change.Release) change.Release {
	if to.SHA != d.State().Applied.SHA { // only undoing a failed apply restores hand edits
		to.Edits = 0
	}
	to.Sync, to.Left = d.Rules().Sync, false
	return to
}

// WayBack finds the release that sha names, or without it the previous one.
func (d *Driver) WayBack(sha repo.Prefix) (none change.Release, err error) {
	st := d.State()
	past := st.Past
	if st.Unclean() && !st.Applied.SHA.IsZero() { // after a failure, the last good commit is the previous one
		past = append(past, st.Applied)
	}
	named := slices.DeleteFunc(slices.Clone(past), func(r change.Release) bool { return !sha.Names(r.SHA) })
	named = slices.CompactFunc(named, func(a, b change.Release) bool { return a.SHA == b.SHA }) // under several tags
	if len(named) > 1 {
		return none, d.Deny(fmt.Sprintf("%s starts both %s and %s", sha, named[0].SHA, named[1].SHA), "give more digits")
	}
	for _, r := range slices.Backward(past) {
		if sha == "" && !r.Left || sha.Names(r.SHA) {
			return r, nil
		}
	}
	cause := "no earlier commit was applied on this host"
	if sha.Names(st.Applied.SHA) {
		cause = fmt.Sprintf("%s is the applied commit already", sha)
	} else if sha != "" {
		cause = fmt.Sprintf("%s is not one of the last %d commits applied on this host", sha, gate.MaxPast)
	}
	return none, d.Deny(cause, "see which were: pullgate history %s", d.Name)
}
