package host

import "os"

// TakeNudge comes before a run looks at anything. A nudge after it starts another run.
func (h *Host) TakeNudge() error { return ifThere(os.Remove(h.inState(nudgeFile))) }
