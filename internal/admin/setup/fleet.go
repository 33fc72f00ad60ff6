package setup

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"pullgate/internal/config"
	"pullgate/internal/fleet"
	"pullgate/internal/fleet/board"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// FleetOptions make a lead, or with Join or LeadKey a member.
type FleetOptions struct {
	Join, LeadKey, BoardHostKey, BoardTokenFile string

	name  string
	files config.Fleet
	waves [][]string
}

// AddWave reads the flag: patterns of hosts, with commas between them.
func (f *FleetOptions) AddWave(hosts string) error {
	f.waves = append(f.waves, strings.FieldsFunc(hosts, func(r rune) bool { return r == ',' || r == ' ' }))
	return nil
}

func (o *Options) fleetEntries() draft {
	f := &o.Fleet
	return draft{
		{key: "fleet.name", to: &f.name, flag: "fleet", usage: "lead the fleet `NAME`; with --lead-key, be a member of it"},
		{key: "fleet.board", to: &f.files.Board, flag: "board", usage: "carry the fleet's orders and reports in the repo at `URL`"},
		{key: "fleet.board_key", to: &f.files.BoardKey},
		{key: "fleet.board_token_file", to: &f.files.BoardTokenFile},
		{key: "fleet.signing_key", to: &f.files.SigningKey},
		{key: "fleet.members", to: &f.files.Members.Path},
		{key: "fleet.lead", to: &f.files.Lead.Path},
		{key: "fleet.waves", to: &f.waves, flag: "wave"},
		{key: "fleet.soak", to: new(string), flag: "soak", usage: "on a lead, let each wave stay healthy for `DURATION` before the next"},
		{key: "fleet.may_miss", to: new([]string), flag: "may-miss", usage: "on a lead, do not wait for offline hosts that match `PATTERN`; may be repeated"},
		{key: "fleet.allow_rollback", to: new(bool), flag: "allow-rollback", usage: "on a member, let the lead send this host back"},
	}
}

// fleetFiles names the files that init makes for a fleet, and remove takes away.
func fleetFiles(dirs config.Dirs, name instance.Name) config.Fleet {
	base := filepath.Join(dirs.Config, string(name))
	return config.Fleet{BoardKey: base + ".board-key", BoardTokenFile: base + ".board-token", SigningKey: base + ".sign-key",
		Members: config.File{Path: base + ".members"}, Lead: config.File{Path: base + ".lead"}}
}

func filesOf(f config.Fleet) []string {
	return []string{f.BoardKey, f.BoardTokenFile, f.SigningKey, f.Members.Path, f.Lead.Path}
}

// leads reports a new config that is to be a lead's, and so applies nothing.
func (s *setUp) leads(given *config.Instance) bool {
	return s.inFleet(given) && s.Fleet.LeadKey == "" && given.Fleet.Lead.Path == ""
}

func (s *setUp) inFleet(given *config.Instance) bool {
	return s.Fleet.name != "" || !builtIn(given, "fleet.name")
}

// nameFleetFiles fills in the keys that the role and the board's URL call for.
func (s *setUp) nameFleetFiles(given *config.Instance) error {
	f, std := &s.Fleet, fleetFiles(s.dirs, s.Name)
	if !s.inFleet(given) {
		if f.LeadKey != "" {
			return problem.Refuse("--lead-key", "needs the fleet's name and board", "add --fleet NAME --board URL")
		}
		return nil
	}
	unlessGiven := func(to *string, key, path string) {
		if builtIn(given, key) {
			*to = path
		}
	}
	if s.leads(given) {
		unlessGiven(&f.files.Members.Path, "fleet.members", std.Members.Path)
		if f.waves == nil && builtIn(given, "fleet.waves") { // with no such host, one of the others goes first
			f.waves = [][]string{{"canary*"}, {"*"}}
		}
	} else {
		unlessGiven(&f.files.Lead.Path, "fleet.lead", std.Lead.Path)
		s.chatEnabled = new(false)
	}
	if !given.Secrets.File { // they become systemd credentials
		std = config.Fleet{}
	}
	unlessGiven(&f.files.SigningKey, "fleet.signing_key", std.SigningKey)
	switch url, _ := remote.ParseURL(cmp.Or(f.files.Board, given.Fleet.Board)); url.Scheme { // the config's check names a bad one
	case remote.SSH:
		_, pins, _ := besideConfig(s.dirs, s.Name)
		unlessGiven(&s.repo.KnownHosts, "repo.known_hosts", pins)
		unlessGiven(&f.files.BoardKey, "fleet.board_key", std.BoardKey)
	case remote.HTTPS:
		s.repo.AllowHTTPS = !given.Repo.AllowHTTPS
		unlessGiven(&f.files.BoardTokenFile, "fleet.board_token_file", std.BoardTokenFile)
	}
	return nil
}

// besidesTrustFile leaves out the lack of the file that planFleetKeys makes.
func besidesTrustFile(err error) error {
	left := slices.DeleteFunc(slices.Clone(problem.All(err)), func(p *problem.Problem) bool {
		return p.Kind == problem.Missing && (p.Subject() == "fleet.members" || p.Subject() == "fleet.lead")
	})
	if len(left) == len(problem.All(err)) {
		return err
	} else if len(left) == 0 {
		return nil
	}
	return &problem.Refusal{Problems: left}
}

func signingSecret(cfg *config.Instance) secret {
	return instanceSecret(cfg.Name, cfg.Fleet.SigningKey, config.SigningKey)
}

// planFleetKeys comes before any wait for a server, so that all keys exist by then.
func (s *setUp) planFleetKeys() error {
	f := s.cfg.Fleet
	if s.cfg.Rules.Fleet.Role == "" {
		return nil
	}
	if err := s.planTrustFile(); err != nil {
		return err
	}
	makeKey := func(what string, place secret) {
		if s.needs(place) {
			s.add("make the "+what+" "+place.path, func() error { return place.storeNewKey(s.ctx, keyEd25519) })
		}
	}
	makeKey("signing key", signingSecret(s.cfg))
	switch url, _ := remote.ParseURL(f.Board); url.Scheme {
	case remote.SSH:
		makeKey("board key", instanceSecret(s.Name, f.BoardKey, config.BoardKey))
	case remote.HTTPS:
		return s.planBoardToken(instanceSecret(s.Name, f.BoardTokenFile, config.BoardToken))
	}
	return nil
}

func (s *setUp) planTrustFile() error {
	path, text := s.cfg.Fleet.Members.Path, "# A line for each member: its host, and its key. See: pullgate help fleet\n"
	if s.cfg.Rules.Fleet.Role == fleet.RoleMember {
		path = s.cfg.Fleet.Lead.Path
	}
	if s.cfg.Rules.Fleet.Role == fleet.RoleMember && (s.Fleet.LeadKey != "" || !safefs.Exists(path)) {
		key, err := parsePublicKey("--lead-key", s.Fleet.LeadKey)
		if err != nil {
			return err
		}
		text = leadLine(key)
		if safefs.Exists(path) && !strings.Contains(string(s.cfg.Fleet.Lead.Data), key) {
			s.term.Say("--lead-key is not in %s, which stays as it is. To change it: pullgate fleet %s trust '%s'", path, s.Name, key)
		}
	}
	if !safefs.Exists(path) {
		s.add("write "+path, func() error { return cmp.Or(create(path, []byte(text), 0o644, safefs.Self()), s.try(s.text)) })
	}
	return nil
}

func (s *setUp) planBoardToken(place secret) error {
	if s.Fleet.BoardTokenFile == "" {
		if !s.needs(place) {
			return nil
		}
		return problem.Refuse("--board-token-file", "is missing, and an https board needs it", "name a file with a token that may write the board, and nothing else")
	}
	token, err := readToken("--board-token-file", s.Fleet.BoardTokenFile)
	if err != nil {
		return err
	}
	s.add("store the board's token in "+place.path, func() error { return place.store(s.ctx, token) })
	return nil
}

// planBoard gets this host onto the board.
func (s *setUp) planBoard() error {
	f := s.cfg.Fleet
	if s.cfg.Rules.Fleet.Role == "" {
		return nil
	}
	server, place := host.BoardRemote(s.cfg), secret{}
	server.Timeout, server.DeployKey = host.ProbeTimeout, remote.Secret{}
	switch url, _ := remote.ParseURL(f.Board); url.Scheme {
	case remote.SSH:
		place = instanceSecret(s.Name, f.BoardKey, config.BoardKey)
		server.DeployKey = remote.Secret{Path: place.path}
		if sameServer := s.url.Scheme == remote.SSH && s.url.Address() == url.Address(); !sameServer {
			s.planLatePin("board", server, &pin{url: url, flag: "--board-host-key", given: s.Fleet.BoardHostKey})
		}
	case remote.HTTPS:
		place = instanceSecret(s.Name, f.BoardTokenFile, config.BoardToken)
		server.Token = remote.Secret{Path: place.path}
	}
	if !place.supplied(s.ctx) { // else the first run is the first to try
		s.board = &board.Board{Ctx: s.ctx, Name: s.cfg.Rules.Fleet.Name, Remote: server}
		what, try := "reach the board, and try a forced push", s.board.Probe
		if s.invited != nil { // the lead has tried that, and forges ration pushes
			what, try = "reach the board", s.board.Reach
		}
		s.add(what, func() error { return s.waitFor(server, try) })
	}
	return nil
}

// sayNextInFleet prints the command for the other side. A key that the admin
// supplies is theirs to pass on.
func (s *setUp) sayNextInFleet() {
	if next, err := (Trust{s.ctx, s.dirs, s.cfg}).Key(); err == nil {
		s.term.Say("\n%s", next)
	}
}

// showKeys prints the key that a server has refused, and with it all others that
// are yet to be added, so that one visit to the forge is enough.
func (s *setUp) showKeys(server remote.Remote, refusal *problem.Problem) error {
	first := s.shown == nil
	if first && s.inviting {
		s.term.Say("All invited members share their keys, so you add these only once.")
	}
	if err := s.showKey(server, refusal); err != nil || !first {
		return err
	}
	if b := s.board; b != nil && b.Remote.URL != server.URL && b.Remote.DeployKey.Path != "" {
		if err := b.Reach(); err != nil {
			if err := s.showKey(b.Remote, problem.All(err)[0]); err != nil {
				return err
			}
		}
	}
	if s.cfg.Rules.Fleet.Role == fleet.RoleMember && s.invited == nil {
		s.sayNextInFleet()
		s.term.Say("")
	}
	return nil
}
