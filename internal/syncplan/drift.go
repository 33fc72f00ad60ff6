package syncplan

import (
	"slices"
	"strings"

	"pullgate/internal/digest"
)

// Drift is the files that a sync would overwrite or delete, though pullgate did
// not leave them as they are.
type Drift struct {
	Count  int        `json:"count"`
	Paths  []string   `json:"paths,omitempty"` // the first maxDriftPaths
	Digest digest.Sum `json:"digest"`          // of all
}

const maxDriftPaths = 100

func newDrift(paths []string) Drift {
	if len(paths) == 0 {
		return Drift{}
	}
	slices.Sort(paths)
	return Drift{len(paths), paths[:min(len(paths), maxDriftPaths)], digest.Of([]byte(strings.Join(paths, "\x00")))}
}

// Covers reports whether a question that showed d showed all of found.
func (d Drift) Covers(found Drift) bool {
	return d.Digest == found.Digest || found.Count == len(found.Paths) &&
		!slices.ContainsFunc(found.Paths, func(p string) bool { return !slices.Contains(d.Paths, p) })
}
