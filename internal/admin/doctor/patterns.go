package doctor

import (
	"pullgate/internal/config"
	"pullgate/internal/gate/drive"
	"pullgate/internal/host"
)

// patterns only advises: a pattern or a command may wait for files that are yet to come.
func (d *doctor) patterns(cfg *config.Instance) {
	for _, p := range cfg.Awaited {
		d.advise(cfg.Name, CheckConfig, p.Place, p.Cause, p.Fix)
	}
	h := host.Open(d.ctx, d.dirs, cfg.Name)
	defer h.Close()
	notes, err := drive.Unmatched(h.World())
	if err != nil {
		d.advise(cfg.Name, CheckConfig, cfg.Path, "its patterns were not tried: "+err.Error(), "pullgate plan "+string(cfg.Name))
	}
	for _, note := range notes {
		d.advise(cfg.Name, CheckConfig, cfg.PlaceOf(note.Place), note.Cause, note.Fix)
	}
}
