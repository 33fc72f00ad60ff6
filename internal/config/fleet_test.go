package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pullgate/internal/fleet"
	"pullgate/test/tools"
)

// fleetConfigs are the least that make a lead and a member.
func fleetConfigs(t testing.TB) (lead, member, dir string) {
	dir = tools.Dir(t)
	put(t, dir, "keys", "some keys")
	const common = "repo.url = '/srv/repo'\nfleet.name = 'prod'\nfleet.board = '/srv/board'\n"
	return common + "fleet.members = '" + dir + "/keys'\n",
		common + "host = 'web1'\nlistener.enabled = false\ncommands.apply = ['/bin/true']\nfleet.lead = '" + dir + "/keys'\n", dir
}

func TestALeadAndAMemberGetTheirRules(t *testing.T) {
	lead, member, dir := fleetConfigs(t)
	c := accept(t, lead+"fleet.waves = [['web1'], ['web*', 'db?']]\nfleet.soak = '0s'\nfleet.may_miss = ['pi-*']", nil)
	want := fleet.Rules{Name: "prod", Role: fleet.RoleLead, Waves: []fleet.Globs{{"web1"}, {"web*", "db?"}}, MayMiss: fleet.Globs{"pi-*"},
		WaveTimeout: 30 * time.Minute, OrderTTL: time.Hour}
	if !reflect.DeepEqual(c.Rules.Fleet, want) {
		t.Errorf("got  %+v\nwant %+v", c.Rules.Fleet, want)
	}
	if other := accept(t, lead+"fleet.waves = [['web*', 'db?'], ['web1']]\nfleet.soak = '0s'\nfleet.may_miss = ['pi-*']", nil); other.Rules.Digest == c.Rules.Digest {
		t.Error("the order of the waves is not in the digest")
	}

	c = accept(t, member+"fleet.allow_rollback = true", nil)
	if r := c.Rules.Fleet; r.Role != fleet.RoleMember || r.Host != "web1" || !r.AllowRollback {
		t.Errorf("the member's rules are %+v", r)
	}
	put(t, dir, "keys", "other keys")
	if accept(t, member+"fleet.allow_rollback = true", nil).Rules.Digest == c.Rules.Digest {
		t.Error("the lead's keys are not in the digest")
	}
}

func TestAMistakeInAFleetsConfigNamesItsKey(t *testing.T) {
	lead, member, dir := fleetConfigs(t)
	for text, want := range map[string]string{
		lead + "fleet.waves = ['web1', 'web2']":                       "fleet.waves: wave 1 is empty, or not a list",
		lead + "fleet.waves = [['web[']]":                             "fleet.waves: \"web[\" is not a pattern",
		lead + "commands.apply = ['/bin/true']":                       "commands.apply: belongs in each member's config",
		lead + "fleet.lead = '" + dir + "/keys'":                      "but not both",
		member + "fleet.soak = '1h'":                                  "fleet.soak: belongs in the lead's config",
		member + "mode = 'auto'":                                      "mode: is auto",
		strings.Replace(member, "= false", "= true", 1):               "listener.enabled: is true",
		strings.Replace(member, "web1", "web 1", 1):                   "host: \"web 1\" is not a member's name",
		strings.Replace(member, "/srv/board", "/srv/repo", 1):         "fleet.board: is the deployed repo",
		strings.Replace(member, "/srv/board", "git@example.com:b", 1): "repo.known_hosts: is missing",
		strings.Replace(member, "fleet.name = 'prod'\n", "", 1):       "fleet.name: is missing",
	} {
		if _, err := parse(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %q", text, err, want)
		}
	}
}

func TestTheBoardIsNotTheDeployedRepoInAnySpelling(t *testing.T) {
	const forge = "git@example.com:ops/web.git"
	for _, c := range []struct {
		repo, board string
		same        bool
	}{
		{"/srv/repo", "file:///srv/repo/", true},
		{forge, "ssh://git@Example.com:22/ops/web.git", true},
		{forge, "https://example.com/ops/web", true},
		{forge, "git@example.com:ops/web-board.git", false},
		{forge, "git@example.org:ops/web.git", false},
		{forge, "board@example.com:ops/web.git", false},
		{forge, "ssh://git@example.com:2222/ops/web.git", false},
	} {
		_, err := parse(fmt.Sprintf("repo.url = %q\nfleet.name = 'prod'\nfleet.board = %q", c.repo, c.board), nil)
		if refused := strings.Contains(fmt.Sprint(err), "is the deployed repo"); refused != c.same {
			t.Errorf("the repo %s and the board %s give: %v", c.repo, c.board, err)
		}
	}
}

func TestAFleetStaysOffUnderAPolicyThatDoesNotNameIt(t *testing.T) {
	_, member, _ := fleetConfigs(t)
	for _, bound := range []string{"instance.bounds.mode = ['ask']", "instance.bounds.repo.branch = 'main'", "instance.bounds.repo.url = '/srv/*'",
		"instance.bounds.limits.approval_ttl = '12h'", "instance.bounds.limits.keep_within = '10m'", "listener.bounds.owner_id = [1]"} {
		under := func(more string) error {
			policy, err := ParsePolicy("managed.toml", []byte("version = 1\n"+bound+more))
			must(t, err)
			_, err = parse(member, policy)
			return err
		}
		if err := under(""); err == nil || !strings.Contains(err.Error(), "fleet.name") {
			t.Errorf("under %s: %v", bound, err)
		}
		if err := under("\ninstance.bounds.fleet.name = ['', 'prod']"); err != nil {
			t.Errorf("under %s, with the fleet named: %v", bound, err)
		}
	}
}

// fleetModels hold where the instance is in a fleet; elsewhere the keys do nothing.
func fleetModels(c *Instance, dir string) map[string]model {
	r, f := &c.Rules.Fleet, &c.Fleet
	const m, h = time.Minute, time.Hour
	file := func(got *string) model { return globbed(got, "/etc/*", "", "/etc/a", "/opt/a") }
	waves := func() string {
		var all []string
		for _, wave := range r.Waves {
			all = append(all, bracket(spelled(wave)))
		}
		return bracket(all)
	}
	models := map[string]model{
		"fleet.name":             oneOf(&r.Name, "", "prod", "test"),
		"fleet.board":            globbed(&f.Board, "/srv/*", "/srv/b", "/opt/b"),
		"fleet.board_key":        file(&f.BoardKey),
		"fleet.board_token_file": file(&f.BoardTokenFile),
		"fleet.signing_key":      file(&f.SigningKey),
		"fleet.members":          oneOf(&f.Members.Path, "", dir+"/a", dir+"/b"),
		"fleet.lead":             oneOf(&f.Lead.Path, "", dir+"/a", dir+"/b"),
		"fleet.waves":            options(waves, "[]", "[['a']]", "[['a'], ['b']]"),
		"fleet.soak":             ladder(&r.Soak, quoted, h, 10*m, 0),
		"fleet.wave_timeout":     ladder(&r.WaveTimeout, quoted, m, 30*m, h),
		"fleet.order_ttl":        ladder(&r.OrderTTL, quoted, m, h, 2*h),
		"fleet.may_miss":         sets(&r.MayMiss, subset, "pi-*", "web1"),
		"fleet.allow_rollback":   tightOff(&r.AllowRollback),
	}
	for name, model := range models {
		for bound, within := range model.bounds {
			model.bounds[bound] = func() bool { return r.Name == "" && name != "fleet.name" || within() }
		}
	}
	return models
}

func TestNoAcceptedLeadOrMemberIsLooserThanItsPolicy(t *testing.T) {
	dir := tools.Dir(t)
	put(t, dir, "a", "a")
	put(t, dir, "b", "b")
	c := new(Instance)
	lead := map[string]string{"repo.url": "'/srv/a'", "fleet.name": "'prod'", "fleet.board": "'/srv/b'", "fleet.members": quoted(dir + "/a")}
	member := map[string]string{"repo.url": "'/srv/a'", "fleet.name": "'prod'", "fleet.board": "'/srv/b'", "fleet.lead": quoted(dir + "/a"),
		"host": "'web1'", "listener.enabled": "false", "commands.apply": "['/bin/true']"}
	neverLooser(t, "instance", fleetModels(c, dir), []map[string]string{lead, member}, func(text string, p *Policy) error {
		got, err := parse(text, p)
		if err == nil {
			*c = *got
		}
		return err
	})
}
