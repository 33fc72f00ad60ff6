package config

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/schedule"
	"pullgate/internal/instance"
	"pullgate/internal/pattern"
	"pullgate/internal/problem"
	"pullgate/internal/review/change"
	"pullgate/internal/spool"
	"pullgate/test/tools"
)

const full = `# Every key, and none at its default.
mode = "auto"
on_failure = "rollback"
host = "web1"

[repo]
url = "ssh://git@git.example.com/ops/web.git"
branch = "prod"
paths = ["hosts/web1/**", "common/**"]
deploy_key = "/etc/pullgate/web.key"
known_hosts = "/etc/pullgate//web.known_hosts"
allow_https = true
token_file = "/etc/pullgate/web.token"
username = "deploy"
ca_file = "/etc/pullgate/ca.pem"

[commands]
check = ["/bin/true", "check"]
summary = ["/bin/true", "summary"]
apply = ["/bin/sh", "-c", """
a
b""", "", " "]
health = ["/bin/true", "x", "x"]
check_user = "nobody"
check_network = true
check_timeout = "1m"
apply_timeout = "2h"
health_wait = "60s"
health_soak = "2m"
env_file = "@/env"
report_output = true
trees = false

[sync]
validate = ["/bin/true", "v"]
on_change = ["/bin/true", "c"]
to = "/srv/stack/"
from = "hosts/web1/"

[watch]
paths = ["policy/**"]
quorum = 2

[auto]
paths = ["hosts/{host}/motd"]

[approval]
approvers = ["ops", "dba"]

[diff]
show = "patch"
hide = ["secrets/**"]
url = "https://git.example.com/ops/web/compare/{old}...{new}"

[signatures]
allowed_signers = "@/signers"
pgp_keys = "@/pgp"
require = "all"

[schedule]
allow_override = true

[limits]
questions_per_day = 3
approval_ttl = "1d12h"
keep_within = "5m"
alert_after = "3h"
max_failed_tries = 2
max_files = 1_000
max_tree_bytes = 2000
max_fetch_bytes = 3000
max_store_bytes = 4000
fetch_timeout = "90s"
allow_older = true
refuse_symlinks = true
refuse_incomplete = true
allow_lfs_pointers = true

[listener]
user = "daemon"
chat_commands = ["status", "rollback"]
`

func fullIn(t testing.TB) (text, dir string) {
	dir = tools.Dir(t)
	put(t, dir, "env", "HOME=/root\nA=b\n")
	put(t, dir, "signers", "ssh keys")
	put(t, dir, "pgp", "pgp keys")
	return strings.ReplaceAll(full, `"@/`, `"`+dir+"/"), dir
}

func exported(c *Instance) Instance {
	out := *c
	out.Env, out.settled, out.Rules.Digest, out.places = File{}, settled{}, digest.Sum{}, nil
	out.hooks = nil
	return out
}

func TestEveryKeyReachesItsField(t *testing.T) {
	text, dir := fullIn(t)
	c := accept(t, text, nil)
	const url = "ssh://git@git.example.com/ops/web.git"
	want := Instance{
		Name: "web", Path: "web.toml",
		Rules: gate.Rules{
			Host: "web1", Mode: gate.ModeAuto, Chat: true, Words: []spool.Word{"status", "rollback"}, URL: url, Branch: "prod",
			Paths: pattern.List{"hosts/web1/**", "common/**"}, Scope: pattern.List{"hosts/web1/**", "common/**"},
			Watch: pattern.Globs{"policy/**"}, Auto: pattern.List{"hosts/web1/motd/**"},
			Quorum: quorum.Rule{Panel: quorum.Panel{Only: []string{"ops", "dba"}}, Need: 1, NeedWatched: 2},
			Show:   gate.ShowPatch, Hide: pattern.Globs{"secrets/**"}, DiffURL: "https://git.example.com/ops/web/compare/{old}...{new}", Signed: change.RequireAll,
			Check: []string{"/bin/true", "check"}, Summary: []string{"/bin/true", "summary"}, CheckTimeout: time.Minute,
			Sync: syncplan.Places{{To: "/srv/stack", From: "hosts/web1"}},
			Recipe: install.Recipe{Apply: []string{"/bin/sh", "-c", "a\nb", "", " "}, Health: []string{"/bin/true", "x", "x"}, Env: []string{"HOME=/root", "A=b"},
				Timeout: 2 * time.Hour, HealthWait: time.Minute, HealthSoak: 2 * time.Minute, KeepWithin: 5 * time.Minute, OnFailure: install.FailureRollback, ReportOutput: true,
				NoTrees: true, Hooks: install.Hooks{{To: "/srv/stack", Validate: []string{"/bin/true", "v"}, OnChange: []string{"/bin/true", "c"}}}},
			QuestionsPerDay: 3, ApprovalTTL: 36 * time.Hour, AlertAfter: 3 * time.Hour, MaxFailedTries: 2, MaxFiles: 1000, MaxTreeBytes: 2000,
			AllowOlder: true, RefuseSymlinks: true, RefuseIncomplete: true, AllowPointers: true, Hours: schedule.Hours{Override: true},
		},
		Repo: Repo{URL: url, Branch: "prod", DeployKey: "/etc/pullgate/web.key", KnownHosts: "/etc/pullgate/web.known_hosts",
			TokenFile: "/etc/pullgate/web.token", Username: "deploy", CAFile: "/etc/pullgate/ca.pem", AllowHTTPS: true},
		MaxFetchBytes: 3000, MaxStoreBytes: 4000, FetchTimeout: 90 * time.Second, CheckUser: "nobody", CheckNetwork: true, ListenerUser: "daemon",
		AllowedSigners: File{dir + "/signers", []byte("ssh keys")}, PGPKeys: File{dir + "/pgp", []byte("pgp keys")},
		Secrets: Sources{true, true},
	}
	if got := exported(c); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	for _, of := range []any{c.Rules, c.Rules.Recipe} {
		for field, v := range reflect.ValueOf(of).Fields() {
			// A fleet and tags rule out other keys, and have tests of their own. Own and Reach follow from the host.
			if v.IsZero() && !slices.Contains([]string{"Policy", "Fleet", "Tags", "Own", "Reach"}, field.Name) {
				t.Errorf("no key fills %s", field.Name)
			}
		}
	}
}

func TestDefaults(t *testing.T) {
	hostname, _ := os.Hostname()
	want := Instance{
		Name: "web", Path: "web.toml",
		Rules: gate.Rules{Host: hostname, Mode: gate.ModeAsk, Chat: true, Words: []spool.Word{"status", "fetch", "pause", "resume"},
			Quorum: quorum.Rule{Need: 1, NeedWatched: 1},
			URL:    "/srv/repo", Branch: "main", Show: gate.ShowStat, CheckTimeout: 5 * time.Minute,
			Recipe:          install.Recipe{Apply: []string{"/bin/true"}, Timeout: 30 * time.Minute, OnFailure: install.FailurePause},
			QuestionsPerDay: 10, ApprovalTTL: 12 * time.Hour, AlertAfter: time.Hour, MaxFailedTries: 1, MaxFiles: 100_000, MaxTreeBytes: 1 << 30},
		Repo:          Repo{URL: "/srv/repo", Branch: "main"},
		MaxFetchBytes: 2 << 30, FetchTimeout: 10 * time.Minute, CheckUser: "pullgate-check", ListenerUser: "pullgate", Secrets: Sources{true, true},
	}
	for _, more := range []string{"", "commands.check = []\nwatch.paths = []\nrepo.deploy_key = ''\nlimits.keep_within = 0\n[diff]\n"} {
		if got := exported(accept(t, minimal+more, nil)); !reflect.DeepEqual(got, want) {
			t.Errorf("with %q\ngot  %+v\nwant %+v", more, got, want)
		}
	}
	if r := accept(t, minimal+"listener.enabled = false", nil).Rules; r.Chat || r.Words != nil {
		t.Errorf("without a listener: %v, %v", r.Chat, r.Words)
	}
}

func TestEachMistakeNamesItsKeyAndTheFix(t *testing.T) {
	for _, c := range [][3]string{
		{"Mode = 'ask'", "Mode", "did you mean mode?"},
		{"[Limits]\nallow_older = true", "Limits.allow_older", "did you mean limits.allow_older?"},
		{"limits.allow-older = true", "limits.allow-older", "Write allow_older under [limits]"},
		{"'limits.allow_older' = true", `"limits.allow_older"`, "Write allow_older under [limits]"},
		{"[watch]\nmode = 'off'", "watch.mode", "above the first [section]"},
		{"colour = 1", "colour", "unknown key"},
		{"[extras]", "extras", "unknown key"},
		{"[[limits]]", "limits", "is a section"},
		{"[mode]", "mode", "it is a table"},
		{"mode = 'Ask'", "mode", `write "ask"`},
		{"mode = 'ask '", "mode", "space"},
		{"mode = 'ask\u00a0'", "mode", "space"},
		{"host = 'a\u202eb'", "host", "invisible"},
		{"mode = ''", "mode", "empty"},
		{"mode = ask", "line 3 mode", "not valid TOML"},
		{"[schedule]\n[schedule]", "line 4", "may stand only once"},
		{"mode = “ask”", "line 3 mode", "straight quotes"},
		{"on_failure = 'retry'", "on_failure", `"pause", "rollback"`},
		{"profile = 'prod'", "profile", "no managed policy"},
		{"limits.allow_older = 'true'", "limits.allow_older", "without quotes"},
		{"limits.max_tree_bytes = '1G'", "limits.max_tree_bytes", "whole number"},
		{"limits.max_files = 1e5", "limits.max_files", "whole number"},
		{"limits.questions_per_day = 0", "limits.questions_per_day", "1 to 10000"},
		{"limits.approval_ttl = 12", "limits.approval_ttl", `"7d"`},
		{"limits.approval_ttl = '12 hours'", "limits.approval_ttl", "not a duration"},
		{"limits.approval_ttl = '7d1s'", "limits.approval_ttl", `to "7d"`},
		{"limits.approval_ttl = '213504d'", "limits.approval_ttl", "out of range"},
		{"limits.keep_within = '-5m'", "limits.keep_within", "out of range"},
		{"commands.check = '/bin/true -x'", "commands.check", "no shell"},
		{"commands.check = ['true']", "commands.check", "not an absolute path"},
		{"commands.check = ['']", "commands.check", "empty"},
		{"commands.check = ['/bin/true', 1]", "commands.check", "entry 2"},
		{`commands.check = ['/bin/true', "\u0000"]`, "commands.check", "NUL"},
		{"commands.check = ['/bin/true -x']", "commands.check", "does not exist"},
		{"commands.check_user = 'a b'", "commands.check_user", "user name"},
		{"commands.health_soak = '1m'", "commands.health", "is missing"},
		{"commands.health_wait = '1m'", "commands.health", "is missing"},
		{"commands.env_file = '/nonexistent'", "commands.env_file", "does not exist"},
		{"repo.deploy_key = '~/key'", "repo.deploy_key", "absolute"},
		{"repo.paths = ['hosts/../a']", "repo.paths", "is not a pattern"},
		{"diff.hide = ['!a']", "diff.hide", "cannot exclude"},
		{"watch.paths = 'a'", "watch.paths", "a list"},
		{"watch.paths = [" + strings.Repeat("'a',", 1001) + "]", "watch.paths", "more than 1000"},
		{"sync.to = '/srv/../etc'", "sync.to", `".."`},
		{"sync.to = '//'", "sync.to", "root directory"},
		{"sync.from = 'a'", "sync.to", "is missing"},
		{"sync.mode = '0640'", "sync.to", "is missing"},
		{"sync = {to = '/srv', from = '../a'}", "sync.from", "directory of the repo"},
		{"sync = {to = '/srv', from = 'b'}\nrepo.paths = ['a/**']", "sync.from", "outside repo.paths"},
		{"diff.url = 'tg://x/{new}'", "diff.url", "web address"},
		{"diff.url = 'https://x.example/{OLD}..{new}'", "diff.url", "{old}"},
		{"signatures.require = 'all'", "signatures.allowed_signers", "no keys"},
		{"listener.chat_commands = ['/status']", "listener.chat_commands", `write "status"`},
		{strings.Repeat("#", MaxSize), "web.toml", "limit of 65536"},
	} {
		_, err := parse(minimal+c[0], nil)
		if refusal(t, err, c[1], "web.toml", c[2]) {
			t.Errorf("%s: blamed on a policy", c[0])
		}
	}
}

func TestWhatARepoNeeds(t *testing.T) {
	for _, c := range [][3]string{
		{"", "repo.url", "is missing"},
		{"repo.URL = '/srv/repo'", "repo.URL", "did you mean"},
		{"repo.url = 'HTTPS://git.example.com/r'", "repo.allow_https", "allow_https = true"},
		{"repo.url = 'ssh://git@git.example.com/r'", "repo.known_hosts", "is missing"},
		{"repo.url = 'git@git.example.com:r'", "repo.known_hosts", "is missing"},
	} {
		_, err := parse("sync.to = '/srv/web'\n"+c[0], nil)
		refusal(t, err, c[1], c[2])
	}
	_, err := parse("repo.url = '/srv/repo'", nil)
	refusal(t, err, "commands.apply", "sync.to")

	for repo, want := range map[string]string{
		"url = '/srv/a:b'":                                           "",
		"url = 'u@h:r', known_hosts = '/k'":                          DeployKey,
		"url = 'u@h:r', known_hosts = '/k', deploy_key = '/d'":       "",
		"url = 'https://h/r', allow_https = true":                    HTTPSToken,
		"url = 'https://h/r', allow_https = true, token_file = '/t'": "",
	} {
		if got := accept(t, "sync.to = '/srv/web'\nrepo = {"+repo+"}", nil).Credential(); got != want {
			t.Errorf("%s: credential %q, want %q", repo, got, want)
		}
	}
}

func TestOnePassReportsEveryProblem(t *testing.T) {
	c, err := parse("mode = 1\nhots = 'a'\n[commands]\napply = ['/nonexistent']\n[limits]\nmax_files = -1\napproval_ttl = '8d'", nil)
	if err == nil {
		t.Fatal("accepted")
	}
	r, _ := errors.AsType[*problem.Refusal](c.Refuse(
		&problem.Problem{Place: "repo.url", Cause: "follows from its being missing"}, &problem.Problem{Place: "listener.user", Cause: "does not exist"}))
	var places []string
	for _, p := range r.Problems {
		places = append(places, strings.TrimPrefix(p.Place, "web.toml: "))
	}
	slices.Sort(places)
	if want := []string{"commands.apply", "hots", "limits.approval_ttl", "limits.max_files", "listener.user", "mode", "repo.url"}; !slices.Equal(places, want) {
		t.Errorf("got %q, want %q", places, want)
	}
	must(t, accept(t, minimal, nil).Refuse())
}

func TestPastedSecretsAreNotRepeated(t *testing.T) {
	const secret = "hunter"
	policy := policyOf(t, "instance.bounds.repo.url = ['/srv/*']")
	for _, line := range []string{
		"repo.url = 'https://u:@S@h/r'", "repo.url = 'https://@S@S@S@S@S@S@S@h/r'", "repo.url = 'ssh://u:@S@h/r'", "repo.url = 'https://h/r?token=@S'",
		"repo.token_file = '@S'", "repo.deploy_key = '''-----\n@S'''", "repo.token = '@S'", "repo.token = @Sx", "repo.url = 'https://u:a/@S@h/r'", "repo.url = 'ftp://@S@h/r'", "diff.url = 'https://u:@S@h/{new}'",
		"commands.env_file = '" + put(t, "", "env", secret+"\n"+secret+"-x=1\nA='"+secret+"\nPULLGATE_SHA="+secret+"\nexport B="+secret) + "'",
	} {
		if _, err := parse("sync.to = '/srv/web'\n"+strings.ReplaceAll(line, "@S", secret), policy); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestGateFilesMustBeRoots(t *testing.T) {
	dirs := Dirs{Config: tools.Dir(t)}
	file := put(t, dirs.Config, "file", "")
	must(t, os.Chmod(file, 0o777))
	must(t, os.Symlink(put(t, dirs.Config, "web.toml", minimal), dirs.ConfigOf("link")))
	for _, key := range []string{"commands.env_file", "signatures.allowed_signers", "signatures.pgp_keys"} {
		_, err := parse(fmt.Sprintf("%s%s = %q", minimal, key, file), nil)
		refusal(t, err, key, "chmod go-w "+file)
		_, err = parse(fmt.Sprintf("%s%s = %q", minimal, key, dirs.ConfigOf("link")), nil)
		refusal(t, err, key, "symlink")
	}
	for _, key := range []string{"commands.check", "commands.summary", "commands.apply", "commands.health"} {
		_, err := parse(fmt.Sprintf("repo.url = '/r'\nsync.to = '/s'\n%s = [%q]", key, file), nil)
		refusal(t, err, key, "chmod go-w "+file)
	}
	_, err := ReadInstance(dirs, "web", nil)
	must(t, err)
	_, err = ReadInstance(dirs, "link", nil)
	refusal(t, err, "link.toml", "symlink")
	_, err = ReadInstance(dirs, "db", nil)
	refusal(t, err, "db.toml", "pullgate init db")
	must(t, os.Chmod(dirs.ConfigOf("web"), 0o664))
	_, err = ReadInstance(dirs, "web", nil)
	refusal(t, err, "web.toml", "chmod go-w")
	_, err = ReadListener(dirs.ConfigOf("web"), nil)
	refusal(t, err, "web.toml", "chmod go-w")
}

func TestInstancesAreTheConfigFiles(t *testing.T) {
	dirs := Dirs{Config: tools.Dir(t)}
	for _, name := range []string{"web.toml", "web-2.toml", "listener.toml", "web.key", "web.toml~", ".web.toml", "web.toml.bak"} {
		put(t, dirs.Config, name, "")
	}
	if names, err := Instances(dirs); err != nil || !slices.Equal(names, []instance.Name{"web", "web-2"}) {
		t.Errorf("got %q, %v", names, err)
	}
	if names, err := Instances(Dirs{Config: dirs.Config + "/none"}); err != nil || names != nil {
		t.Errorf("without a directory: %q, %v", names, err)
	}
}

// savedAs gives a text as editors and people leave it.
func savedAs(text string) map[string]string {
	return map[string]string{
		"CRLF":            strings.ReplaceAll(text, "\n", "\r\n"),
		"byte order mark": "\ufeff" + text,
		"no last newline": strings.TrimSuffix(text, "\n"),
		"stray spaces":    " " + strings.NewReplacer("\n", " \t\n\n  ", "=", "  =\t").Replace(text),
		"comments":        "# é\n" + text + "\n# the end",
	}
}

func utf16(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	instance, _ := fullIn(t)
	instance = strings.Replace(instance, "\"\"\"\na\nb\"\"\"", `"a"`, 1)
	for name, c := range map[string]struct {
		text string
		read func(string) (any, error)
	}{
		"instance": {instance, func(s string) (any, error) {
			c, err := parse(s, nil)
			if err != nil {
				return nil, err
			}
			return c.Rules, nil
		}},
		"listener": {minimalListener, func(s string) (any, error) {
			c, err := ParseListener("f", []byte(s), nil)
			if err != nil {
				return nil, err
			}
			return c.Settings(), nil
		}},
		"policy": {"version = 1\n" + examplePolicy, func(s string) (any, error) {
			p, err := ParsePolicy("f", []byte(s))
			if err == nil {
				p.Digest = digest.Sum{}
			}
			return p, err
		}},
		"signer": {"public_keys = ['a.pub']\n", func(s string) (any, error) { return ParseSigner("f", []byte(s)) }},
		"env": {"HOME=/root\nA='b c'\n", func(s string) (any, error) {
			r := newReader("f")
			return r.parseEnv(File{"env", []byte(s)}), r.err()
		}},
	} {
		want, err := c.read(c.text)
		must(t, err)
		for how, text := range savedAs(c.text) {
			if got, err := c.read(text); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s with %s: %v, %v", name, how, got, err)
			}
		}
		for text, cause := range map[string]string{utf16(c.text): "UTF-8", "# caf\xe9\n" + c.text: "UTF-8", strings.ReplaceAll("#\n"+c.text, "\n", "\r"): "control character"} {
			if _, err := c.read(text); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s as %.20q: %v", name, text, err)
			}
		}
	}
}

func TestLinesOfACommandEndTheSameInACRLFFile(t *testing.T) {
	text, _ := fullIn(t)
	if got := accept(t, savedAs(text)["CRLF"], nil).Rules.Recipe.Apply[2]; got != "a\nb" {
		t.Errorf("the script is %q", got)
	}
}

func TestEnvFile(t *testing.T) {
	read := func(text string) (*Instance, error) {
		return parse(minimal+"commands.env_file = '"+put(t, "", "env", text)+"'", nil)
	}
	c, err := read("A=$HOME ~#x\nb_1=\nC=\" x # \"\nD=a=b\nE='\"q\"'\n")
	must(t, err)
	if want := []string{"A=$HOME ~#x", "b_1=", "C= x # ", "D=a=b", `E="q"`}; !slices.Equal(c.Rules.Recipe.Env, want) {
		t.Errorf("got %q, want %q", c.Rules.Recipe.Env, want)
	}
	for line, cause := range map[string]string{"PULLGATE_SHA=1": "only pullgate", "A=2": "second time", "export B=1": "export",
		"B": "KEY=value", "=1": "KEY=value", "1B=1": "KEY=value", `B="a" # b`: "quote", `B="`: "quote",
		"B=a # b": "comment", "B=a\t#b": "comment", "B= # b": "comment", "B=a\u00a0# b": "comment"} {
		_, err := read("A=1\n" + line)
		refusal(t, err, "commands.env_file", "line 2", cause)
	}
}

func TestDurationsTakeDays(t *testing.T) {
	for text, want := range map[string]time.Duration{"7d": 168 * time.Hour, "1.5d": 36 * time.Hour, "1d1h1m1.5s": 90061500 * time.Millisecond, "0": 0, "0d": 0, "250ms": time.Second / 4} {
		got, err := ParseDuration(text)
		if again, _ := ParseDuration(formatDuration(got)); err != nil || got != want || again != want {
			t.Errorf("%s: %v, %v, and printed back %v", text, got, err, again)
		}
	}
	for _, text := range []string{"", "d", "1", "7D", "1h1d", "1d-1h", "-1d", "1d1d", "7days", "1,5d"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q read as %v", text, got)
		}
	}
}

func TestDigestFollowsMeaningNotLayout(t *testing.T) {
	digest := func(text string) digest.Sum { return accept(t, text, nil).Rules.Digest }
	if digest(minimal+"watch.paths = ['a', 'b']\nlimits.alert_after = '1d'") !=
		digest("# a comment\nmode = 'ask'\n"+minimal+"[limits]\nalert_after = '24h'\napproval_ttl = '720m'\n[watch]\npaths = ['b', 'a', 'a']") {
		t.Error("the same config in other words has another digest")
	}
	if digest(minimal) == accept(t, minimal, policyOf(t, "")).Rules.Digest {
		t.Error("the digest misses the policy")
	}
	text, dir := fullIn(t)
	c := accept(t, text, nil)
	for i, e := range c.all {
		c.all[i].value = value{e.value.num + 1, e.value.text + "x", append([]string{"x"}, e.value.list...)}
		if e.typ == typeFlag {
			c.all[i].value = flagValue(e.value.num == 0)
		}
		if c.digest() == c.Rules.Digest {
			t.Errorf("the digest misses %s", e.name)
		}
		c.all[i] = e
	}
	for _, name := range []string{"env", "signers", "pgp"} {
		before := digest(text)
		if put(t, dir, name, "A=c"); digest(text) == before {
			t.Errorf("the digest misses the content of the %s file", name)
		}
	}
}

// An upgrade must void no question: this value may never change.
func TestDigestOutlivesNewKeys(t *testing.T) {
	c := accept(t, minimal+"host = 'web1'\nlimits = {approval_ttl = '90m', max_files = 5, allow_older = true}\nwatch.paths = ['b', 'a']", nil)
	const frozen = "2b07197b7deafbf1183ca90daea212b2a6dff8a91d7d0b599081404b2d26593b"
	later := key{"limits.later", ceiling, number(new(int), 5, 0, 9), ""}
	c.all = append(c.all, setting{key: later, value: later.def})
	if c.Rules.Digest.String() != frozen || c.digest() != c.Rules.Digest {
		t.Errorf("got %s, and %s with a new key", c.Rules.Digest, c.digest())
	}
}

// The digests are those of the first release, whatever keys have come since.
func TestAReleasedConfigKeepsItsDigest(t *testing.T) {
	everyKey, err := os.ReadFile("testdata/first-release.toml")
	must(t, err)
	const bounded = "[instance.bounds]\nmode = ['ask', 'auto']\nrepo = {url = '/srv/*', branch = 'main'}\nlimits.approval_ttl = '4h'\n" +
		"limits.max_tree_bytes = 1048576\n[listener.bounds]\nowner_id = 1"
	for want, c := range map[string]*Instance{
		"c8061fdfb17bdb67fdee7b4993946f13bf45d91c2ea237b1e333c73c837cc206": accept(t, string(everyKey), nil),
		"0901b5de25d37a673fd9b38aaac4cd88e7dc52e4bd83df178b78ba27515a905d": accept(t, minimal+"host = 'web1'", policyOf(t, bounded)),
	} {
		if got := c.Rules.Digest.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzNoTextCrashesAReader(f *testing.F) {
	for _, seed := range []string{full, minimal, minimalListener, "version = 1\n" + examplePolicy, "A='b'\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		policy, err := ParsePolicy("f", data)
		if _, refused := errors.AsType[*problem.Refusal](err); refused == (policy != nil) {
			t.Fatalf("%v, %v", policy, err)
		}
		_, _ = parse(minimal, policy)
		_, _ = ParseListener("f", data, nil)
		_, _ = ParseSigner("f", data)
		newReader("f").parseEnv(File{Data: data})
		r := newReader("f") // an instance, but for opening the files that it names
		top, _ := r.decode(data)
		r.read("", top, new(Instance).keys())
	})
}

func BenchmarkLoadUnderAPolicy(b *testing.B) {
	text := "repo = {url = 'ssh://git@git.example.com/ops/web', known_hosts = '/k'}\ncommands.apply = ['/bin/true']\nsignatures.allowed_signers = '" + put(b, "", "s", "") + "'"
	b.ReportAllocs()
	for b.Loop() {
		accept(b, text, policyOf(b, examplePolicy))
	}
}
