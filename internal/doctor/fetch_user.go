package doctor

import (
	"fmt"

	"pullgate/internal/config"
	"pullgate/internal/host"
	"pullgate/internal/remote"
)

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
