package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pullgate/test/tools"
)

// The same policy, written as bounds and as a profile, must refuse the same keys.
func TestAProfileRulesOutWhatABoundDoes(t *testing.T) {
	lead, member, dir := fleetConfigs(t)
	const ssh = "commands.apply = ['/bin/true']\nrepo.known_hosts = '/k'\n"
	keys := "'" + dir + "/keys'"
	for _, c := range []struct{ policy, config, key, named string }{
		{"mode = 'ask'", member, "fleet.name", "fleet.name = 'prod'"},
		{"mode = 'ask'", lead, "fleet.name", "fleet.name = 'prod'"},
		{"mode = 'ask'", minimal + "auto.paths = ['a']", "auto.paths", "auto.paths = ['a']"},
		{"approval.quorum = 2", minimal + "auto.paths = ['a']", "auto.paths", "auto.paths = ['a']"},
		{"limits.keep_within = '5m'", member, "fleet.name", "fleet.name = 'prod'"},
		{"schedule.allow = ['Mon']", minimal + "schedule.timezone = 'Asia/Tokyo'", "schedule.timezone", "schedule.timezone = 'Asia/Tokyo'"},
		{"schedule.deny = ['2027-12-24']", minimal + "schedule.allow_override = true", "schedule.allow_override", "schedule.allow_override = true"},
		{"limits.approval_ttl = '1h'", minimal + "schedule.allow = ['Mon']", "schedule.allow", "schedule.allow = ['Mon']"},
		{"limits.allow_older = false", minimal + "repo.tags = 'v*'", "repo.tags", "repo.tags = 'v*'"},
		{"repo.url = 'git@h:r'", ssh + "repo.jump = 'ops@j'", "repo.jump", "repo.jump = 'ops@j'"},
		{"signatures.pgp_keys = " + keys, minimal + "signatures.allowed_signers = " + keys, "signatures.allowed_signers", "signatures.allowed_signers = " + keys},
		{"repo.paths = ['hosts/{host}']", minimal + "host = 'another'", "host", "host = 'another'"},
		{"repo.username = 'a'", "sync.to = '/s'\nrepo = {url = 'https://b@h/r', allow_https = true}", "repo.username", ""},
	} {
		for _, table := range []string{"instance.bounds", "instance.profiles.p"} {
			const required = "instance.bounds.profile = ['p']\n"
			policy := table + "." + c.policy + "\n"
			if table != "instance.bounds" {
				policy += required
			}
			_, err := parse(c.config, policyOf(t, policy))
			if !refusal(t, err, c.key, table+"."+strings.Fields(c.policy)[0]) {
				t.Errorf("%s under %s: not blamed on the policy", c.key, policy)
			}
			if c.named == "" {
				continue
			}
			accept(t, c.config, policyOf(t, policy+"instance.bounds."+c.named))
			if table != "instance.bounds" {
				accept(t, strings.Replace(c.config, c.named, "", 1), policyOf(t, policy+table+"."+c.named))
			}
		}
	}
}

func TestAProfileThatIsNotActiveRulesOutNothing(t *testing.T) {
	_, member, _ := fleetConfigs(t)
	accept(t, member, policyOf(t, "instance.profiles.p.mode = 'ask'\nlistener.profiles.p.owner_id = 1"))
}

func TestAKeyThatIsRuledOutKeepsThePolicysDefault(t *testing.T) {
	p := policyOf(t, "instance.defaults = {profile = 'p', schedule.timezone = 'UTC'}\ninstance.profiles.p.schedule.allow = ['Mon']")
	if got := shown(accept(t, minimal, p).Settings(), "schedule.timezone"); got != `"UTC" managed-default` {
		t.Errorf("the zone is %s", got)
	}
	for _, zone := range []string{"Asia/Tokyo", ""} {
		_, err := parse(fmt.Sprintf("%sschedule.timezone = %q", minimal, zone), p)
		refusal(t, err, "schedule.timezone", `only "UTC"`)
	}
}

func TestTheListenersProfileRulesOutApproversAndAFleet(t *testing.T) {
	const profile, place = "listener.profiles.p.owner_id = 1\n", "listener.profiles.p.owner_id"
	const group = "chat_id = -5\ninstances = ['web']\n"
	lead, member, _ := fleetConfigs(t)
	for _, pick := range []string{"listener.bounds.profile = ['p']", "listener.defaults.profile = 'p'"} {
		_, err := ParseListener("f", []byte(group+"approvers.stranger = 2"), policyOf(t, profile+pick))
		refusal(t, err, "approvers", place)
		_, err = parse(member, policyOf(t, profile+pick))
		refusal(t, err, "fleet.name", place)
	}

	dirs := Dirs{Config: tools.Dir(t)}
	put(t, dirs.Config, "web.toml", lead)
	put(t, dirs.Config, "listener.toml", group+"profile = 'p'")
	_, err := ReadInstance(dirs, "web", policyOf(t, profile))
	refusal(t, err, "fleet.name", place)
}

func TestOffUnderNamesKeysThatExist(t *testing.T) {
	all := slices.Concat(new(Instance).keys(), new(Listener).keys())
	for _, k := range all {
		for _, other := range k.shutBy {
			if !slices.ContainsFunc(all, func(k key) bool { return k.name == other }) {
				t.Errorf("%s is off under %s, which is no key", k.name, other)
			}
		}
		if k.shutBy != nil && (k.zeroIsOff || k.kind == added) {
			t.Errorf("a bound of its default would not hold %s", k.name)
		}
	}
}
