package drive

import (
	"errors"

	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
)

var errNotNamed = errors.New("the board has no order of the lead for this host")

// tryNewWay is the run that an apply waits for, if it has changed how the host
// reaches its servers. It returns why that does not work.
func (p *process) tryNewWay() error {
	pr := p.State().InProgress
	if !pr.AwaitsRun(p.Now()) {
		return nil
	}
	if p.Configure(); p.Idle() != "" {
		return nil
	}
	err := p.Refusal()
	if err == nil {
		_, err = p.source.Fetch()
	}
	if err == nil && p.sections.Member != nil {
		var reached bool
		if reached, err = p.pollFleet(); !reached && err == nil { // it was overtaken
			return nil
		} else if m := p.sections.Member; err == nil && m != nil && m.Target.IsZero() {
			err = errNotNamed
		}
	}
	switch {
	case gate.Unsaved(err):
		return err
	case errors.Is(err, turn.ErrOvertaken), p.Clock.Stopping(): // which proves nothing
		return nil
	}
	p.Reached(pr.ID, err)
	return errors.Join(p.Commit(), err)
}

// newPlaces reports that the config now puts the applied commit elsewhere, as
// after an apply that shipped a drop-in. That takes a question of its own.
func (p *process) newPlaces() bool {
	applied := p.State().Applied
	r, err := p.w.Config()
	return err == nil && !applied.Same(r.Release(applied.SHA, applied.Tag))
}
