package host

import (
	"log/slog"

	"pullgate/internal/config"
	"pullgate/internal/fleet"
	"pullgate/internal/fleet/board"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/signature"
	"pullgate/internal/safefs"
)

// secret is the file that a key names, or else the systemd credential.
func secret(cfg *config.Instance, path, name string) remote.Secret {
	if path != "" || !cfg.Secrets.Systemd {
		return remote.Secret{Path: path}
	}
	return credential(name)
}

// BoardRemote is where a config's orders and reports go. It shares the repo's
// pins and its way there, but no secret.
func BoardRemote(cfg *config.Instance) remote.Remote {
	r, f := Remote(cfg), cfg.Fleet
	r.URL, r.Branch, r.Username = f.Board, "main", "" // no branch is followed
	r.DeployKey, r.Token = secret(cfg, f.BoardKey, config.BoardKey), secret(cfg, f.BoardTokenFile, config.BoardToken)
	if u, _ := r.Parse(); u.Scheme != remote.SSH {
		r.Jump = ""
	}
	return r
}

// SigningKey is where a config's signing key is read from.
func SigningKey(cfg *config.Instance) remote.Secret {
	return secret(cfg, cfg.Fleet.SigningKey, config.SigningKey)
}

// checkFleet reads the trusted keys, and so learns who a lead's members are.
func (c *checked) checkFleet() (problems []*problem.Problem) {
	if c.Rules.Fleet.Role == "" || c.Fleet.Board == "" {
		return nil
	}
	note := func(err error) { problems = append(problems, problem.All(err)...) }
	for _, p := range BoardRemote(c.Instance).Check() {
		note(board.Placed(p))
	}
	lead, err := parseKeys("fleet.lead", c.Fleet.Lead, signature.ParseSigners)
	note(err)
	members, err := parseKeys("fleet.members", c.Fleet.Members, board.ParseMembers)
	note(err)
	c.Rules.Fleet.Members = members.Hosts()

	signing := SigningKey(c.Instance)
	c.fleetKeys = board.NewKeys(signing, lead, members)
	if !signing.Credential || safefs.Exists(signing.Path) { // only the unit that signs has the credential
		note(c.checkSigningKey(signing))
	}
	return problems
}

// checkSigningKey refuses a key that also logs in: the process that talks to the
// server would then hold it.
func (c *checked) checkSigningKey(from remote.Secret) error {
	key, err := board.ReadSigningKey(from)
	if err != nil {
		return err
	}
	public := remote.KeyText(key.PublicKey())
	for _, r := range []remote.Remote{Remote(c.Instance), BoardRemote(c.Instance)} {
		if login, _ := r.PublicKey(); login == public {
			return problem.New("fleet.signing_key", from.Path+" is also a key that logs in to the git server",
				"make a key that only signs: ssh-keygen -t ed25519 -N '' -f "+from.Path)
		}
	}
	return nil
}

// fleetSide is fleet.Board and fleet.Keys under the last good settings.
type fleetSide struct{ *Host }

func (f fleetSide) board() board.Board {
	r := f.fleet.Board
	r.AnyOwner = f.AnyOwner
	return board.Board{Ctx: f.ctx, Name: f.fleet.Rules.Name, Remote: r, Scratch: f.inState(""),
		Warn: func(text string) { f.Log(slog.LevelWarn, text) }}
}

func (f fleetSide) ID(files fleet.Files) repo.SHA { return board.Board{}.ID(files) }

func (f fleetSide) List(refs []fleet.Ref) (map[fleet.Ref]repo.SHA, error) {
	return f.board().List(refs)
}

func (f fleetSide) Read(branches map[fleet.Ref]repo.SHA, limit int) (map[fleet.Ref]fleet.Post, error) {
	return f.board().Read(branches, limit)
}

func (f fleetSide) Publish(ref fleet.Ref, files fleet.Files) error {
	return f.board().Publish(ref, files)
}

func (f fleetSide) Sign(ns fleet.Namespace, data []byte) ([]byte, error) {
	return f.fleet.keys.Sign(ns, data)
}

func (f fleetSide) VerifyOwn(ns fleet.Namespace, data, armored []byte) error {
	return f.fleet.keys.VerifyOwn(ns, data, armored)
}

func (f fleetSide) VerifyLead(ns fleet.Namespace, data, armored []byte) error {
	return f.fleet.keys.VerifyLead(ns, data, armored)
}

func (f fleetSide) VerifyMember(host fleet.Host, ns fleet.Namespace, data, armored []byte) error {
	return f.fleet.keys.VerifyMember(host, ns, data, armored)
}

func (f fleetSide) OwnID() (fleet.Sum, error)             { return f.fleet.keys.OwnID() }
func (f fleetSide) MemberIDs(host fleet.Host) []fleet.Sum { return f.fleet.keys.MemberIDs(host) }
