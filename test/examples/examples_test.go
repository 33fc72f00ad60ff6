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
			cfg, err := config.Site{Hostname: "web1"}.Check(instance.Name(name), config.File{Path: path, Data: []byte(read(t, path))})
			must(t, err)
			for _, argv := range [][]string{cfg.Rules.Recipe.Apply, cfg.Rules.Recipe.Health} {
				if argv != nil && filepath.Dir(argv[0]) == sbin && !slices.Contains(scripts(t, name), filepath.Join(source, name, filepath.Base(argv[0]))) {
					t.Errorf("it has no script for %s", argv[0])
				}
			}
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

func TestEachRoleOfTheFleetIsAccepted(t *testing.T) {
	for host, role := range map[string]string{"web1": "web", "bastion": "bastion"} {
		text := strings.Replace(read(t, source+"/fleet/roles/"+role+"/role.toml"), "fleet.allow_rollback", "# only in a fleet", 1)
		_, err := config.Site{Hostname: host}.Check("node",
			config.File{Path: "node.toml", Data: []byte("repo.url = '/srv/repo'")}, config.File{Path: "role.toml", Data: []byte(text)})
		must(t, err)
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
