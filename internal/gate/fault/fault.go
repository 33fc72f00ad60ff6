// Package fault sorts the failures of the host, the network and the chat. A fault
// is retried and reported when it lasts, and marks no commit.
package fault

import (
	"errors"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/message"
	"pullgate/internal/problem"
)

// Kind is what a run failed at.
type Kind string

const (
	Config Kind = "config"
	Policy Kind = "policy"
	Fetch  Kind = "fetch"
	Board  Kind = "board"
	Sync   Kind = "sync"
	Other  Kind = "other"
	// Only status has these: a run does not fail at them, or cannot save that.
	Apply Kind = "apply"
	State Kind = "state"
	Disk  Kind = "disk"
)

// Trouble is what a lasting fault of this kind means for the instance.
func (k Kind) Trouble() message.Trouble {
	switch k {
	case Config:
		return message.ConfigRefused
	case Policy:
		return message.PolicyRefuses
	case Fetch:
		return message.FetchFails
	case Board:
		return message.BoardFails
	case Sync:
		return message.SyncBlocked
	}
	return message.RunsFail
}

// Fault is an unbroken series of failed runs.
type Fault struct {
	Kind  Kind      `json:"kind"`
	Cause string    `json:"cause"` // of the latest
	Since time.Time `json:"since"`
	Told  time.Time `json:"told,omitzero"`
}

// Refusal reports a config that is refused.
func (f Fault) Refusal() bool { return f.Kind == Config || f.Kind == Policy }

type marked struct {
	error
	kind Kind
}

func (e marked) Unwrap() error { return e.error }

// Of marks err as a fault of that kind.
func Of(kind Kind, err error) error { return marked{err, kind} }

// KindOf sorts an error.
func KindOf(err error) Kind {
	if r, ok := errors.AsType[*problem.Refusal](err); ok && r.Policy {
		return Policy
	} else if ok {
		return Config
	}
	if e, ok := errors.AsType[marked](err); ok {
		return e.kind
	}
	if _, ok := errors.AsType[*syncplan.Obstacle](err); ok {
		return Sync
	}
	return Other
}
