package host

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"pullgate/internal/config"
	"pullgate/internal/config/managed"
	"pullgate/internal/export/sandbox"
	"pullgate/internal/fleet/board"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/review/signature"
	"pullgate/internal/safefs"
)

// checked is an accepted config, with what its names stand for on this host.
type checked struct {
	*config.Instance
	keys      signature.Keys
	fleetKeys board.Keys
	listener  safefs.Owner
	// readers is the group that may read the trees; -1 for none but our own.
	readers int
}

// Load reads a config with every check that a run makes, and writes nothing.
// Its error is a *problem.Refusal, with as much of the config as could be read.
func Load(dirs config.Dirs, name instance.Name) (*config.Instance, error) {
	c, err := (&Host{dirs: dirs, name: name}).load()
	if c == nil {
		return nil, err
	}
	return c.Instance, err
}

func (h *Host) load() (*checked, error) {
	read := managed.LoadInstance
	if h.locked {
		read = managed.LoadAndRemember
	}
	cfg, refusal := read(h.dirs, h.name)
	if cfg == nil {
		return nil, refusal
	}
	return h.check(cfg) // which lists the refusal's problems too
}

// check adds the problems that a config's text alone does not show.
func (h *Host) check(cfg *config.Instance) (_ *checked, err error) {
	c, problems := &checked{Instance: cfg, readers: -1}, h.remote(cfg).Check()
	note := func(err error) { problems = append(problems, problem.All(err)...) }
	c.keys.SSH, err = parseKeys("signatures.allowed_signers", cfg.AllowedSigners, signature.ParseSigners)
	note(err)
	c.keys.PGP, err = parseKeys("signatures.pgp_keys", cfg.PGPKeys, signature.ParsePGP)
	note(err)

	problems = append(problems, resolveOwners(cfg.Rules.Sync)...)
	problems = append(problems, c.checkFleet()...)
	if cfg.Rules.Chat {
		c.listener, err = lookupListener(cfg.ListenerUser, cfg.Name)
		note(err)
	}
	if cfg.Rules.Check != nil || cfg.Rules.Summary != nil {
		// Also without Telegram, as the listener may serve other instances.
		note(sandbox.CheckUser(cfg.CheckUser, cfg.ListenerUser))
		c.readers, err = sandbox.Group(cfg.CheckUser)
		note(err)
	}
	cfg.Rules.Recipe.Reach = reach(cfg)
	return c, cfg.Refuse(problems...)
}

func parseKeys[T any](key string, file config.File, parse func([]byte) (T, error)) (keys T, err error) {
	if file.Path == "" {
		return keys, nil
	}
	keys, err = parse(file.Data)
	if err != nil {
		p := problem.All(err)[0]
		err = problem.New(key, fmt.Sprintf("%s, %s: %s", file.Path, p.Place, p.Cause), p.Fix)
	}
	return keys, err
}

func lookupListener(name string, instance instance.Name) (safefs.Owner, error) {
	const without = "or do without Telegram: enabled = false under [listener]"
	owner, err := safefs.LookupUser(name)
	switch me := os.Geteuid(); {
	case err != nil:
		return owner, problem.New("listener.user", err.Error(), fmt.Sprintf("make the user with: pullgate init %s; %s", instance, without))
	case me != 0 && me != owner.UID:
		return owner, problem.New("listener.user", fmt.Sprintf("only root can give the inbox to the user %q", name),
			"run this as root; for a trial name your own user, "+without)
	case me != 0:
		owner.GID = os.Getegid()
	}
	return owner, nil
}

// ProbeTimeout bounds one look at a server, which transfers no objects.
const ProbeTimeout = 30 * time.Second

// Remote is where a config's commits come from.
func Remote(cfg *config.Instance) remote.Remote {
	r := remote.Remote{
		URL: cfg.Repo.URL, Branch: cfg.Repo.Branch, MaxBytes: cfg.MaxFetchBytes, Timeout: cfg.FetchTimeout,
		Listener: cfg.ListenerUser, Jump: cfg.Repo.Jump,
		KnownHosts: cfg.Repo.KnownHosts, DeployKey: remote.Secret{Path: cfg.Repo.DeployKey},
		AllowHTTPS: cfg.Repo.AllowHTTPS, CAFile: cfg.Repo.CAFile, Username: cfg.Repo.Username, Token: remote.Secret{Path: cfg.Repo.TokenFile},
	}
	switch cfg.Credential() {
	case config.DeployKey:
		r.DeployKey = credential(config.DeployKey)
	case config.HTTPSToken:
		r.Token = credential(config.HTTPSToken)
	}
	return r
}

// credential is one of systemd's. Outside its unit it has no path.
func credential(name string) remote.Secret {
	s := remote.Secret{Credential: true}
	if dir := os.Getenv("CREDENTIALS_DIRECTORY"); dir != "" {
		s.Path = filepath.Join(dir, name)
	}
	return s
}

func (h *Host) remote(cfg *config.Instance) remote.Remote {
	r := Remote(cfg)
	r.AnyOwner = h.AnyOwner
	return r
}
