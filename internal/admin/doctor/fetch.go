package doctor

import (
	"context"
	"fmt"

	"pullgate/internal/config"
	"pullgate/internal/gitstore"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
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

// fetchUser says so where the fetch has no user of its own.
func (d *doctor) fetchUser(cfg *config.Instance) {
	server := host.Remote(cfg)
	url, err := server.Parse()
	if as := server.User().Name; err == nil && url.Scheme != remote.Local && as != "" && as != remote.OwnUser {
		d.advise(cfg.Name, CheckUsers, "the fetch",
			fmt.Sprintf("runs as %s, a user that other programs may share, since %s is missing or has an ID of root or the listener", as, remote.OwnUser),
			"make that user with: pullgate init "+string(cfg.Name))
	}
}

func (d *doctor) probeFetch(ctx context.Context, name instance.Name) error {
	cfg, err := host.Load(d.dirs, name)
	if err != nil {
		return err
	}
	server := host.Remote(cfg)
	server.Timeout = min(cfg.FetchTimeout, host.ProbeTimeout)
	err = host.ProbeRepo(ctx, cfg, server)
	if err == nil {
		err = d.filters(ctx, cfg, server)
	}
	return inConfig(cfg.Path, problem.All(err))
}
