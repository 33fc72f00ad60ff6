// Package problem is an error with its place, its cause and its fix.
package problem

import "strings"

// Problem is an error that a person can mend: where, what, and how.
type Problem struct {
	Place string `json:"place"`
	Cause string `json:"problem"`
	Fix   string `json:"fix"`
}

func (p *Problem) Error() string { return p.Place + ": " + p.Cause + "\n  fix: " + p.Fix }

// Refusal is a config or a managed policy that pullgate will not start with.
// It lists every problem found.
type Refusal struct {
	Problems []*Problem
	// Policy is set when the managed policy is the cause. The owner may not
	// have touched anything, and so is told at once.
	Policy bool
}

func (r *Refusal) Error() string {
	lines := make([]string, len(r.Problems))
	for i, p := range r.Problems {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// New is a problem as an error.
func New(place, cause, fix string) *Problem { return &Problem{Place: place, Cause: cause, Fix: fix} }
