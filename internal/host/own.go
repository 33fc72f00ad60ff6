package host

import (
	"fmt"

	"pullgate/internal/config"
	"pullgate/internal/config/managed"
	"pullgate/internal/digest"
	"pullgate/internal/safefs"
)

// ownConfig is install.OwnConfig. It remembers no policy: one that a commit has
// brought may yet be taken back.
type ownConfig struct{ *Host }

func (o ownConfig) Reach() (digest.Sum, error) {
	c, err := (&Host{dirs: o.dirs, name: o.name, AnyOwner: o.AnyOwner}).load()
	if err != nil {
		return digest.Sum{}, err
	}
	if path := o.dirs.Listener(); c.Rules.Chat && c.Rules.Sync.At(path) != nil && safefs.Exists(path) {
		_, err = managed.LoadListener(path) // or no question would arrive
	}
	return c.Rules.Recipe.Reach, err
}

// reach covers all by which the host gets to its repo and its board, and knows
// its lead: the settings, and the content of the files that they name.
func reach(cfg *config.Instance) digest.Sum {
	r, f := cfg.Repo, cfg.Fleet
	text := fmt.Appendf(nil, "%q\n", []string{r.URL, r.Branch, cfg.Rules.Tags.Pattern, r.Jump, r.Username,
		f.Board, string(cfg.Rules.Fleet.Name), string(cfg.Rules.Fleet.Host)})
	for _, path := range []string{r.DeployKey, r.KnownHosts, r.TokenFile, r.CAFile,
		f.BoardKey, f.BoardTokenFile, f.SigningKey, f.Lead.Path} {
		var data []byte
		if path != "" {
			data, _ = safefs.ReadFile(path, config.MaxKeysSize) // one that is needed refuses the config
		}
		text = fmt.Appendln(text, digest.Of(data))
	}
	return digest.Of(text)
}
