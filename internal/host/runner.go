package host

import (
	"pullgate/internal/export"
	"pullgate/internal/filesync"
	"pullgate/internal/gate"
	"pullgate/internal/sandbox"
)

// runner is gate.Runner. Only check and summary need the config.
type runner struct{ *Host }

func (r runner) trees() export.Trees {
	t := export.Trees{Dir: r.inState(treesDir), Group: -1, Blob: r.repo.Blob}
	if r.good != nil {
		t.Group = r.good.readers
	}
	return t
}

func (r runner) Export(tree, old *gate.Tree, changed []string) (gate.Workspace, error) {
	return r.trees().Export(tree, old, changed)
}

func (r runner) Clear() error { return r.trees().Clear() }

func (r runner) Run(c gate.Command) gate.Result {
	box := sandbox.Runner{Trees: r.inState(treesDir), StateRoot: r.dirs.State, Log: r.log, Output: r.Output}
	if cfg := r.good; cfg != nil {
		box.User, box.Network, box.Required = cfg.CheckUser, cfg.CheckNetwork, cfg.ConfinedChecks
		box.Hide = []string{r.dirs.Spool, cfg.Repo.DeployKey, cfg.Repo.TokenFile, cfg.Env.Path}
	} else if c.Role.Confined() {
		return gate.Result{Outcome: gate.NotStarted, Detail: errNoConfig.Error()}
	}
	return box.Run(r.ctx, c)
}

func (h *Host) files() gate.Files {
	return filesync.Files{Saves: h.inState(gate.SavesDir), Blob: h.repo.Blob}
}
