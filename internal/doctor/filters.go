package doctor

import (
	"context"

	"pullgate/internal/config"
	"pullgate/internal/gitstore"
	"pullgate/internal/remote"
)

// filters notes a server that makes a scoped instance fetch the whole repo.
func (d *doctor) filters(ctx context.Context, cfg *config.Instance, server remote.Remote) error {
	if len(cfg.Rules.Scope) == 0 {
		return nil
	}
	const so = ", so this host also downloads and stores the files outside repo.paths"
	offer, err := gitstore.Offers(ctx, server)
	switch {
	case err != nil:
		return err
	case !offer.Filter:
		d.advise(cfg.Name, CheckFetch, "the server", "does not offer to filter a fetch"+so,
			"turn on partial clones there; in a plain repo: git config uploadpack.allowFilter true")
	case !offer.ByID:
		d.advise(cfg.Name, CheckFetch, "the server", "speaks only version 0 of git's protocol and sends no single files"+so,
			"add AcceptEnv GIT_PROTOCOL to its sshd_config, or run in the repo: git config uploadpack.allowReachableSHA1InWant true")
	}
	return nil
}
