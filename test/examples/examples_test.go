// Package examples tests the files in examples/ as they are shipped.
package examples

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/config"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/instance"
	"pullgate/test/tools"
)

const (
	source = "../../examples"
	sbin   = "/usr/local/sbin" // where the README installs the scripts
)

func TestEveryExampleConfigIsAccepted(t *testing.T) {
	configs, err := filepath.Glob(source + "/*/*.toml")
	must(t, err)
	if len(configs) == 0 {
		t.Fatal("there are no examples")
	}
	for _, path := range configs {
		name := filepath.Base(filepath.Dir(path))
		t.Run(name, func(t *testing.T) {
			// A config is accepted only if its programs exist, so the scripts get a stand-in for sbin.
			bin := tools.Dir(t)
			for _, script := range scripts(t, name) {
				installed := filepath.Join(bin, filepath.Base(script))
				must(t, os.WriteFile(installed, []byte(read(t, script)), 0o700))
			}
			text := strings.ReplaceAll(read(t, path), sbin, bin)
			cfg, err := config.ParseInstance(instance.Name(name), path, []byte(text), nil)
			must(t, err)
			_, err = remote.ParseURL(cfg.Repo.URL)
			must(t, err)

			if !slices.ContainsFunc(cfg.Settings(), func(s config.Setting) bool { return s.Key == "on_failure" && s.Origin == config.FromFile }) {
				t.Error("it leaves on_failure to the default")
			}
			if cfg.Rules.Check != nil || cfg.Rules.Summary != nil {
				t.Error("it runs a command before the tap, which the README says that none does")
			}
		})
	}
}

func scripts(t *testing.T, name string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(source, name, name+"-*"))
	must(t, err)
	return paths
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
