package install

import (
	"cmp"
	"errors"

	"pullgate/internal/digest"
)

// OwnConfig is the instance's config, which an apply may change. Reading it writes
// nothing, and a refusal is a *problem.Refusal.
type OwnConfig interface {
	// Reach reads it afresh, and gives what Recipe.Reach would now be.
	Reach() (digest.Sum, error)
}

// ErrNewWay is a change of how the host reaches its servers that no run has tried.
var ErrNewWay = errors.New("it changes how this host reaches its repo or its fleet, and no run has worked with that")

// Lockout says why the next commit might not reach the host, after an apply that
// began with this recipe: ErrNewWay, or the config's refusal.
func (h Host) Lockout(began Recipe) error {
	reach, err := h.Config.Reach()
	if err == nil && reach != began.Reach && !began.Reach.IsZero() {
		return ErrNewWay
	}
	return err
}

// WithLockout adds a lockout to a failure, or makes one of it. Either may be nil.
func WithLockout(f *Failure, lockout error) *Failure {
	if lockout != nil {
		f = cmp.Or(f, new(Failure))
		f.Lockout = lockout
	}
	return f
}
