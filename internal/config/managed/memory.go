package managed

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"pullgate/internal/config"
	"pullgate/internal/digest"
	"pullgate/internal/instance"
	"pullgate/internal/safefs"
)

const (
	memoryName    = "managed.json"
	memoryVersion = 1
	forgetFix     = "; or, if that is meant, run: pullgate managed forget"
)

// memory is the last policy that an instance ran under. Each instance writes
// its own, because its units may write nowhere else, and heeds everyone's.
type memory struct {
	Version int        `json:"version"`
	Policy  digest.Sum `json:"sha256"`
	Serial  int64      `json:"serial"`
	// Verified is the seal of the files that cosign accepted.
	Verified digest.Sum `json:"verified,omitzero"`
}

// memories are by the path of their file.
type memories map[string]memory

func memoryFiles(dirs config.Dirs) ([]string, error) {
	entries, err := os.ReadDir(dirs.State)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !notOurs(err) {
		return nil, err
	}
	var paths []string
	for _, e := range entries {
		name, err := instance.ParseName(e.Name())
		if path := filepath.Join(dirs.StateOf(name), memoryName); err == nil && !e.Type().IsRegular() && safefs.Exists(path) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// notOurs is true when another user looks at root's state: only root remembers.
func notOurs(err error) bool { return errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 }

func recall(dirs config.Dirs) (memories, error) {
	paths, err := memoryFiles(dirs)
	if err != nil {
		return nil, err
	}
	all := memories{}
	for _, path := range paths {
		data, err := safefs.ReadFile(path, config.MaxSize)
		if errors.Is(err, fs.ErrNotExist) || notOurs(err) {
			continue
		} else if err != nil {
			return nil, refusal(err)
		}
		var m memory
		if err := json.Unmarshal(data, &m); err != nil || m.Version != memoryVersion || m.Policy.IsZero() {
			return nil, refuse(path, "is damaged or from a newer pullgate, so the last policy is not known",
				"upgrade pullgate; or see that the right policy is installed and run: pullgate managed forget")
		}
		all[path] = m
	}
	return all, nil
}

func (all memories) verdicts() verdicts {
	known := verdicts{}
	for _, m := range all {
		known[m.Verified] = nil
	}
	return known
}

// admit refuses a policy that is older than one seen before, or gone from dir.
func (all memories) admit(p *Policy, dir string) error {
	if len(all) == 0 {
		return nil
	}
	path := slices.MaxFunc(slices.Sorted(maps.Keys(all)), func(a, b string) int { return cmp.Compare(all[a].Serial, all[b].Serial) })
	switch last := all[path]; {
	case p == nil:
		return refuse(filepath.Join(dir, policyName), fmt.Sprintf("is gone, but this host had a managed policy (SHA-256 %.12s, noted in %s)", last.Policy, path),
			"put the policy back"+forgetFix)
	case p.Serial < last.Serial:
		return refuse(p.Path+": serial", fmt.Sprintf("%d is lower than %d, which this host has seen (noted in %s)", p.Serial, last.Serial, path),
			"ship the current policy"+forgetFix)
	}
	return nil
}

// note writes only when the policy has changed.
func (all memories) note(dirs config.Dirs, name instance.Name, p *Policy) error {
	if p == nil {
		return nil
	}
	path := filepath.Join(dirs.StateOf(name), memoryName)
	m := memory{Version: memoryVersion, Policy: p.Digest, Serial: p.Serial, Verified: p.seal}
	if all[path] == m {
		return nil
	}
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return safefs.WriteFile(path, append(data, '\n'), 0o600, safefs.Self())
}

// Forget drops what every instance remembers of the policy, and returns the
// files that it removed.
func Forget(dirs config.Dirs) (removed []string, err error) {
	paths, err := memoryFiles(dirs)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := errors.Join(os.Remove(path), safefs.SyncDir(filepath.Dir(path))); err != nil {
			return removed, err
		}
		removed = append(removed, path)
	}
	return removed, nil
}
