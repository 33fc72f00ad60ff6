package config

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"pullgate/test/tools"
)

func TestThePathsThatLandOnTheGatesOwnFiles(t *testing.T) {
	dir := tools.Dir(t)
	for _, sub := range []string{"etc", "etc/pullgate", "usr", "usr/bin", "opt"} {
		must(t, os.Mkdir(dir+"/"+sub, 0o755))
	}
	must(t, os.Chmod(put(t, dir, "opt/real", ""), 0o755))
	must(t, os.Symlink("usr/bin", dir+"/bin"))
	must(t, os.Symlink("../../opt/real", dir+"/usr/bin/deploy"))
	put(t, dir, "etc/env", "")
	put(t, dir, "etc/signers", "")
	keys := fmt.Sprintf(`repo = {url = 'u@h:r', deploy_key = '%s/etc/keys/[a].key', known_hosts = '%[1]s/etc/pins'}
commands = {apply = ['%[1]s/bin/deploy', '%[1]s/etc/argument'], env_file = '%[1]s/etc/env'}
signatures.allowed_signers = '%[1]s/etc/signers'
watch.quorum = 2
`, dir)
	for _, c := range []struct {
		from, to   string
		own, other []string
	}{
		{"h", "/etc", []string{"h/pullgate/web.d/a.toml", "h/pullgate/db.toml", "h/keys/[a].key", "h/pins", "h/env", "h/signers"},
			[]string{"h/pullgate2/a", "h/env2", "h/argument", "h/keys/b.key", "env", "x/h/env"}},
		{"", "/etc", []string{"env", "pullgate/managed/managed.toml"}, []string{"sub/env", "motd"}},
		{"gate", "/etc/pullgate/web.d", []string{"gate/a.toml", "gate/sub/b"}, []string{"gates", "a.toml"}},
		{"", "/etc/pullgate", []string{"a", "b/c"}, nil},
		{"one/file", "/etc/env", []string{"one/file"}, []string{"one/other"}},
		{"b", "/bin", []string{"b/deploy"}, []string{"b/other"}},
		{"b", "/usr", []string{"b/bin/deploy"}, []string{"b/deploy"}},
		{"b", "/opt", []string{"b/real"}, []string{"b/deploy"}},
	} {
		text := fmt.Sprintf("%ssync = {from = %q, to = %q}", keys, c.from, dir+c.to)
		cfg, err := ParseInstance("web", dir+"/etc/pullgate/web.toml", []byte(text), nil)
		must(t, err)
		watched := cfg.Rules.Watched().Matcher()
		for _, path := range slices.Concat(c.own, c.other) {
			if got := watched.Match(path); got != slices.Contains(c.own, path) {
				t.Errorf("from %q to %s: %s is watched: %v", c.from, c.to, path, got)
			}
		}
		if cfg.Rules.Quorum.NeedWatched != 2 {
			t.Errorf("from %q to %s: watch.quorum does not count", c.from, c.to)
		}
	}
	_, err := ParseInstance("web", dir+"/etc/pullgate/web.toml", []byte(keys+"sync.to = '/srv/app'"), nil)
	refusal(t, err, "watch.paths", "would never count")
}

func TestAutoPathsBelongToTheLead(t *testing.T) {
	lead, member, _ := fleetConfigs(t)
	p := policyOf(t, "instance.defaults.auto.paths = ['a']")
	if l, m := accept(t, lead, p).Rules.Auto, accept(t, member, p).Rules.Auto; len(l) != 1 || m != nil {
		t.Errorf("the lead has %q, and the member %q", l, m)
	}
	_, err := parse(member+"auto.paths = ['a']", nil)
	refusal(t, err, "auto.paths", "belongs in the lead's config")
}
