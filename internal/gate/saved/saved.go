// Package saved is the layout of state.json: the drivers' sections beside the core's
// part, and the conversion of what earlier releases wrote.
package saved

import (
	"cmp"

	"pullgate/internal/fleet/lead"
	"pullgate/internal/fleet/member"
	"pullgate/internal/gate"
	"pullgate/internal/gate/ask"
	"pullgate/internal/gate/drift"
	"pullgate/internal/gate/follow"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/tell"
	"pullgate/internal/gate/turn"
	"pullgate/internal/spool"
)

// Sections has one for each driver.
type Sections struct {
	turn.Common
	tell.Remarks
	marks.Verdicts
	follow.Trail
	ask.Asking
	drift.Known
	lead.Leading
	member.Membership
}

// File is the whole of it. The core's Tx is the only writer.
type File struct {
	gate.State
	Sections `json:"sections"`
}

// Read opens a file of any version.
func Read(data []byte, w turn.World) (*File, error) {
	data, err := Upgrade(data, w)
	if err != nil {
		return nil, err
	}
	f := new(File)
	return f, cmp.Or(spool.DecodeStrict(data, f), f.Check())
}
