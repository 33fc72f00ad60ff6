package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/digest"
)

const examplePolicy = `organisation = "Example Ltd"
serial = 7
[require]
signature = true
confined_checks = true
credentials = ["systemd"]
[instance.bounds]
mode = ["ask", "off"]
repo.url = ["ssh://git@git.example.com/ops/**"]
limits.approval_ttl = "4h"
limits.allow_older = false
watch.paths = ["policy/**"]
signatures.require = ["all"]
[instance.defaults]
on_failure = "rollback"
[instance.profiles.prod]
limits.questions_per_day = 3
[listener.bounds]
owner_id = [123456789]
`

func shown(settings []Setting, key string) string {
	s := settings[slices.IndexFunc(settings, func(s Setting) bool { return s.Key == key })]
	return fmt.Sprintf("%s %s", s.Value, s.Origin)
}

func TestPrecedence(t *testing.T) {
	p := policyOf(t, examplePolicy)
	base := "repo = {url = 'ssh://git@git.example.com/ops/web', known_hosts = '/k'}\nsync.to = '/srv/web'\nsignatures.pgp_keys = '" + put(t, "", "pgp", "") + "'\n"
	for _, c := range [][3]string{
		{"", "mode", `"ask" built-in`},
		{"", "on_failure", `"rollback" managed-default`},
		{"on_failure = 'pause'", "on_failure", `"pause" file`},
		{"", "limits.approval_ttl", `"4h" managed-bound`},
		{"limits.approval_ttl = '240m'", "limits.approval_ttl", `"4h" file`},
		{"", "limits.questions_per_day", `10 built-in`},
		{"profile = 'prod'", "limits.questions_per_day", `3 managed-profile`},
		{"", "signatures.require", `"all" managed-bound`},
		{"watch.paths = ['a']", "watch.paths", `["a", "policy/**"] file`},
		{"watch.paths = []", "watch.paths", `["policy/**"] file`},
	} {
		if got := shown(accept(t, base+c[0], p).Settings(), c[1]); got != c[2] {
			t.Errorf("with %q, %s is %s, want %s", c[0], c[1], got, c[2])
		}
	}
	if c := accept(t, base, p); !c.ConfinedChecks || c.Secrets != (Sources{Systemd: true}) || c.Rules.Policy != digest.Of([]byte("version = 1\n"+examplePolicy)) {
		t.Errorf("the policy did not reach the instance: %+v", exported(c))
	}
}

func TestAnUnsetKeyTakesItsBound(t *testing.T) {
	for _, c := range [][3]string{
		{"mode = ['off', 'auto']", "mode", `"off"`},
		{"limits.keep_within = '5m'", "limits.keep_within", `"5m"`},
		{"limits.refuse_symlinks = true", "limits.refuse_symlinks", "true"},
		{"repo.branch = ['release/*', 'prod']", "repo.branch", `"prod"`},
		{"repo.paths = ['hosts/**']", "repo.paths", `["hosts/**"]`},
		{"commands.check = [['/bin/true', 'x']]", "commands.check", `["/bin/true", "x"]`},
		{"listener.chat_commands = ['status', 'rollback']", "listener.chat_commands", `["status"]`},
		{"profile = 'p'\n[instance.profiles.p]", "profile", `"p"`},
	} {
		if got := shown(accept(t, minimal, policyOf(t, "[instance.bounds]\n"+c[0])).Settings(), c[1]); got != c[2]+" managed-bound" {
			t.Errorf("under %s: %s", c[0], got)
		}
	}
}

func TestABoundNeverLoosensADefault(t *testing.T) {
	p := policyOf(t, "[instance.bounds]\nlimits = {allow_older = true, refuse_symlinks = false, approval_ttl = '7d', keep_within = 0}\nsync.to = ['', '/srv/*']")
	for _, s := range accept(t, minimal, p).Settings() {
		if s.Origin == FromBound {
			t.Errorf("%s became %s", s.Key, s.Value)
		}
	}
}

func TestAValuePastItsBoundIsRefused(t *testing.T) {
	keys, other := put(t, "", "keys", "ours"), put(t, "", "keys", "theirs")
	byHash := "instance.bounds.signatures.allowed_signers = ['sha256:" + strings.ToUpper(digest.Of([]byte("ours")).String()) + "']"
	accept(t, minimal+"signatures.allowed_signers = '"+keys+"'", policyOf(t, byHash))
	const bounds = "[instance.bounds]\n"
	for _, c := range [][]string{
		{bounds + "mode = ['ask', 'off']", "mode = 'auto'", "mode", `"auto" is past the managed bound instance.bounds.mode, which allows only "ask" or "off"`, "managed.toml"},
		{bounds + "limits.approval_ttl = '4h'", "limits.approval_ttl = '12h'", "limits.approval_ttl", `"12h"`, `at most "4h"`},
		{bounds + "limits.allow_older = false", "limits.allow_older = true", "limits.allow_older", "only false"},
		{bounds + "limits.refuse_symlinks = true", "limits.refuse_symlinks = false", "limits.refuse_symlinks", "only true"},
		{bounds + "listener.chat_commands = ['status']", "listener.chat_commands = ['rollback']", "listener.chat_commands"},
		{bounds + "commands.apply = [['/bin/true', 'x']]", "", "commands.apply"},
		{bounds + "repo.paths = ['hosts/*']", "repo.paths = ['hosts/**']", "repo.paths"},

		// Off is the loosest value.
		{bounds + "limits.keep_within = '5m'", "limits.keep_within = '0s'", "limits.keep_within", "not off"},
		{bounds + "repo.paths = ['a/**']", "repo.paths = []", "repo.paths"},
		{bounds + "signatures.require = ['tip', 'all']", "", "signatures.require", "signatures off"},
		{bounds + "commands.health_soak = '1m'", "", "commands.health_soak", "no commands.health"},
		{bounds + "commands.check = [['/bin/true']]", "commands.check = []", "commands.check"},
		{bounds + "sync.to = ['/srv/a', '/srv/b']", "", "sync.to", "unset"},
		{bounds + "repo.ca_file = ['**']", "", "repo.ca_file", "unset"},
		{byHash, "", "signatures.allowed_signers", "unset"},

		{byHash, "signatures.allowed_signers = '" + other + "'", "signatures.allowed_signers", "sha256:"},
		{byHash, "signatures = {allowed_signers = '" + keys + "', pgp_keys = '" + other + "'}", "signatures.pgp_keys", "instance.bounds.signatures.allowed_signers"},
		{bounds + "signatures.pgp_keys = '" + keys + "'", "signatures.allowed_signers = '" + other + "'", "signatures.allowed_signers"},
		{"require.confined_checks = true", "commands.check_network = true", "commands.check_network", "require.confined_checks"},
		{"require.credentials = ['systemd']", "repo.deploy_key = '/k'", "repo.deploy_key", "require.credentials", "systemd credential"},
		{"require.credentials = ['systemd']", "repo.token_file = '/k'", "repo.token_file", "require.credentials"},

		{"instance.profiles.p.mode = 'ask'", "profile = 'p'\nmode = 'ask'", "mode", `the profile "p"`},
		{"instance.profiles.p.watch.paths = ['a']", "profile = 'p'\nwatch.paths = ['b']", "watch.paths", `the profile "p"`},
		{"[instance.profiles.p]", "profile = 'P'", "profile", `["p"]`},
		{"instance.bounds.profile = ['p']\n[instance.profiles.p]", "profile = ''", "profile"},
	} {
		_, err := parse(minimal+c[1], policyOf(t, c[0]))
		if !refusal(t, err, "web.toml: "+c[2], c[3:]...) {
			t.Errorf("%q under %q: not blamed on the policy", c[1], c[0])
		}
	}
	_, err := parse("sync.to = '/s'\nrepo = {url = 'u@h:r', known_hosts = '/k'}", policyOf(t, "require.credentials = ['file']"))
	refusal(t, err, "repo.deploy_key", "no systemd credential")
	_, err = parse("sync.to = '/s'\nrepo.url = 'https://h/r'", policyOf(t, bounds+"repo.allow_https = false"))
	refusal(t, err, "repo.allow_https", "managed bound")
}

func TestThePolicyBoundsTheListener(t *testing.T) {
	for _, c := range [][3]string{
		{"listener.bounds.owner_id = [2, 3]", "", "owner_id"},
		{"listener.bounds.instances = ['db']", "", "instances"},
		{"listener.bounds.chat_commands = false", "chat_commands = true", "chat_commands"},
		{"listener.bounds.api_url = 'https://api.telegram.org'", "api_url = 'https://example.com'", "api_url"},
		{"require.credentials = ['systemd']", "token_file = '/t'", "token_file"},
		{"require.credentials = ['file']", "", "token_file"},
	} {
		_, err := ParseListener("f", []byte(minimalListener+c[1]), policyOf(t, c[0]))
		if !refusal(t, err, c[2], "managed bound") {
			t.Errorf("%s: not blamed on the policy", c[0])
		}
	}
}

func TestAPatternCannotBeLedElsewhere(t *testing.T) {
	for pattern, urls := range map[string]map[string]bool{
		"ssh://git@git.example.com/ops/**": {
			"ssh://git@git.example.com/ops/web.git": true, "ssh://git@git.example.com/ops/a/b": true,
			"ssh://git@git.example.com/ops/../x": false, "ssh://git@git.example.com/ops/a..b": false, "ssh://git@git.example.com/ops/%2e%2e/x": false,
			"ssh://git@git.example.com/ops2/x": false, "ssh://git@gitXexample.com/ops/x": false, "ssh://git@git.example.com:2/ops/x": false,
			"x/ssh://git@git.example.com/ops/x": false,
		},
		"https://*.example.com/**/r": {
			"https://git.example.com/r": true, "https://git.example.com/a/b/r": true, "https://git.example.com/ar": false,
			"https://example.org/.example.com/r": false, "https://example.org#.example.com/r": false, "https://example.org?.example.com/r": false,
			`https://example.org\.example.com/r`: false,
		},
		"git@*.example.com:**": {"git@git.example.com:ops/web": true, "git@example.org:.example.com:web": false},
		"/srv/*":               {"/srv/a": true, "/srv/a/b": false},
		"/srv/../a":            {"/srv/../a": false},
		"https://f.example/**": {"https://f.example/compare/{old}...{new}": true},
	} {
		for url, want := range urls {
			if matches(pattern, url) != want {
				t.Errorf("%s against %s: want %v", url, pattern, want)
			}
		}
	}
}

func TestAnInvalidPolicyIsRefused(t *testing.T) {
	const v1 = "version = 1\n"
	for _, c := range [][3]string{
		{"", "version", "is missing"},
		{"version = 2\nnew = 1", "version", "only version 1"},
		{"version = '1'", "version", "whole number"},
		{v1 + "[require", "line 2", "not valid TOML"},
		{v1 + "organization = 'x'", "organization", "did you mean organisation?"},
		{v1 + "serial = -1", "serial", "out of range"},
		{v1 + "require.credentials = []", "require.credentials", "cannot be []"},
		{v1 + "require.credentials = ['vault']", "require.credentials", `"file", "systemd"`},
		{v1 + "Instance.bounds.mode = 'ask'", "Instance", "did you mean instance?"},
		{v1 + "instance.bound.mode = 'ask'", "instance.bound", "did you mean instance.bounds?"},
		{v1 + "instance.mode = 'ask'", "instance.mode", "[instance.bounds]"},
		{v1 + "instance = 1", "instance", "is a section"},
		{v1 + "instance.bounds.allow_older = false", "instance.bounds.allow_older", "instance.bounds.limits.allow_older?"},
		{v1 + "instance.bounds.mode = []", "instance.bounds.mode", "lists 0"},
		{v1 + "instance.bounds.mode = ['never']", "instance.bounds.mode", "not a known value"},
		{v1 + "instance.bounds.limits.approval_ttl = '8d'", "limits.approval_ttl", "out of range"},
		{v1 + "instance.bounds.limits.max_files = [1]", "limits.max_files", "ceiling"},
		{v1 + "instance.bounds.commands.apply = ['/bin/true']", "commands.apply", "list of its own"},
		{v1 + "instance.bounds.repo.url = ['/srv/a**']", "repo.url", "whole part"},
		{v1 + "instance.bounds.signatures.pgp_keys = ['sha256:12']", "signatures.pgp_keys", "sha256sum"},
		{v1 + "instance.bounds.profile = ['p']", "instance.profiles", `lacks the profile "p"`},
		{v1 + "instance.bounds.mode = 'ask'\ninstance.defaults.mode = 'auto'", "instance.defaults.mode", "own bound"},
		{v1 + "instance.bounds.mode = 'ask'\ninstance.profiles.p.mode = 'auto'", "instance.profiles.p.mode", "own bound"},
		{v1 + "require.credentials = ['systemd']\nlistener.defaults.token_file = '/t'", "listener.defaults.token_file", "require.credentials"},
		{v1 + "instance.profiles.p.profile = 'p'", "instance.profiles.p.profile", "unknown key"},
		{v1 + "[instance.profiles.'a b']", "instance.profiles", "no profile can have"},
		{v1 + "listener.defaults.botToken = 'hunter2'", "botToken", "looks like a secret"},
		{v1 + "vault.api_key = 'hunter2'", "vault.api_key", "looks like a secret"},
		{v1 + "instance.bounds.repo.url = ['https://u:hunter2@*.example.com/**']", "repo.url", "credentials"},
		{v1 + "instance.bounds.repo.url = ['https://u:hunter2@example.com/r']", "repo.url", "credentials"},
	} {
		_, err := ParsePolicy("managed.toml", []byte(c[0]))
		if !refusal(t, err, c[1], c[2]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", c[0], err)
		}
	}
}

func TestASignerIsOfOneKind(t *testing.T) {
	const identity, issuer = "certificate_identity_regexp = 'a'\n", "oidc_issuer = 'https://example.com'\n"
	for _, c := range [][2]string{
		{"", "public_keys"},
		{"public_keys = []", "public_keys"},
		{"public_keys = ['a']\n" + identity + issuer, "public_keys"},
		{identity, "oidc_issuer"},
		{issuer, "certificate_identity_regexp"},
		{issuer + "certificate_identity_regexp = 'a)|(.*'", "certificate_identity_regexp"},
		{identity + "oidc_issuer = 'http://example.com'", "oidc_issuer"},
		{identity + issuer + "cosign = 'cosign'", "cosign"},
	} {
		_, err := ParseSigner("signer.toml", []byte(c[0]))
		refusal(t, err, c[1])
	}
}
