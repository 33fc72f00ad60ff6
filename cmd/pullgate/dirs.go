package main

import (
	"errors"
	"flag"
	"path/filepath"

	"pullgate/internal/config"
)

// dirFlags declares the flags that move pullgate's three directories.
func dirFlags(flags *flag.FlagSet) *config.Dirs {
	dirs := config.DefaultDirs()
	flags.Var((*absolute)(&dirs.Config), "config-dir", "read configs from `DIR`")
	flags.Var((*absolute)(&dirs.State), "state-dir", "keep each instance's state below `DIR`")
	flags.Var((*absolute)(&dirs.Spool), "spool-dir", "keep each instance's spool below `DIR`")
	return &dirs
}

// absolute is a path that still holds in a command's working directory.
type absolute string

func (a *absolute) String() string { return string(*a) }

func (a *absolute) Set(path string) error {
	if path == "" {
		return errors.New("it is empty")
	}
	abs, err := filepath.Abs(path)
	*a = absolute(abs)
	return err
}
