package setup

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"pullgate/internal/admin/prompt"
	"pullgate/internal/config"
	"pullgate/internal/fleet"
	"pullgate/internal/fleet/board"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// InviteOptions are the flags of "pullgate fleet NAME invite".
type InviteOptions struct {
	Config, Out                    string
	Replace                        bool
	HTTPSTokenFile, BoardTokenFile string
	Wait                           time.Duration // for the server to take the members' keys
}

// sharedFile is where a lead keeps a key or a token that its invitations hand out.
func sharedFile(dirs config.Dirs, name instance.Name, id string, asCredential bool) string {
	if asCredential { // a policy wants no secret beside the config
		return fmt.Sprintf("%s/pullgate.%s.members.%s", credentialStore, name, id)
	}
	return filepath.Join(dirs.Config, fmt.Sprintf("%s.members.%s", name, id))
}

// sharedFiles are all that a lead may have.
func sharedFiles(dirs config.Dirs, name instance.Name) (paths []string) {
	for _, id := range []string{config.DeployKey, config.HTTPSToken, config.BoardKey, config.BoardToken} {
		paths = append(paths, sharedFile(dirs, name, id, false), sharedFile(dirs, name, id, true))
	}
	return paths
}

// Invite lists a new member, and writes the file with which it joins. That file
// holds the only copy of the member's signing key.
func (t Trust) Invite(term *prompt.Terminal, name string, o InviteOptions) (string, error) {
	member, err := fleet.ParseHost(name)
	if err != nil {
		return "", problem.Refuse("HOST", err.Error(), "give the name that the new host is to have in the fleet")
	}
	out := cmp.Or(o.Out, name+".invite")
	inv := &invitation{Version: invitationVersion, Host: member, Pins: map[string]string{},
		Secrets: map[string]string{}}
	mayList := func(known bool) error {
		if known && !o.Replace {
			return problem.New(name, "is a member already",
				"if the host was rebuilt, or its invitation is lost, add --replace: its old key then stops counting")
		}
		return nil
	}
	err = inOrder(
		func() error { return t.need(fleet.RoleLead) },
		func() error {
			members, _ := board.ParseMembers(t.cfg.Fleet.Members.Data) // editMembers names a bad line
			return mayList(members[member] != nil)
		},
		func() error { return checkOut(out, member) },
		func() error { return t.describe(inv) },
		func() error { return t.addDropIn(inv, o.Config) },
		func() error { return t.addLogins(term, inv, o) },
	)
	if err != nil {
		return "", err
	}
	private, public, err := newKey(keyEd25519)
	if err != nil {
		return "", err
	}
	inv.Secrets[config.SigningKey] = string(private)
	// The file comes first: an invitation whose key is not listed moves nothing.
	known, err := t.editMembers(member, fmt.Sprintln(member, public), func(known bool) error {
		if err := mayList(known); err != nil {
			return err
		}
		dir, err := filepath.EvalSymlinks(filepath.Dir(out))
		if err != nil {
			return err
		}
		return safefs.WriteFile(filepath.Join(dir, filepath.Base(out)), inv.text(), 0o600, safefs.Self())
	})
	done := fmt.Sprintf("Added %s to wave %d.", member, t.cfg.Rules.Fleet.WaveOf(member)+1)
	if known {
		done = fmt.Sprintf("%s has a new key, and its old one no longer counts.", member)
	}
	flags := ""
	if inv.DropInName == "" {
		flags = ", and --apply or --sync-to"
	}
	const next = "%s Copy %s to that host, and run there, with a name for its instance%s:\n\n" +
		"  pullgate init NAME --join %s\n\n" +
		"The file holds private keys. Never commit it, and delete it here once it is there."
	return fmt.Sprintf(next, done, out, flags, safefs.Quote(filepath.Base(out))), err
}

// checkOut lets an invitation replace only an earlier one for the same host.
func checkOut(path string, member fleet.Host) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return problem.Refuse("--out", filepath.Dir(path)+" is not a directory", "name a file in one that exists")
	}
	info, err := os.Lstat(path)
	if err != nil {
		return ifThere(err)
	}
	if info.Mode().IsRegular() {
		if old, err := readInvitation(path); err == nil && old.Host == member {
			return nil
		}
	}
	return problem.Refuse("--out", fmt.Sprintf("%s exists, and is no invitation for %s", path, member),
		"name a new file")
}

// describe gives the member the lead's own way to the repo and the board.
func (t Trust) describe(inv *invitation) (err error) {
	r := t.cfg.Rules
	inv.Fleet, inv.Repo, inv.Board = r.Fleet.Name, t.cfg.Repo.URL, t.cfg.Fleet.Board
	inv.Tags, inv.Prereleases = r.Tags.Pattern, r.Tags.Prereleases
	inv.Jump, inv.Username = t.cfg.Repo.Jump, t.cfg.Repo.Username
	if !r.Tags.On() {
		inv.Branch = t.cfg.Repo.Branch
	}
	for _, server := range t.sshServers() {
		pinned, err := remote.ReadPinned(t.cfg.Repo.KnownHosts, server.url)
		if err != nil {
			return err
		}
		inv.Pins[server.url.Address()] = pinned.Lines
	}
	if path := t.cfg.Repo.CAFile; path != "" {
		if inv.Authorities, err = safefs.ReadFile(path, config.MaxKeysSize); err != nil {
			return err
		}
	}
	inv.LeadKey, err = t.publicKey()
	return err
}

// sshServers are those on the way to the repo and the board, each once.
func (t Trust) sshServers() (servers []pin) {
	jump, _ := remote.ParseJump(t.cfg.Repo.Jump) // the config was accepted, and these may be empty
	repo, _ := remote.ParseURL(t.cfg.Repo.URL)
	boards, _ := remote.ParseURL(t.cfg.Fleet.Board)
	if jump.Host != "" {
		servers = append(servers, pin{url: jump, flag: "--jump-host-key"})
	}
	if repo.Scheme == remote.SSH {
		servers = append(servers, pin{url: repo, flag: "--host-key"})
	}
	if boards.Scheme == remote.SSH && (repo.Scheme != remote.SSH || boards.Address() != repo.Address()) {
		servers = append(servers, pin{url: boards, flag: "--board-host-key"})
	}
	return servers
}

func (t Trust) addDropIn(inv *invitation, path string) (err error) {
	if path == "" {
		return nil
	}
	inv.DropInName = filepath.Base(path)
	if !isDropInName(inv.DropInName) {
		return problem.Refuse("--config", inv.DropInName+" would not be read as a drop-in",
			"name a file that ends in .toml, and starts with no dot")
	}
	if inv.DropIn, err = safefs.ReadAny(path, config.MaxSize); err != nil {
		return refusal(err)
	}
	return config.CheckDropIns(config.File{Path: path, Data: inv.DropIn})
}

// addLogins gives the member the keys or tokens that all invited members share,
// once the servers take them. The lead's own never leave it.
func (t Trust) addLogins(term *prompt.Terminal, inv *invitation, o InviteOptions) error {
	repo, boards := host.Remote(t.cfg), host.BoardRemote(t.cfg)
	lock, err := t.lockMembers() // or two first invitations would each make keys
	if err != nil {
		return err
	}
	err = inOrder(
		func() error {
			return t.share(inv, &repo, login{config.DeployKey, config.HTTPSToken, "--https-token-file",
				o.HTTPSTokenFile, t.cfg.Repo.TokenFile != ""})
		},
		func() error {
			return t.share(inv, &boards,
				login{config.BoardKey, config.BoardToken, "--board-token-file", o.BoardTokenFile, true})
		})
	if lock.Close(); err != nil {
		return err
	}
	s := &setUp{Options: &Options{Name: t.cfg.Name, Wait: o.Wait}, ctx: t.ctx, term: term, dirs: t.dirs, cfg: t.cfg,
		inviting: true}
	s.board = &board.Board{Ctx: t.ctx, Name: inv.Fleet, Remote: boards}
	if err := s.waitFor(repo, func() error { return host.ProbeRepo(t.ctx, t.cfg, repo) }); err != nil {
		return err
	}
	return s.waitFor(boards, s.board.Reach)
}

// login is the names of what lets a member in at one repo.
type login struct {
	key, token      string
	flag, tokenFile string
	private         bool // so that over HTTPS it takes a token
}

// share puts the members' key or token for a server into the invitation, and has the server use it.
func (t Trust) share(inv *invitation, server *remote.Remote, l login) (err error) {
	url, _ := server.Parse() // the config was accepted
	id := map[remote.Scheme]string{remote.SSH: l.key, remote.HTTPS: l.token}[url.Scheme]
	place := secret{path: sharedFile(t.dirs, t.cfg.Name, id, !t.cfg.Secrets.File)}
	server.Timeout, server.DeployKey, server.Token = host.ProbeTimeout, remote.Secret{}, remote.Secret{}
	switch {
	case id == "":
		return nil
	case id == l.token && l.tokenFile != "":
		var token []byte
		if token, err = readToken(l.flag, l.tokenFile); err == nil {
			err = place.store(t.ctx, token)
		}
	case safefs.Exists(place.path):
	case id == l.key:
		err = place.storeNewKey(t.ctx, keyTypeFor(url))
	case l.private:
		return problem.Refuse(l.flag, "is missing, and the members need a token for "+url.Path,
			"name a file with a token for that repo alone; the lead keeps it for later invitations")
	default:
		return nil
	}
	if err != nil {
		return err
	}
	data, err := safefs.ReadSecret(place.path, maxToken)
	inv.Secrets[id] = string(data)
	if id == l.key {
		server.DeployKey.Path = place.path
	} else {
		server.Token.Path = place.path
	}
	return err
}
