package member

import (
	"pullgate/internal/gate"
)

// liftHalt names the pause that a failure has made, for the report, and lifts it if
// an order that holds names it too. No other pause has a name.
func (d *Driver) liftHalt(orderHolds bool) error {
	m := d.Member
	if d.Paused() != gate.PausedByFailure {
		m.Halt = 0
		return nil
	}
	if m.NoteHalt(d.Now()); !orderHolds || m.Lift != m.Halt {
		return nil
	}
	return d.Unpause()
}
