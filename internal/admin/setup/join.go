package setup

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"pullgate/internal/config"
	"pullgate/internal/fleet"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

func authoritiesFile(dirs config.Dirs, name instance.Name) string {
	return filepath.Join(dirs.Config, string(name)+".ca.pem")
}

// planInvitation answers the questions of init from the file of --join. A flag
// or the drop-in may name another way to the servers, but no other member.
func (s *setUp) planInvitation() (err error) {
	if s.Fleet.Join == "" {
		return nil
	}
	if s.host != "" || s.Fleet.name != "" || s.Fleet.LeadKey != "" {
		return problem.Refuse("--join", "names the host, the fleet and its lead itself",
			"leave out --host, --fleet and --lead-key")
	}
	if s.invited, err = readInvitation(s.Fleet.Join); err != nil {
		return err
	}
	inv := s.invited
	given, err := s.parse(s.instanceFile[:1].text())
	if given == nil {
		return err
	}
	open := func(key string) bool { return setting(given.Settings(), key).Origin != config.FromFile }
	answer := func(key string, to *string, value string) {
		if open(key) {
			*to = cmp.Or(*to, value)
		}
	}
	s.Fleet.LeadKey = inv.LeadKey
	answer("host", &s.host, string(inv.Host))
	answer("fleet.name", &s.Fleet.name, string(inv.Fleet))
	answer("fleet.board", &s.Fleet.files.Board, inv.Board)
	answer("repo.url", &s.repo.URL, inv.Repo)
	answer("repo.branch", &s.repo.Branch, inv.Branch)
	answer("repo.tags", &s.tags.Pattern, inv.Tags)
	answer("repo.jump", &s.repo.Jump, inv.Jump)
	answer("repo.username", &s.repo.Username, inv.Username)
	if inv.Authorities != nil {
		answer("repo.ca_file", &s.repo.CAFile, authoritiesFile(s.dirs, s.Name))
	}
	s.tags.Prereleases = s.tags.Prereleases || inv.Prereleases && open("repo.prereleases")
	s.httpsToken = inv.Secrets[config.HTTPSToken]
	return nil
}

// invitedDropIn is the invitation's drop-in as it is going to be, unless the host
// has one of that name: a commit may have brought a newer one.
func (s *setUp) invitedDropIn() []config.File {
	if s.invited == nil || s.invited.DropInName == "" {
		return nil
	}
	path := filepath.Join(config.DropInDir(s.dirs.ConfigOf(s.Name)), s.invited.DropInName)
	if safefs.Exists(path) {
		return nil
	}
	return []config.File{{Path: path, Data: s.invited.DropIn}}
}

// planInvitedFiles puts the invitation's files where the config wants them.
func (s *setUp) planInvitedFiles() error {
	inv, cfg := s.invited, s.cfg
	if inv == nil {
		return nil
	}
	if r := cfg.Rules.Fleet; r.Role != fleet.RoleMember || r.Name != inv.Fleet || r.Host != inv.Host {
		return problem.Refuse("--join",
			fmt.Sprintf("is for %s in the fleet %s, which the config of %s is not", inv.Host, inv.Fleet, s.Name),
			"give the instance another name, or take host and fleet.name out of the drop-in")
	}
	write := func(f config.File) {
		s.add("write "+f.Path, func() error { return create(f.Path, f.Data, 0o644, safefs.Self()) })
	}
	for _, f := range s.invitedDropIn() {
		write(f)
	}
	if path := authoritiesFile(s.dirs, s.Name); cfg.Repo.CAFile == path && inv.Authorities != nil {
		write(config.File{Path: path, Data: inv.Authorities})
	}
	key, _, token := besideConfig(s.dirs, s.Name)
	std := fleetFiles(s.dirs, s.Name)
	return cmp.Or(
		s.planInvitedSecret(config.SigningKey, cfg.Fleet.SigningKey, std.SigningKey),
		s.planInvitedSecret(config.DeployKey, cfg.Repo.DeployKey, key),
		s.planInvitedSecret(config.HTTPSToken, cfg.Repo.TokenFile, token),
		s.planInvitedSecret(config.BoardKey, cfg.Fleet.BoardKey, std.BoardKey),
		s.planInvitedSecret(config.BoardToken, cfg.Fleet.BoardTokenFile, std.BoardTokenFile))
}

// planInvitedSecret replaces what is in init's own place for it, which is how a
// new invitation rotates a key. A host that logs in with a key of its own keeps that.
func (s *setUp) planInvitedSecret(id, file, ours string) error {
	data, place := []byte(s.invited.Secrets[id]), instanceSecret(s.Name, file, id)
	there, _ := os.ReadFile(place.path) // one that cannot be read differs
	foreign := file != "" && (file != ours || usedByOthers(s.dirs, s.Name)(file))
	switch {
	case len(data) == 0 || bytes.Equal(there, data):
	case !place.supplied(s.ctx) && (!foreign || !safefs.Exists(file)):
		s.coming = append(s.coming, place.path)
		s.add("store the invitation's "+id+" in "+place.path, func() error {
			err := place.store(s.ctx, data)
			if err == nil && id == config.SigningKey && there != nil {
				signAfresh(s.ctx, s.dirs, s.Name)
			}
			return err
		})
	case id == config.SigningKey:
		return problem.Refuse("fleet.signing_key",
			"is a key that init did not make, and the lead lists the invitation's",
			"name a new file in the config; or join without an invitation: pullgate help fleet")
	}
	return nil
}

// needs reports a secret that neither the host nor the invitation has.
func (s *setUp) needs(place secret) bool {
	return !slices.Contains(s.coming, place.path) && place.lacking(s.ctx)
}

// planInvitedPin takes the lead's word for a server's key, unless a flag names one.
func (s *setUp) planInvitedPin(knownHosts string, p *pin) (planned bool) {
	if s.invited == nil || p.given != "" {
		return false
	}
	lines := s.invited.Pins[p.url.Address()]
	if lines != "" {
		s.add("pin the host key of "+p.url.Address()+" in "+knownHosts, func() error {
			return addLine(knownHosts, lines)
		})
	}
	return lines != ""
}
