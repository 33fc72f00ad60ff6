package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// Instance is the effective config of one instance.
type Instance struct {
	Name    instance.Name
	Path    string
	DropIns []string // their paths
	// Awaited names the programs that are missing until a commit brings them.
	Awaited []*problem.Problem
	Profile string
	Rules   gate.Rules
	Repo    Repo
	Fleet   Fleet

	MaxFetchBytes int64
	MaxStoreBytes int64
	FetchTimeout  time.Duration

	CheckUser      string
	CheckNetwork   bool
	ConfinedChecks bool // no check may run without the full sandbox
	ListenerUser   string

	AllowedSigners, PGPKeys, Env File
	Secrets                      Sources

	places syncplan.Places // as written; Rules has those that are in use
	hooks  install.Hooks   // of each of the places
	settled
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

// section is a part of the config, which lives in a file of its own.
type section struct {
	keys []key
	// check, if set, judges the keys together once all sections have their values.
	check func()
}

// sections are in the order of the reference.
func (c *Instance) sections() []section {
	return []section{
		c.topSection(),
		c.repoSection(),
		c.commandsSection(),
		c.syncSection(),
		c.watchSection(),
		c.approvalSection(),
		c.diffSection(),
		c.signaturesSection(),
		c.scheduleSection(),
		c.limitsSection(),
		c.listenerSection(),
		c.fleetSection(),
		c.autoSection(),
	}
}

func (c *Instance) keys() (all []key) {
	for _, s := range c.sections() {
		all = append(all, s.keys...)
	}
	return all
}

func (c *Instance) topSection() section {
	r, recipe := &c.Rules, &c.Rules.Recipe
	return section{keys: []key{
		profileKey(&c.Profile),
		{"mode", allowed, choice(&r.Mode, gate.ModeAsk, gate.ModeAuto, gate.ModeOff), "Ask the owner, apply without asking, or do nothing."},
		{"on_failure", allowed, choice(&recipe.OnFailure, install.FailurePause, install.FailureRollback), "After a failed apply: hold the commit, or apply the last good one again."},
		{"host", patterns, text(&r.Host, "", nil).upTo(255), "The name that messages show. Unset: the host name."},
	}}
}

// profileKey comes first in a table, since the other keys depend on it.
func profileKey(to *string) key {
	return key{"profile", allowed, text(to, "", profileName), "A profile of the managed policy."}
}

// ReadInstance is ParseInstance and TakeTeam for the files, which must be root's.
func ReadInstance(dirs Dirs, name instance.Name, policy *Policy) (*Instance, error) {
	data, err := readConfig(dirs.ConfigOf(name), "see the instances with: pullgate status; or set this one up with: pullgate init "+string(name))
	if err != nil {
		return nil, err
	}
	dropIns, err := ReadDropIns(dirs.ConfigOf(name))
	if err != nil {
		return nil, err
	}
	listener, unread := ReadListener(dirs.Listener(), policy)
	files := append([]File{{dirs.ConfigOf(name), data}}, dropIns...)
	c, err := thisHost(policy, listener).parse(name, files)
	if c == nil {
		return nil, err
	}
	return c, c.TakeTeam(listener, unread)
}

func readConfig(path, ifMissing string) ([]byte, error) {
	data, err := safefs.ReadFile(path, MaxSize)
	if err == nil {
		return data, nil
	}
	p := problem.All(err)[0]
	if p.Kind == problem.Missing {
		p.Fix = ifMissing
	}
	return nil, &problem.Refusal{Problems: []*problem.Problem{p}}
}

// ParseInstance reads a config's text and its drop-ins under a policy, which may
// be nil, and checks the programs, signers files and env file that they name.
//
// The error is a *problem.Refusal. If the texts are TOML at all, an Instance comes
// with it, good only for finding further problems and passing them to Refuse.
func ParseInstance(name instance.Name, path string, data []byte, policy *Policy, dropIns ...File) (*Instance, error) {
	return thisHost(policy, nil).parse(name, append([]File{{path, data}}, dropIns...))
}

// Site is the host that a config is read for.
type Site struct {
	Policy   *Policy   // nil for none
	Listener *Listener // nil if it is not known
	Hostname string

	here bool // the files that the config names can be looked at
}

func thisHost(policy *Policy, listener *Listener) Site {
	hostname, _ := os.Hostname() // Linux always has one
	return Site{Policy: policy, Listener: listener, Hostname: hostname, here: true}
}

func (at Site) parse(name instance.Name, files []File) (*Instance, error) {
	r := newReader(files[0].Path)
	r.site = at
	top, entries, ok := r.merge(files)
	if !ok {
		return nil, r.err()
	}
	policy := cmp.Or(at.Policy, noPolicy())
	c := &Instance{Name: name, Path: r.path, ConfinedChecks: policy.ConfinedChecks, Secrets: policy.Secrets}
	for _, f := range files[1:] {
		c.DropIns = append(c.DropIns, f.Path)
	}
	managed := c.spreadSync(r, top, entries, policy.besideListener(cmp.Or(at.Listener, new(Listener)).Profile))
	keys := c.keys()
	keys[slices.IndexFunc(keys, func(k key) bool { return k.name == "host" })].def.text = cmp.Or(at.Hostname, anyHost)
	c.settled = r.settle(top, keys, managed)
	for _, s := range c.sections() {
		if s.check != nil {
			s.check()
		}
	}
	c.checkPrograms()
	c.Rules.Policy = policy.Digest
	c.Rules.Digest = c.digest()
	return c, r.err()
}

// Refuse adds problems that other packages found, each with a config key as
// its place, and returns all that are known, or nil. A key that is refused
// already keeps its first problem.
func (c *Instance) Refuse(more ...*problem.Problem) error {
	for _, p := range more {
		if !c.misspelt[p.Place] {
			c.refuseWith(p)
		}
	}
	return c.err()
}

// digest leaves out keys at their built-in default, so that a release which
// adds a key voids no question.
func (c *Instance) digest() digest.Sum {
	var lines []string
	for _, e := range c.all {
		if e.ordered && e.origin != FromBuiltIn { // also the empty list means something
			lines = append(lines, e.name+" = "+e.format(e.value))
			continue
		}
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
	fmt.Fprint(h, c.teamLine(), c.fleetLine())
	return digest.Sum(h.Sum(nil))
}
