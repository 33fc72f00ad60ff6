package gate

import (
	"slices"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
)

// Release is a commit as it is put on the host.
type Release struct {
	SHA   repo.SHA        `json:"sha,omitzero"`
	Tag   tags.Tag        `json:"tag,omitzero"`
	Scope pattern.List    `json:"scope,omitempty"`
	Sync  syncplan.Places `json:"sync,omitzero"`
	// Edits are the files changed on the host that a later apply overwrote, and
	// that undoing it restores. They count only until an apply is kept.
	Edits syncplan.SaveID `json:"edits,omitempty"`
	// Left says that the owner rolled back from it.
	Left bool `json:"left,omitempty"`
}

// same reports whether both put the same files on the host.
func (r Release) same(other Release) bool { return r.is(other) && r.sameShape(other) }

// is reports the same commit under the same name.
func (r Release) is(other Release) bool {
	return r.SHA == other.SHA && sameTag(r.Tag.Name, other.Tag.Name)
}

func (r Release) sameShape(other Release) bool {
	return r.Sync.Equal(other.Sync) && r.Scope.Equal(other.Scope)
}

// unclean reports whether the host may differ from the applied commit.
func (st *State) unclean() bool { return len(st.Dirty) > 0 || st.Unsure }

// upToDate reports that the host has all that the tip would bring.
func (st *State) upToDate(tip repo.SHA, r *Rules) bool {
	return st.Applied.same(st.release(tip, r)) && !st.unclean()
}

const maxDirty = 16

func (st *State) markDirty(r Release) {
	if slices.ContainsFunc(st.Dirty, r.same) {
		return
	}
	st.Dirty = append(st.Dirty, r)
	if len(st.Dirty) > maxDirty {
		st.Dirty, st.Unsure = st.Dirty[1:], true
	}
}

// releases lists all that the host is at, was at, or may soon be at.
func (st *State) releases() []Release {
	all := slices.Concat([]Release{st.Applied}, st.Past, st.Dirty)
	for _, q := range st.Questions {
		if q.Void == "" {
			all = append(all, q.Release)
		}
	}
	if st.Approved != nil {
		all = append(all, st.Approved.Release)
	}
	if st.Scheduled != nil {
		all = append(all, st.Scheduled.Release)
	}
	for _, u := range st.Undone {
		all = append(all, u.From, u.To)
	}
	if st.InProgress != nil {
		all = append(all, st.InProgress.Release)
	}
	return all
}

func (st *State) pins() repo.Pins {
	pins := repo.Pins{Applied: st.Applied.SHA}
	kept := append(st.releases(), Release{SHA: st.Newest})
	for _, m := range st.quietTags() {
		kept = append(kept, Release{SHA: m.SHA})
	}
	for _, r := range kept {
		if !r.SHA.IsZero() && r.SHA != pins.Applied && !slices.Contains(pins.Others, r.SHA) {
			pins.Others = append(pins.Others, r.SHA)
		}
	}
	for _, r := range st.releases() {
		pins.Scoped = append(pins.Scoped, repo.Scoped{SHA: r.SHA, Scope: r.Scope})
		if r.Tag.Name != "" && r.Tag.ID != r.SHA {
			pins.Tags = append(pins.Tags, r.Tag.ID)
		}
	}
	return pins
}
