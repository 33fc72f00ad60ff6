package drive

import (
	"pullgate/internal/gate/status"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
)

// Liveness is one look of "pullgate wait". It takes no lock, and writes nothing.
func Liveness(w turn.World, prefix repo.Prefix) (status.Liveness, error) {
	p, err := peek(w)
	if err != nil {
		return status.Liveness{}, err
	}
	p.Configure()
	return status.Reader{Driver: p.ask, Lead: p.lead}.Liveness(prefix)
}
