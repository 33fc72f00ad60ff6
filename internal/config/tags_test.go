package config

import "testing"

const syncsRepo = "sync.to = '/srv/web'\nrepo.url = '/srv/r'\n"

func TestAWrongWayToFollowTagsIsRefusedWithItsKey(t *testing.T) {
	for line, want := range map[string][2]string{
		"repo.tags = 'latest'":                 {"repo.tags", `"v*"`},
		"repo.tags = 'refs/tags/v*'":           {"repo.tags", "starts with refs/"},
		"repo.tags = 'v*'\nrepo.branch = 'go'": {"repo.tags", "only one of the two"},
		"repo.prereleases = true":              {"repo.prereleases", `tags = "v*"`},
	} {
		_, err := parse(syncsRepo+line, nil)
		refusal(t, err, want[0], want[1])
	}
}

func TestAnOlderPolicyShutsTheNewWaysToARepo(t *testing.T) {
	const https = "sync.to = '/srv/web'\nrepo.allow_https = true\nrepo.url = 'https://dba@h/r'"
	for _, c := range []struct{ bound, config, key, naming string }{
		{"repo.branch = 'main'", syncsRepo + "repo.tags = 'v*'", "repo.tags", "repo.tags = ['', 'v*']"},
		{"limits.allow_older = false", syncsRepo + "repo.tags = 'v*'", "repo.tags", "repo.tags = ['', 'v*']"},
		{"repo.url = '/srv/*'", syncsRepo + "repo.jump = 'ops@b'", "repo.jump", "repo.jump = 'ops@*'"},
		{"repo.username = ['', 'ops']", https, "repo.username", ""},
	} {
		policy := "instance.bounds." + c.bound
		_, err := parse(c.config, policyOf(t, policy))
		if !refusal(t, err, c.key, "managed bound") {
			t.Errorf("%s: not refused by the policy: %v", c.bound, err)
		}
		if c.naming != "" {
			_, err = parse(c.config, policyOf(t, policy+"\ninstance.bounds."+c.naming))
			must(t, err)
		}
	}
}
