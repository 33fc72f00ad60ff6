package setup

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"pullgate/internal/config"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

func refuse(place, cause, fix string) error {
	return &problem.Refusal{Problems: []*problem.Problem{{Place: place, Cause: cause, Fix: fix}}}
}

// keyOf is the config key that a problem is about.
func keyOf(p *problem.Problem) string { return p.Place[strings.LastIndex(p.Place, " ")+1:] }

// asRefusal is for an answer that is wrong, as opposed to a step that failed.
func asRefusal(err error) error { return &problem.Refusal{Problems: problemsIn(err)} }

// problemsIn gives any error a place and a fix.
func problemsIn(err error) []*problem.Problem {
	if err == nil {
		return nil
	}
	if r, ok := errors.AsType[*problem.Refusal](err); ok {
		return r.Problems
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return []*problem.Problem{p}
	}
	if e, ok := errors.AsType[*safefs.Error](err); ok {
		return []*problem.Problem{config.FileProblem(e)}
	}
	cause, fix, _ := strings.Cut(err.Error(), "\n  fix: ")
	place := "pullgate"
	if path, rest, ok := strings.Cut(cause, ": "); ok && filepath.IsAbs(path) {
		place, cause = path, rest
	}
	return []*problem.Problem{{Place: place, Cause: cause, Fix: cmp.Or(fix, "look for the reason in: journalctl -t pullgate")}}
}

// about reports whether all of err is about the given keys.
func about(err error, keys ...string) bool {
	return !slices.ContainsFunc(problemsIn(err), func(p *problem.Problem) bool { return !slices.Contains(keys, keyOf(p)) })
}

func joinProblems(problems []*problem.Problem) (err error) {
	for _, p := range problems {
		err = errors.Join(err, p)
	}
	return err
}
