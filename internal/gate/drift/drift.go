// Package drift finds the synced files that were changed on the host. It only reads.
package drift

import (
	"log/slog"
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
	"pullgate/internal/plain"
	"pullgate/internal/review"
)

// Known is its section of the state.
type Known struct {
	// DriftTold is what the last look found, and the owner knows.
	DriftTold syncplan.Drift `json:"drift_told,omitzero"`
}

// Driver looks.
type Driver struct {
	*turn.Turn
	*Known
	host install.Host
}

// New keeps the host to itself.
func New(t *turn.Turn, known *Known, host install.Host) *Driver { return &Driver{t, known, host} }

// lookEvery is how often a run looks for drift.
const lookEvery = 15 * time.Minute

// Possible reports that the host should have the applied commit's files.
func (d *Driver) Possible() bool {
	st := d.State()
	return st.InProgress == nil && len(st.Applied.Sync) > 0
}

// Find compares the host with the applied commit.
func (d *Driver) Find() (syncplan.Survey, error) {
	return d.host.Drift(d.Repo, d.State().Host, review.Unsized())
}

// Watch looks for drift now and then, and tells the owner of what is new. If nothing
// is, the state stays as it is. A look that fails must not keep the fetch from
// repairing the store, so it is only logged; status shows why.
func (d *Driver) Watch() error {
	if r := d.Rules(); !d.Possible() || r == nil || r.Mode == gate.ModeOff {
		return nil
	}
	now := d.Now()
	last, err := d.host.Files.Looked()
	if err == nil && now.Sub(last).Abs() < lookEvery {
		return nil
	}
	var found syncplan.Survey
	if err == nil {
		err = d.host.Files.SetLooked(now)
	}
	if err == nil {
		found, err = d.Find()
	}
	if err != nil {
		d.Log(slog.LevelWarn, "cannot look for drift: "+plain.Clean(err.Error()))
		return nil
	}
	if !d.DriftTold.Covers(found.Drift) {
		d.Notice(d.Say().Drifted(found.Drift))
	}
	d.DriftTold = found.Drift
	return d.Commit()
}

// Diff is how the synced files differ from the applied commit.
func (d *Driver) Diff() (none review.HostDiff, err error) {
	switch {
	case d.State().InProgress != nil:
		return none, d.Deny("an apply is under way", "try again when it has ended: pullgate status %s", d.Name)
	case !d.Possible():
		return none, d.Deny("no applied commit has synced files, so there is nothing to compare", "see [[sync]] in docs/config.md")
	}
	found, err := d.host.Drift(d.Repo, d.State().Host, review.NoLimits())
	if err != nil {
		return none, err
	}
	return review.DiffHost(d.Repo, d.host.Files, found.Plan, d.Rules().Hide)
}
