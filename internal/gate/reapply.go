package gate

import "pullgate/internal/repo"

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
