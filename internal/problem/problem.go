// Package problem is an error with its place, its cause and its fix.
package problem

import (
	"cmp"
	"errors"
	"strings"
)

// Problem is an error that a person can mend: where, what, and how. Those three
// are prose. Code goes by the other fields.
type Problem struct {
	Place string `json:"place"`
	Cause string `json:"problem"`
	Fix   string `json:"fix"`

	Key  string `json:"-"` // of a config, once Place also names the file
	Kind Kind   `json:"-"`
	Err  error  `json:"-"`
}

// Kind tells apart the problems that some caller treats in a way of their own.
type Kind int

const (
	Missing Kind = iota + 1 // a file does not exist
	Foreign                 // a file belongs to another user
	Secret                  // a value holds credentials, and must not be repeated
	Clock                   // the host's clock is wrong
)

// New is a problem as an error.
func New(place, cause, fix string) *Problem { return &Problem{Place: place, Cause: cause, Fix: fix} }

func (p *Problem) Error() string { return p.Place + ": " + p.Cause + "\n  fix: " + p.Fix }
func (p *Problem) Unwrap() error { return p.Err }

// In places a problem, whose place is a key, in that key's file.
func (p Problem) In(file string) *Problem {
	p.Key, p.Place = p.Place, file+": "+p.Place
	return &p
}

// Under restates a file's problem as one of the key that names the file.
func (p Problem) Under(key string) *Problem {
	p.Place, p.Cause = key, p.Place+" "+p.Cause
	return &p
}

// Subject is the key or the flag that the problem is about.
func (p *Problem) Subject() string { return cmp.Or(p.Key, p.Place) }

// Refusal is a config or a managed policy that pullgate will not start with.
// It lists every problem found.
type Refusal struct {
	Problems []*Problem
	// Policy is set when the managed policy is the cause. The owner may not
	// have touched anything, and so is told at once.
	Policy bool
}

// Refuse is a refusal with one problem.
func Refuse(place, cause, fix string) error {
	return &Refusal{Problems: []*Problem{New(place, cause, fix)}}
}

func (r *Refusal) Error() string {
	lines := make([]string, len(r.Problems))
	for i, p := range r.Problems {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// convertible is an error of another type that has a problem's parts.
type convertible interface {
	error
	Problem() *Problem
}

// All lists the problems in err. Any error has at least one.
func All(err error) []*Problem {
	if err == nil {
		return nil
	}
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r.Problems
	}
	if p, ok := errors.AsType[*Problem](err); ok {
		return []*Problem{p}
	}
	if e, ok := errors.AsType[convertible](err); ok {
		return []*Problem{e.Problem()}
	}
	return []*Problem{{Place: "pullgate", Cause: err.Error(), Fix: "look for the reason in: journalctl -t pullgate", Err: err}}
}
