package doctor

import (
	"errors"
	"fmt"
	"strings"

	"pullgate/internal/config"
	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate/drive"
	"pullgate/internal/host"
	"pullgate/internal/problem"
)

// places finds what would stop the next sync, and notes drift.
func (d *doctor) places(cfg *config.Instance) {
	if len(cfg.Rules.Sync) == 0 {
		return
	}
	h := host.Open(d.ctx, d.dirs, cfg.Name)
	defer h.Close()
	d.addProblems(cfg.Name, CheckSync, drive.SyncObstacle(h.World()))
	if s, _ := drive.ReadStatus(h.World(), drive.WithDrift); s.DriftCount > 0 { // the check of the state names an error
		d.advise(cfg.Name, CheckSync, "the synced files", fmt.Sprintf("differ from the applied commit in %d paths", s.DriftCount), "pullgate diff "+string(cfg.Name))
	}
	for i, place := range cfg.Rules.Sync {
		d.rehearsal(cfg, i, h.World().Runner)
		if d.installed && (strings.HasPrefix(place.To, "/tmp/") || strings.HasPrefix(place.To, "/var/tmp/")) {
			d.advise(cfg.Name, CheckSync, config.SyncKey(i, "to"), "is hidden from the run unit, which takes its files for deleted", "choose a lasting directory, such as one in /srv")
		}
	}
}

// rehearsal tries to lay an overlay on a place, if any entry has validate: each
// rehearsal holds the new files of all.
func (d *doctor) rehearsal(cfg *config.Instance, entry int, runner install.Runner) {
	if cfg.Rules.Recipe.Hooks.Validates() == nil {
		return
	}
	place := &cfg.Rules.Sync[entry]
	_, err := runner.Rehearse(syncplan.Plan{Dirs: []syncplan.Step{{Spot: syncplan.Spot{Path: place.To, Place: place}}}}, nil)
	if o, ok := errors.AsType[*syncplan.Obstacle](err); ok {
		err = problem.New(config.SyncKey(entry, "to"), o.Cause, o.Fix)
	}
	d.addProblems(cfg.Name, CheckSync, err)
}
