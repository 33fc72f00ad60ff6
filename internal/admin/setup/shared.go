package setup

import (
	"bytes"
	"os"
	"slices"

	"pullgate/internal/config"
	"pullgate/internal/config/managed"
	"pullgate/internal/instance"
)

// keyFilesOf lists the files of keys and tokens that a config names.
func keyFilesOf(cfg *config.Instance) []string {
	return append(filesOf(cfg.Fleet), cfg.Repo.DeployKey, cfg.Repo.KnownHosts, cfg.Repo.TokenFile, cfg.Repo.CAFile)
}

// dropInsOf lists an instance's drop-ins, also those that would be refused.
func dropInsOf(dirs config.Dirs, name instance.Name) []string {
	paths, _ := config.ListDropIns(config.DropInDir(dirs.ConfigOf(name))) // none, without the directory
	return paths
}

// usedByOthers gives a test for the files that another instance needs.
func usedByOthers(dirs config.Dirs, name instance.Name) func(path string) bool {
	var named []string
	var unread []byte
	others, _ := config.Instances(dirs) // if they cannot be listed, nothing can be changed there either
	for _, other := range others {
		if other == name {
			continue
		}
		// Even a refused config tells which files it names. Where it or the
		// policy cannot be read at all, its text is searched.
		if cfg, _ := managed.LoadInstance(dirs, other); cfg != nil {
			named = append(named, keyFilesOf(cfg)...)
		} else {
			text, _ := os.ReadFile(dirs.ConfigOf(other))
			unread = append(unread, text...)
			for _, path := range dropInsOf(dirs, other) {
				text, _ = os.ReadFile(path)
				unread = append(unread, text...)
			}
		}
	}
	return func(path string) bool { return slices.Contains(named, path) || bytes.Contains(unread, []byte(path)) }
}
