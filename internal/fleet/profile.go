package fleet

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"pullgate/internal/digest"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
)

// Sum is the start of a SHA-256, which is enough to know something again. Empty
// means none.
type Sum string

// SumOf shortens a digest.
func SumOf(full digest.Sum) Sum {
	if full.IsZero() {
		return ""
	}
	return Sum(full.String()[:sumDigits])
}

const sumDigits = 16

func sumOf[T any](v T) Sum {
	data, _ := json.Marshal(v) // of plain data
	return SumOf(digest.Of(data))
}

func filesSum(r change.Release) Sum { return sumOf(change.Release{Scope: r.Scope, Sync: r.Sync}) }

// watchesSum changes with the host's commit, from which the lead has counted.
func watchesSum(watched pattern.Globs, host change.Host) Sum {
	return sumOf(struct {
		Watched pattern.Globs
		From    repo.SHA
	}{watched, host.Applied.SHA})
}

// Profile describes a member, as far as the lead needs to ask for it. A member of
// an earlier release sends none.
type Profile struct {
	// Files stands for its scope and places, Watches for its watched paths, and
	// Edits for the names of the files that were edited by hand.
	Files   Sum `json:"files"`
	Watches Sum `json:"watches"`
	Edits   Sum `json:"edits,omitempty"`
	// Layout is empty if it does not fit. The worst is then assumed.
	Layout Layout `json:"layout,omitempty"`
	// Reshaped says that its scope or places are not those of the applied commit.
	Reshaped bool `json:"reshaped,omitempty"`
	// Dirty is a commit that it may be part way to. Unsure says that there may be more.
	Dirty  repo.SHA `json:"dirty,omitzero"`
	Unsure bool     `json:"unsure,omitempty"`

	Health        bool `json:"health,omitempty"`
	AllowRollback bool `json:"allow_rollback,omitempty"`
}

// Setup is which paths of the repo land on a member, and what it thinks of them.
type Setup struct {
	Now Shape `json:"now"`
	// Was is the shape of the applied commit, if that is another.
	Was *Shape `json:"was,omitempty"`
	// OnlySync says that no command reads the tree.
	OnlySync bool `json:"only_sync,omitempty"`
	// OnChange are the places that have that command. What it is, the board need not know.
	OnChange []string `json:"on_change,omitempty"`
	// Own are the paths that land on pullgate's own config or commands.
	Own   pattern.Globs `json:"own,omitempty"`
	Watch pattern.Globs `json:"watch,omitempty"`
	Hide  pattern.Globs `json:"hide,omitempty"`
}

// Shape is a scope, and where its files go.
type Shape struct {
	Scope  pattern.List `json:"scope,omitempty"`
	Places []Landing    `json:"places,omitempty"`
}

// Landing is as much of a [[sync]] entry as says which files it gets.
type Landing struct {
	From string        `json:"from,omitempty"`
	To   string        `json:"to"`
	Vars syncplan.Vars `json:"vars,omitzero"`
}

func shapeOf(r change.Release) Shape {
	s := Shape{Scope: r.Scope}
	for _, p := range r.Sync {
		s.Places = append(s.Places, Landing{p.From, p.To, p.Vars})
	}
	return s
}

// Release is a commit in this shape.
func (s Shape) Release(sha repo.SHA) change.Release {
	r := change.Release{SHA: sha, Scope: s.Scope}
	for _, p := range s.Places {
		r.Sync = append(r.Sync, syncplan.Place{From: p.From, To: p.To, Vars: p.Vars})
	}
	return r
}

func (s Shape) valid() bool {
	return !slices.ContainsFunc(s.Scope, func(p pattern.Pattern) bool { return pattern.CheckEntry(string(p)) != nil }) &&
		!slices.ContainsFunc(s.Places, func(p Landing) bool {
			return !path.IsAbs(p.To) || path.Clean(p.To) != p.To || p.To == "/" || p.From != "" && path.Clean("/"+p.From) != "/"+p.From
		})
}

// Layout is a Setup in JSON. Most members have the same, and the lead compares them
// far more often than it reads one.
type Layout string

// maxLayoutBytes lets a report fit its limit, and a full fleet the lead's state.
const maxLayoutBytes = 12 << 10

// Setup reads a stranger's text, and reports whether that is sound.
func (l Layout) Setup() (s Setup, ok bool) {
	ok = len(l) <= maxLayoutBytes && json.Unmarshal([]byte(l), &s) == nil && s.Now.valid() && (s.Was == nil || s.Was.valid()) &&
		!slices.ContainsFunc(slices.Concat(s.Own, s.Watch, s.Hide), func(g pattern.Glob) bool { return g.Check() != nil })
	return s, ok
}

// Describe makes the profile of a host whose config puts commits there as today is.
func Describe(host change.Host, today change.Release, s Setup, edits syncplan.Drift) Profile {
	p := Profile{Files: filesSum(today), Watches: watchesSum(slices.Concat(s.Watch, s.Own), host), Edits: SumOf(edits.Digest),
		Unsure: host.Unsure || len(host.Dirty) > 1}
	s.Now = shapeOf(today)
	if applied := host.Applied; !applied.SHA.IsZero() && (!applied.Scope.Equal(today.Scope) || !applied.Sync.Equal(today.Sync)) {
		p.Reshaped, s.Was = true, new(shapeOf(applied))
	}
	if len(host.Dirty) == 1 {
		p.Dirty = host.Dirty[0].SHA
	}
	p.Layout = s.layout()
	return p
}

func (s Setup) layout() Layout {
	data, _ := json.Marshal(s) // of plain data
	return Layout(data)
}

// LayoutOf is all that is known of a member with no profile.
func LayoutOf(scope pattern.List) Layout { return Setup{Now: Shape{Scope: scope}}.layout() }

// tamed drops what is too long, or is no sum.
func (p Profile) tamed() Profile {
	if quoted, _ := json.Marshal(p.Layout); len(quoted) > maxLayoutBytes {
		p.Layout = ""
	}
	for _, sum := range []*Sum{&p.Files, &p.Watches, &p.Edits} {
		if len(*sum) > sumDigits || strings.Trim(string(*sum), "0123456789abcdef") != "" {
			*sum = sumOf(*sum)
		}
	}
	return p
}
