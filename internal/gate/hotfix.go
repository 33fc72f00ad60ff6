package gate

import (
	"pullgate/internal/repo"
	"pullgate/internal/review"
)

// Reapply asks whether to apply the applied commit again, which undoes what was
// changed by hand. Like a rollback, it asks in auto mode too.
func Reapply(w World) (asked repo.SHA, err error) {
	err = asOwner(w, func(p *process) error {
		st := p.st
		switch err := p.active(); {
		case err != nil:
			return err
		case st.Applied.SHA.IsZero():
			return p.deny("no commit is applied yet", "see what it waits for: pullgate status %s", p.Name)
		case st.unclean():
			return p.deny("the last apply did not end well", "put the host back to the applied commit with: pullgate rollback %s", p.Name)
		}
		if st.Lead != nil {
			return p.deny("a lead applies nothing itself", "run this on the member")
		}
		target := st.Applied
		target.Sync, target.Edits = p.rules.Sync, 0
		asked = target.SHA
		return p.askToReturn(target)
	})
	return asked, err
}

// again reports a return to the commit that the host is at, with no failure to undo.
func (st *State) again(c *candidate) bool { return c.back && c.is(st.Applied) && !st.unclean() }

// toApplyAgain lists the changed files of such a return, beside those that its
// sync touches: all of which pullgate cannot tell how they are on the host.
func toApplyAgain(c *candidate) (paths []string) {
	for _, e := range c.tree.Entries {
		paths = append(paths, e.Path)
	}
	return c.Sync.Nowhere(paths)
}

// Diff is how the synced files differ from the applied commit. It takes no lock.
func Diff(w World) (review.HostDiff, error) {
	p, err := peekConfigured(w)
	switch {
	case err != nil:
		return review.HostDiff{}, err
	case p.st.InProgress != nil:
		return review.HostDiff{}, p.deny("an apply is under way", "try again when it has ended: pullgate status %s", p.Name)
	case !p.st.canDrift():
		return review.HostDiff{}, p.deny("no applied commit has synced files, so there is nothing to compare", "see [[sync]] in docs/config.md")
	}
	found, err := p.findDrift(review.NoLimits())
	if err != nil {
		return review.HostDiff{}, err
	}
	return review.DiffHost(p.Repo, p.Files, found.Plan, p.rules.Hide)
}

// SyncObstacle is what would stop the sync of the last fetched commit, if
// anything would. It takes no lock.
func SyncObstacle(w World) error {
	p, err := peekConfigured(w)
	if err != nil || p.st.Tip.IsZero() || p.st.InProgress != nil {
		return nil // what cannot be judged is no obstacle; status tells why
	}
	c, err := p.compare(p.rules.release(p.st.Tip), p.rules.treeLimits())
	if err == nil {
		_, err = p.trySync(c)
	}
	if kindOf(err) != FaultSync {
		return nil
	}
	return err
}
