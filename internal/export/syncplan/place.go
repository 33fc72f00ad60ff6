package syncplan

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// Place is one entry of [[sync]]: a directory or a file of the repo, and where
// on the host it goes.
type Place struct {
	To      string `json:"to"`             // an absolute, clean path on the host
	From    string `json:"from,omitempty"` // a clean path in the repo; empty for its top
	Owner   Owner  `json:"owner,omitzero"`
	Mode    Perm   `json:"mode,omitempty"`
	DirMode Perm   `json:"dir_mode,omitempty"`
	Vars    Vars   `json:"vars,omitzero"`

	Outer string `json:"-"` // the To of the outermost place around it, in the places of a plan
}

// Vars is what fills in a place's templates. With the zero value it has none.
type Vars struct {
	Host  string `json:"host"`
	Files Paths  `json:"files,omitempty"` // of the repo; a later one wins
}

// On reports that the place's NAME.tmpl arrives as NAME.
func (v Vars) On() bool { return v.Host != "" }

// Paths is a list, a path to a line, so that == can compare places.
type Paths string

// JoinPaths takes paths that have no line break.
func JoinPaths(paths ...string) Paths { return Paths(strings.Join(paths, "\n")) }

// List is what JoinPaths was given.
func (ps Paths) List() []string {
	return strings.FieldsFunc(string(ps), func(r rune) bool { return r == '\n' })
}

// Outermost is the To of the outermost place that this one lies in, or its own.
// From there down, a symlink may be a commit's.
func (p *Place) Outermost() string { return cmp.Or(p.Outer, p.To) }

// Owner is what the config names, and the IDs that this stood for when it was
// read. The zero value means that the config names none.
type Owner struct {
	Name string `json:"name"`
	UID  int    `json:"uid"`
	GID  int    `json:"gid"`
}

func (p *Place) fresh(perm Perm) Access {
	if p.Owner.Name == "" {
		return Access{Perm: perm, UID: Self, GID: Self}
	}
	return Access{Perm: perm, UID: p.Owner.UID, GID: p.Owner.GID}
}

// FileAccess is the access of a file with git's mode that takes the place of
// was: what the config sets, else what was had, else root's 0644.
func (p *Place) FileAccess(mode repo.FileMode, was Found) Access {
	a := p.fresh(0o644)
	if was.regular() && mode != repo.ModeSymlink {
		kept := was.forNewContent()
		if p.Owner.Name != "" {
			kept.UID, kept.GID = a.UID, a.GID
		}
		a = kept
	}
	if mode != repo.ModeExec {
		a = a.withPerm(a.Perm &^ 0o111)
	} else if a.Perm&0o100 == 0 {
		a = a.withPerm(a.Perm.runnable())
	}
	return p.configured(a, mode)
}

// configured gives a file the mode that the config sets, if it sets one.
func (p *Place) configured(a Access, mode repo.FileMode) Access {
	switch {
	case p.Mode == 0 || mode == repo.ModeSymlink:
		return a
	case mode == repo.ModeExec:
		return a.withPerm(p.Mode.runnable())
	}
	return a.withPerm(p.Mode)
}

// DirAccess is the access of a new directory of the place.
func (p *Place) DirAccess(dir string) Access {
	switch {
	case p.DirMode != 0:
		return p.fresh(p.DirMode)
	case dir == p.To:
		return p.fresh(0o750)
	}
	return p.fresh(0o755)
}

// differs says how found is not the entry as this place has it, if it is not.
// A mode or an owner counts only if the config sets it.
func (p *Place) differs(e *repo.Entry, found Found) How {
	switch {
	case found.Presence != Present:
		return Deleted
	case found.ID != e.ID || found.regular() != (e.Mode != repo.ModeSymlink):
		return Edited
	case !found.regular():
		return ""
	case p.Mode == 0 && found.Mode != e.Mode, p.Mode != 0 && found.Perm != p.FileAccess(e.Mode, found).Perm,
		p.Owner.Name != "" && !p.owns(found):
		return Reassigned
	}
	return ""
}

func (p *Place) owns(found Found) bool {
	if p.Owner.Name == "" {
		return found.Own
	}
	return found.UID == p.Owner.UID && found.GID == p.Owner.GID
}

// entries are the files of a tree that the place names.
func (p *Place) entries(t *repo.Tree) []repo.Entry {
	if e := t.Find(p.From); e != nil {
		return []repo.Entry{*e}
	}
	return t.Under(p.From)
}

// Empty reports that From matches no file of the tree.
func (p *Place) Empty(t *repo.Tree) bool { return p.From != "" && len(p.entries(t)) == 0 }

// target is where a path at or below From goes.
func (p *Place) target(source string) string {
	if p.From == "" {
		return p.To + "/" + source
	}
	return p.To + source[len(p.From):]
}

// source is the path in the repo that goes to target.
func (p *Place) source(target string) string {
	return strings.TrimPrefix(path.Join(p.From, target[len(p.To):]), "/")
}

// inside reports whether at is dir, or lies below it.
func inside(at, dir string) bool {
	return strings.HasPrefix(at, dir) && (len(at) == len(dir) || at[len(dir)] == '/')
}

// Places are all entries of a config. No two have the same To.
type Places []Place

// At is the place that a path on the host belongs to, or nil. Where one place
// lies in another, that is the inner one.
func (ps Places) At(target string) (inner *Place) {
	for i := range ps {
		if inside(target, ps[i].To) && (inner == nil || len(ps[i].To) > len(inner.To)) {
			inner = &ps[i]
		}
	}
	return inner
}

// nested is a copy in which each place knows its Outermost.
func (ps Places) nested() Places {
	ps = slices.Clone(ps)
	for i := range ps {
		for _, other := range ps {
			if inside(parent(ps[i].Outermost()), other.To) {
				ps[i].Outer = other.To
			}
		}
	}
	return ps
}

// Targets lists the paths on the host that a path of the repo goes to.
func (ps Places) Targets(source string) (targets []string) {
	for i := range ps {
		if p := &ps[i]; (p.From == "" || inside(source, p.From)) && ps.At(p.target(source)) == p {
			targets = append(targets, p.target(source))
		}
	}
	return targets
}

// Sources lists each place's From.
func (ps Places) Sources() (all []string) {
	for _, p := range ps {
		all = append(all, p.From)
	}
	return all
}

// Equal reports whether both have the same places, in whatever order.
func (ps Places) Equal(other Places) bool {
	return len(ps) == len(other) && !slices.ContainsFunc(ps, func(p Place) bool { return !slices.Contains(other, p) })
}

// Name is a path on the host as the owner reads it: from the top of the only
// place, and else whole.
func (ps Places) Name(target string) string {
	if len(ps) == 1 {
		return strings.TrimPrefix(target, ps[0].To+"/")
	}
	return target
}

// Names is Name for each.
func (ps Places) Names(targets []string) (names []string) {
	for _, target := range targets {
		names = append(names, ps.Name(target))
	}
	return names
}

// Nowhere lists those of the repo's paths that go to no place, and fill in no template.
func (ps Places) Nowhere(sources []string) []string {
	var vars []string
	for _, p := range ps {
		vars = append(vars, p.Vars.Files.List()...)
	}
	return slices.DeleteFunc(slices.Clone(sources), func(source string) bool {
		return ps.Targets(source) != nil || slices.Contains(vars, source)
	})
}

// MarshalJSON writes a single place as an object, which the first format of the
// state has, and several as a list.
func (ps Places) MarshalJSON() ([]byte, error) {
	if len(ps) == 1 {
		return json.Marshal(ps[0])
	}
	return json.Marshal([]Place(ps))
}

func (ps *Places) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return spool.DecodeStrict(data, (*[]Place)(ps))
}
