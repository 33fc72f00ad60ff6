// Package change works out what a release would change on a host, and holds it
// to that host's rules. One host, a lead and a member all use it, before the
// question and again before the apply. It makes no system call.
package change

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

// Same reports whether both put the same files on the host.
func (r Release) Same(other Release) bool {
	return r.Is(other) && r.Sync.Equal(other.Sync) && r.Scope.Equal(other.Scope)
}

// Is reports the same commit under the same name.
func (r Release) Is(other Release) bool {
	return r.SHA == other.SHA && SameTag(r.Tag.Name, other.Tag.Name)
}

// SameTag holds where either has none, so that a branch's commit equals its tag.
func SameTag(a, b string) bool { return a == b || a == "" || b == "" }

// Host is what a host runs, and what it ran.
type Host struct {
	Applied Release `json:"applied,omitzero"`
	// Newest is what a commit must descend from. It differs from the applied
	// commit only after a rollback.
	Newest repo.SHA  `json:"newest,omitzero"`
	Past   []Release `json:"past,omitempty"` // oldest first
	// Dirty are the releases tried since the last good apply or rollback: the
	// host may be anywhere between them and the applied one. Unsure says that
	// the list is not complete.
	Dirty  []Release `json:"dirty,omitempty"`
	Unsure bool      `json:"unsure,omitempty"`
	// Held is the commit whose apply failed, and was not undone.
	Held repo.SHA `json:"held,omitzero"`
	// Owed are the entries of [[sync]], by their To, whose files may have changed
	// since their on_change last succeeded.
	Owed []string `json:"owed,omitempty"`
}

// Unclean reports whether the host may differ from the applied commit.
func (h Host) Unclean() bool { return len(h.Dirty) > 0 || h.Unsure }

// Ran finds the applied or past release with r's commit and files.
func (h Host) Ran(r Release) (Release, bool) {
	for _, ran := range append([]Release{h.Applied}, h.Past...) {
		if ran.Is(r) && ran.Scope.Equal(r.Scope) && !r.SHA.IsZero() {
			return ran, true
		}
	}
	return Release{}, false
}

// Clone shares nothing with r.
func (r Release) Clone() Release {
	r.Scope, r.Sync = slices.Clone(r.Scope), slices.Clone(r.Sync)
	return r
}

// Clone shares nothing with h.
func (h Host) Clone() Host {
	h.Applied, h.Past, h.Dirty = h.Applied.Clone(), slices.Clone(h.Past), slices.Clone(h.Dirty)
	for _, list := range [][]Release{h.Past, h.Dirty} {
		for i, r := range list {
			list[i] = r.Clone()
		}
	}
	return h
}
