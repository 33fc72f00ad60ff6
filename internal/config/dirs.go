package config

import (
	"path/filepath"

	"pullgate/internal/gate"
)

// Dirs are the three directories in which pullgate keeps things.
type Dirs struct{ Config, State, Spool string }

// DefaultDirs are those of an installed pullgate.
func DefaultDirs() Dirs {
	return Dirs{Config: "/etc/pullgate", State: "/var/lib/pullgate", Spool: "/var/spool/pullgate"}
}

// ConfigOf is the config file of an instance.
func (d Dirs) ConfigOf(name gate.Name) string { return filepath.Join(d.Config, string(name)+".toml") }

// StateOf is the state directory of an instance.
func (d Dirs) StateOf(name gate.Name) string { return filepath.Join(d.State, string(name)) }

// SpoolOf is the spool directory of an instance.
func (d Dirs) SpoolOf(name gate.Name) string { return filepath.Join(d.Spool, string(name)) }
