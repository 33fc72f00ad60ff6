package drive

import (
	"errors"

	"pullgate/internal/gate"
	"pullgate/internal/gate/ask"
	"pullgate/internal/gate/fault"
	"pullgate/internal/gate/saved"
	"pullgate/internal/gate/status"
	"pullgate/internal/gate/turn"
	"pullgate/internal/problem"
	"pullgate/internal/review"
)

// The commands that ask and mark nothing. Only Plan takes a lock.

// DriftLook says whether a status looks for drift, which goes through all synced files.
type DriftLook bool

const (
	WithDrift    DriftLook = true
	WithoutDrift DriftLook = false
)

// ReadStatus is "pullgate status".
func ReadStatus(w turn.World, look DriftLook) (s status.Status, err error) {
	p, err := peek(w)
	if err != nil {
		return s, err
	}
	r := status.Reader{Driver: p.ask, Drifts: p.drift, Lead: p.lead, Member: p.member, ConfigPath: w.ConfigPath}
	if err := p.ReadPause(); err != nil {
		return s, err
	}
	if r.Outbox, err = w.Spool.Outbox(); err != nil {
		return s, err
	}
	if r.Poll, err = saved.LastPoll(w.Store); err != nil {
		return s, err
	}
	if st := p.State(); st.InProgress != nil && st.InProgress.Running {
		if r.Busy, err = w.Store.Locked(); err != nil {
			return s, err
		}
		// An apply that ended between the two looks was not cut off.
		if again, err := peek(w); !r.Busy && err == nil && again.State().Serial != st.Serial {
			return ReadStatus(w, look)
		}
	}
	p.Configure()
	s = r.Read()
	if look == WithDrift {
		r.AddDrift(&s)
	}
	return s, nil
}

// Unreadable is the status of an instance for which ReadStatus gave err.
func Unreadable(w turn.World, err error) status.Status {
	paused, _ := w.Store.Paused() // err has the reason
	return status.Unreadable(w.Name, paused, err, w.Clock.Now())
}

// Plan fetches and works out the question as Run would.
func Plan(w turn.World) (preview ask.Preview, err error) {
	err = newProcess(w).fetchingForOwner(func(p *process) error {
		if err := p.ready(); err != nil {
			return err
		}
		err := p.WithRepair(func() (err error) {
			preview, err = p.preview()
			return err
		})
		if gate.Unsaved(err) {
			return err
		}
		return errors.Join(err, w.Runner.Clear())
	})
	return preview, err
}

func (p *process) preview() (preview ask.Preview, err error) {
	tip := p.Tip
	if q := p.State().Open(); q != nil && q.Intent != gate.Forward { // which the host has, also with the server down
		return p.ask.Preview(q.SHA)
	}
	if p.Paused() == "" {
		if tip, err = p.source.Fetch(); err == nil {
			err = p.ready()
		}
	} else if tip.IsZero() {
		err = p.active()
	}
	if err == nil {
		preview, err = p.ask.Preview(tip)
	}
	if err == nil {
		preview.Unmatched, err = p.ask.Unmatched(tip)
	}
	return preview, err
}

// Unmatched names the patterns that match no file of the last fetched commit.
func Unmatched(w turn.World) ([]*problem.Problem, error) {
	p, err := peek(w)
	if err != nil || p.Tip.IsZero() {
		return nil, err
	}
	if p.Configure(); p.Refusal() != nil {
		return nil, p.Refusal()
	}
	return p.ask.Unmatched(p.Tip)
}

// Diff is how the synced files differ from the applied commit.
func Diff(w turn.World) (review.HostDiff, error) {
	p, err := peekConfigured(w)
	if err != nil {
		return review.HostDiff{}, err
	}
	return p.drift.Diff()
}

// SyncObstacle is what would stop the sync of the last fetched commit, if anything would.
func SyncObstacle(w turn.World) error {
	p, err := peekConfigured(w)
	if err != nil || p.Tip.IsZero() || p.State().InProgress != nil {
		return nil // what cannot be judged is no obstacle; status tells why
	}
	c, err := p.Judge().Compare(p.Release(p.Tip), p.Rules().TreeLimits())
	if err == nil {
		_, _, err = p.Trial.Sync(c, nil)
	}
	if fault.KindOf(err) != fault.Sync {
		return nil
	}
	return err
}
