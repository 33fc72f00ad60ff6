package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pullgate/internal/instance"
)

// Dirs are the three directories in which pullgate keeps things.
type Dirs struct{ Config, State, Spool string }

// DefaultDirs are those of an installed pullgate.
func DefaultDirs() Dirs {
	return Dirs{Config: "/etc/pullgate", State: "/var/lib/pullgate", Spool: "/var/spool/pullgate"}
}

// ConfigOf is the config file of an instance.
func (d Dirs) ConfigOf(name instance.Name) string {
	return filepath.Join(d.Config, string(name)+".toml")
}

// StateOf is the state directory of an instance.
func (d Dirs) StateOf(name instance.Name) string { return filepath.Join(d.State, string(name)) }

// SpoolOf is the spool directory of an instance.
func (d Dirs) SpoolOf(name instance.Name) string { return filepath.Join(d.Spool, string(name)) }

// Listener is the listener's config file.
func (d Dirs) Listener() string { return filepath.Join(d.Config, listenerFile) }

const listenerFile = "listener.toml"

// Instances lists, in order, the instances that have a config file.
func Instances(dirs Dirs) ([]instance.Name, error) {
	files, err := os.ReadDir(dirs.Config)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []instance.Name
	for _, f := range files {
		base, isConfig := strings.CutSuffix(f.Name(), ".toml")
		if name, err := instance.ParseName(base); isConfig && err == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}
