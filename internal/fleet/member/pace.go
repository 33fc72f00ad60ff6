package member

import (
	"errors"
	"log/slog"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
	"pullgate/internal/plain"
)

// NextLook is when to run again. Zero leaves that to the timer.
func (d *Driver) NextLook() time.Time { return d.Member.NextLook(d.facts(), d.Now()) }

// fetchAhead gets the commit of a rollout whose wave is yet to come. It judges
// nothing and tries once, since the order brings a fetch of its own.
func (d *Driver) fetchAhead() error {
	m, coming := d.Member, d.Member.Turn
	if f := d.facts(); coming.Commit.IsZero() || coming.Commit == m.Target.Commit || coming.Commit == m.Fetched ||
		f.Paused || !f.Busy.IsZero() {
		return nil
	}
	m.Fetched = coming.Commit
	_, err := d.fetchOrdered(fleet.Target{Move: fleet.Move{Commit: coming.Commit}, Terms: fleet.Terms{Tag: coming.Tag}})
	if gate.Unsaved(err) || errors.Is(err, turn.ErrOvertaken) || d.Rules() == nil {
		return err
	} else if err != nil {
		d.Log(slog.LevelInfo, "the coming commit was not fetched ahead: "+plain.Clean(plain.FirstLine(err.Error())))
	}
	return nil
}
