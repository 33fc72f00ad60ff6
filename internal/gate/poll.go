package gate

import (
	"time"

	"pullgate/internal/plain"
)

// Poll is what changes with every run. It is kept apart from the state and
// never synced, so that an idle poll does not wear the disk. It decides nothing
// about a commit, and a power cut may lose it.
type Poll struct {
	LastRun   time.Time `json:"last_run,omitzero"`
	LastFetch time.Time `json:"last_fetch,omitzero"`
	// Running is set while a run works, so that the next one knows of a kill.
	Running bool `json:"running,omitempty"`
	// Unsaved is the fault of runs that could not write the state.
	Unsaved Fault `json:"unsaved,omitzero"`
}

// lastPoll falls back on the times that version 1 kept in the state.
func lastPoll(w World, st *State) (Poll, error) {
	poll, err := w.Store.LastPoll()
	if poll.LastRun.IsZero() {
		poll.LastRun, poll.LastFetch = st.LastRun, st.LastFetch
	}
	return poll, err
}

// noteUnsaved leaves word for status of a fault that the state cannot record.
func noteUnsaved(w World, cause error) error {
	poll, err := w.Store.LastPoll()
	if err != nil {
		return err
	}
	if poll.Unsaved.Kind == "" {
		poll.Unsaved.Since = w.Clock.Now()
	}
	poll.Running, poll.Unsaved.Kind, poll.Unsaved.Cause = false, FaultDisk, plain.Shorten(causeOf(cause), 500)
	return w.Store.SetPoll(poll)
}
