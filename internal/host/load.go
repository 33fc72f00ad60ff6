package host

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"pullgate/internal/config"
	"pullgate/internal/gitstore"
	"pullgate/internal/instance"
	"pullgate/internal/managed"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/sandbox"
	"pullgate/internal/signature"
)

// checked is an accepted config, with what its names stand for on this host.
type checked struct {
	*config.Instance
	keys     signature.Keys
	listener safefs.Owner
	// readers is the group that may read the trees; -1 for none but our own.
	readers int
}

// Load reads a config with every check that a run makes, and writes nothing.
// Its error is a *problem.Refusal.
func Load(dirs config.Dirs, name instance.Name) (*config.Instance, error) {
	c, err := (&Host{dirs: dirs, name: name}).load()
	if err != nil {
		return nil, err
	}
	return c.Instance, nil
}

func (h *Host) load() (*checked, error) {
	cfg, refusal := managed.LoadInstance(h.dirs, h.name, h.locked)
	if cfg == nil {
		return nil, refusal
	}
	c, err := h.check(cfg) // which lists the refusal's problems too
	if err == nil && refusal != nil {
		return nil, refusal
	}
	return c, err
}

// check adds the problems that a config's text alone does not show.
func (h *Host) check(cfg *config.Instance) (_ *checked, err error) {
	c, problems := &checked{Instance: cfg, readers: -1}, h.remote(cfg).Check()
	note := func(key string, err error) {
		if p, ok := errors.AsType[*problem.Problem](err); ok {
			problems = append(problems, &problem.Problem{Place: key, Cause: p.Cause, Fix: p.Fix})
		} else if err != nil {
			problems = append(problems, &problem.Problem{Place: key, Cause: err.Error(), Fix: "correct it"})
		}
	}
	c.keys.SSH, err = parseKeys(cfg.AllowedSigners, signature.ParseSigners)
	note("signatures.allowed_signers", err)
	c.keys.PGP, err = parseKeys(cfg.PGPKeys, signature.ParsePGP)
	note("signatures.pgp_keys", err)

	if cfg.Rules.Chat {
		c.listener, err = lookupListener(cfg.ListenerUser, cfg.Name)
		note("listener.user", err)
	}
	if cfg.Rules.Check != nil || cfg.Rules.Summary != nil {
		// Also without Telegram, as the listener may serve other instances.
		if err = sandbox.CheckUser(cfg.CheckUser, cfg.ListenerUser); err == nil {
			c.readers, err = sandbox.Group(cfg.CheckUser)
		}
		note("commands.check_user", err)
	}
	if err := cfg.Refuse(problems...); err != nil {
		return nil, err
	}
	return c, nil
}

func parseKeys[T any](file config.File, parse func([]byte) (T, error)) (keys T, err error) {
	if file.Path == "" {
		return keys, nil
	}
	keys, err = parse(file.Data)
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		p.Cause = fmt.Sprintf("%s, %s: %s", file.Path, p.Place, p.Cause)
	}
	return keys, err
}

func lookupListener(name string, instance instance.Name) (safefs.Owner, error) {
	const without = "or do without Telegram: enabled = false under [listener]"
	u, err := user.Lookup(name)
	if err != nil {
		return safefs.Owner{}, &problem.Problem{Cause: err.Error(), Fix: fmt.Sprintf("make the user with: pullgate init %s; %s", instance, without)}
	}
	uid, uidErr := strconv.Atoi(u.Uid)
	gid, gidErr := strconv.Atoi(u.Gid)
	if me := os.Geteuid(); me != 0 && me != uid {
		return safefs.Owner{}, &problem.Problem{Cause: fmt.Sprintf("only root can give the inbox to the user %q", name),
			Fix: "run this as root; for a trial name your own user, " + without}
	} else if me != 0 {
		gid = os.Getegid()
	}
	return safefs.Owner{UID: uid, GID: gid}, errors.Join(uidErr, gidErr)
}

// Remote is where a config's commits come from.
func Remote(cfg *config.Instance) gitstore.Remote {
	r := gitstore.Remote{
		URL: cfg.Repo.URL, Branch: cfg.Repo.Branch, MaxBytes: cfg.MaxFetchBytes, Timeout: cfg.FetchTimeout,
		KnownHosts: cfg.Repo.KnownHosts, DeployKey: gitstore.Secret{Path: cfg.Repo.DeployKey},
		AllowHTTPS: cfg.Repo.AllowHTTPS, CAFile: cfg.Repo.CAFile, Username: cfg.Repo.Username, Token: gitstore.Secret{Path: cfg.Repo.TokenFile},
	}
	credential := gitstore.Secret{Credential: true}
	if dir := os.Getenv("CREDENTIALS_DIRECTORY"); dir != "" {
		credential.Path = filepath.Join(dir, cfg.Credential())
	}
	switch cfg.Credential() {
	case config.DeployKey:
		r.DeployKey = credential
	case config.HTTPSToken:
		r.Token = credential
	}
	return r
}

func (h *Host) remote(cfg *config.Instance) gitstore.Remote {
	r := Remote(cfg)
	r.AnyOwner = h.AnyOwner
	return r
}

// owner names, for the history, the one person whose taps the listener takes.
func (h *Host) owner() string {
	if listener, err := config.ReadListener(h.dirs.Listener(), nil); err == nil {
		return fmt.Sprint("user ", listener.OwnerID)
	}
	return "the owner"
}
