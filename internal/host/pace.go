package host

import (
	"errors"
	"os"
	"time"

	"pullgate/internal/safefs"
)

// nextRunFile is empty, and its time of modification is when a run is due. It is
// never synced: without it, there is still the timer.
const nextRunFile = "next-run"

const (
	// paceStep is how often Pace looks, since any run may move the time.
	paceStep = 200 * time.Millisecond
	// paceLinger outlasts a usual run, so that one Pace serves a whole rollout.
	paceLinger = 5 * time.Second
)

// TakeNudge comes before a run looks at anything, so that a nudge after it starts
// another run. It reports whether there was one.
func (h *Host) TakeNudge() (bool, error) {
	err := os.Remove(h.inState(nudgeFile))
	return err == nil, ifThere(err)
}

// RunAt asks for a run ahead of the timer's. The zero time takes that back.
func (h *Host) RunAt(at time.Time) error {
	path := h.inState(nextRunFile)
	if at.IsZero() {
		return ifThere(os.Remove(path))
	}
	temp, err := os.CreateTemp(h.inState(""), safefs.TempPrefix)
	if err != nil {
		return err
	}
	return errors.Join(temp.Close(), os.Chtimes(temp.Name(), at, at), os.Rename(temp.Name(), path))
}

// Pace turns each RunAt into a nudge, once its time has come and the instance is
// not busy. It returns when no run has been asked for in a while.
func (h *Host) Pace() error {
	for idle := time.Duration(0); idle < paceLinger && h.ctx.Err() == nil; time.Sleep(paceStep) {
		asked, err := os.Lstat(h.inState(nextRunFile))
		idle += paceStep
		if err == nil {
			idle, err = 0, h.nudgeIfDue(asked.ModTime())
		}
		if ifThere(err) != nil {
			return err
		}
	}
	return nil
}

func (h *Host) nudgeIfDue(at time.Time) error {
	if time.Now().Before(at) {
		return nil
	}
	for _, lock := range []string{lockFile, fetchLockFile} {
		if busy, err := safefs.Held(h.inState(lock)); busy || err != nil {
			return err
		}
	}
	return os.Rename(h.inState(nextRunFile), h.inState(nudgeFile))
}
