package host

import (
	"pullgate/internal/command"
	"pullgate/internal/config"
	"pullgate/internal/config/managed"
	"pullgate/internal/export"
	"pullgate/internal/export/filesync"
	"pullgate/internal/export/rehearsal"
	"pullgate/internal/export/sandbox"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
)

// runner is install.Runner. Only check and summary need the config.
type runner struct{ *Host }

func (r runner) trees() export.Trees {
	t := export.Trees{Dir: r.inState(treesDir), Group: -1, Blob: r.repo.Blob}
	if r.good != nil {
		t.Group = r.good.readers
	}
	return t
}

func (r runner) Export(tree, old *repo.Tree, changed []string) (command.Workspace, error) {
	return r.trees().Export(tree, old, changed)
}

func (r runner) List(ws command.Workspace, changed, synced []string) (command.Workspace, error) {
	return r.trees().List(ws, changed, synced)
}

func (r runner) Clear() error { return r.trees().Clear() }

func (r runner) Run(c command.Spec) command.Result {
	box := sandbox.Runner{Trees: r.inState(treesDir), StateRoot: r.dirs.State, Log: r.log, Output: r.Output}
	if cfg := r.good; cfg != nil {
		box.User, box.Network, box.Required = cfg.CheckUser, cfg.CheckNetwork, cfg.ConfinedChecks
		box.Hide = []string{r.dirs.Spool, cfg.Repo.DeployKey, cfg.Repo.TokenFile, cfg.Env.Path,
			cfg.Fleet.BoardKey, cfg.Fleet.BoardTokenFile, cfg.Fleet.SigningKey}
	} else if c.Role.Confined() {
		return command.Result{Outcome: command.NotStarted, Detail: errNoConfig.Error()}
	}
	return box.Run(r.ctx, c)
}

func (r runner) Rehearse(plan syncplan.Plan, commands []command.Spec) ([]command.Result, error) {
	return rehearsal.Stage{Files: r.files(), Output: r.Output}.Run(plan, commands)
}

func (h *Host) files() filesync.Files {
	return filesync.Files{Name: h.name, State: h.dirs.StateOf(h.name), Locked: func() bool { return h.locked },
		Blob: h.repo.Blob, Neighbours: h.neighbours}
}

// neighbours lists the places of the other instances, also of one whose config is
// refused, as far as that can be read.
func (h *Host) neighbours() (places []string, _ error) {
	names, err := config.Instances(h.dirs)
	for _, name := range names {
		if name == h.name {
			continue
		}
		if cfg, _ := managed.LoadInstance(h.dirs, name); cfg != nil {
			for _, place := range cfg.Rules.Sync {
				places = append(places, place.To)
			}
		}
	}
	return places, err
}
