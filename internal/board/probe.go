package board

import "pullgate/internal/fleet"

// Probe finds whether this host may read and write the board, and changes nothing.
func (b Board) Probe() error {
	if _, err := b.List([]fleet.Ref{b.Name.OrderRef()}); err != nil {
		return err
	}
	if _, local := b.localDir(); local {
		return nil
	}
	return b.retrying(b.Remote.MayPush)
}
