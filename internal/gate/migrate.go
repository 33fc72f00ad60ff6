package gate

import "pullgate/internal/review/verdict"

// migrate brings a state that was just read to this version. Version 2 only adds
// fields, but a release that does not know them must not act on the rest.
func (st *State) migrate() {
	if st.Version == 1 {
		st.inferUndone()
	}
	st.Version = StateVersion
}

// inferUndone finds the rollback or the revert that the branch has not got past.
func (st *State) inferUndone() {
	for _, r := range st.Past {
		if r.Left && r.SHA == st.Newest {
			st.noteUndone(r, st.Applied)
		}
	}
	if st.tries(st.Tip, verdict.Reverted) > 0 {
		st.noteUndone(Release{SHA: st.Tip, Scope: st.Applied.Scope}, st.Applied)
	}
}
