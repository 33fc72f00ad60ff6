package message

import (
	"slices"

	"pullgate/internal/fleet"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// No is an earlier refusal, or failure, for which a commit needs a person.
type No struct {
	Kind verdict.Kind
	SHA  repo.SHA
	// Paths are those of it that the commit changes.
	Paths []string
	// Host is the member on which it was said, if not here.
	Host fleet.Host
}

// noWarnings has one line for each kind of no, under the name of the latest.
func noWarnings(noes []No) (warnings []warning) {
	for _, kind := range []struct {
		of   []verdict.Kind
		what spool.HTML
	}{
		{[]verdict.Kind{verdict.Skipped}, "you skipped"},
		{[]verdict.Kind{verdict.Stopped}, "you stopped"},
		{[]verdict.Kind{verdict.Left, verdict.Reverted}, "you undid"},
		{[]verdict.Kind{verdict.Failed}, ""},
		{[]verdict.Kind{verdict.Forgotten}, ""},
	} {
		var last No
		var paths []string
		commits := map[repo.SHA]bool{}
		for _, n := range noes {
			if slices.Contains(kind.of, n.Kind) {
				last, paths, commits[n.SHA] = n, append(paths, n.Paths...), true
			}
		}
		paths = slices.Compact(slices.Sorted(slices.Values(paths)))
		name, what := shortSHA(last.SHA), kind.what
		if len(commits) > 1 {
			name += format(" and %d more", len(commits)-1)
		}
		if last.Host != "" {
			what += " on " + Mono(string(last.Host))
		}
		label := format("Changes a file of %s, which %s", name, what)
		switch {
		case last.Kind == "":
			continue
		case last.Kind == verdict.Failed:
			label = format("This has the same files as %s, which failed", name)
		case last.Kind == verdict.Forgotten:
			label, paths = "pullgate does not remember all that was refused here, and this may repeat some of it", nil
		case len(paths) == 0:
			label = format("This would stand in for %s, which %s", name, what)
		}
		w := listed(label, review.Warning[string]{Count: len(paths), Examples: paths}, Mono)
		w.always = true
		warnings = append(warnings, w)
	}
	return warnings
}
