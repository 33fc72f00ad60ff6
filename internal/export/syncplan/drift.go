package syncplan

import (
	"slices"
	"strings"

	"pullgate/internal/digest"
)

// How is the way in which a file is not as pullgate left it.
type How string

const (
	Edited     How = "edited"
	Deleted    How = "deleted"
	Reassigned How = "mode or owner"
)

// Difference is a path that is not as pullgate left it.
type Difference struct {
	Name  string // as the owner reads it
	How   How
	Found Found
}

// Drift is a list of differences as the state keeps it.
type Drift struct {
	Count  int        `json:"count"`
	Paths  []string   `json:"paths,omitempty"` // the first maxDriftPaths
	Digest digest.Sum `json:"digest"`          // of all
	// How has those of Paths that were not just edited.
	How map[string]How `json:"how,omitempty"`
}

const maxDriftPaths = 100

func newDrift(all []Difference) (d Drift) {
	if len(all) == 0 {
		return d
	}
	names := make([]string, len(all))
	for i, one := range all {
		names[i] = one.Name
	}
	d.Count, d.Digest = len(all), digest.Of([]byte(strings.Join(names, "\x00")))
	d.Paths = names[:min(len(names), maxDriftPaths)]
	for i, name := range d.Paths {
		if all[i].How == Edited {
			continue
		}
		if d.How == nil {
			d.How = map[string]How{}
		}
		d.How[name] = all[i].How
	}
	return d
}

// Covers reports whether one who was shown d has seen all of found.
func (d Drift) Covers(found Drift) bool {
	return d.Digest == found.Digest || found.Count == len(found.Paths) &&
		!slices.ContainsFunc(found.Paths, func(p string) bool { return !slices.Contains(d.Paths, p) })
}

// Labels are the paths, each with what happened to it unless that was an edit.
func (d Drift) Labels() []string {
	labels := slices.Clone(d.Paths)
	for i, name := range d.Paths {
		if how := d.How[name]; how != "" {
			labels[i] += " (" + string(how) + ")"
		}
	}
	return labels
}
