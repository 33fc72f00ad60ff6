package main

import (
	"flag"

	"pullgate/internal/config"
)

// dirFlags declares the flags that move pullgate's three directories.
func dirFlags(flags *flag.FlagSet) *config.Dirs {
	dirs := config.DefaultDirs()
	flags.StringVar(&dirs.Config, "config-dir", dirs.Config, "read configs from `DIR`")
	flags.StringVar(&dirs.State, "state-dir", dirs.State, "keep each instance's state below `DIR`")
	flags.StringVar(&dirs.Spool, "spool-dir", dirs.Spool, "keep each instance's spool below `DIR`")
	return &dirs
}
