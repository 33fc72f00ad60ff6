package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/gate"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/spool"
)

// Instance is the effective config of one instance.
type Instance struct {
	Name    instance.Name
	Path    string
	Profile string
	Rules   gate.Rules
	Repo    Repo

	MaxFetchBytes int64
	FetchTimeout  time.Duration

	CheckUser      string
	CheckNetwork   bool
	ConfinedChecks bool // no check may run without the full sandbox
	ListenerUser   string

	AllowedSigners, PGPKeys, Env File
	Secrets                      Sources

	settled
}

// Repo is where commits come from. An empty DeployKey or TokenFile means the
// systemd credential, if Secrets allows that.
type Repo struct {
	URL, Branch           string
	DeployKey, KnownHosts string
	TokenFile, Username   string
	CAFile                string
	AllowHTTPS            bool
}

// File is a gate file as it was when the config was read. The zero value means none.
type File struct {
	Path string
	Data []byte
}

// Sources says where the policy lets secrets come from. Without a policy both are true.
type Sources struct{ File, Systemd bool }

// The names of the systemd credentials.
const (
	DeployKey  = "deploy-key"
	HTTPSToken = "https-token"
	BotToken   = "bot-token"
)

func (c *Instance) keys() []key {
	r, recipe := &c.Rules, &c.Rules.Recipe
	const instant = time.Millisecond
	return []key{
		profileKey(&c.Profile),
		{"mode", allowed, choice(&r.Mode, gate.ModeAsk, gate.ModeAuto, gate.ModeOff), "Ask the owner, apply without asking, or do nothing."},
		{"on_failure", allowed, choice(&recipe.OnFailure, gate.FailurePause, gate.FailureRollback), "After a failed apply: hold the commit, or apply the last good one again."},
		{"host", patterns, text(&r.Host, "", atMost(255)), "The name that messages show. Unset: the host name."},

		{"repo.url", patterns, text(&c.Repo.URL, "", repoURL).must(), "The repo: `ssh://…`, `user@host:path`, `https://…`, `file://…` or an absolute path."},
		{"repo.branch", patterns, text(&c.Repo.Branch, "main", nil), "The branch to follow."},
		{"repo.paths", entries, list(&r.Scope, pathPattern).offAtZero(), "The scope: only these paths reach the host. Unset: the whole repo."},
		{"repo.deploy_key", patterns, text(&c.Repo.DeployKey, "", absolutePath), "The SSH private key. Unset: the systemd credential `deploy-key`."},
		{"repo.known_hosts", patterns, text(&c.Repo.KnownHosts, "", absolutePath), "The file that pins the SSH server's host key. SSH needs it."},
		{"repo.allow_https", ceiling, flag(&c.Repo.AllowHTTPS, false), "Accept an `https://` URL."},
		{"repo.token_file", patterns, text(&c.Repo.TokenFile, "", absolutePath), "The file with the HTTPS token. Unset: the systemd credential `https-token`, or none."},
		{"repo.username", allowed, text(&c.Repo.Username, "", atMost(255)), "The user name that goes with the HTTPS token."},
		{"repo.ca_file", patterns, text(&c.Repo.CAFile, "", absolutePath), "The PEM certificates to trust for HTTPS. Unset: the system's."},

		{"commands.check", allowed, argvField(&r.Check), "Judges a commit's tree before the question, unprivileged."},
		{"commands.summary", allowed, argvField(&r.Summary), "Prints text for the question, unprivileged."},
		{"commands.apply", allowed, argvField(&recipe.Apply), "Applies the commit, as root. Required unless `sync.to` is set."},
		{"commands.health", allowed, argvField(&recipe.Health), "Tells whether the apply worked, as root."},
		{"commands.check_user", allowed, text(&c.CheckUser, "pullgate-check", userName), "The user that runs `check` and `summary`."},
		{"commands.check_network", ceiling, flag(&c.CheckNetwork, false), "Leave `check` and `summary` the network."},
		{"commands.check_timeout", ceiling, duration(&r.CheckTimeout, 5*time.Minute, instant, day), "The time for `check`, and for `summary`."},
		{"commands.apply_timeout", ceiling, duration(&recipe.Timeout, 30*time.Minute, instant, day), "The time for `apply`, and for each run of `health`."},
		{"commands.health_wait", ceiling, duration(&recipe.HealthWait, 0, 0, day), "How long `health` is tried again until it passes."},
		{"commands.health_soak", floor, duration(&recipe.HealthSoak, 0, 0, day), "How long `health` must then keep passing."},
		{"commands.env_file", patterns, gateFile(&c.Env), "A file of `KEY=value` lines for `apply` and `health`."},
		{"commands.report_output", ceiling, flag(&recipe.ReportOutput, false), "Put the last lines of a failed `apply` or `health` into the report."},

		{"sync.to", patterns, text(&r.Sync.To, "", syncTarget), "A directory that is brought to the commit before `apply`."},
		{"sync.from", patterns, text(&r.Sync.From, "", repoDir), "The directory of the repo that goes there. Unset: its top."},

		{"watch.paths", added, list(&r.Watch, pathPattern), "A change to one of these paths gets a warning in the question."},

		{"diff.show", allowed, choice(&r.Show, gate.ShowStat, gate.ShowNames, gate.ShowPatch), "What the question shows of each file: line counts, the name alone, or the diff."},
		{"diff.hide", added, list(&r.Hide, pathPattern), "The contents of these paths stay out of every diff that is sent."},
		{"diff.url", patterns, text(&r.DiffURL, "", diffURL), "A link to the forge, with `{old}` and `{new}` for the two SHAs."},

		{"signatures.allowed_signers", patterns, gateFile(&c.AllowedSigners), "The SSH keys that may sign commits, in OpenSSH's format."},
		{"signatures.pgp_keys", patterns, gateFile(&c.PGPKeys), "The OpenPGP keys that may sign commits, armored."},
		{"signatures.require", allowed, choice(&r.Signed, gate.RequireTip, gate.RequireAll), "With either file: the tip must be signed, or every commit since the applied one."},

		{"limits.questions_per_day", ceiling, number(&r.QuestionsPerDay, 10, 1, 10_000), "The most questions in 24 hours."},
		{"limits.approval_ttl", ceiling, duration(&r.ApprovalTTL, 12*time.Hour, instant, 7*day), "How long a question can be answered."},
		{"limits.keep_within", ceiling, duration(&recipe.KeepWithin, 0, 0, day).offAtZero(), "Revert a good apply unless the owner keeps it within this time. 0: off."},
		{"limits.alert_after", ceiling, duration(&r.AlertAfter, time.Hour, instant, 30*day), "How long a fault lasts before it is reported."},
		{"limits.max_failed_tries", ceiling, number(&r.MaxFailedTries, 1, 1, 100), "How often a commit may fail and be rolled back before it is no longer asked."},
		{"limits.max_files", ceiling, number(&r.MaxFiles, 100_000, 1, 10_000_000), "The most files and directories in a tree."},
		{"limits.max_tree_bytes", ceiling, number(&r.MaxTreeBytes, 1<<30, 1, 1<<40), "The most bytes in a tree (1 GiB; up to 1 TiB)."},
		{"limits.max_fetch_bytes", ceiling, number(&c.MaxFetchBytes, 2<<30, 1, 1<<40), "The most bytes in one fetch (2 GiB; up to 1 TiB)."},
		{"limits.fetch_timeout", ceiling, duration(&c.FetchTimeout, 10*time.Minute, instant, day), "The time for a fetch, from connecting to indexing."},
		{"limits.allow_older", ceiling, flag(&r.AllowOlder, false), "Ask about a tip that does not descend from the applied commit."},
		{"limits.refuse_symlinks", floor, flag(&r.RefuseSymlinks, false), "Refuse a commit with a symlink out of the tree, rather than warn."},

		{"listener.enabled", allowed, flag(&r.Chat, true), "Use Telegram. Without it messages go to the log, and answers come from the terminal."},
		{"listener.user", allowed, text(&c.ListenerUser, "pullgate", userName), "The listener's user, who owns the inbox."},
		{"listener.chat_commands", entries, list(&r.Words, nil, spool.WordStatus, spool.WordFetch, spool.WordPause, spool.WordResume).of(convert[string](spool.Words())...),
			"The chat commands that root honours."},
	}
}

// profileKey comes first in a table, since the other keys depend on it.
func profileKey(to *string) key {
	return key{"profile", allowed, text(to, "", profileName), "A profile of the managed policy."}
}

// ReadInstance is ParseInstance for the instance's file, which must be root's.
func ReadInstance(dirs Dirs, name instance.Name, policy *Policy) (*Instance, error) {
	data, err := readConfig(dirs.ConfigOf(name), "see the instances with: pullgate status; or set this one up with: pullgate init "+string(name))
	if err != nil {
		return nil, err
	}
	return ParseInstance(name, dirs.ConfigOf(name), data, policy)
}

func readConfig(path, ifMissing string) ([]byte, error) {
	data, err := safefs.ReadFile(path, MaxSize)
	if err == nil {
		return data, nil
	}
	p := FileProblem(err)
	if errors.Is(err, fs.ErrNotExist) {
		p.Fix = ifMissing
	}
	return nil, &problem.Refusal{Problems: []*problem.Problem{p}}
}

// ParseInstance reads a config's text under a policy, which may be nil, and
// checks the programs, signers files and env file that it names.
//
// The error is a *problem.Refusal. If the text is TOML at all, an Instance comes
// with it, good only for finding further problems and passing them to Refuse.
func ParseInstance(name instance.Name, path string, data []byte, policy *Policy) (*Instance, error) {
	r := newReader(path)
	top, ok := r.decode(data)
	if !ok {
		return nil, r.err()
	}
	if policy == nil {
		policy = noPolicy()
	}
	c := &Instance{Name: name, Path: path, ConfinedChecks: policy.ConfinedChecks, Secrets: policy.Secrets}
	keys := c.keys()
	hostname, _ := os.Hostname() // it only labels messages
	keys[slices.IndexFunc(keys, func(k key) bool { return k.name == "host" })].def.text = hostname
	c.settled = r.settle(top, keys, policy.instance)
	c.checkRepo()
	c.checkCommands()
	c.checkSignatures()

	c.Rules.Recipe.Env = r.parseEnv(c.Env)
	c.Rules.URL, c.Rules.Branch, c.Rules.Policy = c.Repo.URL, c.Repo.Branch, policy.Digest
	if !c.Rules.Chat {
		c.Rules.Words = nil
	}
	c.Rules.Digest = c.digest()
	return c, r.err()
}

// Refuse adds problems that other packages found, each with a config key as
// its place, and returns all that are known, or nil. A key that is refused
// already keeps its first problem.
func (c *Instance) Refuse(more ...*problem.Problem) error {
	for _, p := range more {
		c.missing(p.Place, p.Cause, p.Fix)
	}
	return c.err()
}

// Credential names the systemd credential that a fetch would use, if any.
func (c *Instance) Credential() string {
	switch via := transportOf(c.Repo.URL); {
	case c.Secrets.Systemd && via == viaSSH && c.Repo.DeployKey == "":
		return DeployKey
	case c.Secrets.Systemd && via == viaHTTPS && c.Repo.TokenFile == "":
		return HTTPSToken
	}
	return ""
}

func (c *Instance) checkRepo() {
	switch transportOf(c.Repo.URL) {
	case viaHTTPS:
		if e := c.get("repo.allow_https"); e.bound != nil && !e.allows(*e.bound, flagValue(true)) {
			c.violation(e, "the https URL of repo.url")
		} else if !c.Repo.AllowHTTPS {
			c.missing("repo.allow_https", "is not true, but repo.url is an https URL", "use an SSH URL, whose host key is pinned, or set allow_https = true under [repo]")
		}
	case viaSSH:
		if c.Repo.KnownHosts == "" {
			c.missing("repo.known_hosts", "is missing, and an SSH URL needs it", "name a file with the server's host key; pullgate init "+string(c.Name)+" makes one")
		}
		if c.Repo.DeployKey == "" && !c.Secrets.Systemd {
			c.refuseByPolicy("repo.deploy_key", "is missing, and the managed bound "+credentialsKey+" allows no systemd credential", "name the key's file")
		}
	}
}

func (c *Instance) checkCommands() {
	r := &c.Rules
	if r.Recipe.Apply == nil && r.Sync.To == "" && !c.refused["sync.to"] {
		c.missing("commands.apply", "is missing", `set it under [commands], such as apply = ["/usr/local/sbin/install-config"], or set sync.to`)
	}
	if c.get("sync.from").origin == FromFile && r.Sync.From != "" && r.Sync.To == "" {
		c.missing("sync.to", "is missing, but sync.from is set", "name the directory that should hold the files")
	}
	if r.Sync.To == "" {
		r.Sync.From = ""
	}
	if r.Sync.From != "" && r.Scope != nil && !r.Scope.Below(r.Sync.From) {
		c.refuse("sync.from", fmt.Sprintf("%q lies outside repo.paths", r.Sync.From), fmt.Sprintf("add %q to repo.paths", r.Sync.From+"/**"))
	}
	if r.Recipe.Health != nil || c.refused["commands.health"] {
		return
	}
	// With no health command there is no soak, whatever its key says.
	soak, wait := c.get("commands.health_soak"), c.get("commands.health_wait")
	if soak.bound != nil && !soak.allows(*soak.bound, value{}) {
		c.violation(soak, "having no commands.health")
	} else if soak.demanded() || wait.origin == FromFile && wait.demanded() {
		c.missing("commands.health", "is missing, but health_wait or health_soak is set", "set it, or take those keys out")
	}
	r.Recipe.HealthWait, r.Recipe.HealthSoak = 0, 0
}

// demanded reports whether this instance in particular was given the value.
func (e setting) demanded() bool {
	return !e.value.isZero() && (e.origin == FromFile || e.origin == FromProfile)
}

func (c *Instance) checkSignatures() {
	if c.AllowedSigners.Path != "" || c.PGPKeys.Path != "" {
		return
	}
	c.Rules.Signed = ""
	switch e := c.get("signatures.require"); {
	case c.refused["signatures.allowed_signers"], c.refused["signatures.pgp_keys"]:
	case e.bound != nil:
		c.refuseByPolicy(e.name, fmt.Sprintf("having signatures off is past the managed bound %s, which allows %s", e.bound.name, e.describeBound(*e.bound)),
			"set signatures.allowed_signers or signatures.pgp_keys")
	case e.demanded():
		c.missing("signatures.allowed_signers", "is missing, so signatures.require has no keys to check against", "set it, or signatures.pgp_keys")
	}
}

// digest leaves out keys at their built-in default, so that a release which
// adds a key voids no question.
func (c *Instance) digest() digest.Sum {
	var lines []string
	for _, e := range c.all {
		if e.typ == typeList { // their order means nothing
			e.value.list, e.def.list = slices.Sorted(slices.Values(e.value.list)), slices.Sorted(slices.Values(e.def.list))
		}
		if !e.value.equal(e.def) || e.name == "host" {
			lines = append(lines, e.name+" = "+e.format(e.value))
		}
	}
	slices.Sort(lines)
	h := sha256.New()
	fmt.Fprintf(h, "%x\npolicy %s\nenv %x\nssh %s\npgp %s\n", lines, c.Rules.Policy, slices.Sorted(slices.Values(c.Rules.Recipe.Env)),
		digest.Of(c.AllowedSigners.Data), digest.Of(c.PGPKeys.Data))
	return digest.Sum(h.Sum(nil))
}
