package managed

import (
	"os"
	"path/filepath"

	"pullgate/internal/config"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// CheckReadable names the policy's files that an instance's listener cannot
// read. It would take no tap, while root, who can, notices nothing.
func (p *Policy) CheckReadable(dirs config.Dirs) error {
	if p == nil {
		return nil
	}
	names, err := config.Instances(dirs)
	for _, name := range names {
		cfg, _ := config.ReadInstance(dirs, name, p.Content()) // its problems are named elsewhere
		if cfg == nil || !cfg.Rules.Chat {
			continue
		}
		if closed := p.closedTo(cfg.ListenerUser); closed != nil {
			return &problem.Refusal{Problems: closed}
		}
	}
	return err
}

func (p *Policy) closedTo(user string) (closed []*problem.Problem) {
	who, unknown := safefs.LookupUser(user)
	for _, path := range append([]string{filepath.Dir(p.Path)}, p.paths...) {
		info, err := os.Stat(path)
		if err != nil || unknown != nil || who.UID == 0 {
			continue
		}
		mode, owner, need := info.Mode().Perm(), safefs.OwnerOf(info), os.FileMode(0o4)
		if owner.UID == who.UID {
			mode >>= 6
		} else if owner.GID == who.GID {
			mode >>= 3
		}
		if info.IsDir() {
			need = 0o1
		}
		if mode&need == 0 {
			closed = append(closed, problem.New(path, "cannot be read by "+user+", so the listener counts no tap", "chmod go+rX "+safefs.Quote(path)))
		}
	}
	return closed
}
